//! The fields that every task has.

use egui::Ui;
use serde_json::Value;

use super::{
    draft::set,
    form::{Form, SHORT},
};
use crate::design::{choose, text_box, weak};

pub fn identity(ui: &mut Ui, form: &mut Form, task: &mut Value) {
    form.row(ui, "name", "Name", "", |ui, form| {
        form.text(ui, "name", task, "Required", f32::INFINITY)
    });
    form.row(ui, "description", "Description", "", |ui, form| {
        form.text(ui, "description", task, "Optional", f32::INFINITY)
    });
    form.row(ui, "tags", "Tags", "", |ui, form| {
        let write = |tags: &Value| {
            tags.as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let read =
            |text: &str| Ok(text.split(',').map(str::trim).filter(|tag| !tag.is_empty()).collect());
        form.parsed("tags", task, write, read, |typed| {
            text_box(ui, typed, "Optional, with commas between", f32::INFINITY)
        });
    });
}

pub fn policies(ui: &mut Ui, form: &mut Form, task: &mut Value) {
    form.row(
        ui,
        "abort_after",
        "Stop it after",
        "Such as 90s, 10m or 2h. A run that takes longer is stopped, and counts as failed.",
        |ui, form| {
            form.text(ui, "abort_after", task, "No limit", SHORT);
        },
    );
    form.row(ui, "concurrency", "Runs at a time", "", |ui, form| {
        form.number(ui, "concurrency", task, "1")
    });
    let overlap = [
        ("skip", "Skip the new run"),
        ("queue", "Queue the new run"),
        ("replace", "Stop the old run, and start the new"),
    ];
    word(ui, form, task, ["overlap", "If still running", ""], &overlap);
    let missed = [
        ("run_once", "Run once, as soon as possible"),
        ("skip", "Skip what was missed"),
        ("run_all", "Run for every missed time"),
    ];
    word(
        ui,
        form,
        task,
        ["missed", "If a time is missed", "As when the server was down, asleep or paused."],
        &missed,
    );
    form.row(ui, "pause_after_failures", "Pause it after", "", |ui, form| {
        ui.horizontal(|ui| {
            form.number(ui, "pause_after_failures", task, "Never");
            ui.label(weak(ui, "failures in a row"));
        });
    });
}

/// A field that holds one of a few words, of which the first is the default.
fn word(
    ui: &mut Ui,
    form: &mut Form,
    task: &mut Value,
    [field, label, help]: [&str; 3],
    choices: &[(&str, &str)],
) {
    form.row(ui, field, label, help, |ui, _| {
        let mut chosen = task[field].as_str().unwrap_or(choices[0].0).to_lowercase();
        if choose(
            ui,
            label,
            260.0,
            &mut chosen,
            choices.iter().map(|(word, meaning)| ((*word).to_owned(), meaning)),
        ) {
            set(task, field, chosen.into());
        }
    });
}
