//! Summaries, so that a client never downloads history to count it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{RunId, RunState};
use crate::time::Duration;

/// The answer of GetOutcomes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Outcomes {
    pub step: Duration,
    /// One for each step, empty ones too.
    pub buckets: Vec<OutcomeBucket>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OutcomeBucket {
    pub start: Timestamp,
    #[serde(flatten)]
    pub counts: OutcomeCounts,
}

/// How many runs ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OutcomeCounts {
    pub succeeded: u64,
    pub failed: u64,
    pub cancelled: u64,
    /// Each overlap counts, and each stretch of missed due times counts once.
    pub skipped: u64,
}

impl OutcomeCounts {
    pub fn of(mut self, state: RunState) -> u64 {
        self.count_of(state).map_or(0, |count| *count)
    }

    /// Counts a run, if it has ended.
    pub fn add(&mut self, state: RunState) {
        if let Some(count) = self.count_of(state) {
            *count += 1;
        }
    }

    fn count_of(&mut self, state: RunState) -> Option<&mut u64> {
        match state {
            RunState::Succeeded => Some(&mut self.succeeded),
            RunState::Failed => Some(&mut self.failed),
            RunState::Cancelled => Some(&mut self.cancelled),
            RunState::Skipped => Some(&mut self.skipped),
            RunState::Queued | RunState::Running => None,
        }
    }
}

/// The answer of GetTimeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Timeline {
    /// In the order of the tasks' names.
    pub lanes: Vec<Lane>,
    /// How many tasks match.
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Lane {
    pub task: String,
    pub past: Vec<Mark>,
    /// The first due time in each slot that has one. None while the task is paused.
    pub coming: Vec<Timestamp>,
}

/// The runs of one state that began in one slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Mark {
    pub state: RunState,
    pub from: Timestamp,
    /// Null while they are running.
    pub to: Option<Timestamp>,
    pub count: u64,
    /// The latest of them.
    pub run: RunId,
}

/// The answer of GetTags.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TagList {
    /// In lower case and in order; the 1,000 most used at most.
    pub tags: Vec<TagCount>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TagCount {
    pub name: String,
    pub tasks: u64,
}
