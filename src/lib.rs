//! Applies Kubernetes manifests, watches the rollout and gates a pipeline by its exit code.
//!
//! rollcheck is a command-line tool: its interface is its flags, exit codes and JSON report.
//! `docs/architecture.md` is the guide to the code.

mod cli;
mod cluster;
mod commands;
mod duration;
mod fields;
mod manifests;
mod object;
mod report;
mod run_id;
mod verdict;

pub use cli::run;
