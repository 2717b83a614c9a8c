//! Holds back the Services and routes whose restored form would lead to no ready pod.

use std::{cell::RefCell, collections::BTreeSet};

use k8s_openapi::api::core::v1::Pod;
use tokio::time::sleep;

use super::pods::BETWEEN_LOOKS;
use crate::{
    cluster::{Cluster, Query},
    model::ApiKind,
    plan::way_back::Switch,
};

/// Marks those as served whose pods are ready by now. A look that fails shows none.
pub async fn look(cluster: &Cluster, switches: &mut [Switch]) {
    let targets = switches.iter().flat_map(|switch| &switch.targets);
    let namespaces: BTreeSet<_> = targets.map(|(namespace, _)| namespace.clone()).collect();
    let switches = RefCell::new(switches);
    for namespace in namespaces {
        let pods = Query::all(ApiKind::of::<Pod>(), Some(&namespace));
        let _ =
            cluster.list_each(&pods, |pod| switches.borrow_mut().iter_mut().for_each(|one| one.note_pod(&pod))).await;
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
