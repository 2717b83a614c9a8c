//! Finds out which workloads have their replica count set by an autoscaler.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures::future::join_all;
use serde_json::Value;

use super::Item;
use crate::{
    cluster::{Cluster, Error, Query},
    model::{ApiKind, Kind, ObjectId, fields, has_controller, text},
};

#[derive(Default)]
pub struct Autoscalers {
    /// By the namespace, kind and name of its target, whether one can scale up from zero.
    targets: HashMap<(Option<String>, String, String), bool>,
    /// The namespaces whose autoscalers cannot be listed.
    hidden: HashSet<String>,
}

impl Autoscalers {
    /// Those in the cluster, and those in this run.
    pub async fn find(cluster: &Cluster, items: &[Item]) -> Result<Self, Error> {
        let scalable = |item: &&Item| {
            item.manifest["spec"].get("replicas").is_some()
                || item.manifest["spec"].get("template").is_some() && !item.id.is(Kind::Job)
        };
        let namespaces: BTreeSet<_> =
            items.iter().filter(scalable).filter_map(|item| item.id.namespace.as_deref()).collect();
        let list = async |namespace| {
            let query = Query::all(
                ApiKind::of::<k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler>(),
                Some(namespace),
            );
            (namespace, cluster.list(&query).await)
        };
        let mut found = Self::default();
        for (namespace, listed) in join_all(namespaces.into_iter().map(list)).await {
            match listed {
                Err(error) if matches!(error.code(), Some(403 | 404)) => {
                    cluster.events().warn(format!(
                        "autoscalers are recognised only if they are in the manifests or have scaled before: {error}"
                    ));
                    found.hidden.insert(namespace.into());
                }
                listed => listed?.iter().for_each(|scaler| found.add(scaler)),
            }
        }
        items.iter().for_each(|item| found.add(&item.manifest));
        Ok(found)
    }

    fn add(&mut self, object: &Value) {
        let wakes = match text(object, "/kind") {
            // KEDA owns the autoscaler that it makes, and takes the step from zero itself.
            "HorizontalPodAutoscaler" => object["spec"]["minReplicas"] == 0 || has_controller(object),
            "ScaledObject" => true,
            _ => return,
        };
        let target = &object["spec"]["scaleTargetRef"];
        let kind = target["kind"].as_str().unwrap_or("Deployment");
        *self
            .targets
            .entry((ObjectId::of(object).namespace, kind.into(), text(target, "/name").into()))
            .or_default() |= wakes;
    }

    /// Whether the live replica count must be left alone.
    pub fn govern(&self, id: &ObjectId, manifest: &Value, live: &Value) -> bool {
        let has_scaled = |entry: &Value| {
            let is_scaler = |name| text(entry, "/manager").contains(name);
            entry["subresource"] == "scale"
                && ["kube-controller-manager", "keda", "autoscaler"].into_iter().any(is_scaler)
        };
        match self.targets.get(&(id.namespace.clone(), id.kind.clone(), id.name.clone())) {
            // A plain autoscaler is switched off at zero, so the workload would pass with nothing running.
            Some(wakes) => *wakes || live["spec"]["replicas"] != 0 || manifest["spec"]["replicas"].is_null(),
            None => {
                id.namespace.as_ref().is_some_and(|namespace| self.hidden.contains(namespace))
                    && fields::entries(live).iter().any(has_scaled)
            }
        }
    }
}
