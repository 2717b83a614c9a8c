//! Finds out which workloads have their replica count set by an autoscaler.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{placement::Placed, snapshot::Snapshot};
use crate::model::{Kind, ObjectId, autoscaling, fields, text};

/// The namespace, kind and name, which is all that a reference gives.
type ScaleTarget = (Option<String>, String, String);

pub struct Autoscalers {
    /// Whether each target can be scaled up from zero.
    targets: HashMap<ScaleTarget, bool>,
    hidden_in: HashSet<String>,
}

impl Autoscalers {
    /// Those in the cluster, and those in this run.
    pub fn new(snapshot: &Snapshot, run: &[Placed]) -> Self {
        let mut autoscalers = Self { targets: HashMap::new(), hidden_in: snapshot.autoscalers_hidden_in.clone() };
        for autoscaler in &snapshot.autoscalers {
            autoscalers.add(autoscaler, autoscaling::reaches_zero(autoscaler));
        }
        for Placed { id, manifest, .. } in run {
            if id.is(Kind::HorizontalPodAutoscaler) {
                let autoscaler = manifest.unpack();
                autoscalers.add(&autoscaler, autoscaling::reaches_zero(&autoscaler));
            } else if id.kind == "ScaledObject" {
                autoscalers.add(&manifest.unpack(), true);
            }
        }
        autoscalers
    }

    fn add(&mut self, autoscaler: &Value, wakes: bool) {
        let reference = &autoscaler["spec"]["scaleTargetRef"];
        let kind = reference["kind"].as_str().unwrap_or(Kind::Deployment.name());
        let target = (ObjectId::of(autoscaler).namespace, kind.into(), text(reference, "/name").into());
        *self.targets.entry(target).or_default() |= wakes;
    }

    /// Whether the live replica count must be left alone.
    pub fn govern(&self, id: &ObjectId, manifest: &Value, live: &Value) -> bool {
        let is_hidden = id.namespace.as_ref().is_some_and(|namespace| self.hidden_in.contains(namespace));
        match self.targets.get(&(id.namespace.clone(), id.kind.clone(), id.name.clone())) {
            // A plain autoscaler is switched off at zero, so the workload would pass with nothing running.
            Some(wakes) => *wakes || live["spec"]["replicas"] != 0 || manifest["spec"]["replicas"].is_null(),
            None => is_hidden && has_been_autoscaled(live),
        }
    }
}

fn has_been_autoscaled(live: &Value) -> bool {
    let mut scalings = fields::entries(live).iter().filter(|entry| entry["subresource"] == "scale");
    scalings.any(|entry| autoscaling::is_autoscaler(text(entry, "/manager")))
}
