//! The real program, against a real server and against hosts that misbehave.

use std::{path::Path, sync::Arc};

use axum::{Json, Router, http::StatusCode, response::IntoResponse, routing::get};
use clap::Parser;
use scheduler_core::{
    client::Client,
    model::{RunRequest, RunState, TaskDefinition},
};
use scheduler_server::{Server, Settings, SystemClock};
use serde_json::json;
use tokio::{
    net::TcpListener,
    process::Command,
    sync::{Mutex, mpsc},
};

fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_keepalive"));
    command.args(arguments).current_dir(folder).env_remove("SCHEDULER_TOKEN").kill_on_drop(true);
    command
}

/// The exit code, and all that it printed.
async fn keepalive(folder: &Path, arguments: &[&str]) -> (i32, String) {
    let output = command(folder, arguments).output().await.unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

async fn server(folder: &Path) -> Server {
    let data = folder.join("data");
    let settings = Settings::parse_from([
        "",
        "--listen=127.0.0.1:0",
        "--shutdown-grace=0s",
        "--data-dir",
        data.to_str().unwrap(),
    ]);
    Server::start(settings, scheduler_server::built_in(), Arc::new(SystemClock::default()))
        .await
        .unwrap()
}

/// A host that gives each call of `path` the next answer that the test sends.
async fn host(path: &str) -> (String, mpsc::Sender<(u16, serde_json::Value)>) {
    let (send, answers) = mpsc::channel::<(u16, serde_json::Value)>(1);
    let answers = Arc::new(Mutex::new(answers));
    let answer = async move || {
        let (status, body) = answers.lock().await.recv().await.unwrap_or((500, json!(null)));
        (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route(path, get(answer))).into_future());
    (url, send)
}

#[tokio::test]
async fn it_is_silent_on_success_and_has_an_exit_code_for_a_refused_token() {
    let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let server = server(folder.path()).await;
    assert_eq!(keepalive(elsewhere.path(), &[&server.url()]).await, (0, String::new()));

    let token = std::fs::read_to_string(server.token_file().unwrap()).unwrap();
    let as_powershell_saves: Vec<u8> =
        format!("\u{feff}{}\r\n", token.trim()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(elsewhere.path().join("right"), as_powershell_saves).unwrap();
    std::fs::write(elsewhere.path().join("wrong"), "wrong").unwrap();
    let with =
        async |file| keepalive(elsewhere.path(), &[&server.url(), "--token-file", file]).await;
    assert_eq!(with("right").await, (0, String::new()));
    assert_eq!(
        with("wrong").await,
        (5, format!("keepalive: {} refused the token: the token is wrong\n", server.url()))
    );
    assert_eq!(with("absent").await.0, 2);
    server.shut_down(async {}).await;
}

#[tokio::test]
async fn with_a_token_it_stays_while_work_runs_but_no_longer_than_its_wait() {
    let folder = tempfile::tempdir().unwrap();
    let server = server(folder.path()).await;
    let token = std::fs::read_to_string(server.token_file().unwrap()).unwrap();
    let client = Client::new(server.url().parse().unwrap(), Some(token.trim().to_owned())).unwrap();
    let (slow, finish) = host("/").await;
    let mut task = TaskDefinition::new("t", "http");
    task.params.insert("url".to_owned(), json!(slow));
    client.add_task(&task).await.unwrap();
    let id = client.run_now("t", &RunRequest::default(), None).await.unwrap().id;

    // The token is found in ./data/admin.token.
    let mut patient = command(folder.path(), &[&server.url()]).spawn().unwrap();
    assert_eq!(
        keepalive(folder.path(), &[&server.url(), "--wait", "1s"]).await,
        (0, String::new())
    );
    assert!(patient.try_wait().unwrap().is_none());
    finish.send((200, json!(null))).await.unwrap();
    assert!(patient.wait().await.unwrap().success());
    assert_eq!(client.get_run(id, None).await.unwrap().state, RunState::Succeeded);
    server.shut_down(async {}).await;
}

#[tokio::test]
async fn it_waits_out_a_cold_start_but_reports_an_unwell_server_at_once() {
    let unwell =
        json!({"title": "Service Unavailable", "status": 503, "detail": "the disk is full"});
    for (last, code, said) in [
        ((200, json!({"status": "ok"})), 0, ""),
        ((503, unwell), 4, "is unwell: the disk is full\n"),
        ((404, json!("")), 3, "404 Not Found\n"),
    ] {
        let (url, answers) = host("/sub/api/keepalive").await;
        tokio::spawn(async move {
            for answer in [(503, json!("starting")), last] {
                answers.send(answer).await.unwrap();
            }
        });
        let (exit, printed) = keepalive(Path::new("."), &[&format!("{url}/sub/")]).await;
        assert!(
            exit == code && printed.ends_with(said) && printed.lines().count() <= 1,
            "{exit}: {printed}"
        );
    }
}

#[tokio::test]
async fn it_gives_up_on_a_refused_connection() {
    // Bound and not listening, so that the port stays this test's.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (exit, printed) =
        keepalive(Path::new("."), &[&socket.local_addr().unwrap().to_string()]).await;
    assert!(
        exit == 3 && printed.contains("is unreachable") && printed.lines().count() == 1,
        "{exit}: {printed}"
    );
}

#[tokio::test]
async fn every_calls_again_for_a_due_time_and_ends_only_when_its_token_is_refused() {
    let (url, answers) = host("/api/keepalive").await;
    let due = json!({"status": "ok", "running": 0, "queued": 0, "busy": false, "next_due": "2020-01-01T00:00:00Z"});
    tokio::spawn(async move {
        for answer in [(200, due.clone()), (200, due), (401, json!(""))] {
            answers.send(answer).await.unwrap();
        }
    });
    assert_eq!(keepalive(Path::new("."), &[&url, "--every", "1d"]).await.0, 5);
}
