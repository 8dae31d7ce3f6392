//! Measures the UI thread's work for each frame, with 100,000 tasks and a million runs.
//!
//! `cargo bench -p admin-gui`; docs/performance.md explains it.

#[path = "../tests/gui/harness.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod harness;

use std::time::Duration;

use egui::{Event, Key, Modifiers, MouseWheelUnit, TouchPhase, pos2, vec2};
use scheduler_core::model::{OutcomeQuery, limits};
use serde_json::{Value, json};
use tokio::time::Instant;

use self::harness::{Backend, Window};

const FRAME: Duration = Duration::from_micros(16_667);

fn main() {
    let server = large_server();
    let mut app = server.open();
    app.harness.set_size(vec2(1920.0, 1080.0));
    app.harness.hover_at(pos2(900.0, 500.0));
    let wheel = |pixels: f32, modifiers| Event::MouseWheel {
        unit: MouseWheelUnit::Point,
        delta: vec2(0.0, -pixels),
        phase: TouchPhase::Move,
        source: egui::MouseWheelSource::Trackpad,
        modifiers,
    };
    let scroll = |pixels| move |_| Some(wheel(pixels, Modifiers::NONE));

    measure("overview", app.see("Chart of outcomes"), |_| None);
    measure(
        "tasks, scrolling",
        app.press(Modifiers::COMMAND, Key::Num2).see("task 0"),
        scroll(40.0),
    );
    measure("tasks, a new screen of rows each frame", &mut app, scroll(1000.0));
    let typing = |frame: usize| match frame % 60 {
        step @ (0 | 6 | 12 | 18 | 24) => Some(Event::Text(((frame / 60 + step) % 10).to_string())),
        30 | 36 | 42 | 48 | 54 => Some(Event::Key {
            key: Key::Backspace,
            physical_key: None,
            pressed: true,
            repeat: false,
            modifiers: Modifiers::NONE,
        }),
        _ => None,
    };
    measure("tasks, typing a search", app.press(Modifiers::COMMAND, Key::F), typing);
    measure(
        "runs, scrolling",
        app.press(Modifiers::COMMAND, Key::Num3).see("Today"),
        scroll(200.0),
    );
    measure("runs, typing a search", app.press(Modifiers::COMMAND, Key::F), typing);
    measure(
        "timeline, scrolling",
        app.press(Modifiers::COMMAND, Key::Num4).see(" coming"),
        scroll(40.0),
    );
    measure("timeline, zooming", &mut app, |frame| {
        Some(wheel(if frame < 150 { -8.0 } else { 8.0 }, Modifiers::COMMAND))
    });
}

fn large_server() -> Backend {
    let tasks = |count: usize, every: &str| -> Vec<Value> {
        let triggers = json!([{"type": "interval", "every": every}]);
        let task = |number: usize| json!({"name": format!("task {number}"), "tags": [format!("team {}", number % 30)], "triggers": triggers});
        (0..count).map(task).collect()
    };
    let server = Backend::with(tasks(5000, "100ms"));
    let succeeded = || {
        let outcomes =
            server.runtime.block_on(server.client.get_outcomes(&OutcomeQuery::default())).unwrap();
        outcomes.buckets.iter().map(|bucket| bucket.counts.succeeded).sum::<u64>()
    };
    while succeeded() < 1_000_000 {
        std::thread::sleep(Duration::from_millis(200));
    }
    server.put(tasks(100_000, "1h"));
    server.runtime.block_on(server.client.keep_alive(Some(limits::WAIT))).unwrap();
    println!("100000 tasks, {} runs", succeeded());
    server
}

/// Five seconds at 60 frames a second: layout, the accessibility tree and tessellation.
fn measure(what: &str, app: &mut Window, input: impl Fn(usize) -> Option<Event>) {
    let frame = |number| {
        app.harness.input_mut().events.extend(input(number));
        let began = Instant::now();
        app.harness.step();
        std::hint::black_box(app.harness.ctx.tessellate(app.harness.output().shapes.clone(), 1.0));
        let took = began.elapsed();
        std::thread::sleep(FRAME.saturating_sub(took));
        took.as_secs_f64() * 1000.0
    };
    let mut millis: Vec<f64> = (0..300).map(frame).collect();
    millis.sort_by(f64::total_cmp);
    println!(
        "{what}: p50 {:.1} ms, p99 {:.1} ms, max {:.1} ms",
        millis[149], millis[296], millis[299]
    );
}
