use std::{fmt, str::FromStr};

use jiff::{Timestamp, civil};

use super::{TimeOfDay, Zone, from_micros};
use crate::input::text_form;

/// A point in time: an instant, or a local date and time that the task's zone turns into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    Instant(Timestamp),
    Local(civil::DateTime),
}

impl Moment {
    /// The instant, to the microsecond.
    pub fn in_zone(self, zone: &Zone) -> Timestamp {
        let instant = match self {
            Self::Instant(instant) => instant,
            Self::Local(local) => zone.resolve(local).unwrap_or(Timestamp::MAX),
        };
        from_micros(instant.as_microsecond())
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instant(instant) => instant.fmt(f),
            Self::Local(local) => local.fmt(f),
        }
    }
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (moment, year) = match (text.parse::<Timestamp>(), local(text)) {
            (Ok(instant), _) => (Self::Instant(instant), Zone::UTC.local(instant).year()),
            (_, Some(local)) => (Self::Local(local), local.year()),
            _ => {
                return Err(format!(
                    "`{text}` is not a date and time; write the year first, as in \
                     2027-03-01 08:00 (the task's zone) or 2027-03-01T07:00:00Z"
                ));
            }
        };
        match year {
            1970..=4999 => Ok(moment),
            _ => Err(format!("`{text}` is outside the years 1970 to 4999")),
        }
    }
}

fn local(text: &str) -> Option<civil::DateTime> {
    // jiff would read past a zone in brackets and ignore it.
    let iso = text.parse().ok().filter(|_| !text.contains('['));
    iso.or_else(|| {
        let (date, time) = text.split_once([' ', 'T'])?;
        time.parse::<TimeOfDay>().ok()?.on(date.parse().ok()?)
    })
}

text_form!(Moment, "a date and time, such as \"2027-03-01 08:00\" or \"2027-03-01T07:00:00Z\"");
