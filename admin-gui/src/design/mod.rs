//! How the app looks: colours, type, and the widgets that every screen shares.

pub mod charts;
pub mod look;
pub mod table;
mod theme;
mod times;
mod widgets;

pub use lucide_icons::Icon;

pub use self::{theme::*, times::*, widgets::*};
