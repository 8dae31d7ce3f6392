//! A definition, checked and reduced to what the engine works with.

use std::sync::Arc;

use jiff::Timestamp;
use scheduler_core::{
    Invalid, Kinds,
    model::{Missed, Overlap, Preview, TaskDefinition, limits},
    schedule::Schedule,
    task::Kind,
    time::{Duration, Zone},
};

use super::decide::cursors::{Triggers, after_edit};
use crate::store::{Digest, StoredDefinition, Timeline};

pub struct Plan {
    pub digest: Digest,
    /// An error if this program lacks the kind that the task was stored with.
    pub kind: Result<Arc<Kind>, Box<Invalid>>,
    /// As JSON.
    pub params: Box<str>,
    pub schedule: Schedule,
    /// One for each trigger; none if the task is disabled.
    pub trigger_keys: Box<[Digest]>,
    pub abort_after: Option<Duration>,
    pub concurrency: u32,
    pub overlap: Overlap,
    pub missed: Missed,
    pub pause_after_failures: Option<u32>,
}

/// The server's two bounds on running work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pool {
    InProcess,
    Processes,
}

impl Pool {
    pub const ALL: [Self; 2] = [Self::InProcess, Self::Processes];
}

impl Plan {
    pub fn new(task: &TaskDefinition, digest: Digest, kinds: &Kinds) -> Result<Self, Invalid> {
        let zone = &task.timezone;
        let schedule = task.schedule()?;
        let triggers = task.triggers.iter().zip(schedule.timings()).filter(|_| task.enabled);
        let trigger_keys = triggers.map(|(trigger, timing)| match timing.once() {
            Some(at) => Digest(at.as_microsecond()),
            None => Digest::of(json(&(trigger, zone))),
        });
        Ok(Self {
            digest,
            kind: kinds.get(&task.kind).cloned().map_err(Box::new),
            params: json(&task.params).into(),
            trigger_keys: trigger_keys.collect(),
            schedule,
            abort_after: task.abort_after,
            concurrency: task.concurrency,
            overlap: task.overlap,
            missed: task.missed,
            pause_after_failures: task.pause_after_failures,
        })
    }

    pub fn pool(&self) -> Pool {
        match &self.kind {
            Ok(kind) if kind.starts_processes => Pool::Processes,
            _ => Pool::InProcess,
        }
    }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("a definition is plain JSON")
}

/// A definition that passed every check, ready to be stored.
pub struct Checked {
    pub name: Arc<str>,
    pub plan: Arc<Plan>,
    pub stored: StoredDefinition,
}

/// Checks definitions from the API and from the file alike, away from the engine's thread.
#[derive(Clone)]
pub struct Checker {
    pub kinds: Arc<Kinds>,
    /// The zone of a task that names none.
    pub zone: Zone,
}

impl Checker {
    /// Fills in what the server decides, and returns the form in which the task is stored.
    pub fn complete(&self, task: &mut TaskDefinition) -> StoredDefinition {
        task.timezone.get_or_insert_with(|| self.zone.clone());
        if let Ok(kind) = self.kinds.get(&task.kind) {
            task.kind.clone_from(&kind.info.name);
        }
        StoredDefinition::new(task)
    }

    pub fn check(&self, mut task: TaskDefinition) -> Result<Checked, Invalid> {
        let stored = self.complete(&mut task);
        self.check_completed(&task, stored)
    }

    pub fn check_completed(
        &self,
        task: &TaskDefinition,
        stored: StoredDefinition,
    ) -> Result<Checked, Invalid> {
        task.validate()?;
        (self.kinds.get(&task.kind)?.validate)(&task.params)
            .map_err(|fault| fault.within("params"))?;
        let plan = Plan::new(task, stored.digest, &self.kinds)?;
        Invalid::unless(
            plan.params.len() <= limits::JSON_BYTES,
            "params",
            "over the limit of 1 MiB",
        )?;
        Ok(Checked { name: task.name.as_str().into(), plan: Arc::new(plan), stored })
    }

    /// The due times that a task would have if it were saved at `after`, over one with this `timeline`.
    pub fn preview(
        &self,
        mut task: TaskDefinition,
        mut timeline: Timeline,
        after: Timestamp,
        count: usize,
    ) -> Result<Preview, Invalid> {
        task.enabled = true;
        let Plan { schedule, trigger_keys, .. } = Plan::new(&task, Digest(0), &self.kinds)?;
        timeline.cursors = after_edit(&timeline, &schedule, &trigger_keys, after);
        let next =
            Triggers { schedule: &schedule, timeline: &timeline }.between(after, Timestamp::MAX);
        Ok(Preview { description: schedule.describe(), next: next.take(count).collect() })
    }

    /// Checks the `tasks` of a list.
    pub fn check_all(&self, tasks: Vec<TaskDefinition>) -> Result<Vec<Checked>, Invalid> {
        refuse_duplicates(&tasks)?;
        let check = |(index, task)| {
            self.check(task).map_err(|fault| fault.within(format_args!("tasks[{index}]")))
        };
        tasks.into_iter().enumerate().map(check).collect()
    }
}

pub fn refuse_duplicates(tasks: &[TaskDefinition]) -> Result<(), Invalid> {
    let mut seen = std::collections::HashMap::with_capacity(tasks.len());
    for (index, task) in tasks.iter().enumerate() {
        if let Some(first) = seen.insert(&task.name, index) {
            let cause = format!("`{}` is already the name of tasks[{first}]", task.name);
            return Err(Invalid::new(format!("tasks[{index}].name"), cause));
        }
    }
    Ok(())
}
