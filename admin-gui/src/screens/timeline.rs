//! Past and coming runs on a time axis. Times here are seconds since 1970.

use egui::{
    Align2, Key, Rangef, Rect, Response, Role, ScrollArea, Sense, Stroke, Ui, UiBuilder,
    WidgetInfo, pos2, vec2,
};
use scheduler_core::model::{Lane, Mark, RunState, TimelineQuery};

use super::View;
use crate::{
    command::{Command, Page},
    design::{
        charts::{instant, seconds},
        look::Look,
        *,
    },
};

const NAME_WIDTH: f32 = 190.0;
const LANE_HEIGHT: f32 = 34.0;
const DUE_RADIUS: f32 = 2.5;
const AXIS_HEIGHT: f32 = 32.0;
/// Lanes are asked for in steps of this many.
const LANE_STEP: usize = 10;
const SPANS: [(u32, &str); 4] =
    [(3600, "Hour"), (6 * 3600, "6 hours"), (86_400, "Day"), (7 * 86_400, "Week")];

pub struct Timeline {
    span: f64,
    /// The left edge; `None` keeps the present in view.
    since: Option<f64>,
    search: String,
    first_lane: usize,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { span: 86_400.0, since: None, search: String::new(), first_lane: 0 }
    }
}

/// Between times and places on the screen.
#[derive(Clone, Copy)]
struct Axis {
    x: Rangef,
    since: f64,
    span: f64,
}

impl Axis {
    fn place(self, time: jiff::Timestamp) -> f32 {
        self.x.min
            + ((seconds(time) - self.since) / self.span).clamp(-1.0, 2.0) as f32 * self.x.span()
    }
}

impl Timeline {
    pub fn show(&mut self, ui: &mut Ui, view: &mut View<'_>) {
        let now = seconds(view.times.now);
        self.heading(ui, now);
        // The line moves about a pixel from frame to frame.
        view.times.repaint_every(ui, (self.span / 1000.0).clamp(1.0, 60.0) as i64);
        let height = ui.available_height() - 30.0;
        card_frame(ui).show(ui, |ui| {
            ui.take_available_width();
            ui.set_height(height - 2.0);
            ui.spacing_mut().item_spacing.y = 0.0;
            self.chart(ui, view, now);
        });
        legend(ui);
    }

    fn since(&self, now: f64) -> f64 {
        self.since.unwrap_or(now - self.span * 0.6)
    }

    /// Zooms in by `factor`, about the place that is `fraction` of the way across.
    fn zoom(&mut self, factor: f64, fraction: f64, now: f64) {
        let span = (self.span / factor).clamp(20.0, 100.0 * 86_400.0);
        if self.since.is_some() || fraction != 0.5 {
            self.since = Some(self.since(now) + (self.span - span) * fraction);
        }
        self.span = span;
    }

    fn heading(&mut self, ui: &mut Ui, now: f64) {
        bar(
            ui,
            |ui| _ = ui.label(text(Type::Title, "Timeline")),
            |ui| {
                search_box(ui, &mut self.search, "Search tasks", 150.0);
                let mut span = self.span as u32;
                if segments(ui, &mut span, &SPANS) {
                    self.zoom(self.span / f64::from(span), 0.5, now);
                    self.span = span.into();
                }
                ui.spacing_mut().item_spacing.x = 2.0;
                let keys_are_free = !ui.ctx().text_edit_focused();
                let pressed = |ui: &Ui, key| {
                    keys_are_free
                        && ui.input(|input| input.key_pressed(key) && !input.modifiers.command)
                };
                for (mark, name, key, factor) in [
                    (Icon::ZoomOut, "Zoom out", Key::Minus, 0.5),
                    (Icon::ZoomIn, "Zoom in", Key::Plus, 2.0),
                ] {
                    if icon_button(ui, mark, name).clicked() || pressed(ui, key) {
                        self.zoom(factor, 0.5, now);
                    }
                }
                for (mark, name, shift) in
                    [(Icon::ChevronLeft, "Earlier", -0.4), (Icon::ChevronRight, "Later", 0.4)]
                {
                    if icon_button(ui, mark, name).clicked() {
                        self.since = Some(self.since(now) + self.span * shift);
                    }
                }
                ui.add_space(6.0);
                if ui
                    .add_enabled_ui(self.since.is_some(), |ui| button(ui, Icon::LocateFixed, "Now"))
                    .inner
                    .clicked()
                {
                    self.since = None;
                }
            },
        );
    }

    fn chart(&mut self, ui: &mut Ui, view: &mut View<'_>, now: f64) {
        let whole = ui.max_rect();
        let x = Rangef::new(whole.left() + NAME_WIDTH, whole.right());
        let plot = Rect::from_x_y_ranges(x, whole.y_range());
        self.steer(ui, plot, now);
        let axis = Axis { x, since: self.since(now), span: self.span };

        // A little more than is in view, on a grid, so that most frames ask the same question.
        let grid = self.span / 8.0;
        let since = (axis.since / grid).floor() * grid - grid;
        let (offset, lanes_in_view) =
            (self.first_lane / LANE_STEP * LANE_STEP, (whole.height() / LANE_HEIGHT) as usize);
        let query = TimelineQuery {
            since: Some(instant(since)),
            until: Some(instant(since + self.span + 3.0 * grid)),
            slots: Some(((x.span() / 4.0) as u32).clamp(50, 1000)),
            search: Some(self.search.trim().to_owned()),
            offset: Some(offset as u32),
            limit: Some((lanes_in_view + LANE_STEP + 2).min(100) as u32),
        };
        let timeline = view
            .session
            .query("timeline", query, |client, query| async move {
                Ok((offset, client.get_timeline(&query).await?))
            })
            .strict();
        let Some((offset, timeline)) = timeline.or_placeholder(ui) else { return };
        if timeline.total == 0 {
            let title =
                if self.search.trim().is_empty() { "No tasks yet" } else { "No task matches" };
            return placeholder(ui, Icon::ChartGantt, Tone::Neutral, title, "");
        }

        let (_, header) = ui.allocate_space(vec2(whole.width(), AXIS_HEIGHT));
        grid_lines(ui, view, axis, header, plot);
        ScrollArea::vertical().auto_shrink(false).show_rows(
            ui,
            LANE_HEIGHT,
            timeline.total as usize,
            |ui, rows| {
                if std::mem::replace(&mut self.first_lane, rows.start) != rows.start {
                    ui.ctx().request_repaint();
                }
                for row in rows {
                    let (_, rect) = ui.allocate_space(vec2(whole.width(), LANE_HEIGHT));
                    ui.painter().hline(
                        rect.x_range(),
                        rect.bottom() - 0.5,
                        Stroke::new(1.0, palette(ui).line),
                    );
                    if let Some(lane) =
                        row.checked_sub(*offset).and_then(|index| timeline.lanes.get(index))
                    {
                        show_lane(ui, view, axis, rect, lane);
                    }
                }
            },
        );
        now_line(ui, view, axis, header, plot);
    }

    /// Dragging and sideways scrolling pan; Ctrl with the wheel, or a pinch, zooms.
    fn steer(&mut self, ui: &Ui, plot: Rect, now: f64) {
        let response = ui.interact(plot, egui::Id::unique("timeline"), Sense::DRAG);
        response.widget_info(|| {
            WidgetInfo::labeled(Role::Image, true, "Timeline of past and coming runs")
        });
        let mut pixels = response.drag_delta().x;
        if let Some(pointer) = ui.ctx().pointer_hover_pos().filter(|_| response.contains_pointer())
        {
            let (zoom, scroll) =
                ui.input(|input| (input.zoom_delta(), input.smooth_scroll_delta.x));
            pixels += scroll;
            if zoom != 1.0 {
                self.zoom(zoom.into(), ((pointer.x - plot.left()) / plot.width()).into(), now);
            }
        }
        if pixels != 0.0 {
            self.since =
                Some((self.since(now) - f64::from(pixels / plot.width()) * self.span).max(0.0));
        }
    }
}

fn grid_lines(ui: &Ui, view: &View<'_>, axis: Axis, header: Rect, plot: Rect) {
    let (palette, painter) = (palette(ui), ui.painter_at(plot));
    let now = axis.place(view.times.now);
    painter.rect_filled(
        plot.with_min_x(now).with_min_y(header.bottom()),
        0,
        palette.sunken.gamma_multiply(0.6),
    );
    for (tick, label) in
        view.times.ticks(instant(axis.since), instant(axis.since + axis.span), axis.x.span() / 90.0)
    {
        let x = axis.place(tick);
        painter.vline(x, header.bottom() - 5.0..=plot.bottom(), Stroke::new(1.0, palette.line));
        if (x - now).abs() > 48.0 && axis.x.shrink(28.0).contains(x) {
            painter.text(
                pos2(x, header.center().y - 1.0),
                Align2::CENTER_CENTER,
                label,
                Type::Small.font(),
                palette.weak,
            );
        }
    }
    let from = format!("From {}", view.times.absolute(instant(axis.since - axis.since % 60.0)));
    ui.painter().text(
        header.left_center() + vec2(14.0, -1.0),
        Align2::LEFT_CENTER,
        from,
        Type::Small.font(),
        palette.weak,
    );
    ui.painter().hline(header.x_range(), header.bottom() - 0.5, Stroke::new(1.0, palette.line));
    ui.painter().vline(plot.left(), plot.y_range(), Stroke::new(1.0, palette.line));
}

fn now_line(ui: &Ui, view: &View<'_>, axis: Axis, header: Rect, plot: Rect) {
    let (palette, painter, x) = (palette(ui), ui.painter_at(plot), axis.place(view.times.now));
    painter.vline(x, header.center().y..=plot.bottom(), Stroke::new(1.5, palette.accent));
    let flag = Rect::from_center_size(pos2(x, header.center().y - 1.0), vec2(38.0, 18.0));
    painter.rect_filled(flag, 9, palette.primary);
    painter.text(flag.center(), Align2::CENTER_CENTER, "Now", Type::Small.font(), palette.on_fill);
}

fn show_lane(ui: &mut Ui, view: &mut View<'_>, axis: Axis, rect: Rect, lane: &Lane) {
    let name = rect.with_max_x(axis.x.min).shrink2(vec2(4.0, 3.0));
    let name = UiBuilder::new()
        .id_salt(&lane.task)
        .max_rect(name)
        .layout(egui::Layout::left_to_right(egui::Align::Center));
    let link = ui
        .new_child(name)
        .add(egui::Button::selectable(false, text(Type::Strong, &lane.task)).truncate());
    if link.gained_focus() {
        link.scroll_to_me(None);
    }
    view.on_click(&link, || Command::ShowRuns { task: Some(lane.task.clone()), state: None });

    let track = Rect::from_x_y_ranges(axis.x, rect.y_range());
    let (painter, middle) = (ui.painter_at(track), rect.center().y);
    let response = ui.interact(track, egui::Id::unique(("lane", &lane.task)), Sense::CLICK);
    response.widget_info(|| {
        let in_view = |time: &jiff::Timestamp| axis.x.contains(axis.place(*time));
        let runs = lane.past.iter().filter(|mark| in_view(&mark.from)).map(|mark| mark.count).sum();
        let coming = lane.coming.iter().filter(|due| in_view(due)).count();
        WidgetInfo::labeled(
            Role::Image,
            true,
            format!("{}: {}, {} coming", lane.task, counted(runs, "run"), coming),
        )
    });
    let is_pointed_at = |shape: Rect| {
        response.hover_pos().is_some_and(|pointer| shape.expand2(vec2(3.0, 8.0)).contains(pointer))
    };

    let (mut pointed, mut due_pointed) = (None, None);
    // What went wrong is drawn last, so that nothing hides it.
    for state in [
        RunState::Succeeded,
        RunState::Queued,
        RunState::Running,
        RunState::Cancelled,
        RunState::Skipped,
        RunState::Failed,
    ] {
        for mark in lane.past.iter().filter(|mark| mark.state == state) {
            let (left, right) =
                (axis.place(mark.from), axis.place(mark.to.unwrap_or(view.times.now)));
            let shape = Rect::from_x_y_ranges(
                left..=right.max(left + 3.0),
                middle - half_height(state)..=middle + half_height(state),
            );
            painter.rect_filled(shape, 1.5, Look::of_run(state, None).tone.mark(ui));
            pointed = is_pointed_at(shape).then_some(mark).or(pointed);
        }
    }
    for due in &lane.coming {
        let shape = Rect::from_center_size(pos2(axis.place(*due), middle), vec2(4.0, 12.0));
        painter.circle_filled(shape.center(), DUE_RADIUS, palette(ui).accent);
        due_pointed = is_pointed_at(shape).then_some(*due).or(due_pointed);
    }
    match (pointed, due_pointed) {
        (Some(mark), _) => point_at(response, view, mark),
        (_, Some(due)) => {
            _ = response.on_hover_text_at_pointer(format!("Due {}", view.times.absolute(due)))
        }
        _ => {}
    }
}

fn point_at(response: Response, view: &mut View<'_>, mark: &Mark) {
    let (word, from) = (Look::of_run(mark.state, None).word, view.times.absolute(mark.from));
    let tip = match (mark.count, mark.to) {
        (2.., _) => format!("{word}: {} from {from}", counted(mark.count, "run")),
        (_, Some(to)) if mark.state != RunState::Skipped => {
            format!("{word}: {from}, took {}", length(to.duration_since(mark.from).as_secs_f64()))
        }
        _ => format!("{word}: {from}"),
    };
    view.on_click(
        &response.on_hover_text_at_pointer(tip).on_hover_cursor(egui::CursorIcon::PointingHand),
        || Command::Go(Page::Run(mark.run)),
    );
}

/// Height tells outcomes apart as well as colour.
fn half_height(state: RunState) -> f32 {
    match state {
        RunState::Failed => 11.0,
        RunState::Succeeded | RunState::Running => 7.0,
        RunState::Queued | RunState::Cancelled | RunState::Skipped => 3.0,
    }
}

fn legend(ui: &mut Ui) {
    ui.spacing_mut().interact_size.y = 16.0;
    ui.horizontal(|ui| {
        for state in [
            RunState::Succeeded,
            RunState::Failed,
            RunState::Running,
            RunState::Skipped,
            RunState::Cancelled,
        ]
        .map(Some)
        .into_iter()
        .chain([None])
        {
            let (_, rect) = ui.allocate_space(vec2(4.0, 16.0));
            let shape = Rect::from_center_size(
                rect.center(),
                vec2(4.0, state.map_or(12.0, |state| half_height(state) * 1.5)),
            );
            match state.map(|state| Look::of_run(state, None)) {
                Some(look) => ui.painter().rect_filled(shape, 1.5, look.tone.mark(ui)),
                None => ui.painter().circle_filled(shape.center(), DUE_RADIUS, palette(ui).accent),
            };
            ui.label(small(ui, state.map_or("Coming", |state| Look::of_run(state, None).word)));
            ui.add_space(6.0);
        }
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
            line(ui, small(ui, "Drag to move · Ctrl + wheel to zoom"))
        });
    });
}
