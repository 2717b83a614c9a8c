//! One file for each command, and the steps that they share.

mod apps;
mod charts;
pub mod delete;
pub mod deploy;
pub mod diff;
pub mod explain;
pub mod history;
mod host_hooks;
mod input;
mod outcome;
mod planning;
mod pruning;
mod releases;
pub mod render;
mod revisions;
pub mod rollback;
mod selection;
mod session;
pub mod status;
mod stop;
mod undoing;
mod waiting;

pub use apps::Target;
pub use input::Input;
pub use planning::Deploy;
pub use selection::{Reach, Selection};
pub use session::Session;
pub use stop::Stop;
pub use waiting::Waiting;
