use serde_json::json;

use crate::schedule;

#[test]
fn cron_in_plain_words() {
    let mut wrong = Vec::new();
    for (expression, words) in [
        ("* * * * *", "Every minute"),
        ("*/10 * * * * *", "Every 10 seconds"),
        ("*/15 * * * *", "Every 15 minutes"),
        ("@hourly", "Every hour"),
        ("17 * * * *", "At minute 17 of every hour"),
        ("9,39 * * * *", "At minutes 9 and 39 of every hour"),
        ("*/45 * * * *", "At minutes 0 and 45 of every hour"),
        ("0 */6 * * *", "Every 6 hours"),
        ("0 8-20 * * 1-5", "Every hour from 08:00 to 20:00, Monday to Friday"),
        ("*/5 15-21 * * *", "Every 5 minutes from 15:00 to 21:55"),
        ("*/30 22-23,0-5 * * *", "Every 30 minutes from 00:00 to 05:59 and from 22:00 to 23:59"),
        ("30 2 * * *", "Every day at 02:30"),
        ("0 8,20 * jul *", "Every day at 08:00 and 20:00 in July"),
        ("0 10 * * sat,sun", "At 10:00 on Saturday and Sunday"),
        ("0 7 * * sun-thu", "At 07:00, Sunday to Thursday"),
        ("0 0 1,15 * *", "At 00:00 on the 1st and 15th of every month"),
        ("@yearly", "At 00:00 on the 1st of January"),
        ("0 0 13 * 5", "At 00:00 on the 13th of every month, and also on Friday"),
        ("0 9 */100,1-7 * mon", "At 09:00 on the 1st to 7th of every month, if that is Monday"),
        ("0 9 1-31 * 1", "Every day at 09:00"),
        ("0 0 17 LW * ?", "At 17:00 on the last weekday of every month"),
        ("0 0 6 L-1 * ?", "At 06:00 on the 2nd-to-last day of every month"),
        ("0 0 12 ? NOV THU#4", "At 12:00 on the 4th Thursday of November"),
        ("0 15 10 ? * 6L 2027-2030", "At 10:15 on the last Friday of every month, in 2027 to 2030"),
    ] {
        let dialect = if expression.contains('?') { "quartz" } else { "unix" };
        let said = schedule(
            json!([{"type": "cron", "expression": expression, "dialect": dialect}]),
            "UTC",
        )
        .unwrap()
        .describe();
        if said != words {
            wrong.push(format!("{expression}: {said}"));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn other_triggers_in_plain_words() {
    for (triggers, words) in [
        (json!([]), "On request"),
        (json!([{"type": "interval", "every": "90s"}]), "Every 1 minute 30 seconds"),
        (
            json!([{"type": "interval", "every": "1h", "between": ["8am", "8pm"], "days": ["Mon", "tue", "WED", "thursday", "fri"]}]),
            "Every hour from 08:00 to 20:00, Monday to Friday",
        ),
        (
            json!([{"type": "interval", "every": "2d", "start": "2027-03-01 8:00"}]),
            "Every 2 days, starting 1 March 2027 at 08:00",
        ),
        (
            json!([{"type": "interval", "every": "1d", "between": ["08:00", "09:00"]}]),
            "Every day at 08:00",
        ),
        (
            json!([{"type": "once", "at": "2027-03-01T07:00:00Z"}, {"type": "interval", "every": "500ms"}]),
            "Once, on 1 March 2027 at 08:00; every 500 milliseconds",
        ),
    ] {
        assert_eq!(schedule(triggers, "Europe/Berlin").unwrap().describe(), words);
    }
}
