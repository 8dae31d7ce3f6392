//! A trigger as the schedule builder shows it, and the way between that and its JSON.
//! Daily, weekly and monthly schedules are cron expressions of a plain form.

use scheduler_core::time::{Duration, TimeOfDay, Weekday};
use serde_json::{Value, json};

use super::draft::set;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Repeat,
    Daily,
    Weekly,
    Monthly,
    Once,
    Cron,
    /// Of a type that this app does not know. It is left as it is.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MonthDay {
    Number(u32),
    Last,
    /// The weekday in this week of the month, or in the last one for 0.
    Week(u32),
}

pub const UNITS: [(&str, &str, i64); 5] = [
    ("d", "days", 86_400_000),
    ("h", "hours", 3_600_000),
    ("m", "minutes", 60_000),
    ("s", "seconds", 1000),
    ("ms", "milliseconds", 1),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Builder {
    pub mode: Mode,
    pub count: String,
    pub unit: &'static str,
    pub has_window: bool,
    pub window: [String; 2],
    /// By weekday, from Monday.
    pub days: [bool; 7],
    pub time: String,
    pub month_day: MonthDay,
    pub weekday: Weekday,
    pub date: String,
}

/// What is wrong with what was typed, and the field of the trigger at which to say so.
pub type Fault = (&'static str, String);

impl Builder {
    pub fn of(trigger: &Value) -> Self {
        let mut builder = Self {
            mode: Mode::Other,
            count: "1".to_owned(),
            unit: "h",
            has_window: false,
            window: ["08:00".to_owned(), "18:00".to_owned()],
            days: [true; 7],
            time: "08:00".to_owned(),
            month_day: MonthDay::Number(1),
            weekday: Weekday::Monday,
            date: String::new(),
        };
        builder.mode = match trigger["type"].as_str().map(str::to_lowercase).as_deref() {
            Some("interval") => builder.read_interval(trigger),
            Some("cron") => builder.read_cron(trigger).unwrap_or(Mode::Cron),
            Some("once") => {
                let at = trigger["at"].as_str().unwrap_or_default();
                let (date, time) = at.split_once(['T', ' ']).unwrap_or((at, "00:00"));
                let plain_time = time
                    .parse::<TimeOfDay>()
                    .map_or_else(|_| time.to_owned(), |time| time.to_string());
                (builder.date, builder.time) = (date.to_owned(), plain_time);
                Mode::Once
            }
            _ => Mode::Other,
        };
        builder
    }

    fn read_interval(&mut self, trigger: &Value) -> Mode {
        if let Some(every) =
            trigger["every"].as_str().and_then(|text| text.parse::<Duration>().ok())
        {
            let millis = every.as_micros() / 1000;
            let (unit, _, size) =
                UNITS.into_iter().find(|(.., size)| millis % size == 0).unwrap_or(UNITS[4]);
            (self.count, self.unit) = ((millis / size).to_string(), unit);
        }
        if let Ok(window) = serde_json::from_value(trigger["between"].clone()) {
            (self.has_window, self.window) = (true, window);
        }
        if let Ok(days) = serde_json::from_value::<Vec<Weekday>>(trigger["days"].clone()) {
            self.days = Weekday::ALL.map(|day| days.contains(&day));
        }
        Mode::Repeat
    }

    /// `None` for an expression that only the cron mode can show.
    fn read_cron(&mut self, trigger: &Value) -> Option<Mode> {
        let expression = trigger["expression"]
            .as_str()
            .filter(|_| trigger["dialect"].is_null() || trigger["dialect"] == "unix")?
            .to_lowercase();
        let [minute, hour, day, "*", weekdays] =
            expression.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let number = |text: &str, most| text.parse().ok().filter(|number| *number <= most);
        self.time = TimeOfDay::new(number(hour, 23)?, number(minute, 59)?, 0).to_string();
        let weekday = |text: &str| {
            number(text, 7)
                .map(|number| Weekday::ALL[(number as usize + 6) % 7])
                .or_else(|| text.parse().ok())
        };
        self.month_day = match (day, weekdays, weekdays.split_once('#')) {
            ("*", "*", _) => return Some(Mode::Daily),
            ("l", "*", _) => MonthDay::Last,
            (day, "*", _) => MonthDay::Number(number(day, 31).filter(|day| *day > 0)?),
            ("*", _, Some((day, week))) => {
                self.weekday = weekday(day)?;
                MonthDay::Week(if week == "l" {
                    0
                } else {
                    number(week, 4).filter(|week| *week > 0)?
                })
            }
            ("*", list, None) => {
                let mut days = [false; 7];
                for item in list.split(',').filter(|item| *item != "0-7") {
                    let (first, last) = item.split_once('-').unwrap_or((item, item));
                    let (first, last) = (weekday(first)? as usize, weekday(last)? as usize);
                    (first..=first + (last + 7 - first) % 7).for_each(|day| days[day % 7] = true);
                }
                self.days = if list.contains("0-7") { [true; 7] } else { days };
                return Some(Mode::Weekly);
            }
            _ => return None,
        };
        Some(Mode::Monthly)
    }

    /// Puts what the builder shows into `trigger`. Its other fields stay, unless its type changes.
    pub fn write(&self, trigger: &mut Value) -> Result<(), Fault> {
        let days: Vec<String> = Weekday::ALL
            .iter()
            .filter(|day| self.days[**day as usize])
            .map(Weekday::to_string)
            .collect();
        let no_days = || ("days", "choose at least one day".to_owned());
        let (day, weekdays) = match (self.mode, self.month_day) {
            (Mode::Repeat, _) => {
                give_type(trigger, "interval");
                set(trigger, "every", format!("{}{}", self.count.trim(), self.unit).into());
                set(trigger, "between", json!(self.has_window.then_some(&self.window)));
                set(trigger, "days", json!((days.len() < 7).then_some(&days)));
                self.count
                    .trim()
                    .parse::<f64>()
                    .map_err(|_| ("every", "write a number, such as 15".to_owned()))?;
                return if days.is_empty() { Err(no_days()) } else { Ok(()) };
            }
            (Mode::Once, _) => {
                give_type(trigger, "once");
                set(trigger, "at", format!("{} {}", self.date.trim(), self.time.trim()).into());
                return Ok(());
            }
            (Mode::Cron, _) => {
                give_type(trigger, "cron");
                trigger["expression"] =
                    trigger["expression"].as_str().unwrap_or("0 8 * * *").into();
                return Ok(());
            }
            (Mode::Other, _) => return Ok(()),
            (Mode::Daily, _) => ("*".to_owned(), "*".to_owned()),
            (Mode::Weekly, _) if days.is_empty() => return Err(no_days()),
            (Mode::Weekly, _) => ("*".to_owned(), days.join(",")),
            (Mode::Monthly, MonthDay::Number(day)) => (day.to_string(), "*".to_owned()),
            (Mode::Monthly, MonthDay::Last) => ("L".to_owned(), "*".to_owned()),
            (Mode::Monthly, MonthDay::Week(0)) => ("*".to_owned(), format!("{}#L", self.weekday)),
            (Mode::Monthly, MonthDay::Week(week)) => {
                ("*".to_owned(), format!("{}#{week}", self.weekday))
            }
        };
        let time = self
            .time
            .parse::<TimeOfDay>()
            .map_err(|cause| ("expression", cause))?
            .seconds_since_midnight();
        if time >= 86_400 {
            return Err(("expression", "write 00:00 for midnight".to_owned()));
        }
        let seconds = if time % 60 == 0 { String::new() } else { format!("{} ", time % 60) };
        give_type(trigger, "cron");
        set(trigger, "dialect", Value::Null);
        set(
            trigger,
            "expression",
            format!("{seconds}{} {} {day} * {weekdays}", time / 60 % 60, time / 3600).into(),
        );
        Ok(())
    }
}

fn give_type(trigger: &mut Value, name: &str) {
    if !trigger["type"].as_str().is_some_and(|old| old.eq_ignore_ascii_case(name)) {
        *trigger = json!({"type": name});
    }
}

#[cfg(test)]
mod tests {
    use scheduler_core::{model::Trigger, schedule::Schedule, time::Zone};

    use super::*;

    fn due_times(trigger: &Value) -> Vec<jiff::Timestamp> {
        let trigger: Trigger = serde_json::from_value(trigger.clone()).unwrap();
        Schedule::new(&[trigger], &Zone::UTC)
            .unwrap()
            .upcoming(jiff::Timestamp::UNIX_EPOCH)
            .take(20)
            .collect()
    }

    #[test]
    fn what_the_builder_reads_it_writes_back_with_the_same_meaning() {
        let cron = |expression: &str| json!({"type": "cron", "expression": expression});
        for (trigger, mode) in [
            (cron("30 2 * * *"), Mode::Daily),
            (cron("0 9 * * 1-5"), Mode::Weekly),
            (cron("0 9 * * FRI-mon,3"), Mode::Weekly),
            (cron("0 9 * * 0-7"), Mode::Weekly),
            (cron("0 9 * * 0-6"), Mode::Weekly),
            (cron("5 0 31 * *"), Mode::Monthly),
            (cron("5 0 L * *"), Mode::Monthly),
            (cron("5 0 * * 0#2"), Mode::Monthly),
            (cron("5 0 * * fri#L"), Mode::Monthly),
            (cron("0 9 1 * mon"), Mode::Cron),
            (cron("*/5 9 * * 1-5/2"), Mode::Cron),
            (json!({"type": "cron", "expression": "0 0 9 ? * 2", "dialect": "quartz"}), Mode::Cron),
            (
                json!({"type": "interval", "every": "1h 30m", "between": ["08:00", "20:00"], "days": ["sat"], "start": "1971-01-01"}),
                Mode::Repeat,
            ),
            (json!({"type": "once", "at": "2027-03-01T07:00:00Z"}), Mode::Once),
            (json!({"type": "once", "at": "2027-03-01T08:00:00"}), Mode::Once),
        ] {
            let (builder, mut written) = (Builder::of(&trigger), trigger.clone());
            builder.write(&mut written).unwrap();
            assert_eq!(
                (builder.mode, due_times(&written)),
                (mode, due_times(&trigger)),
                "{trigger}"
            );
        }
    }
}
