//! Making runs, and giving them slots.

use std::sync::Arc;

use jiff::Timestamp;
use scheduler_core::{
    model::{Origin, RunId, RunState},
    task::RunInfo,
};
use serde_json::value::RawValue;

use super::{
    Core,
    attempts::Attempt,
    decide::slots,
    executor::Launch,
    plan::{Plan, Pool},
};
use crate::store::{self, AttemptId, Beginning, Claim, NewRun, StoreError, TaskId};

/// Claims of one step, so that a deep queue never keeps a firing waiting for long.
const CLAIMS_PER_STEP: usize = 256;

impl Core {
    /// Makes a run. It starts with this step if it can, and otherwise waits its turn.
    pub(super) fn make_run(
        &mut self,
        task: TaskId,
        origin: Origin,
        scheduled_for: Option<Timestamp>,
        input: Option<Box<RawValue>>,
        waits_as: Beginning,
    ) -> RunId {
        let id = self.new_run_id();
        let begins = match self.grant(task).filter(|_| self.catalog[task].state.queued == 0) {
            Some((plan, _)) => {
                let attempt = AttemptId { run: id, number: 1 };
                self.catalog.update(task, |entry| entry.state.running += 1);
                self.start(task, plan, Claim { attempt, scheduled_for, input: input.clone() });
                Beginning::Running
            }
            None => {
                self.catalog.update(task, |entry| {
                    entry.state.queued += 1;
                    entry.state.queued_firings += u64::from(scheduled_for.is_some());
                });
                self.announce_run(task, id, RunState::Queued, None);
                waits_as
            }
        };
        self.step.new_runs.push(NewRun {
            id,
            task,
            origin,
            created_at: self.now,
            scheduled_for,
            input,
            begins,
        });
        id
    }

    /// Starts queued runs, task by task in the order in which they have waited.
    pub(super) fn start_waiting(&mut self) -> store::Result<()> {
        while let Some((task, plan, granted)) = self.next_to_start()
            && let room @ 1.. = CLAIMS_PER_STEP.saturating_sub(self.step.claimed)
        {
            let now = self.now;
            let claims = self.store()?.claim(task, granted.min(room), now)?;
            if claims.is_empty() {
                return Err(StoreError(format!(
                    "the queued runs of `{}` are gone",
                    self.catalog[task].name
                )));
            }
            self.step.claimed += claims.len();
            self.catalog.update(task, |entry| {
                entry.state.queued -= claims.len() as u64;
                entry.state.queued_firings -=
                    claims.iter().filter(|it| it.scheduled_for.is_some()).count() as u64;
                entry.state.running += claims.len() as u64;
            });
            for claim in claims {
                self.start(task, plan.clone(), claim);
            }
        }
        Ok(())
    }

    pub(super) fn can_start_waiting(&self) -> bool {
        self.next_to_start().is_some()
    }

    /// Of both pools, the task that has waited longest among those that may start a run.
    fn next_to_start(&self) -> Option<(TaskId, Arc<Plan>, usize)> {
        let pools = Pool::ALL.into_iter().filter(|pool| self.is_open() && self.free(*pool) > 0);
        let firsts = pools.filter_map(|pool| {
            self.catalog
                .waiting(pool)
                .find_map(|task| self.grant(task).map(|(plan, count)| (task, plan, count)))
        });
        firsts.min_by_key(|(task, ..)| self.catalog[*task].ticket())
    }

    /// How many more runs the task may start now, if any.
    fn grant(&self, task: TaskId) -> Option<(Arc<Plan>, usize)> {
        let entry = &self.catalog[task];
        let plan = entry.active_plan().filter(|_| self.is_open())?;
        let count = slots::grant(entry.state.running, plan.concurrency, self.free(plan.pool()));
        (count > 0).then(|| (plan.clone(), count))
    }

    fn free(&self, pool: Pool) -> usize {
        let bound = match pool {
            Pool::InProcess => self.config.max_running,
            Pool::Processes => self.config.max_processes,
        };
        bound.saturating_sub(self.attempts.used(pool))
    }

    fn start(
        &mut self,
        task: TaskId,
        plan: Arc<Plan>,
        Claim { attempt, scheduled_for, input }: Claim,
    ) {
        let live = self.executor.live(attempt.run);
        self.attempts.insert(Attempt::new(
            attempt,
            task,
            plan.pool(),
            live.clone(),
            input.is_some(),
        ));
        self.announce_run(task, attempt.run, RunState::Running, None);
        let info = RunInfo {
            id: attempt.run,
            task: self.catalog[task].name.clone(),
            attempt: attempt.number,
            scheduled_for,
            abort_after: plan.abort_after,
            input,
        };
        self.step.launches.push(Launch { plan, info, live });
    }
}
