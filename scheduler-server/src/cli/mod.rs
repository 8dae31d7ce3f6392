//! The command line.

mod serve;

use std::process::ExitCode;

use clap::{Args, Command};
use scheduler_core::Kinds;

use crate::Settings;

/// The whole program, for a `main` that brings its own kinds.
pub fn main(kinds: Kinds) -> ExitCode {
    let serve = Settings::augment_args(Command::new("serve")).about("Run the server (the default)");
    let arguments = Settings::augment_args(Command::new("scheduler-server"))
        .about("Runs tasks on time, once, behind a REST API.")
        .after_help("Each flag is also a key of scheduler.toml in the data folder, such as max_processes = 16.")
        .version(env!("CARGO_PKG_VERSION"))
        .args_conflicts_with_subcommands(true)
        .subcommand(serve)
        .get_matches();
    let given = arguments.subcommand_matches("serve").unwrap_or(&arguments);
    match Settings::complete(given).and_then(|settings| serve::serve(settings, kinds)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
