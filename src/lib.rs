//! Applies Kubernetes manifests, watches the rollout and gates a pipeline by its exit code.
//!
//! rollcheck is a command-line tool: its interface is its flags, exit codes and JSON report.
//! `docs/architecture.md` is the guide to the code.

mod cli;
mod cluster;
mod commands;
mod engine;
mod environment;
mod history;
mod manifests;
mod model;
mod plan;
mod programs;
mod report;
mod verdict;

pub use cli::run;
