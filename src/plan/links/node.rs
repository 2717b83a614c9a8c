//! One object of the graph: the little of it that links rest on, before and after the run.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    rc::Rc,
    sync::Arc,
};

use kube::core::Selector;
use serde_json::Value;

use super::{
    budgets,
    canaries::Canary,
    hints,
    routes::Route,
    scalers::{self, Scaler},
    service::Service,
    workload::{LivePod, Workload},
};
use crate::{
    model::{
        ApiKind, Concern, Kind, Labels, ObjectId, Pods, allowed_by, autoscaling, has_controller, has_pod_template,
        labels, strings,
    },
    plan::{Change, Operation, early::without_early_keys, forecast, takeover::LAST_APPLIED},
};

pub struct Node {
    pub id: ObjectId,
    pub kind: Arc<ApiKind>,
    /// Its position in the plan. Absent if it is not in the run.
    pub position: Option<usize>,
    /// The index of its step, likewise.
    pub step: Option<usize>,
    /// Whether the run creates or changes it.
    pub changes: bool,
    /// Absent if it does not exist yet, or is replaced.
    pub before: Option<Rc<Facts>>,
    pub after: Rc<Facts>,
}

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

impl Node {
    pub fn of_change(position: usize, change: &Change) -> Self {
        let read = |object: Value| Rc::new(Facts::read(&change.id, &object, true));
        let before =
            change.before.as_ref().filter(|_| !matches!(change.operation, Operation::Create | Operation::Replace));
        let before = before.map(|before| read(without_early_keys(before.object.unpack())));
        let changes = change.operation != Operation::Keep && !change.is_invalid;
        let after = before.clone().filter(|_| !changes).unwrap_or_else(|| read(forecast::expected(change)));
        Self {
            id: change.id.clone(),
            kind: change.kind.clone(),
            position: Some(position),
            step: Some(change.step),
            changes,
            before,
            after,
        }
    }

    pub fn of_live(kind: &Arc<ApiKind>, object: &Value) -> Self {
        let id = ObjectId::of(object);
        let facts = Rc::new(Facts::read(&id, object, false));
        Self {
            id,
            kind: kind.clone(),
            position: None,
            step: None,
            changes: false,
            before: Some(facts.clone()),
            after: facts,
        }
    }

    /// One part of it, such as `Facts::service`, as it is now.
    pub fn was<T>(&self, part: fn(&Facts) -> Option<&T>) -> Option<&T> {
        self.before.as_deref().and_then(part)
    }

    pub fn will_be<T>(&self, part: fn(&Facts) -> Option<&T>) -> Option<&T> {
        part(&self.after)
    }

    /// Whether it is a workload whose pods the run replaces, by changing its template.
    pub fn rolls_out(&self) -> bool {
        let states = self.was(Facts::workload).zip(self.will_be(Facts::workload));
        states.is_some_and(|(before, after)| after.pods == Pods::Rolled && before.fingerprint != after.fingerprint)
    }
}

impl Facts {
    fn read(id: &ObjectId, object: &Value, is_in_run: bool) -> Self {
        let kind = id.known_kind();
        let body = match kind {
            Kind::Pod if !is_in_run => LivePod::read(object).map_or(Body::Plain, Body::LivePod),
            Kind::Service => Body::Service(Service::read(object)),
            Kind::ConfigMap | Kind::Secret => Body::Config(keys_of(object)),
            Kind::Ingress | Kind::Custom if let Some(route) = Route::of(id, object) => Body::Route(route),
            Kind::HorizontalPodAutoscaler => Body::Scaler(Scaler::read(id, object)),
            Kind::PodDisruptionBudget => budgets::selector_of(object).map_or(Body::Plain, Body::Budget),
            Kind::LimitRange => Body::Defaults(scalers::default_requests(object)),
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
            Kind::ConfigMap => hints::numbers_in(strings(&object["data"])),
            _ => hints::numbers_of_pod(&object["spec"]["template"]["spec"]),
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
