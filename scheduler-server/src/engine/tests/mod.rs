//! The real engine on a real database, with a clock that the tests set.

mod clock;
mod history;
mod isolation;
mod policies;
mod rig;
mod store_failure;
