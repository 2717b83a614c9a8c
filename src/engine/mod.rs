//! Makes a plan with the cluster's help, and runs it.

mod apply;
mod budget;
mod clean_up;
mod definitions;
mod ending;
mod endpoints;
mod error;
mod follow_ups;
mod gate;
mod hooks;
mod installs;
mod jobs;
mod logs;
mod planning;
mod recorder;
mod rehearse;
mod retries;
mod roster;
mod run;
pub mod search;
pub mod secrets;
mod snapshot;
mod stages;
mod steps;
mod streams;
mod surroundings;
mod writer;

pub use budget::Budget;
pub use ending::Finish;
pub use error::EngineError;
pub use gate::GateSettings;
pub use planning::{make_plan, place};
pub use roster::{Handling, Member, Roster};
pub use run::Engine;
pub use streams::Shown;
