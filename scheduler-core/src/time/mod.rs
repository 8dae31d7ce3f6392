//! Times as people write them. Nothing here reads a clock.

mod duration;
mod moment;
mod time_of_day;
mod weekday;
mod zone;

pub use duration::Duration;
pub use jiff::Timestamp;
pub use moment::Moment;
pub use time_of_day::TimeOfDay;
pub use weekday::Weekday;
pub use zone::Zone;

/// The instant that is `micros` microseconds after 1970, or the nearest one that exists.
pub fn from_micros(micros: i64) -> Timestamp {
    Timestamp::from_microsecond(micros).unwrap_or(if micros < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}
