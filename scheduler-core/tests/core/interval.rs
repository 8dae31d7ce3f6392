use jiff::SignedDuration;
use proptest::{option, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::{ZONES, at, near_clock_change, schedule, seeded};

/// The next due times after `after`, as the wall clock in Berlin shows them.
#[track_caller]
fn check(mut trigger: Value, after: &str, expected: &[&str]) {
    trigger["type"] = json!("interval");
    let berlin: scheduler_core::time::Zone = "Europe/Berlin".parse().unwrap();
    let schedule = schedule(json!([trigger]), "Europe/Berlin").unwrap();
    let next = schedule.upcoming(at(after)).take(expected.len());
    assert_eq!(
        next.map(|due| berlin.local(due).strftime("%a %H:%M").to_string()).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn hours_on_weekdays_are_one_trigger() {
    let trigger = json!({"every": "1h", "between": ["08:00", "20:00"], "days": ["mon", "tue", "wed", "thu", "fri"]});
    check(trigger, "2027-01-08T18:10+01:00", &["Fri 19:00", "Fri 20:00", "Mon 08:00", "Mon 09:00"]);
}

#[test]
fn a_window_restarts_each_day() {
    let trigger = json!({"every": "50m", "between": ["08:00", "10:00"]});
    check(trigger, "2027-01-04T08:00+01:00", &["Mon 08:50", "Mon 09:40", "Tue 08:00"]);
}

#[test]
fn a_window_past_midnight_belongs_to_the_day_on_which_it_opens() {
    let trigger = json!({"every": "2h", "between": ["22:00", "02:00"], "days": ["fri"]});
    check(
        trigger.clone(),
        "2027-01-08T00:00+01:00",
        &["Fri 22:00", "Sat 00:00", "Sat 02:00", "Fri 22:00"],
    );
    check(trigger, "2027-01-09T01:00+01:00", &["Sat 02:00"]);
}

#[test]
fn a_window_keeps_its_wall_clock_times_when_the_clocks_change() {
    let trigger = json!({"every": "12h", "between": ["08:00", "20:00"]});
    check(trigger, "2027-03-27T09:00+01:00", &["Sat 20:00", "Sun 08:00", "Sun 20:00"]);
    let skipped = json!({"every": "1d", "between": ["02:30", "02:30"]});
    check(skipped, "2027-03-27T00:00+01:00", &["Sat 02:30", "Sun 03:00", "Mon 02:30"]);
}

#[test]
fn it_counts_from_its_start_or_else_from_when_it_was_added() {
    check(json!({"every": "90m"}), "2027-01-04T08:07+01:00", &["Mon 09:37", "Mon 11:07"]);
    check(
        json!({"every": "90m", "start": "2027-01-01 00:00"}),
        "2027-01-04T08:07+01:00",
        &["Mon 09:00"],
    );
    check(
        json!({"every": "90m", "start": "2027-01-05 6am"}),
        "2027-01-04T08:07+01:00",
        &["Tue 06:00", "Tue 07:30"],
    );
    check(
        json!({"every": "10h", "days": ["sun"]}),
        "2027-01-08T00:00+01:00",
        &["Sun 02:00", "Sun 12:00", "Sun 22:00", "Sun 04:00"],
    );
}

#[test]
fn triggers_that_coincide_give_one_due_time() {
    let triggers = json!([{"type": "cron", "expression": "0 * * * *"}, {"type": "interval", "every": "30m"}, {"type": "once", "at": "2027-01-01T01:00:00Z"}]);
    let next: Vec<_> =
        schedule(triggers, "UTC").unwrap().upcoming(at("2027-01-01T00:00:00Z")).take(3).collect();
    assert_eq!(next, ["2027-01-01T00:30Z", "2027-01-01T01:00Z", "2027-01-01T01:30Z"].map(at));
}

#[test]
fn intervals_that_cannot_work_are_refused() {
    for (mut trigger, field) in [
        (json!({"every": "99ms"}), "every"),
        (json!({"every": "1h", "days": []}), "days"),
        (json!({"every": "2d", "between": ["8:00", "9:00"]}), "every"),
        (json!({"every": "7d", "days": ["mon"]}), "start"),
        (json!({"every": "84h", "days": ["mon"]}), "start"),
        (json!({"every": "7d", "days": ["mon"], "start": "2027-01-05 12:00"}), "days"),
    ] {
        trigger["type"] = json!("interval");
        assert_eq!(
            schedule(json!([trigger]), "UTC").unwrap_err().field,
            format!("triggers[0].{field}")
        );
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn counting_agrees_with_listing_across_clock_changes(
        every in select(&["7m", "1h", "90m", "5h", "1d"][..]),
        between in option::of(select(&[["08:00", "20:00"], ["22:00", "03:00"], ["00:00", "24:00"], ["02:15", "02:45"]][..])),
        days in option::of(select(&[["sat", "sun"], ["sun", "wed"], ["fri", "mon"]][..])),
        zone in select(&ZONES[..]),
        (nth, offset, length) in (0..6_usize, -200_000..10_000_i64, 0..400_000_i64),
    ) {
        let schedule = schedule(json!([{"type": "interval", "every": every, "between": between, "days": days}]), zone).unwrap();
        let after = near_clock_change(zone, nth, offset);
        let until = after + SignedDuration::from_secs(length);
        let listed: Vec<_> = schedule.upcoming(after).take_while(|due| *due <= until).collect();
        let timing = &schedule.timings()[0];
        prop_assert!(listed.is_sorted_by(|a, b| a < b));
        prop_assert!(listed.iter().all(|due| timing.is_open_at(*due)));
        prop_assert_eq!(timing.count(after, until, after), listed.len() as u64);
    }
}
