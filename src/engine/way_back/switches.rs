//! Holds back the Services and routes whose restored form would lead to no ready pod.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use tokio::time::sleep;

use super::replacer::BETWEEN_LOOKS;
use crate::{
    cluster::{Cluster, Query},
    model::ApiKind,
    plan::{Plan, way_back::Switch},
};

/// Takes them out of the plan's steps, and returns them.
pub async fn hold_back(cluster: &Cluster, plan: &mut Plan) -> Vec<Switch> {
    let mut held = plan.switches();
    look(cluster, &mut held).await;
    held.retain(|switch| !switch.is_served());
    plan.put_off(&positions(&held));
    held
}

/// Marks those as served whose pods are ready by now. A look that fails shows none.
pub async fn look(cluster: &Cluster, switches: &mut [Switch]) {
    let targets = switches.iter().flat_map(|switch| &switch.targets);
    let namespaces: BTreeSet<_> = targets.map(|(namespace, _)| namespace.clone()).collect();
    for namespace in namespaces {
        let pods = Query::all(ApiKind::of::<Pod>(), Some(&namespace));
        let _ = cluster.list_each(&pods, |pod| switches.iter_mut().for_each(|switch| switch.note_pod(&pod))).await;
    }
}

pub async fn wait_until_one_is_served(cluster: &Cluster, switches: &mut [Switch]) {
    while !switches.iter().any(Switch::is_served) {
        sleep(BETWEEN_LOOKS).await;
        look(cluster, switches).await;
    }
}

pub fn positions(switches: &[Switch]) -> Vec<usize> {
    switches.iter().map(|switch| switch.position).collect()
}
