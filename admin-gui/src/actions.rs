//! What commands do on the server. Each ends in a command for the app.

use scheduler_core::{
    client::{Client, ClientError},
    model::{RunId, RunRequest},
};
use serde_json::Value;
use tokio::time::{Duration, Instant};

use crate::{
    command::{Action, Command, Question},
    design::{Tone, counted, sentence},
    net::{Failure, call},
};

pub async fn on_tasks(client: Client, action: Action, names: Vec<String>) -> Command {
    let Some(first) = names.first().cloned() else {
        return Command::Tell(Tone::Neutral, "No task is selected.".to_owned());
    };
    let done = match action {
        Action::History => return Command::ShowRuns { task: Some(first), state: None },
        Action::Edit | Action::Duplicate => {
            let task = call(client.get_task_as(&first)).await;
            return task.map_or_else(failed, |task| Command::Edit {
                task,
                as_copy: action == Action::Duplicate,
            });
        }
        Action::Delete => {
            return Command::Confirm(Question {
                title: format!("Delete {}?", subject(&names)),
                detail: "Queued and running runs are cancelled. Past runs stay in the history. This cannot be undone.".to_owned(),
                answer: "Delete",
                then: Box::new(Command::Delete(names)),
            });
        }
        Action::RunNow => "Requested a run of",
        Action::Cancel => "Cancelled the runs of",
        Action::Pause => "Paused",
        Action::Resume => "Resumed",
        Action::Enable => "Enabled",
        Action::Disable => "Disabled",
    };
    let act = |name: String| {
        let client = client.clone();
        async move {
            match action {
                Action::RunNow => {
                    client.run_now(&name, &RunRequest::default(), None).await.map(drop)
                }
                Action::Cancel => client.cancel_task(&name).await.map(drop),
                Action::Pause => client.pause_task(&name).await.map(drop),
                Action::Resume => client.resume_task(&name).await.map(drop),
                _ => set_enabled(&client, &name, action == Action::Enable).await,
            }
        }
    };
    for_each(names, done, act).await
}

pub async fn delete(client: Client, names: Vec<String>) -> Command {
    let delete = |name: String| {
        let client = client.clone();
        async move { client.delete_task(&name, true).await }
    };
    for_each(names, "Deleted", delete).await
}

pub async fn cancel_run(client: Client, run: RunId) -> Command {
    call(client.cancel(run, None))
        .await
        .map_or_else(failed, |_| Command::Tell(Tone::Good, "The run was told to stop.".to_owned()))
}

pub async fn pause_server(client: Client, pause: bool) -> Command {
    let answer = if pause { call(client.pause()).await } else { call(client.resume()).await };
    let done = if pause { "Paused the server." } else { "Resumed the server." };
    answer.map_or_else(failed, |_| Command::Tell(Tone::Good, done.to_owned()))
}

pub fn save_file(name: &str, what: String, text: String) -> impl Future<Output = Command> + use<> {
    // rfd answers alike when the user cancels and when it cannot show a dialog.
    const QUICKEST_CANCEL: Duration = Duration::from_millis(400);
    let dialog = rfd::AsyncFileDialog::new().set_file_name(name).save_file();
    async move {
        let opened = Instant::now();
        let (tone, message) = match dialog.await {
            Some(file) => match file.write(text.as_bytes()).await {
                Ok(()) => (Tone::Good, format!("Saved {what} in {}.", file.path().display())),
                Err(error) => {
                    (Tone::Bad, format!("Cannot save {}: {error}.", file.path().display()))
                }
            },
            None if opened.elapsed() > QUICKEST_CANCEL => {
                (Tone::Neutral, "Nothing was saved.".to_owned())
            }
            None => (
                Tone::Warning,
                "No file dialog could be shown. Install xdg-desktop-portal or zenity, or use Copy."
                    .to_owned(),
            ),
        };
        Command::Tell(tone, message)
    }
}

/// As plain JSON, so that fields which this app does not know survive.
async fn set_enabled(client: &Client, name: &str, enabled: bool) -> Result<(), ClientError> {
    let mut task: Value = client.get_task_as(name).await?;
    task["enabled"] = enabled.into();
    client.update_task(name, &task, task["status"]["etag"].as_str()).await.map(drop)
}

/// Stops at the first failure, and says how far it came.
async fn for_each<F: Future<Output = Result<(), ClientError>>>(
    names: Vec<String>,
    done: &str,
    act: impl Fn(String) -> F,
) -> Command {
    for (before, name) in names.iter().enumerate() {
        match call(act(name.clone())).await {
            Ok(()) => {}
            Err(failure) if before == 0 => return failed(failure),
            Err(failure) => {
                let text = format!(
                    "{done} {}, and stopped at “{name}”: {}.",
                    subject(&names[..before]),
                    failure.cause
                );
                return Command::Tell(Tone::Bad, text);
            }
        }
    }
    Command::Tell(Tone::Good, format!("{done} {}.", subject(&names)))
}

fn subject(names: &[String]) -> String {
    match names {
        [name] => format!("“{name}”"),
        _ => counted(names.len() as u64, "task"),
    }
}

pub fn failed(failure: Failure) -> Command {
    Command::Tell(Tone::Bad, format!("{}.", sentence(&failure.cause)))
}
