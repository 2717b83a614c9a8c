//! What the engine must watch on behalf of a rule.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::world::Related;

/// What must be watched to judge an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    pub itself: bool,
    /// Selects its pods, and its ReplicaSets or ControllerRevisions.
    pub selector: Option<LabelSelector>,
    pub replica_sets: bool,
    pub revisions: bool,
    pub nodes: bool,
    /// Whether it cannot be judged without its own events.
    pub events: bool,
    pub extras: Vec<Extra>,
}

/// A watch that must be current for a verdict, unless it is not permitted.
#[derive(Clone, Debug, PartialEq)]
pub struct Extra {
    pub kind: Related,
    /// All namespaces if absent.
    pub namespace: Option<String>,
    /// A label selector, or nothing for all.
    pub labels: String,
    pub purpose: ExtraFor,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExtraFor {
    /// The workloads that a custom resource owns.
    OwnedWorkloads,
    /// The pods of a Service that a crashing workload depends on.
    Dependency,
    /// The events that would show a liveness probe to fail.
    Probes,
}

impl Needs {
    pub fn is_only_itself(&self) -> bool {
        self.selector.is_none() && !self.events && self.extras.is_empty()
    }
}
