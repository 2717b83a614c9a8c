//! Turns files, kustomizations, Helm charts and Skaffold configs into objects that know their file and line.
//! Nothing here talks to a cluster.

mod doubts;
mod dump;
mod env;
mod fields;
mod folders;
mod helm;
mod hooks;
mod images;
mod kustomize;
mod limits;
mod load;
mod lookup;
mod program;
mod project;
mod reader;
mod repeats;
mod scope;
mod skaffold;
mod sources;
#[cfg(test)]
mod tests;
mod validate;
mod yaml;

pub use dump::read_dump;
pub use load::load;
pub use project::{Project, Settings};
pub use scope::Scopes;
pub use sources::Sources;
pub use yaml::write_yaml;
