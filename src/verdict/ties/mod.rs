//! Works out what the run's workloads depend on: the Services that their environment, arguments or configuration name.
//!
//! That matters only while a failure may be held, so nothing is looked up before then.

mod hosts;
mod named;
mod providers;

pub use providers::{Ties, clients_of, refresh};
