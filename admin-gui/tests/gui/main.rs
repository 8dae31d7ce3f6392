//! The real app against a real server, driven through its accessibility tree.

mod connection;
mod editor;
mod harness;
mod runs;
mod tasks;
