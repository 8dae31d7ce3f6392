use std::sync::Arc;

use axum::{Json, body::Body, http::StatusCode};
use scheduler_core::{Invalid, model::*, time::Duration};
use tokio::sync::broadcast::Receiver;

use super::{
    Api, Result, State,
    extract::{self, Id, Name, Query, Wait},
};
use crate::engine::Refusal;

/// Run a task now
///
/// The run waits for a slot if the task is busy or paused. With `wait`, the answer comes when the
/// run has ended, or when the time is up.
#[utoipa::path(post, path = "/api/tasks/{name}/runs", operation_id = "RunNow", tag = "Runs", request_body = Option<RunRequest>,
    params(("name" = String, Path), WaitQuery), responses((status = 202, body = Run)))]
pub async fn run_now(
    api: State,
    Name(name): Name,
    Wait(wait): Wait,
    body: Body,
) -> Result<(StatusCode, Json<Run>)> {
    let body = extract::bytes(body, extract::ONE_ITEM).await?;
    let request: Option<RunRequest> =
        if body.trim_ascii().is_empty() { None } else { extract::parse(&body)? };
    let input = request.and_then(|request| request.input);
    if let Some(input) = &input {
        Invalid::unless(
            input.get().len() <= limits::JSON_BYTES,
            "input",
            "over the limit of 1 MiB",
        )?;
        // Text that is kept as it came has not met the parser's limit of nesting.
        serde_json::from_str::<serde_json::Value>(input.get())
            .map_err(|error| Invalid::new("input", error))?;
    }
    let id = api.engine.call(move |core| core.run_now(&name, input)).await?;
    Ok((StatusCode::ACCEPTED, answer(&api, id, wait).await?))
}

/// List runs
#[utoipa::path(get, path = "/api/runs", operation_id = "GetRunList", tag = "Runs",
    params(RunQuery), responses((status = 200, body = RunList)))]
pub async fn get_run_list(api: State, Query(query): Query<RunQuery>) -> Result<Json<RunList>> {
    extract::check_search(query.search.as_deref())?;
    let page = extract::page(query.limit.unwrap_or(100), query.cursor.as_deref(), |cursor| {
        cursor.parse().ok()
    })?;
    let found = api.read(move |store| store.runs(&query, page)).await?;
    Ok(Json(RunList { runs: found.items, next_cursor: found.next.map(|id| id.to_string()) }))
}

/// Get a run, with its attempts
#[utoipa::path(get, path = "/api/runs/{id}", operation_id = "GetRun", tag = "Runs",
    params(("id" = String, Path), WaitQuery), responses((status = 200, body = Run)))]
pub async fn get_run(api: State, Id(id): Id, Wait(wait): Wait) -> Result<Json<Run>> {
    answer(&api, id, wait).await
}

/// Cancel a run
///
/// A queued run is cancelled at once. A running one is told to stop, and shows `stopping` until it has.
#[utoipa::path(post, path = "/api/runs/{id}/cancel", operation_id = "Cancel", tag = "Runs",
    params(("id" = String, Path), WaitQuery),
    responses((status = 200, body = Run), (status = 409, description = "It has already ended in another way.")))]
pub async fn cancel(api: State, Id(id): Id, Wait(wait): Wait) -> Result<Json<Run>> {
    api.engine.call(move |core| core.cancel(id)).await?;
    answer(&api, id, wait).await
}

/// Cancel all of a task's queued and running runs
#[utoipa::path(post, path = "/api/tasks/{name}/cancel", operation_id = "CancelTask", tag = "Runs",
    params(("name" = String, Path)), responses((status = 200, body = CancelCounts)))]
pub async fn cancel_task(api: State, Name(name): Name) -> Result<Json<CancelCounts>> {
    Ok(Json(api.engine.call(move |core| core.cancel_task(&name)).await?))
}

async fn answer(api: &Api, id: RunId, wait: Option<Duration>) -> Result<Json<Run>> {
    let read =
        async || Ok(api.read(move |store| store.run(id)).await?.ok_or(Refusal::NoRun(id))?);
    let ended = async {
        let mut events = api.engine.subscribe();
        loop {
            let run: Result<Run> = read().await;
            if !run.as_ref().is_ok_and(|run| !run.state.has_ended()) {
                return run;
            }
            change_of(&mut events, id, RunState::has_ended).await;
        }
    };
    let mut run = match api.hold(wait, ended).await {
        Some(run) => run?,
        None => read().await?,
    };
    let latest = (run.attempt > 0).then(|| Attempt {
        attempt: run.attempt,
        state: run.state,
        reason: run.reason,
        error: run.error.clone(),
        started_at: run.started_at,
        finished_at: run.finished_at,
    });
    run.attempts = Some(latest.into_iter().collect());
    Ok(Json(run))
}

/// Resolves when the run may have changed into a state that `matters`.
pub async fn change_of(
    events: &mut Receiver<Arc<[Event]>>,
    run: RunId,
    matters: fn(RunState) -> bool,
) {
    let concerns = |event: &Event| match event {
        Event::Run { id, state, .. } => *id == run && matters(*state),
        other => *other == Event::Sync,
    };
    while events.recv().await.is_ok_and(|commit| !commit.iter().any(concerns)) {}
}
