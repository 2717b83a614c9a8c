//! One rule for each of Kubernetes' own kinds. `Subject` chooses among them.

pub mod daemon_set;
pub mod deployment;
mod excused_nodes;
pub mod infrastructure;
pub mod job;
pub mod pod;
pub mod replica_set;
mod replicas;
pub mod stateful_set;
