//! What a run must see of an object before it passes, beyond the object being ready.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{id::ObjectId, json::text, uses};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Awaits {
    /// The containers whose liveness probe the run added or changed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub probes: BTreeSet<String>,
    /// The minimum of an autoscaler that is not in the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i64>,
    /// The fingerprint of the pod template that Reloader is expected to change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reload_from: Option<String>,
    /// For a Canary whose target changed: the analysis that is not this run's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub analysis_after: Option<Analysis>,
    /// When an earlier run of the same manifests applied it, if that failed to see it ready. This run then answers for
    /// that one's changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_tried: Option<Timestamp>,
    /// Set on a Service until the step of its pods, before which its `rollcheck.dev/check-http` is not sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub check_is_put_off: bool,
}

impl Awaits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What Flagger last analysed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Analysis {
    /// Flagger's own hash of the pod template.
    pub template: String,
    /// Whether the run changed configuration that Flagger tracks. Its hashes of that are left out, since they would
    /// let a Secret's value be guessed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_new_config: bool,
    /// Whether that analysis was still under way, so that its result may come during the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_running: bool,
}

impl Analysis {
    /// Whether the Canary is at rest: set up, and between two analyses.
    pub fn is_over(canary: &Value) -> bool {
        matches!(text(canary, "/status/phase"), "Initialized" | "Succeeded" | "Failed")
    }
}

/// The containers that have a liveness probe now, and had another or none before.
pub fn new_probes(id: &ObjectId, before: Option<&Value>, after: &Value) -> BTreeSet<String> {
    let pod = format!("{}/spec", id.known_kind().likely_template());
    let probes = |object: Option<&Value>| {
        let containers = object.and_then(|object| object.pointer(&pod)).into_iter().flat_map(uses::containers);
        let probe =
            |container: &Value| Some((text(container, "/name").into(), container.get("livenessProbe")?.clone()));
        containers.filter_map(probe).collect::<Vec<(String, Value)>>()
    };
    let old = probes(before);
    probes(Some(after)).into_iter().filter(|probe| !old.contains(probe)).map(|(name, _)| name).collect()
}
