use nix::sys::signal::Signal::{SIGINT, SIGTERM};
use scheduler_core::model::{Reason, RunId, RunState};
use serde_json::json;

use crate::harness::{Folder, Server, all_dead, eventually, shell};

/// A server that has been told to stop while a command runs, and that command's first line.
async fn stopping(settings: &str, line: &str) -> (Server, RunId, String) {
    let server = Folder::new().with("scheduler.toml", settings).start();
    server.add(shell(line)).await;
    let id = server.start_run("t", json!(null)).await;
    let first_line = server.first_line(id).await;
    server.signal(SIGTERM);
    eventually(async || server.folder.read("log").contains("stopping").then_some(())).await;
    (server, id, first_line)
}

#[tokio::test]
async fn running_work_may_finish_nothing_new_starts_and_the_file_is_written() {
    let (server, running, _) =
        stopping("", "echo began; until [ -e go ]; do sleep 0.01; done").await;
    server.add(json!({"name": "late"})).await;
    let late = server.start_run("late", json!(null)).await;
    assert_eq!(server.client.get_run(late, None).await.unwrap().state, RunState::Queued);
    std::fs::write(server.folder.path("go"), "").unwrap();
    let folder = server.exited().await;
    assert!(folder.read("schedules.json").contains("late"));

    let server = folder.start();
    assert_eq!(
        [server.ended(running).await.state, server.ended(late).await.state],
        [RunState::Succeeded; 2]
    );
}

#[tokio::test]
async fn after_the_grace_work_is_interrupted_even_if_it_then_exits_well() {
    let (server, id, _) =
        stopping("shutdown_grace = '100ms'", "trap 'exit 0' TERM; echo began; sleep 600").await;
    let run = server.exited().await.start().ended(id).await;
    assert_eq!(
        (run.reason, run.error.unwrap().contains("shut down")),
        (Some(Reason::Interrupted), true)
    );
}

#[tokio::test]
async fn a_second_signal_ends_it_at_once() {
    let (server, id, processes) = stopping(
        "shutdown_grace = '1h'\nstop_grace = '1h'",
        "trap '' TERM; sleep 600 & echo $$ $!; wait",
    )
    .await;
    server.signal(SIGINT);
    let folder = server.exited().await;
    all_dead(&processes).await;
    assert_eq!(folder.start().ended(id).await.reason, Some(Reason::Interrupted));
}
