//! The scheduler's server, as a library.
//!
//! To serve your own kinds of task beside the built-in ones:
//!
//! ```no_run
//! # use scheduler_core::{Context, Result, Task};
//! # #[derive(serde::Deserialize, schemars::JsonSchema)]
//! # struct Greet {}
//! # impl Task for Greet {
//! #     const KIND: &'static str = "greet";
//! #     async fn execute(self, _: &Context) -> Result<()> { Ok(()) }
//! # }
//! fn main() -> std::process::ExitCode {
//!     scheduler_server::main(scheduler_server::built_in().with::<Greet>())
//! }
//! ```

mod api;
mod cli;
mod clock;
mod data_dir;
mod engine;
mod kinds;
mod server;
mod settings;
mod store;

pub use cli::main;
pub use clock::{Clock, SystemClock};
pub use kinds::built_in;
pub use server::Server;
pub use settings::Settings;
