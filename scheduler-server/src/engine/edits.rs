//! Changing definitions, from the API or from the file.

use std::{collections::HashSet, sync::Arc};

use scheduler_core::{
    Invalid,
    model::{EditCounts, Reason, TaskChange},
    schedule::Timing,
};

use super::{
    Core, Refusal,
    catalog::Entry,
    decide::cursors::{self, Triggers},
    plan::{Checked, Plan},
};
use crate::store::{
    self, Digest, FileMark, Recent, StoredDefinition, TaskId, TaskRecord, TaskState,
};

/// What a hand edit does to one name.
pub struct FileChange {
    pub name: Arc<str>,
    /// The definition that the merge saw.
    pub replaces: Option<Digest>,
    pub task: Option<Checked>,
}

impl Core {
    pub fn add_task(&mut self, task: Checked) -> Result<(), Refusal> {
        if self.defined(&task.name).is_ok() {
            return Err(Refusal::NameTaken(task.name.to_string()));
        }
        self.refuse_past_once(&task.plan, None)?;
        Ok(self.apply_from_api(vec![(task.name.clone(), Some(task))])?)
    }

    /// Replaces the task called `name`, if `precondition` holds for its present definition.
    pub fn update_task(
        &mut self,
        name: &str,
        task: Checked,
        precondition: impl Fn(Digest) -> bool,
    ) -> Result<(), Refusal> {
        let id = self.matching(name, precondition)?;
        self.refuse_past_once(&task.plan, self.catalog[id].plan.as_deref())?;
        let mut changes = Vec::new();
        if name != &*task.name {
            self.rename(id, &task.name)?;
            changes.push((name.into(), None));
        } else if self.digest_of(name) == Some(task.plan.digest) {
            return Ok(());
        }
        changes.insert(0, (task.name.clone(), Some(task)));
        Ok(self.apply_from_api(changes)?)
    }

    pub fn delete_task(
        &mut self,
        name: &str,
        force: bool,
        precondition: impl Fn(Digest) -> bool,
    ) -> Result<(), Refusal> {
        let id = self.matching(name, precondition)?;
        if force {
            self.cancel_task(name)?;
        } else {
            self.refuse_open_runs(id, "wait for them, or cancel them with `?force=true`")?;
        }
        // A later task of this name is a new one, which shares only the history.
        self.catalog.update(id, |entry| {
            let state = &mut entry.state;
            state.recent = Recent::default();
            (
                state.paused,
                state.last_run,
                state.succeeded,
                state.failed,
                state.failures_in_a_row,
            ) = (None, None, 0, 0, 0);
        });
        Ok(self.apply_from_api(vec![(name.into(), None)])?)
    }

    pub fn update_task_list(
        &mut self,
        tasks: Vec<Checked>,
        prune: bool,
    ) -> Result<EditCounts, Refusal> {
        let mut changes = Vec::new();
        if prune {
            let listed: HashSet<&str> = tasks.iter().map(|task| &*task.name).collect();
            let others = self
                .catalog
                .iter()
                .filter(|(_, entry)| entry.plan.is_some() && !listed.contains(&*entry.name));
            changes.extend(others.map(|(_, entry)| (entry.name.clone(), None)));
        }
        let mut counts = EditCounts { removed: changes.len() as u64, ..EditCounts::default() };
        for task in tasks {
            match self.digest_of(&task.name) {
                Some(digest) if digest == task.plan.digest => {
                    counts.unchanged += 1;
                    continue;
                }
                Some(_) => counts.replaced += 1,
                None => counts.added += 1,
            }
            changes.push((task.name.clone(), Some(task)));
        }
        self.apply_from_api(changes)?;
        Ok(counts)
    }

    /// Applies a hand edit, unless the API has changed one of its tasks since the merge looked.
    pub(super) fn merge_file(
        &mut self,
        changes: Vec<FileChange>,
        mark: FileMark,
    ) -> Result<(), Refusal> {
        if let Some(overtaken) =
            changes.iter().find(|change| self.digest_of(&change.name) != change.replaces)
        {
            return Err(Refusal::Stale(overtaken.name.to_string()));
        }
        self.server.file = Some(mark);
        self.server.revision = self.server.revision.max(mark.revision);
        Ok(self.apply(changes.into_iter().map(|change| (change.name, change.task)), None)?)
    }

    fn apply_from_api(&mut self, changes: Vec<(Arc<str>, Option<Checked>)>) -> store::Result<()> {
        self.server.revision += u64::from(!changes.is_empty());
        self.apply(changes, Some(self.server.revision))
    }

    /// Gives each name its new definition, or removes it. `revision` marks an edit of the API.
    fn apply(
        &mut self,
        changes: impl IntoIterator<Item = (Arc<str>, Option<Checked>)>,
        revision: Option<u64>,
    ) -> store::Result<()> {
        let records: Vec<_> =
            changes.into_iter().map(|(name, task)| self.define(name, task, revision)).collect();
        self.store()?.save_tasks(&records)
    }

    fn define(
        &mut self,
        name: Arc<str>,
        task: Option<Checked>,
        revision: Option<u64>,
    ) -> TaskRecord {
        let now = self.now;
        let id = self.catalog.find(&name).map(|(id, _)| id).unwrap_or_else(|| {
            let id = self.catalog.unused_id();
            self.catalog
                .set(id, Some(Entry::new(name.clone(), None, 0, now, TaskState::default())));
            id
        });
        let (plan, definition): (_, Option<StoredDefinition>) =
            task.map(|task| (task.plan, task.stored)).unzip();
        let change = match (&self.catalog[id].plan, &plan) {
            (_, None) => TaskChange::Removed,
            (None, Some(_)) => TaskChange::Added,
            (Some(_), Some(_)) => TaskChange::Updated,
        };
        self.account_for_dropped_triggers(id, plan.as_deref());
        let revision = self.catalog.update(id, |entry| {
            let timeline = &mut entry.state.timeline;
            timeline.cursors = match &plan {
                Some(plan) => {
                    cursors::after_edit(timeline, &plan.schedule, &plan.trigger_keys, now)
                }
                None => Vec::new(),
            };
            (entry.plan, entry.changed_at) = (plan, now);
            entry.revision = revision.unwrap_or(entry.revision);
            entry.reschedule();
            entry.revision
        });
        self.announce_task(id, change);
        TaskRecord { id, name, revision, changed_at: now, definition }
    }

    /// A trigger may go while it still has due times, as after a pause or a stop.
    fn account_for_dropped_triggers(&mut self, id: TaskId, new: Option<&Plan>) {
        let Some(Triggers { schedule, timeline }) = self.catalog[id].triggers() else { return };
        let mut timeline = timeline.clone();
        cursors::restore(&mut timeline, self.now);
        for cursor in &mut timeline.cursors {
            if new.is_some_and(|new| new.trigger_keys.contains(&cursor.key)) {
                cursor.through = cursor.through.max(self.now.into());
            }
        }
        let dropped = Triggers { schedule, timeline: &timeline };
        if let Some(first) = dropped.next().filter(|first| *first <= self.now) {
            let why = "its trigger was changed or removed before it could run";
            self.record_skip(id, Reason::Missed, first, dropped.count(self.now), why);
        }
    }

    /// Gives a task a new name, along with the history that a removed task left under it.
    fn rename(&mut self, id: TaskId, name: &Arc<str>) -> Result<(), Refusal> {
        let mut entry = self.catalog[id].clone();
        if let Some((holder, held)) = self.catalog.find(name) {
            if held.plan.is_some() {
                return Err(Refusal::NameTaken(name.to_string()));
            }
            entry.state.prunable += held.state.prunable;
            self.refuse_open_runs(
                holder,
                "it was removed, and they keep its name until they are cancelled",
            )?;
            self.store()?.move_runs(holder, id)?;
            self.store()?.forget_tasks(&[holder])?;
            self.catalog.set(holder, None);
        }
        entry.name = name.clone();
        self.catalog.set(id, Some(entry));
        Ok(())
    }

    fn digest_of(&self, name: &str) -> Option<Digest> {
        Some(self.catalog.find(name)?.1.plan.as_ref()?.digest)
    }

    fn matching(
        &self,
        name: &str,
        precondition: impl Fn(Digest) -> bool,
    ) -> Result<TaskId, Refusal> {
        let id = self.defined(name)?;
        if self.digest_of(name).is_some_and(precondition) {
            Ok(id)
        } else {
            Err(Refusal::Stale(name.to_owned()))
        }
    }

    fn refuse_open_runs(&self, id: TaskId, advice: &'static str) -> Result<(), Refusal> {
        let Entry { name, state: TaskState { queued, running, .. }, .. } = &self.catalog[id];
        match queued + running {
            0 => Ok(()),
            _ => Err(Refusal::HasRuns {
                name: name.to_string(),
                queued: *queued,
                running: *running,
                advice,
            }),
        }
    }

    /// A `once` that is newly set to the past is a mistake; one that was there has just finished.
    fn refuse_past_once(&self, new: &Plan, old: Option<&Plan>) -> Result<(), Invalid> {
        let was_there = |at| {
            old.is_some_and(|old| old.schedule.timings().iter().any(|it| it.once() == Some(at)))
        };
        for (index, at) in new.schedule.timings().iter().map(Timing::once).enumerate() {
            if let Some(at) =
                at.filter(|at| self.now.duration_since(*at) > cursors::JUST_PAST && !was_there(*at))
            {
                let cause = format!(
                    "{at} is in the past, so it would never fire; it is now {:.0}",
                    self.now
                );
                return Err(Invalid::new(format!("triggers[{index}].at"), cause));
            }
        }
        Ok(())
    }
}
