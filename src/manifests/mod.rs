//! Turns files, kustomizations, Helm charts and Skaffold configs into objects that know their file and line.
//! Nothing here talks to a cluster, though Helm may.

mod doubts;
mod dump;
mod env;
mod faults;
mod folders;
pub mod helm;
mod hooks;
mod images;
mod kustomize;
mod limits;
mod load;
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
pub use images::{Images, images_in};
pub use load::{Gathered, add_labels, gather};
pub use program::{failure_of, without_quoted_input};
pub use project::{HostHook, HostHooks, Project, Settings};
pub use scope::Scopes;
pub use sources::Sources;
pub use yaml::write_yaml;
