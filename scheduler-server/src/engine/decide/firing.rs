//! What the due times that have come turn into: the `missed` and `overlap` policies.

use jiff::{SignedDuration, Timestamp};
use scheduler_core::model::{Missed, Overlap};

use super::cursors::Triggers;

/// A firing that is later than this was missed.
pub const ON_TIME: SignedDuration = SignedDuration::from_secs(5);
/// How many of a task's firings may wait at once, catch-ups included.
pub const MOST_WAITING: u64 = 1000;

/// What becomes of all the due times up to now.
#[derive(Debug, Default, PartialEq)]
pub struct Due {
    pub missed: Option<MissedTimes>,
    /// Oldest first.
    pub firings: Vec<Firing>,
}

#[derive(Debug, PartialEq)]
pub struct MissedTimes {
    pub first: Timestamp,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Firing {
    pub due: Timestamp,
    pub is_catch_up: bool,
    /// Whether a recurring trigger made it, not a `once`.
    pub recurs: bool,
}

/// Applies `missed` to the due times up to `now`, with `waiting` firings already queued.
pub fn due(triggers: Triggers<'_>, missed: Missed, waiting: u64, now: Timestamp) -> Due {
    let room = MOST_WAITING.saturating_sub(waiting) as usize;
    let wanted = if missed == Missed::RunAll { room.max(1) } else { 1 };
    let mut times: Vec<_> = triggers.between(Timestamp::MIN, now).take(wanted + 8).collect();
    let mut count = times.len() as u64;
    let first = times.first().copied();
    if times.len() == wanted + 8 {
        (times, count) = (triggers.latest(wanted, now), triggers.count(now));
    }
    let times = &times[times.len().saturating_sub(wanted)..];

    let firing = |&due: &Timestamp| {
        let (mut recurs, mut is_open, mut known_since) = (true, false, due);
        for (timing, cursor) in triggers.due_at(due) {
            if timing.once().is_some() {
                // One that was added just after its time is not late.
                (recurs, known_since) = (false, due.max(cursor.anchor.instant()));
            }
            is_open |= timing.is_open_at(now);
        }
        let is_catch_up = Some(&due) != times.last() || now.duration_since(known_since) > ON_TIME;
        let may_catch_up = missed != Missed::Skip && is_open && (room > 0 || !recurs);
        (!is_catch_up || may_catch_up).then_some(Firing { due, is_catch_up, recurs })
    };
    let firings: Vec<_> = times.iter().filter_map(firing).collect();

    let count = count - firings.len() as u64;
    let runs = |due: &Timestamp| firings.iter().any(|firing| firing.due == *due);
    let missed = first.filter(|_| count > 0).map(|first| MissedTimes {
        first: triggers.between(Timestamp::MIN, now).find(|due| !runs(due)).unwrap_or(first),
        count,
    });
    Due { missed, firings }
}

#[derive(Debug, PartialEq)]
pub enum Admission {
    /// Start now or, if no slot is free, wait for one.
    Admit,
    /// Stop the oldest running run, and wait for its slot.
    Replace,
    Skip(&'static str),
}

/// Applies `overlap` to a recurring firing that is on time. The task is `busy` if its own
/// concurrency is used up; the server's bound only ever makes a run wait.
pub fn admit(overlap: Overlap, busy: bool, waiting: u64) -> Admission {
    match overlap {
        Overlap::Skip if busy => Admission::Skip("the task was still running"),
        Overlap::Replace if busy => Admission::Replace,
        _ if waiting >= MOST_WAITING => {
            Admission::Skip("1000 earlier firings were still waiting, which is the limit")
        }
        _ => Admission::Admit,
    }
}
