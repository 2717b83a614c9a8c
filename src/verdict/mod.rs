//! Decides what state each object is in, and why.
//!
//! Nothing here does I/O or reads a clock. Observed objects, the policy and the time by the cluster's
//! clock go in; states and problems come out.

mod annotations;
mod awaited;
mod backing;
mod check_http;
mod code;
mod condition;
mod containers;
mod custom;
mod dump;
mod evidence;
mod hold;
mod judgement;
mod kinds;
mod memory;
mod meta;
mod needs;
mod owners;
mod peers;
mod pod_counts;
mod pods;
mod policy;
mod problem;
mod providers;
mod questions;
mod readiness;
mod ready_when;
mod reverts;
mod run;
mod runtime;
mod scene;
mod service_check;
mod sight;
mod status;
mod subject;
mod supplier;
#[cfg(test)]
mod tests;
mod ties;
mod time;
mod tracker;
mod world;

pub use code::Code;
pub use containers::{Life, NewContainer};
pub use dump::judge_dump;
pub use needs::{Extra, ExtraFor, Needs};
pub use pod_counts::PodCounts;
pub use pods::{is_about_to_start, is_at_work};
pub use policy::Policy;
pub use problem::{Hold, Problem};
pub use questions::{Answer, Question};
pub use run::{Conclusion, Run};
pub use tracker::Tracker;
pub use world::Related;
