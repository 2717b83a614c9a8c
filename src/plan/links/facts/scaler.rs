//! What links need to know of an autoscaler.

use serde_json::Value;

use super::workload::LASTING;
use crate::{
    model::{Kind, ObjectId, autoscaling, items, text},
    plan::links::lookup::Shelf,
};

pub struct Scaler {
    pub target: Shelf,
    pub target_name: String,
    pub has_wrong_group: bool,
    pub minimum: Option<i64>,
    /// Each resource whose utilisation it goes by, with the container if it is only one's.
    pub measures: Vec<(String, Option<String>)>,
}

impl Scaler {
    pub fn read(id: &ObjectId, scaler: &Value) -> Self {
        let (spec, target) = (&scaler["spec"], &scaler["spec"]["scaleTargetRef"]);
        let kind = target["kind"].as_str().unwrap_or(Kind::Deployment.name());
        let lasting = LASTING.into_iter().find(|(_, lasting)| *lasting == kind);
        let kind = lasting.unwrap_or((target["apiVersion"].as_str().unwrap_or("v1"), kind));
        let has_fixed_count = spec["minReplicas"].as_i64().unwrap_or(1) == spec["maxReplicas"];
        let measures_pods = id.is(Kind::HorizontalPodAutoscaler) && !has_fixed_count;
        Self {
            target: Shelf::new(id.namespace.as_deref().unwrap_or_default(), kind),
            target_name: text(target, "/name").into(),
            has_wrong_group: autoscaling::has_wrong_group(id, scaler),
            minimum: autoscaling::minimum(id, scaler),
            measures: if measures_pods { measures_of(spec) } else { Vec::new() },
        }
    }
}

fn measures_of(spec: &Value) -> Vec<(String, Option<String>)> {
    let metrics = items(spec, "/metrics");
    if metrics.is_empty() {
        // That is the default, and all that autoscaling/v1 has.
        return vec![("cpu".into(), None)];
    }
    let sources = metrics.iter().flat_map(|metric| [&metric["resource"], &metric["containerResource"]]);
    let utilisations = sources.filter(|source| source["target"]["type"] == "Utilization");
    utilisations.map(|source| (text(source, "/name").into(), source["container"].as_str().map(Into::into))).collect()
}
