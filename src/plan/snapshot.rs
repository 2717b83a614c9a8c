//! What a plan needs to know of the cluster.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::model::{Identity, ObjectId, Packed};

#[derive(Default)]
pub struct Snapshot {
    /// Those of the run's objects that exist.
    pub objects: HashMap<ObjectId, Packed>,
    /// The HorizontalPodAutoscalers beside the run's workloads.
    pub autoscalers: Vec<Value>,
    /// The namespaces whose autoscalers may not be listed.
    pub autoscalers_hidden_in: HashSet<String>,
}

impl Snapshot {
    /// Leaves out those of the autoscalers that are about to be deleted, and returns them.
    pub fn drop_autoscalers(&mut self, going: &[ObjectId]) -> Vec<Value> {
        let going: HashSet<_> = going.iter().map(Identity::from).collect();
        self.autoscalers
            .extract_if(.., |autoscaler| going.contains(&Identity::from(&ObjectId::of(autoscaler))))
            .collect()
    }
}
