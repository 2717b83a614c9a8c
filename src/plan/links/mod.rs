//! Resolves the references between objects, as they are now and as they will be after the run.
//!
//! The graph starts with the run's own objects. A rule that needs a live one asks the graph, which notes the lookup; the
//! engine reads that, and the rules run again. So nothing is read that no rule needs. A link is examined only if the
//! run changes one of its ends.

mod backends;
mod budgets;
mod canaries;
mod checks;
mod fault;
mod graph;
mod hints;
mod nearest;
mod needs;
mod node;
mod operators;
mod readers;
mod reloader;
mod routes;
mod scalers;
mod selectors;
mod service;
mod survey;
mod workload;

pub use graph::{Graph, Lookup, Which};
pub use readers::{Reader, Response};
pub use routes::{ROUTES, Route};
pub use survey::{Duty, FollowUp, Survey};
