//! The schedule in plain words with its next times, as the user types.

use egui::{ScrollArea, Sides, Ui};
use scheduler_core::{
    model::{Preview, PreviewQuery},
    time::Zone,
};
use serde_json::Value;

use super::draft::{Draft, set};
use crate::{
    design::*,
    net::{Failure, Follows, Remote},
    screens::View,
};

pub fn ask(view: &mut View<'_>, draft: &Draft, number: u64) -> Remote<Preview> {
    let mut task = draft.task.clone();
    for field in ["name", "description", "tags", "params"] {
        set(&mut task, field, Value::Null);
    }
    // Asked again every few seconds, so that times which have passed drop out.
    let key = (
        task,
        draft.original.as_ref().map(|original| original.name.clone()),
        view.times.now.as_second() / 20,
    );
    view.session.query_on(
        Follows::Edits,
        ("preview", number),
        key,
        |client, (draft, task, _)| async move {
            client
                .preview_schedule(&draft, &PreviewQuery { after: None, count: Some(6), task })
                .await
        },
    )
}

pub fn show(
    ui: &mut Ui,
    view: &View<'_>,
    task: &Value,
    preview: &Remote<Preview>,
    unreadable: Option<Failure>,
) {
    let refusal = preview.failure.clone().filter(|failure| failure.status.is_some());
    let fault = unreadable.filter(|failure| failure.field.starts_with("triggers")).or(refusal);
    ScrollArea::vertical().show(ui, |ui| {
        card(ui, |ui| {
            (ui.spacing_mut().item_spacing.y, ui.spacing_mut().interact_size.y) = (8.0, 16.0);
            ui.label(small(ui, "In plain words"));
            if let Some(fault) = fault {
                let words =
                    format!("This cannot be worked out yet: {}.", fault.cause.replace('`', "\""));
                paragraph(ui, text(Type::Body, words).color(palette(ui).bad));
                return;
            }
            let Some(preview) = preview.or_placeholder(ui) else { return };
            paragraph(ui, text(Type::Heading, &preview.description));
            if task["enabled"] == false {
                paragraph(
                    ui,
                    text(Type::Body, "It is disabled, so it will not run at these times.")
                        .color(palette(ui).warning),
                );
            }
            if preview.next.is_empty() {
                let why = if preview.description == "On request" {
                    "It runs only when someone asks."
                } else {
                    "No time is left: they have all passed."
                };
                paragraph(ui, weak(ui, why));
                return;
            }
            // In the task's own zone, like the sentence.
            let servers = view.status.as_ref().map(|status| status.timezone.clone());
            let zone = task["timezone"]
                .as_str()
                .and_then(|name| name.parse().ok())
                .or(servers)
                .unwrap_or(Zone::UTC);
            let times = Times { zone, ..view.times.clone() };
            ui.separator();
            line(ui, small(ui, format!("Next runs ({})", times.zone)));
            for due in &preview.next {
                let (relative, shown) =
                    (weak(ui, view.countdown(ui, *due)), view.times.exact(*due));
                Sides::new().shrink_left().show(
                    ui,
                    |ui| line(ui, text(Type::Body, times.absolute(*due))).on_hover_text(shown),
                    |ui| ui.label(relative),
                );
            }
        });
    });
}
