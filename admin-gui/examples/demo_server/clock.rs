use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use scheduler_core::time::from_micros;
use scheduler_server::Clock;
use tokio::sync::oneshot;

/// A clock that is set by hand, and on which tasks can sleep.
pub struct StoryClock(Mutex<State>);

struct State {
    now: Timestamp,
    alarms: Vec<(Timestamp, oneshot::Sender<()>)>,
}

impl StoryClock {
    pub fn at(now: Timestamp) -> Self {
        Self(Mutex::new(State { now, alarms: Vec::new() }))
    }

    pub fn set(&self, now: Timestamp) {
        let mut state = self.0.lock();
        state.now = from_micros(now.as_microsecond());
        // Dropping its sender rings an alarm.
        state.alarms.retain(|(at, _)| *at > now);
    }

    pub async fn run_from(&self, start: Timestamp) -> ! {
        let began = tokio::time::Instant::now();
        loop {
            self.set(start + began.elapsed());
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    pub async fn sleep(&self, seconds: f64) {
        let (alarm, rung) = oneshot::channel();
        let at = self.now() + Duration::from_millis((seconds * 1000.0) as u64);
        self.0.lock().alarms.push((at, alarm));
        let _ = rung.await;
    }

    pub fn sleepers(&self) -> u64 {
        self.0.lock().alarms.iter().filter(|(_, alarm)| !alarm.is_closed()).count() as u64
    }

    pub fn next_alarm(&self) -> Option<Timestamp> {
        self.0.lock().alarms.iter().map(|(at, _)| *at).min()
    }
}

impl Clock for StoryClock {
    fn now(&self) -> Timestamp {
        self.0.lock().now
    }

    fn monotonic(&self) -> Duration {
        self.now().as_duration().unsigned_abs()
    }
}
