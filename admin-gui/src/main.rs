#![cfg_attr(windows, windows_subsystem = "windows")]

use admin_gui::{App, Arguments};
use clap::Parser;

fn main() -> eframe::Result {
    let arguments = Arguments::parse();
    let viewport = egui::ViewportBuilder::default()
        .with_title("Scheduler")
        .with_app_id("scheduler-admin")
        .with_icon(admin_gui::window_icon())
        .with_inner_size([1280.0, 800.0])
        .with_min_inner_size([900.0, 520.0]);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    eframe::run_native(
        "scheduler-admin",
        options,
        Box::new(|creation| Ok(Box::new(App::new(creation, arguments)?))),
    )
}
