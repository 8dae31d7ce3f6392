//! The one place that reads the time, so that tests can set it.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use scheduler_core::time::from_micros;

pub trait Clock: Send + Sync + 'static {
    /// The wall clock, to the microsecond. It may jump either way.
    fn now(&self) -> Timestamp;

    /// Time since some fixed point. It never jumps.
    fn monotonic(&self) -> Duration;
}

pub struct SystemClock(Instant);

#[expect(clippy::disallowed_methods, reason = "this is the clock that is injected")]
impl Default for SystemClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

#[expect(clippy::disallowed_methods, reason = "this is the clock that is injected")]
impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        from_micros(Timestamp::now().as_microsecond())
    }

    fn monotonic(&self) -> Duration {
        self.0.elapsed()
    }
}
