//! The little of an object that links rest on, read from one state of it. Nothing here knows of any other object.

mod canary;
mod route;
mod scaler;
mod service;
mod workload;

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;

pub use canary::{CANARY, Canary};
pub use route::{Forwarding, ROUTES, Route};
pub use scaler::Scaler;
pub use service::{Service, ServicePort, Target};
pub use workload::{LASTING, LivePod, Port, Surface, Workload};

use crate::{
    model::{
        Concern, Kind, Labels, ObjectId, allowed_by, autoscaling, has_controller, has_pod_template, items, labels,
        strings, uses,
    },
    plan::takeover::LAST_APPLIED,
};

/// One state of an object.
pub struct Facts {
    pub annotations: Labels,
    /// What its `rollcheck.dev/allow` lists.
    pub allowed: Vec<Concern>,
    /// Whether a controller owns it, and so may change it along with the run.
    pub is_managed: bool,
    /// The possible ports in a ConfigMap's values, or in what a workload's containers are started with.
    pub numbers: BTreeSet<u16>,
    body: Body,
}

/// A hash of each key's value, which is never stored or shown.
pub type Keys = BTreeMap<String, u64>;

enum Body {
    Workload(Workload),
    LivePod(LivePod),
    Service(Service),
    Config(Keys),
    Route(Route),
    Scaler(Scaler),
    Budget(Selector),
    /// The resources for which a LimitRange gives containers a request.
    Defaults(Vec<String>),
    Canary(Canary),
    /// It only has to exist.
    Plain,
}

impl Facts {
    pub fn read(id: &ObjectId, object: &Value, is_in_run: bool) -> Self {
        let kind = id.known_kind();
        let body = match kind {
            Kind::Pod if !is_in_run => LivePod::read(object).map_or(Body::Plain, Body::LivePod),
            Kind::Service => Body::Service(Service::read(object)),
            Kind::ConfigMap | Kind::Secret => Body::Config(keys_of(object)),
            Kind::Ingress | Kind::Custom if let Some(route) = Route::of(id, object) => Body::Route(route),
            Kind::HorizontalPodAutoscaler => Body::Scaler(Scaler::read(id, object)),
            Kind::PodDisruptionBudget => selector_of(object).map_or(Body::Plain, Body::Budget),
            Kind::LimitRange => Body::Defaults(default_requests(object)),
            Kind::Custom if autoscaling::is_scaled_object(id) => Body::Scaler(Scaler::read(id, object)),
            Kind::Custom if Canary::is_one(id) => Body::Canary(Canary::read(object)),
            // An Argo Rollout or a Knative Service, say.
            Kind::Custom if has_pod_template(object) => Body::Workload(Workload::read(kind, object)),
            _ if kind.is_workload() || kind == Kind::CronJob => Body::Workload(Workload::read(kind, object)),
            _ => Body::Plain,
        };
        let mut annotations = labels::read(&object["metadata"]["annotations"]);
        annotations.remove(LAST_APPLIED);
        let numbers = match kind {
            Kind::ConfigMap => numbers_in(strings(&object["data"])),
            _ => numbers_of_pod(&object["spec"]["template"]["spec"]),
        };
        let allowed = allowed_by(object).unwrap_or_default();
        Self { annotations, allowed, is_managed: has_controller(object), numbers, body }
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn workload(&self) -> Option<&Workload> {
        if let Body::Workload(workload) = &self.body { Some(workload) } else { None }
    }

    pub fn live_pod(&self) -> Option<&LivePod> {
        if let Body::LivePod(pod) = &self.body { Some(pod) } else { None }
    }

    pub fn service(&self) -> Option<&Service> {
        if let Body::Service(service) = &self.body { Some(service) } else { None }
    }

    pub fn keys(&self) -> Option<&Keys> {
        if let Body::Config(keys) = &self.body { Some(keys) } else { None }
    }

    pub fn route(&self) -> Option<&Route> {
        if let Body::Route(route) = &self.body { Some(route) } else { None }
    }

    pub fn scaler(&self) -> Option<&Scaler> {
        if let Body::Scaler(scaler) = &self.body { Some(scaler) } else { None }
    }

    pub fn budget(&self) -> Option<&Selector> {
        if let Body::Budget(selector) = &self.body { Some(selector) } else { None }
    }

    pub fn default_requests(&self) -> Option<&Vec<String>> {
        if let Body::Defaults(resources) = &self.body { Some(resources) } else { None }
    }

    pub fn canary(&self) -> Option<&Canary> {
        if let Body::Canary(canary) = &self.body { Some(canary) } else { None }
    }
}

fn keys_of(config: &Value) -> Keys {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let members = ["data", "binaryData"].into_iter().filter_map(|map| config[map].as_object()).flatten();
    members.map(|(key, value)| (key.clone(), hasher.hash_one(value))).collect()
}

fn selector_of(budget: &Value) -> Option<Selector> {
    LabelSelector::deserialize(&budget["spec"]["selector"]).ok()?.try_into().ok()
}

/// The resources for which a LimitRange gives containers a request.
fn default_requests(range: &Value) -> Vec<String> {
    let limits = items(range, "/spec/limits").iter().filter(|limit| limit["type"] == "Container");
    let maps = limits.flat_map(|limit| ["defaultRequest", "default", "max", "min"].map(|map| limit[map].as_object()));
    maps.flatten().flat_map(|map| map.keys().cloned()).collect()
}

/// The numbers in these texts that could be ports.
fn numbers_in<'a>(texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<u16> {
    let words = texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
    words.filter_map(|word| word.parse().ok()).collect()
}

/// Those in the commands, arguments and variables of a pod's spec.
fn numbers_of_pod(pod: &Value) -> BTreeSet<u16> {
    let fields = uses::containers(pod).flat_map(|container| ["command", "args", "env"].map(|field| &container[field]));
    numbers_in(fields.flat_map(strings))
}
