//! From the API's filters to SQL conditions. Users' text is only ever a bound parameter.

use rusqlite::{Params, params_from_iter, types::Value};
use scheduler_core::model::{RunQuery, RunState, TaskFilter, TaskQuery};

use crate::store::first_run_id_at;

pub struct Filter {
    pub sql: String,
    values: Vec<Value>,
}

impl Filter {
    fn new(sql: &str) -> Self {
        Self { sql: sql.to_owned(), values: Vec::new() }
    }

    pub fn and(&mut self, condition: &str, values: impl IntoIterator<Item = Value>) {
        self.sql = format!("{} AND {condition}", self.sql);
        self.values.extend(values);
    }

    pub fn params(&self) -> impl Params {
        params_from_iter(&self.values)
    }
}

/// Over `tasks t` and, if it asks for a state, `task_states s`.
pub fn task_filter(query: &TaskQuery) -> Filter {
    let mut filter = Filter::new("t.digest IS NOT NULL");
    for word in words(query.search.as_deref()) {
        filter.and("instr(t.search, ?)", [word.into()]);
    }
    if let Some(kind) = &query.kind {
        filter.and("t.kind = ? COLLATE NOCASE", [kind.clone().into()]);
    }
    if let Some(tag) = &query.tag {
        filter.and("instr(t.tags, ?)", [format!("\n{}\n", tag.trim().to_lowercase()).into()]);
    }
    if let Some(state) = query.state {
        let condition = match state {
            TaskFilter::Enabled => "t.enabled",
            TaskFilter::Disabled => "NOT t.enabled",
            TaskFilter::Paused => "s.paused IS NOT NULL",
            TaskFilter::Failing => "s.failures_in_a_row > 0",
            TaskFilter::Running => "s.running > 0",
            TaskFilter::Scheduled => "s.next_run IS NOT NULL",
            TaskFilter::Queued => "s.queued > 0",
        };
        filter.and(condition, []);
    }
    filter
}

/// Over `runs r`.
pub fn run_filter(query: &RunQuery) -> Filter {
    let mut filter = Filter::new("TRUE");
    if let Some(name) = &query.task {
        let condition =
            "r.task_id = (SELECT id FROM tasks WHERE name = ? COLLATE NOCASE AND name = ?)";
        filter.and(condition, [name.clone().into(), name.clone().into()]);
    }
    // A partial index serves only a query that repeats its condition.
    let rare = "r.state <> 'queued' AND r.state <> 'succeeded'";
    match query.state {
        Some(state @ (RunState::Queued | RunState::Succeeded)) => {
            filter.and(&format!("r.state = '{state}'"), [])
        }
        Some(state) => filter.and(&format!("r.state = '{state}' AND {rare}"), []),
        None => {}
    }
    if let Some(reason) = query.reason {
        filter.and(
            &format!("r.reason = '{reason}' AND r.state = '{}' AND {rare}", reason.state()),
            [],
        );
    }
    for word in words(query.search.as_deref()) {
        let pattern =
            format!("%{}%", word.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"));
        filter.and(
            r"(r.task_id IN (SELECT id FROM tasks WHERE instr(coalesce(search, lower(name)), ?))
               OR r.error LIKE ? ESCAPE '\' OR r.input LIKE ? ESCAPE '\')",
            [word.into(), pattern.clone().into(), pattern.into()],
        );
    }
    if let Some(since) = query.since {
        filter.and(
            "r.id >= ? AND r.created_at >= ?",
            [first_run_id_at(since).0.into(), since.as_microsecond().into()],
        );
    }
    if let Some(until) = query.until {
        filter.and("r.created_at < ?", [until.as_microsecond().into()]);
    }
    filter
}

fn words(search: Option<&str>) -> impl Iterator<Item = String> {
    search.unwrap_or_default().split_whitespace().map(str::to_lowercase)
}
