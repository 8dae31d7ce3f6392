//! The latest answer for each part of the screen. Times are egui's, in seconds.

use std::{any::Any, collections::HashMap, sync::Arc};

use egui::Id;

use super::{Background, Failure, Job};

/// After an answer, a slot rests for this long, or three times as long as the answer took.
const LEAST_REST: f64 = 0.25;
const RETRY_AFTER: f64 = 3.0;
const MOST_SLOTS: usize = 64;

type Answer = Result<Arc<dyn Any + Send + Sync>, Failure>;

/// Something that the server has.
pub struct Remote<T> {
    /// The latest good answer, which may be to an earlier question.
    pub value: Option<Arc<T>>,
    pub failure: Option<Failure>,
    /// Whether the latest answer, good or not, is to the present question.
    pub is_current: bool,
}

#[derive(Default)]
pub struct Cache(HashMap<Id, Slot>);

#[derive(Default)]
struct Slot {
    value: Option<Arc<dyn Any + Send + Sync>>,
    failure: Option<Failure>,
    answered_key: Option<String>,
    job: Option<Job<Answer>>,
    asked_key: Option<String>,
    /// The count of the server's changes when it was last asked.
    asked_changes: u64,
    asked_at: f64,
    rests_until: f64,
    used_in_frame: u64,
}

impl Cache {
    pub fn get<T: Send + Sync + 'static, F>(
        &mut self,
        id: Id,
        key: String,
        changes: u64,
        background: &Background,
        fetch: impl FnOnce() -> F,
    ) -> Remote<T>
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let (slot, window) = (self.0.entry(id).or_default(), &background.window);
        let now = window.time();
        slot.used_in_frame = window.cumulative_frame_nr();
        if let Some(answer) = Job::take(&mut slot.job) {
            slot.answered_key.clone_from(&slot.asked_key);
            slot.failure = answer.map(|value| slot.value = Some(value)).err();
            slot.rests_until = now + (3.0 * (now - slot.asked_at)).clamp(LEAST_REST, 5.0);
        }

        // One question at a time: typing asks only for what stands there when the answer comes.
        if slot.job.is_none() {
            let may_pass = |failure: &Failure| failure.status.is_none_or(|status| status >= 500);
            let ask_at = match () {
                () if slot.asked_key.as_ref() != Some(&key) => Some(now),
                () if slot.asked_changes != changes => Some(slot.rests_until),
                () => slot
                    .failure
                    .as_ref()
                    .is_some_and(may_pass)
                    .then_some(slot.rests_until + RETRY_AFTER),
            };
            match ask_at {
                Some(at) if at <= now => {
                    (slot.asked_key, slot.asked_changes, slot.asked_at) =
                        (Some(key.clone()), changes, now);
                    let answer = fetch();
                    slot.job = Some(
                        background.start(async { answer.await.map(|value| Arc::new(value) as _) }),
                    );
                }
                Some(at) => window.request_repaint_after_secs((at - now) as f32 + 0.03),
                None => {}
            }
        }
        Remote {
            value: slot.value.clone().and_then(|value| value.downcast().ok()),
            failure: slot.failure.clone(),
            is_current: slot.answered_key == Some(key),
        }
    }

    pub fn forget_unused(&mut self, window: &egui::Context) {
        let oldest = self
            .0
            .iter()
            .min_by_key(|(_, slot)| slot.used_in_frame)
            .filter(|_| self.0.len() > MOST_SLOTS);
        if let Some((&id, slot)) = oldest
            && slot.used_in_frame < window.cumulative_frame_nr()
        {
            self.0.remove(&id);
        }
    }
}
