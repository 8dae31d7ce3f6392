//! Charts over time. Their x values are seconds since 1970.

use egui::{Role, Ui, WidgetInfo};
use egui_plot::{AxisHints, Bar, BarChart, GridMark, HoverPosition, MarkerShape, Plot, Points};
use jiff::Timestamp;
use scheduler_core::model::{Outcomes, Run, RunState};

use super::{Times, Type, length, look::Look, palette, thousands};

/// How a y axis is divided and labelled.
#[derive(Clone, Copy)]
struct Scale {
    /// Tried in order, before round decimal steps.
    steps: &'static [f64],
    label: fn(f64) -> String,
}

const COUNTS: Scale = Scale { steps: &[], label: |count| thousands(count as u64) };
const LENGTHS: Scale = Scale {
    steps: &[
        0.001, 0.005, 0.02, 0.1, 0.25, 1.0, 2.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0,
        1800.0, 3600.0, 7200.0, 21_600.0,
    ],
    label: |seconds| if seconds == 0.0 { "0".to_owned() } else { length(seconds) },
};

/// Stacked bars, with what went wrong at the bottom, where it is easiest to compare.
pub fn outcomes(ui: &mut Ui, times: &Times, outcomes: &Outcomes, height: f32) {
    let width = outcomes.step.to_std().as_secs_f64();
    let (Some(first), Some(last)) = (outcomes.buckets.first(), outcomes.buckets.last()) else {
        return;
    };
    let (since, until) = (seconds(first.start), seconds(last.start) + width);
    let mut bars = Vec::new();
    let mut tallest = 4.0_f64;
    for bucket in &outcomes.buckets {
        let mut base = 0.0;
        for state in [RunState::Failed, RunState::Skipped, RunState::Cancelled, RunState::Succeeded]
        {
            let (count, colour) =
                (bucket.counts.of(state) as f64, Look::of_run(state, None).tone.mark(ui));
            let fill =
                if state == RunState::Succeeded { colour.gamma_multiply(0.7) } else { colour };
            let bar = Bar::new(seconds(bucket.start) + width / 2.0, count)
                .base_offset(base)
                .width(width * 0.72);
            bars.extend((count > 0.0).then(|| bar.fill(fill).stroke(egui::Stroke::NONE)));
            base += count;
        }
        tallest = tallest.max(base);
    }
    let tip = |at: &HoverPosition<'_>| {
        let (HoverPosition::NearDataPoint { position, .. } | HoverPosition::Elsewhere { position }) =
            at;
        let bucket = outcomes.buckets.iter().rfind(|bucket| seconds(bucket.start) <= position.x)?;
        let ended = RunState::ALL.iter().filter(|state| state.has_ended());
        let lines: String = ended
            .map(|state| format!("\n{} {state}", thousands(bucket.counts.of(*state))))
            .collect();
        Some(format!("{}, for {}{lines}", times.absolute(bucket.start), outcomes.step.in_words()))
    };
    let plot = over_time(ui, "outcomes", times, [since, until, tallest], COUNTS);
    let shown = plot
        .height(height)
        .label_formatter(tip)
        .show(ui, |plot| plot.bar_chart(BarChart::new("", bars).allow_hover(false)));
    shown
        .response
        .widget_info(|| WidgetInfo::labeled(Role::Image, true, "Chart of outcomes over time"));
}

/// How long each run took. Failures have a shape of their own. Returns whether there were any runs.
pub fn durations(ui: &mut Ui, times: &Times, runs: &[Run], height: f32) -> bool {
    let point = |run: &Run| {
        Some((
            run.state,
            [
                seconds(run.started_at?),
                run.finished_at?.duration_since(run.started_at?).as_secs_f64(),
            ],
        ))
    };
    let points: Vec<_> = runs.iter().filter_map(point).collect();
    let extreme = |axis: usize, pick: fn(f64, f64) -> f64| {
        points.iter().map(|(_, point)| point[axis]).reduce(pick)
    };
    let (Some(since), Some(until), Some(longest)) =
        (extreme(0, f64::min), extreme(0, f64::max), extreme(1, f64::max))
    else {
        return false;
    };
    let margin = ((until - since) * 0.02).max(2.0);
    let shapes = [
        (RunState::Succeeded, MarkerShape::Circle, 3.0),
        (RunState::Cancelled, MarkerShape::Square, 3.5),
        (RunState::Failed, MarkerShape::Diamond, 5.0),
    ];
    let series = shapes.map(|(state, shape, radius)| {
        let look = Look::of_run(state, None);
        let of_state: Vec<_> =
            points.iter().filter(|(of, _)| *of == state).map(|(_, point)| *point).collect();
        Points::new(look.word, of_state).shape(shape).radius(radius).color(look.tone.mark(ui))
    });
    let tip = |at: &HoverPosition<'_>| match at {
        HoverPosition::NearDataPoint { plot_name, position, .. } => Some(format!(
            "{}\n{plot_name} after {}",
            times.absolute(instant(position.x)),
            length(position.y)
        )),
        HoverPosition::Elsewhere { .. } => None,
    };
    let plot = over_time(
        ui,
        "durations",
        times,
        [since - margin, until + margin, longest.max(0.004)],
        LENGTHS,
    );
    let shown = plot
        .height(height)
        .label_formatter(tip)
        .show(ui, |plot| series.into_iter().for_each(|points| plot.points(points)));
    shown.response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Chart of durations"));
    true
}

/// A still plot from `since` to `until`, and from zero to a little over `top`.
fn over_time<'a>(
    ui: &Ui,
    name: &str,
    times: &Times,
    [since, until, top]: [f64; 3],
    y: Scale,
) -> Plot<'a> {
    let ticks = times.ticks(instant(since), instant(until), ui.available_width() / 100.0);
    let x_marks: Vec<_> = ticks
        .iter()
        .map(|(tick, _)| GridMark { value: seconds(*tick), step_size: until - since })
        .collect();
    let x_label = move |mark: GridMark, _: &_| {
        ticks
            .iter()
            .find(|(tick, _)| seconds(*tick) == mark.value)
            .map(|(_, label)| label.clone())
            .unwrap_or_default()
    };
    let step = y
        .steps
        .iter()
        .copied()
        .find(|step| top / step <= 4.0)
        .unwrap_or_else(|| round_up(top / 4.0));
    let values = (0..=4).map(|count| f64::from(count) * step).filter(|value| *value <= top * 1.1);
    let y_marks: Vec<_> = values.map(|value| GridMark { value, step_size: top * 10.0 }).collect();
    let styled = |axis: AxisHints<'a>| {
        axis.tick_label_font(Type::Small.font()).tick_label_color(palette(ui).weak)
    };
    Plot::new(name)
        .sense(egui::Sense::hover())
        .allow_zoom(false)
        .allow_scroll(false)
        .allow_drag(false)
        .allow_boxed_zoom(false)
        .allow_axis_zoom_drag(false)
        .show_background(false)
        .show_crosshair(false)
        .show_grid([false, true])
        .grid_color(palette(ui).line)
        .reset()
        .default_x_bounds(since, until)
        .default_y_bounds(-top * 0.07, top * 1.15)
        .x_grid_spacer(move |_| x_marks.clone())
        .y_grid_spacer(move |_| y_marks.clone())
        .custom_x_axes(vec![styled(AxisHints::new_x().formatter(x_label))])
        .custom_y_axes(vec![styled(
            AxisHints::new_y().formatter(move |mark, _| (y.label)(mark.value)).min_thickness(28.0),
        )])
}

/// To 1, 2 or 5 times a power of ten.
fn round_up(value: f64) -> f64 {
    let power = 10_f64.powf(value.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= value).unwrap_or(10.0) * power
}

pub fn seconds(instant: Timestamp) -> f64 {
    instant.as_microsecond() as f64 / 1e6
}

pub fn instant(seconds: f64) -> Timestamp {
    scheduler_core::time::from_micros((seconds * 1e6) as i64)
}
