//! The real binary, over real sockets.

mod api;
#[cfg(unix)]
mod commands;
#[cfg(unix)]
mod crashes;
mod file;
mod harness;
mod http;
mod openapi;
#[cfg(target_os = "linux")]
mod outside;
mod settings;
#[cfg(unix)]
mod shutdown;
mod tokens;
