//! One file for each command, and the steps that they share.

pub mod deploy;
pub mod diff;
pub mod explain;
mod input;
mod outcome;
mod planning;
pub mod render;
mod selection;
mod session;
pub mod status;
mod stop;
mod waiting;

pub use input::Input;
pub use planning::Deploy;
pub use selection::Selection;
pub use session::Session;
pub use stop::Stop;
pub use waiting::Waiting;
