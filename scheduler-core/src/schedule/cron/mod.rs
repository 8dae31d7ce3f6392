//! Cron expressions. croner finds matching wall-clock times; this module places them in a zone,
//! by Debian cron's rules for clock changes. Wall-clock times are seconds since 1970, read as UTC.

mod describe;
mod fields;

use croner::parser::CronParser;
use jiff::{Timestamp, civil, tz::Offset};

use self::fields::{DayRule, Fields};
use crate::{model::Dialect, time::Zone};

const DAY: i64 = 86_400;

#[derive(Debug)]
pub(super) struct Cron {
    fields: Fields,
    matcher: croner::Cron,
}

/// A stretch of time over which a zone's offset stays the same.
struct Stretch {
    offset: i64,
    /// The first wall-clock time that may fire. Before the stretch's own first reading if the
    /// clock skipped times that must still run, and after it if it repeats times that have run.
    first_wall: i64,
    /// The first second of the next stretch.
    end: i64,
}

impl Cron {
    pub fn parse(expression: &str, dialect: Dialect) -> Result<Self, String> {
        let fields = Fields::parse(expression, dialect)?;
        let parser = CronParser::builder().dom_and_dow(fields.days_must_both_match).build();
        let matcher = parser.parse(&fields.for_croner()).map_err(|error| error.to_string())?;
        let cron = Self { fields, matcher };
        match cron.first_wall_from(0) {
            Some(_) => Ok(cron),
            None => Err("never fires: no date has that day in that month".to_owned()),
        }
    }

    pub fn next_after(&self, after: Timestamp, zone: &Zone) -> Option<Timestamp> {
        let mut from = whole_seconds(after) + 1;
        loop {
            let stretch = self.stretch_from(from, zone)?;
            let due = (self.first_wall_from(stretch.first_wall)? - stretch.offset).max(from);
            if due < stretch.end {
                return Timestamp::from_second(due).ok();
            }
            from = stretch.end;
        }
    }

    pub fn count(&self, after: Timestamp, until: Timestamp, zone: &Zone) -> u64 {
        let (mut from, end) = (whole_seconds(after) + 1, whole_seconds(until) + 1);
        let mut count = 0;
        while from < end
            && let Some(Stretch { offset, first_wall, end: stretch_end }) =
                self.stretch_from(from, zone)
        {
            // Skipped times and the stretch's first second make one due time between them.
            let second_wall = first_wall.max(from + offset + 1);
            count += self.count_walls(first_wall, second_wall).min(1);
            count += self.count_walls(second_wall, stretch_end.min(end) + offset);
            from = stretch_end;
        }
        count
    }

    pub fn describe(&self) -> String {
        describe::describe(&self.fields)
    }

    fn stretch_from(&self, from: i64, zone: &Zone) -> Option<Stretch> {
        let rules = zone.rules();
        let instant = |second| Timestamp::from_second(second).ok();
        let offset_at = |second| Some(i64::from(rules.to_offset(instant(second)?).seconds()));
        let offset = offset_at(from)?;
        let mut first_wall = from + offset;
        if self.fields.has_fixed_time
            && let Some(change) = rules.preceding(instant(from + 1)?).next()
        {
            let change = change.timestamp().as_second();
            let wall_before = change + offset_at(change - 1)?;
            first_wall = if from == change { wall_before } else { first_wall.max(wall_before) };
        }
        let next_change = rules.following(instant(from)?).next();
        let end = next_change.map_or(i64::MAX, |change| change.timestamp().as_second());
        Some(Stretch { offset, first_wall, end })
    }

    fn first_wall_from(&self, mut wall: i64) -> Option<i64> {
        loop {
            let found = self.matcher.find_next_occurrence(&to_civil(wall)?, true).ok()?;
            wall = Offset::UTC.to_timestamp(found).ok()?.as_second();
            if self.meets_day_rule(found.date()) {
                return Some(wall);
            }
            wall += DAY - wall.rem_euclid(DAY);
        }
    }

    /// How many matching wall-clock times lie from `from` to just before `end`.
    fn count_walls(&self, from: i64, end: i64) -> u64 {
        let days = (from.div_euclid(DAY)..=end.div_euclid(DAY)).map(|day| day * DAY);
        days.filter(|midnight| to_civil(*midnight).is_some_and(|it| self.matches_date(it.date())))
            .map(|midnight| {
                let before =
                    |wall: i64| self.fields.times_before((wall - midnight).clamp(0, DAY) as u32);
                u64::from(before(end).saturating_sub(before(from)))
            })
            .sum()
    }

    fn matches_date(&self, date: civil::Date) -> bool {
        let first_time = self.fields.times().next().and_then(|time| time.on(date));
        first_time.is_some_and(|time| self.matcher.is_time_matching(&time) == Ok(true))
            && self.meets_day_rule(date)
    }

    /// Quartz's `L-3` and `L-3W`, which croner lacks.
    fn meets_day_rule(&self, date: civil::Date) -> bool {
        let [DayRule::BeforeLast { days, nearest_weekday }] = self.fields.day_rules[..] else {
            return true;
        };
        let Ok(target) = date.with().day(date.days_in_month() - days as i8).build() else {
            return false;
        };
        let shift = match target.weekday() {
            civil::Weekday::Saturday if nearest_weekday && target.day() == 1 => 2,
            civil::Weekday::Saturday if nearest_weekday => -1,
            civil::Weekday::Sunday if nearest_weekday => 1,
            _ => 0,
        };
        date.day() == target.day() + shift
    }
}

fn whole_seconds(instant: Timestamp) -> i64 {
    instant.as_microsecond().div_euclid(1_000_000)
}

fn to_civil(wall: i64) -> Option<civil::DateTime> {
    Some(Offset::UTC.to_datetime(Timestamp::from_second(wall).ok()?))
}
