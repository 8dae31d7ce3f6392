use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::input::keywords;

keywords! {
    /// Where a log line came from.
    Stream, "log stream" {
        /// The task's own `log` calls.
        Log = "log",
        Stdout = "stdout",
        Stderr = "stderr",
        /// The scheduler, about the run.
        System = "system",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LogLine {
    /// Counts from 1. A line that marks a cut has the number of the last line that it stands for.
    pub number: u64,
    pub at: Timestamp,
    pub stream: Stream,
    pub text: String,
}

/// A page of a run's log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Log {
    pub lines: Vec<LogLine>,
    pub next_cursor: Option<String>,
}
