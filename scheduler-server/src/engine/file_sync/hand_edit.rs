//! Merging a file that someone else wrote into the store, task by task.

use std::{collections::HashMap, sync::Arc};

use scheduler_core::{Invalid, input::decode, model::FileProblem};

use super::{FileSync, OnDisk, problem};
use crate::{
    engine::{Refusal, edits::FileChange, plan::refuse_duplicates},
    store::{
        Digest, FileMark, StoredDefinition, TaskRecord,
        file::{
            Document, Renderer, locate,
            merge::{Verdict, base_revision, judge},
        },
    },
};

const MOST_CONFLICTS_LISTED: usize = 100;

enum Failure {
    /// The file is at fault.
    Invalid(FileProblem),
    /// Trying again may work.
    Passing(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Passing(error.into())
    }
}

/// What a file would change.
#[derive(Default)]
struct Merge {
    changes: Vec<FileChange>,
    /// The store's versions of what the file replaces or removes.
    replaced: Renderer,
    /// The file's versions of what the API has changed since.
    overruled: Renderer,
    conflicts: Vec<String>,
}

impl FileSync {
    pub(super) fn merge(&mut self, bytes: &[u8], digest: Digest) -> OnDisk {
        match self.try_merge(bytes, digest) {
            Ok(()) => OnDisk::Merged(digest),
            Err(Failure::Invalid(problem)) => OnDisk::Unusable(problem, Some(digest)),
            Err(Failure::Passing(error)) => {
                OnDisk::Unusable(problem("it cannot be merged yet", error), None)
            }
        }
    }

    fn try_merge(&mut self, bytes: &[u8], digest: Digest) -> Result<(), Failure> {
        let text = decode(bytes).map_err(|fault| Failure::Invalid(locate("", &fault)))?;
        let invalid = |fault: Invalid| Failure::Invalid(locate(&text, &fault));
        let Document { revision, tasks, .. } = Document::parse(&text).map_err(Failure::Invalid)?;
        refuse_duplicates(&tasks).map_err(invalid)?;

        let mut stored = HashMap::<Arc<str>, TaskRecord>::new();
        let server = self.reader.definitions(&mut |task| {
            stored.insert(task.name.clone(), task);
            Ok(())
        })?;
        let base = base_revision(revision, &server);
        let incomplete = revision.is_none() || tasks.iter().any(|task| task.timezone.is_none());

        let mut merge = Merge::default();
        for (index, mut task) in tasks.into_iter().enumerate() {
            let definition = self.checker.complete(&mut task);
            let record = stored.remove(task.name.as_str());
            if merge.takes(&task.name, Some(&definition), record.as_ref(), base)? {
                let checked = self.checker.check_completed(&task, definition);
                let checked = checked
                    .map_err(|fault| invalid(fault.within(format_args!("tasks[{index}]"))))?;
                merge.changes.push(FileChange {
                    name: checked.name.clone(),
                    replaces: digest_of(record.as_ref()),
                    task: Some(checked),
                });
            }
        }
        let mut absent: Vec<_> = stored.into_values().collect();
        absent.sort_by_key(|record| record.id);
        for record in absent {
            if merge.takes(&record.name, None, Some(&record), base)? {
                merge.changes.push(FileChange {
                    replaces: digest_of(Some(&record)),
                    name: record.name,
                    task: None,
                });
            }
        }

        let Merge { changes, replaced, overruled, mut conflicts } = merge;
        let backups = [self.back_up("replaced", replaced)?, self.back_up("overruled", overruled)?];
        let (changed, mark) =
            (changes.len(), FileMark { revision: revision.unwrap_or(base), digest });
        self.call(move |core| core.merge_file(changes, mark)).map_err(|refusal| match refusal {
            Refusal::Stale(name) => anyhow::anyhow!("the API is changing `{name}` too"),
            other => other.into(),
        })?;

        if changed > 0 {
            tracing::info!("schedules.json: tasks added, changed or removed: {changed}");
        }
        for name in backups.into_iter().flatten() {
            tracing::info!("schedules.json: what the edit displaced is in backups/{name}");
        }
        self.needs_writing = incomplete || !conflicts.is_empty();
        if conflicts.len() > MOST_CONFLICTS_LISTED {
            let more = conflicts.split_off(MOST_CONFLICTS_LISTED).len();
            conflicts.push(format!("and {more} more"));
        }
        conflicts.iter().for_each(|conflict| tracing::warn!("schedules.json: {conflict}"));
        self.conflicts = conflicts;
        Ok(())
    }

    fn back_up(&self, label: &str, tasks: Renderer) -> std::io::Result<Option<String>> {
        if tasks.is_empty() {
            return Ok(None);
        }
        self.backups.save(label, &tasks.finish(None), self.engine.clock.now()).map(Some)
    }
}

impl Merge {
    /// Says whether the file's version of a task is to be taken, and keeps whichever version loses.
    fn takes(
        &mut self,
        name: &str,
        in_file: Option<&StoredDefinition>,
        record: Option<&TaskRecord>,
        base: u64,
    ) -> serde_json::Result<bool> {
        let stored = record.and_then(|record| record.definition.as_ref());
        let changed_by_api_at = record.map_or(0, |record| record.revision);
        match judge(in_file.map(|it| it.digest), digest_of(record), changed_by_api_at, base) {
            Verdict::Unchanged => Ok(false),
            Verdict::TakeFile => {
                stored.map_or(Ok(()), |old| self.replaced.push(&old.json)).map(|()| true)
            }
            Verdict::KeepApi => {
                let (did, outcome) = match (in_file, stored) {
                    (None, _) => ("added or changed", "it stays"),
                    (_, None) => ("removed", "it stays removed; the file's version is in backups/"),
                    _ => ("changed", "that version stays; the file's is in backups/"),
                };
                self.conflicts.push(format!("`{name}` was {did} through the API after the editor read the file, so {outcome}"));
                in_file.map_or(Ok(()), |lost| self.overruled.push(&lost.json)).map(|()| false)
            }
        }
    }
}

fn digest_of(record: Option<&TaskRecord>) -> Option<Digest> {
    Some(record?.definition.as_ref()?.digest)
}
