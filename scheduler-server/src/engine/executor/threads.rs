//! The threads that poll tasks' futures. Unlike a fixed runtime's, their number grows when they
//! stop making progress, so that code which blocks costs one thread and delays nobody for long.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use async_task::Runnable;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::{runtime::Handle, sync::Notify};
use tokio_util::task::AbortOnDropHandle;

/// A future that has waited this long to be polled gets more threads.
const PATIENCE: Duration = Duration::from_millis(10);
const IDLE_LIFE: Duration = Duration::from_secs(30);

pub struct Threads {
    pool: Arc<Pool>,
    _watcher: AbortOnDropHandle<()>,
}

struct Pool {
    state: Mutex<State>,
    work_arrived: Condvar,
    queue_filled: Notify,
    runtime: Handle,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Runnable>,
    /// How many have ever been taken from the queue.
    taken: usize,
    threads: usize,
    watched: bool,
    closed: bool,
}

impl Threads {
    pub fn new() -> Self {
        let pool = Arc::new(Pool {
            state: Mutex::default(),
            work_arrived: Condvar::new(),
            queue_filled: Notify::new(),
            runtime: Handle::current(),
        });
        pool.add_threads(2);
        Self { _watcher: AbortOnDropHandle::new(tokio::spawn(pool.clone().watch())), pool }
    }

    pub fn spawn_all(
        &self,
        futures: impl Iterator<Item = impl Future<Output = ()> + Send + 'static>,
    ) {
        let runnables = futures.map(|future| {
            let pool = self.pool.clone();
            let (runnable, task) = async_task::spawn(future, move |runnable| pool.push([runnable]));
            task.detach();
            runnable
        });
        self.pool.push(runnables.collect::<Vec<_>>());
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.pool.state.lock().closed = true;
        self.pool.work_arrived.notify_all();
    }
}

impl Pool {
    fn push(&self, runnables: impl IntoIterator<Item = Runnable>) {
        let mut state = self.state.lock();
        state.queue.extend(runnables);
        let (waiting, watched) = (state.queue.len(), state.watched);
        state.watched |= waiting > 0;
        drop(state);
        for _ in 0..waiting.min(2) {
            self.work_arrived.notify_one();
        }
        if waiting > 0 && !watched {
            self.queue_filled.notify_one();
        }
    }

    fn add_threads(self: &Arc<Self>, count: usize) {
        for _ in 0..count {
            let pool = self.clone();
            self.state.lock().threads += 1;
            if let Err(error) =
                std::thread::Builder::new().name("task".into()).spawn(move || pool.work())
            {
                self.state.lock().threads -= 1;
                tracing::error!("cannot start a thread for tasks: {error}");
            }
        }
    }

    fn work(&self) {
        let _runtime = self.runtime.enter();
        let mut state = self.state.lock();
        while !state.closed {
            if let Some(runnable) = state.queue.pop_front() {
                state.taken = state.taken.wrapping_add(1);
                MutexGuard::unlocked(&mut state, || runnable.run());
            } else if self.work_arrived.wait_for(&mut state, IDLE_LIFE).timed_out()
                && state.queue.is_empty()
                && state.threads > 2
            {
                break;
            }
        }
        state.threads -= 1;
    }

    /// Doubles the threads whenever something has stood in the queue for [`PATIENCE`].
    async fn watch(self: Arc<Self>) {
        loop {
            self.queue_filled.notified().await;
            loop {
                let (taken, waiting) = {
                    let mut state = self.state.lock();
                    state.watched = !state.queue.is_empty();
                    (state.taken, state.queue.len())
                };
                if waiting == 0 {
                    break;
                }
                tokio::time::sleep(PATIENCE).await;
                let overdue = {
                    let state = self.state.lock();
                    let overdue = waiting.saturating_sub(state.taken.wrapping_sub(taken));
                    if overdue > 0 {
                        self.work_arrived.notify_all();
                    }
                    overdue.min(state.threads.max(1))
                };
                self.add_threads(overdue);
            }
        }
    }
}
