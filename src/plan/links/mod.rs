//! Resolves the references between objects, as they are now and as they will be after the run.
//!
//! The graph starts with the run's own objects. A rule that needs a live one asks the graph, which notes the lookup; the
//! engine reads that, and the rules run again. So nothing is read that no rule needs. A link is examined only if the
//! run changes one of its ends.
//!
//! Each layer uses only those before it: the `facts` of an object, its `node`, the `graph`, the rules, and the `survey`
//! that runs them. A rule runs for each object, so it finds others by name or by label, and never by going through all.

mod backends;
mod budgets;
mod canaries;
mod checks;
mod facts;
mod fault;
mod graph;
mod hints;
mod lookup;
mod losers;
mod nearest;
mod needs;
mod node;
mod operators;
mod readers;
mod reloader;
mod routes;
mod scalers;
mod selectors;

mod survey;

pub use facts::{ROUTES, Route};
pub use graph::Graph;
pub use lookup::{Lookup, Which};
pub use readers::{Reader, Response};
pub use survey::Survey;
