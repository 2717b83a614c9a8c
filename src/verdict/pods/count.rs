//! Counts which of a workload's pods serve, for the report.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::Pod;

use super::status::{is_active, is_ready};
use crate::verdict::{meta::name, pod_counts::PodCounts, scene::Scene};

/// This comes after `inspect`, which finds the pods' problems.
pub fn count_serving(scene: &mut Scene, current: &[&Pod], old: &[&Pod]) {
    let may_be_left_out = scene.world.frozen && current.is_empty() && old.is_empty();
    let troubles = scene.found.problems.iter().filter(|problem| !problem.is_routine());
    let troubled: HashSet<_> = troubles.flat_map(|problem| &problem.pods).map(String::as_str).collect();
    let is_troubled = |pod: &Pod| troubled.contains(name(&pod.metadata));
    let count =
        |pods: &[&Pod], test: &dyn Fn(&Pod) -> bool| pods.iter().filter(|pod| is_active(pod) && test(pod)).count();
    let counts = PodCounts {
        current: count(current, &|_| true),
        troubled: count(current, &is_troubled),
        serving: count(current, &|pod| is_ready(pod) && !is_troubled(pod)),
        flapping: count(current, &|pod| is_ready(pod) && is_troubled(pod)),
        old: count(old, &|_| true),
        old_serving: count(old, &is_ready),
    };
    scene.found.pods = (!may_be_left_out).then_some(counts);
}
