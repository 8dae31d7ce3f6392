//! Every scheduling decision, as a pure function of definition, state and time.

pub mod cursors;
pub mod firing;
pub mod outcome;
pub mod pruning;
pub mod slots;
