//! What the engine must watch on behalf of a rule.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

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
}

impl Needs {
    pub fn is_only_itself(&self) -> bool {
        self.selector.is_none() && !self.events
    }
}
