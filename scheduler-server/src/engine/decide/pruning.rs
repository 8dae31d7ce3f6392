//! Which history goes.

use std::time::Duration;

use jiff::Timestamp;
use scheduler_core::model::RunState;

use crate::store::PastRun;

/// A task keeps this many runs, however old they are.
pub const ALWAYS_KEPT: u64 = 20;
const DAY: Duration = Duration::from_secs(86_400);

/// A failed run that carries input is work that still has to be done.
pub fn is_prunable(state: RunState, has_input: bool) -> bool {
    state.has_ended() && !(state == RunState::Failed && has_input)
}

pub struct Rule {
    /// Runs that ended before this are too old.
    pub cutoff: Timestamp,
    pub now: Timestamp,
    pub most: u64,
    pub least: u64,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Delete,
    Keep,
    /// Keep this run and all later ones.
    Stop,
}

impl Rule {
    /// Judges a task's runs from the oldest on, while it has `prunable` of them left.
    pub fn judge(&self, run: &PastRun, prunable: u64) -> Verdict {
        match run.finished_at {
            _ if prunable <= self.least => Verdict::Stop,
            _ if !is_prunable(run.state, run.has_input) => Verdict::Keep,
            Some(ended) if ended < self.cutoff || prunable > self.most => Verdict::Delete,
            // A wrong clock dated it; it says nothing of the age of later runs.
            Some(ended) if ended > self.now => Verdict::Keep,
            _ => Verdict::Stop,
        }
    }
}

/// The time that pruning by age may go by.
#[derive(Clone, Copy, Default)]
pub struct TrustedClock {
    /// The last trusted reading, and the monotonic time at which it held.
    last: Option<(Timestamp, Duration)>,
    doubted_since: Option<Duration>,
}

impl TrustedClock {
    pub fn new(stored: Option<Timestamp>, monotonic: Duration) -> Self {
        Self { last: stored.map(|stored| (stored, monotonic)), doubted_since: None }
    }

    /// `now`, unless the clock has leapt forward by more than a tenth of the `age` that history
    /// is kept, or by a day. Then it is the time without the leap, until the leap has stood for a day.
    pub fn read(&mut self, now: Timestamp, monotonic: Duration, age: Duration) -> Timestamp {
        let expected =
            self.last.and_then(|(last, at)| last.checked_add(monotonic - at).ok()).unwrap_or(now);
        let leapt =
            expected < now && now.duration_since(expected).unsigned_abs() > DAY.min(age / 10);
        self.doubted_since = leapt.then(|| self.doubted_since.unwrap_or(monotonic));
        let doubted = self.doubted_since.is_some_and(|since| monotonic - since < DAY);
        let trusted = if doubted { expected } else { now };
        self.last = Some((trusted, monotonic));
        trusted
    }
}
