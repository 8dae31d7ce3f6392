//! The `http` kind, against a receiver on loopback.

use axum::{
    Json, Router,
    extract::RawQuery,
    http::{HeaderMap, Method, StatusCode},
    response::Redirect,
    routing::any,
};
use scheduler_core::model::{Reason, Run, RunState};
use serde_json::{Value, json};

use crate::harness::Server;

async fn receiver() -> String {
    let echo = async |method: Method, headers: HeaderMap, body: String| {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
        Json(
            json!({"method": method.as_str(), "body": body, "type": header("content-type"), "key": header("idempotency-key"), "secret": header("x-secret")}),
        )
    };
    let routes = Router::new()
        .route("/echo", any(echo))
        .route("/to", any(async |RawQuery(to): RawQuery| Redirect::temporary(&to.unwrap())))
        .route("/see", any(async || Redirect::to("/echo")))
        .route("/loop", any(async || Redirect::temporary("/loop")))
        .route("/broken", any(async || (StatusCode::BAD_GATEWAY, "upstream is down")))
        .route("/large", any(async || "x".repeat(10 << 20)))
        .route("/hang", any(std::future::pending::<()>));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

fn received(run: &Run) -> Value {
    serde_json::from_str::<Value>(run.output.as_ref().unwrap().get()).unwrap()["body"].take()
}

#[tokio::test]
async fn it_sends_its_body_or_else_the_input_with_the_run_id() {
    let (server, url) = (Server::start(), receiver().await + "/echo");
    for (mut params, input, method, body, media_type) in [
        (json!({}), json!(null), "GET", "", json!(null)),
        (json!({}), json!({"a": 1}), "POST", r#"{"a":1}"#, json!("application/json")),
        (json!({"method": "get"}), json!(1), "GET", "", json!(null)),
        (json!({"method": "put", "json": [2]}), json!(1), "PUT", "[2]", json!("application/json")),
        (
            json!({"body": "a=1", "headers": {"Content-Type": "text/x-mine"}}),
            json!(1),
            "POST",
            "a=1",
            json!("text/x-mine"),
        ),
    ] {
        params["url"] = json!(url);
        let run = server.run("http", params, input).await;
        assert_eq!(
            received(&run),
            json!({"method": method, "body": body, "type": media_type, "key": run.id, "secret": null})
        );
    }
}

#[tokio::test]
async fn headers_do_not_follow_a_redirect_to_another_origin() {
    let (server, here, elsewhere) = (Server::start(), receiver().await, receiver().await);
    let call = async |path: String| {
        let echo = received(&server.run("http", json!({"url": format!("{here}{path}"), "headers": {"X-Secret": "s"}, "body": "b"}), json!(null)).await);
        json!([echo["method"], echo["body"], echo["secret"]])
    };
    assert_eq!(call("/to?/echo".to_owned()).await, json!(["POST", "b", "s"]));
    assert_eq!(call(format!("/to?{elsewhere}/echo")).await, json!(["POST", "b", null]));
    assert_eq!(call("/see".to_owned()).await, json!(["GET", "", "s"]));
}

#[tokio::test]
async fn a_failure_says_why_and_keeps_passwords_out() {
    let (server, url) = (Server::start(), receiver().await.replace("//", "//me:hunter2@"));
    for (mut params, path, error) in [
        (json!({}), "/broken?key=hunter2", "the server answered 502 Bad Gateway"),
        (json!({"expect_status": 204}), "/echo", "the server answered 200 OK"),
        (json!({"timeout": "100ms"}), "/hang", "timed out: no complete answer within 100ms"),
        (json!({}), "/loop", "more than 10 redirects"),
    ] {
        params["url"] = json!(format!("{url}{path}"));
        let run = server.run("http", params, json!(null)).await;
        assert_eq!(run.error.as_deref(), Some(error));
        assert!(server.log(run.id).await.iter().all(|line| !line.text.contains("hunter2")));
    }
    let expected = server
        .run(
            "http",
            json!({"url": format!("{url}/broken"), "expect_status": [200, 502]}),
            json!(null),
        )
        .await;
    assert_eq!(
        (expected.state, received(&expected)),
        (RunState::Succeeded, json!("upstream is down"))
    );
    let large = server.run("http", json!({"url": format!("{url}/large")}), json!(null)).await;
    assert_eq!(received(&large).as_str().unwrap().len(), 2048);
}

#[tokio::test]
async fn abort_after_ends_a_call_without_needing_its_grace() {
    let server = crate::harness::Folder::new().with("scheduler.toml", "stop_grace = '1h'").start();
    server.add(json!({"kind": "http", "params": {"url": receiver().await + "/hang"}, "abort_after": "100ms"})).await;
    assert_eq!(
        server.ended(server.start_run("t", json!(null)).await).await.reason,
        Some(Reason::Aborted)
    );
}
