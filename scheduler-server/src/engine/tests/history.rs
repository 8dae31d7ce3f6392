use std::time::Duration;

use scheduler_core::model::RunState;
use serde_json::json;

use super::rig::Rig;

const DAY: Duration = Duration::from_secs(86_400);

impl Rig {
    async fn prune(&self) {
        self.engine.check();
        self.step().await;
        while self.call(|core| Ok(core.retention.has_work())).await {}
    }
}

#[tokio::test]
async fn old_runs_go_but_not_the_last_twenty_nor_dead_letters_nor_waiting_runs() {
    let rig = Rig::new().await;
    rig.put(json!({"act": "fail", "concurrency": 10})).await;
    rig.run_many("t", 3, Some("false")).await;
    rig.run_many("t", 600, None).await;
    rig.settle().await;
    rig.call(|core| core.set_task_paused("t", true)).await;
    rig.run_now("t").await;
    let before: Vec<_> = rig.runs().iter().map(|run| run.id).collect();

    rig.pass(29 * DAY).await;
    rig.prune().await;
    assert_eq!(rig.runs().len(), 604);
    rig.pass(2 * DAY).await;
    rig.prune().await;
    let after = rig.runs();
    assert_eq!(
        after.iter().map(|run| run.id).collect::<Vec<_>>(),
        [&before[..3], &before[583..]].concat()
    );
    assert_eq!(after[23].state, RunState::Queued);
}

#[tokio::test]
async fn a_task_keeps_no_more_than_its_count_of_runs() {
    let rig = Rig::with(|config| config.history_runs = 50).await;
    rig.put(json!({"concurrency": 10})).await;
    rig.prune().await;
    rig.run_many("t", 400, None).await;
    rig.settle().await;
    rig.prune().await;
    assert_eq!((rig.runs().len(), rig.task("t").state.succeeded), (50, 400));
}

#[tokio::test]
async fn a_clock_that_has_just_jumped_prunes_nothing_even_after_a_restart() {
    let mut rig = Rig::new().await;
    rig.put(json!({"concurrency": 10})).await;
    rig.run_many("t", 30, None).await;
    rig.settle().await;
    rig.prune().await;
    rig.jump_to("2200-01-01T00:00Z").await;
    rig.pass(DAY / 12).await;
    rig.prune().await;
    rig.restart_at("2200-01-01T03:00Z").await;
    rig.prune().await;
    assert_eq!(rig.runs().len(), 30);
    rig.pass(DAY).await;
    rig.prune().await;
    assert_eq!(rig.runs().len(), 20, "a leap that has stood for a day is believed");
}

#[tokio::test]
async fn a_deleted_task_is_forgotten_once_its_history_is_old() {
    let rig = Rig::new().await;
    rig.put(json!({})).await;
    rig.run_now("t").await;
    rig.settle().await;
    rig.call(|core| core.delete_task("t", false, |_| true)).await;
    rig.prune().await;
    assert_eq!(rig.runs().len(), 1);
    rig.pass(31 * DAY).await;
    rig.prune().await;
    assert!(rig.runs().is_empty() && rig.call(|core| Ok(core.catalog.find("t").is_none())).await);
}

#[tokio::test]
async fn logs_stay_within_their_total_size_and_the_oldest_go_first() {
    let rig = Rig::with(|config| config.log_bytes = 300_000).await;
    rig.put(json!({"act": "chatter"})).await;
    rig.run_many("t", 5, None).await;
    rig.settle().await;
    rig.prune().await;
    let lines: Vec<_> = rig.runs().iter().map(|run| rig.log(run.id).len()).collect();
    assert_eq!([lines[0], lines[1], lines[3], lines[4]], [0, 0, 1000, 1000]);
}

#[tokio::test]
async fn a_server_that_is_never_up_for_long_still_prunes() {
    let mut rig = Rig::new().await;
    rig.put(json!({"concurrency": 10})).await;
    rig.run_many("t", 30, None).await;
    rig.settle().await;
    rig.prune().await;
    for day in ["2027-01-20", "2027-02-10", "2027-02-17"] {
        assert_eq!(rig.runs().len(), 30);
        rig.restart_at(&format!("{day}T00:00Z")).await;
        rig.prune().await;
    }
    assert_eq!(rig.runs().len(), 20);
}
