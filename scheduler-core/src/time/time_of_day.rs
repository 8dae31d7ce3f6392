use std::{fmt, str::FromStr};

use jiff::{SignedDuration, civil};

use crate::input::text_form;

/// A reading of the wall clock, to the second: `08:00`, `8:00`, `8am`. `24:00` ends the day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimeOfDay(u32);

impl TimeOfDay {
    pub const MIDNIGHT: Self = Self(0);

    pub const fn new(hour: u32, minute: u32, second: u32) -> Self {
        Self(hour * 3600 + minute * 60 + second)
    }

    pub const fn seconds_since_midnight(self) -> u32 {
        self.0
    }

    /// `None` past the last date that can be written.
    pub fn on(self, date: civil::Date) -> Option<civil::DateTime> {
        date.at(0, 0, 0, 0).checked_add(SignedDuration::from_secs(self.0.into())).ok()
    }
}

impl fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}", self.0 / 3600, self.0 / 60 % 60)?;
        match self.0 % 60 {
            0 => Ok(()),
            second => write!(f, ":{second:02}"),
        }
    }
}

impl FromStr for TimeOfDay {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let compact = text.to_lowercase().replace(char::is_whitespace, "").replace(".m.", "m");
        match compact.as_str() {
            "midnight" => return Ok(Self::MIDNIGHT),
            "noon" => return Ok(Self::new(12, 0, 0)),
            "24:00" | "24:00:00" => return Ok(Self::new(24, 0, 0)),
            _ => {}
        }
        ["%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p", "%I:%M:%S%p"]
            .iter()
            .find_map(|format| civil::Time::strptime(format, &compact).ok())
            .map(|time| Self(time.duration_since(civil::Time::midnight()).as_secs() as u32))
            .ok_or_else(|| format!("`{text}` is not a time of day; write it as 08:00 or 8am"))
    }
}

text_form!(TimeOfDay, "a time of day, such as \"08:00\"");
