//! The schedule builder: a task's triggers, its zone, and whether they are on.

use std::sync::LazyLock;

use egui::{Button, Frame, Key, Popup, PopupCloseBehavior, ScrollArea, Stroke, Ui, vec2};
use scheduler_core::time::{Weekday, Zone};
use serde_json::{Value, json};

use super::{
    builder::{Builder, Mode, MonthDay, UNITS},
    draft::set,
    form::{Form, SHORT},
};
use crate::{design::*, screens::View};

const MODES: [(Mode, &str); 6] = [
    (Mode::Repeat, "Repeat"),
    (Mode::Daily, "Daily"),
    (Mode::Weekly, "Weekly"),
    (Mode::Monthly, "Monthly"),
    (Mode::Once, "Once"),
    (Mode::Cron, "Cron"),
];
const TIME_WIDTH: f32 = 76.0;

static ZONES: LazyLock<Vec<String>> = LazyLock::new(Zone::names);

pub struct Schedule {
    /// One for each trigger.
    builders: Vec<Built>,
    zone_search: String,
}

struct Built {
    builder: Builder,
    /// What the other modes held when they were left, so that looking at one destroys nothing.
    left: Vec<(Builder, Value)>,
}

impl Built {
    fn of(trigger: &Value) -> Self {
        Self { builder: Builder::of(trigger), left: Vec::new() }
    }
}

impl Schedule {
    pub fn of(task: &Value) -> Self {
        Self {
            builders: task["triggers"].as_array().into_iter().flatten().map(Built::of).collect(),
            zone_search: String::new(),
        }
    }

    pub fn show(&mut self, ui: &mut Ui, view: &View<'_>, form: &mut Form, task: &mut Value) {
        let mut triggers = task["triggers"].as_array().cloned().unwrap_or_default();
        let before = triggers.clone();
        let mut removed = None;
        for (index, (builder, trigger)) in self.builders.iter_mut().zip(&mut triggers).enumerate() {
            let frame = Frame::new()
                .stroke(Stroke::new(1.0, palette(ui).line))
                .corner_radius(RADIUS)
                .inner_margin(10);
            let shown = ui.push_id(index, |ui| {
                frame
                    .show(ui, |ui| {
                        edit(ui, view, form, &format!("triggers[{index}]"), builder, trigger)
                    })
                    .inner
            });
            removed = removed.or(shown.inner.then_some(index));
        }
        if let Some(index) = removed {
            (_, _) = (self.builders.remove(index), triggers.remove(index));
            form.forget("triggers");
        }
        ui.horizontal(|ui| {
            if button(ui, Icon::Plus, "Add a schedule").clicked() {
                let daily = json!({"type": "cron", "expression": "0 8 * * *"});
                self.builders.push(Built::of(&daily));
                triggers.push(daily);
            }
            if triggers.is_empty() {
                ui.label(weak(ui, "With none, it runs only on request."));
            }
        });
        if triggers != before {
            task["triggers"] = triggers.into();
        }

        form.row(ui, "timezone", "Time zone", "", |ui, _| self.zone(ui, view, task));
        form.row(ui, "enabled", "Enabled", "", |ui, _| {
            let mut enabled = task["enabled"].as_bool().unwrap_or(true);
            if ui.checkbox(&mut enabled, "Run on these schedules").changed() {
                set(task, "enabled", enabled.into());
            }
        });
    }

    fn zone(&mut self, ui: &mut Ui, view: &View<'_>, task: &mut Value) {
        let servers =
            view.status.as_ref().map(|status| format!("{} (the server's)", status.timezone));
        let current = task["timezone"].as_str().map(str::to_owned).or(servers).unwrap_or_default();
        let button = Button::new((glyph(Icon::Globe), current))
            .right_text(glyph(Icon::ChevronDown).color(palette(ui).weak));
        let response = ui.add(button.min_size(vec2(260.0, 0.0))).accessible_name("Time zone");
        if response.clicked() {
            self.zone_search.clear();
        }
        Popup::from_toggle_button_response(&response)
            .layout(egui::Layout::top_down_justified(egui::Align::Min))
            .close_behavior(PopupCloseBehavior::CloseOnClickOutside)
            .width(260.0)
            .show(|ui| {
                let search = search_box(ui, &mut self.zone_search, "Search by city", f32::INFINITY);
                let entered =
                    search.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
                if ui.memory(|memory| memory.focused().is_none_or(|id| id == response.id)) {
                    search.request_focus();
                }
                let wanted = self.zone_search.trim().to_lowercase().replace(' ', "_");
                let zones: Vec<_> =
                    ZONES.iter().filter(|zone| zone.to_lowercase().contains(&wanted)).collect();
                let mut chosen = zones.first().filter(|_| entered && !wanted.is_empty()).copied();
                ui.spacing_mut().item_spacing.y = 0.0;
                ScrollArea::vertical()
                    .max_height(224.0)
                    .min_scrolled_height(224.0)
                    .auto_shrink(false)
                    .show_rows(ui, CONTROL_HEIGHT, zones.len(), |ui, rows| {
                        for zone in &zones[rows] {
                            chosen = ui
                                .selectable_label(task["timezone"] == **zone, *zone)
                                .clicked()
                                .then_some(zone)
                                .copied()
                                .or(chosen);
                        }
                        if zones.is_empty() {
                            ui.label(weak(ui, "No zone has that name. Try a larger city."));
                        }
                    });
                if let Some(zone) = chosen {
                    task["timezone"] = zone.as_str().into();
                    response.request_focus();
                    ui.close();
                }
            });
    }
}

/// Returns whether to remove the trigger.
fn edit(
    ui: &mut Ui,
    view: &View<'_>,
    form: &mut Form,
    path: &str,
    Built { builder, left }: &mut Built,
    trigger: &mut Value,
) -> bool {
    let (mut before, mut remove) = (builder.clone(), false);
    let mut mode = builder.mode;
    bar(
        ui,
        |ui| _ = segments(ui, &mut mode, &MODES),
        |ui| remove = icon_button(ui, Icon::Trash, "Remove this schedule").clicked(),
    );
    if mode != builder.mode {
        let earlier = left.extract_if(.., |(earlier, _)| earlier.mode == mode).next();
        left.push((builder.clone(), trigger.clone()));
        match earlier {
            Some((earlier, value)) => {
                (before, *builder, *trigger) = (earlier.clone(), earlier, value)
            }
            None => switch(builder, mode, view),
        }
    }
    let at = |field: &str| format!("{path}.{field}");
    match builder.mode {
        Mode::Repeat => repeat(ui, form, path, builder, trigger),
        Mode::Weekly => form.row(ui, &at("days"), "On", "", |ui, _| weekdays(ui, &mut builder.days)),
        Mode::Monthly => {
            let help = if matches!(builder.month_day, MonthDay::Number(29..)) { "Months without that day are left out." } else { "" };
            form.row(ui, "", "On", help, |ui, _| month_day(ui, builder));
        }
        Mode::Once => form.row(ui, &at("at"), "On", "The date as year-month-day, and the time.", |ui, _| {
            ui.horizontal(|ui| {
                text_box(ui, &mut builder.date, "2030-12-31", SHORT).accessible_name("Date");
                ui.label(weak(ui, "at"));
                text_box(ui, &mut builder.time, "08:00", TIME_WIDTH).accessible_name("At");
            });
        }),
        Mode::Cron => cron(ui, form, path, trigger),
        Mode::Other => form.row(ui, path, "", "This form has no controls for such a schedule. It is kept, and the JSON tab can change it.", |ui, _| {
            paragraph(ui, text(Type::Code, trigger.to_string()));
        }),
        Mode::Daily => {}
    }
    if matches!(builder.mode, Mode::Daily | Mode::Weekly | Mode::Monthly) {
        form.row(ui, &at("expression"), "At", "", |ui, _| {
            _ = text_box(ui, &mut builder.time, "08:00", TIME_WIDTH).accessible_name("At")
        });
    }

    // Only a change is written, so that looking at a trigger never alters it.
    let mut scratch = trigger.clone();
    let fault = builder.write(if *builder == before { &mut scratch } else { trigger }).err();
    for field in ["every", "days", "expression"] {
        form.set_unreadable(
            &at(field),
            fault.clone().filter(|(faulty, _)| *faulty == field).map(|(_, cause)| cause),
        );
    }
    remove
}

fn switch(builder: &mut Builder, mode: Mode, view: &View<'_>) {
    if mode == Mode::Weekly && builder.days == [true; 7] {
        builder.days = Weekday::ALL.map(|day| day == Weekday::Monday);
    } else if mode == Mode::Once && builder.date.is_empty() {
        builder.date = view
            .times
            .zone
            .local(view.times.now)
            .date()
            .tomorrow()
            .map(|date| date.to_string())
            .unwrap_or_default();
    }
    builder.mode = mode;
}

fn repeat(ui: &mut Ui, form: &mut Form, path: &str, builder: &mut Builder, trigger: &mut Value) {
    form.row(ui, &format!("{path}.every"), "Every", "", |ui, _| {
        ui.horizontal(|ui| {
            text_box(ui, &mut builder.count, "", TIME_WIDTH).accessible_name("Every");
            choose(
                ui,
                "Unit",
                SHORT,
                &mut builder.unit,
                UNITS.into_iter().rev().map(|(unit, name, _)| (unit, name)),
            );
        });
    });
    form.row(ui, &format!("{path}.between"), "Hours", "", |ui, _| {
        ui.horizontal(|ui| {
            ui.checkbox(&mut builder.has_window, "Only from");
            ui.add_enabled_ui(builder.has_window, |ui| {
                text_box(ui, &mut builder.window[0], "08:00", TIME_WIDTH).accessible_name("From");
                ui.label(weak(ui, "to"));
                text_box(ui, &mut builder.window[1], "18:00", TIME_WIDTH).accessible_name("To");
            });
        });
    });
    form.row(ui, &format!("{path}.days"), "Days", "", |ui, _| weekdays(ui, &mut builder.days));
    let start = format!("{path}.start");
    form.row(ui, &start, "First run", "", |ui, form| {
        form.text(ui, &start, trigger, "Optional, such as 2030-12-31 08:00", 260.0)
    });
}

fn weekdays(ui: &mut Ui, days: &mut [bool; 7]) {
    ui.horizontal_wrapped(|ui| {
        (ui.spacing_mut().item_spacing.x, ui.spacing_mut().button_padding.x) = (3.0, 7.0);
        for (day, on) in Weekday::ALL.into_iter().zip(days) {
            let label = text(if *on { Type::Strong } else { Type::Body }, &day.name()[..3]);
            let stroke =
                Stroke::new(1.0, if *on { palette(ui).accent } else { palette(ui).outline });
            let response =
                ui.add(Button::new(label).selected(*on).stroke(stroke)).accessible_name(day.name());
            focus_ring(ui, &response);
            *on ^= response.clicked();
        }
    });
}

fn month_day(ui: &mut Ui, builder: &mut Builder) {
    let weeks = [(1, "first"), (2, "second"), (3, "third"), (4, "fourth"), (0, "last")];
    let choices: Vec<_> = [(MonthDay::Last, "The last day".to_owned())]
        .into_iter()
        .chain(weeks.map(|(week, name)| {
            (MonthDay::Week(week), format!("The {name} {}", builder.weekday.name()))
        }))
        .chain((1..=31).map(|day| (MonthDay::Number(day), format!("Day {day}"))))
        .collect();
    ui.horizontal(|ui| {
        choose(ui, "Day of the month", 190.0, &mut builder.month_day, choices);
        if matches!(builder.month_day, MonthDay::Week(_)) {
            choose(
                ui,
                "Weekday",
                120.0,
                &mut builder.weekday,
                Weekday::ALL.map(|day| (day, day.name())),
            );
        }
    });
}

fn cron(ui: &mut Ui, form: &mut Form, path: &str, trigger: &mut Value) {
    let (field, mut is_quartz) = (format!("{path}.expression"), trigger["dialect"] == "quartz");
    let help = if is_quartz {
        "Second, minute, hour, day, month, weekday and, if you like, year."
    } else {
        "Minute, hour, day, month and weekday."
    };
    form.row(ui, &field, "Expression", help, |ui, form| {
        ui.horizontal(|ui| {
            form.text(
                ui,
                &field,
                trigger,
                "30 2 * * mon-fri",
                (ui.available_width() - 100.0).min(260.0),
            );
            if choose(ui, "Dialect", 90.0, &mut is_quartz, [(false, "Unix"), (true, "Quartz")]) {
                set(trigger, "dialect", json!(is_quartz.then_some("quartz")));
            }
        });
    });
}
