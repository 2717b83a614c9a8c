//! What one object of a run may need to know about the others.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::model::{Kind, ObjectId, autoscaling, text};

/// Kind, namespace and name, which is all that references give.
type Key = (String, Option<String>, String);

/// How far the run's workloads behind a Service have come.
pub enum Backing {
    /// They are ready, or the run has none of them.
    Ready,
    Starting(ObjectId),
    /// They are all at zero replicas.
    Idle,
    /// One has failed for good.
    Lost(ObjectId),
}

#[derive(Default)]
pub struct Peers {
    /// Of the workloads that a Rollout may refer to.
    generations: HashMap<Key, i64>,
    /// The generation and status of each Flux source.
    sources: HashMap<Key, Value>,
    /// The workloads that a ScaledObject, a Canary or a Rollout scales.
    steered: HashSet<Key>,
    /// Those of them that a Canary does.
    analysed: HashSet<Key>,
    /// The least count that an autoscaler gives each workload.
    minimums: HashMap<Key, Option<i64>>,
    /// For each Service that has a check.
    pub backings: HashMap<ObjectId, Backing>,
    /// The groups and kinds whose definitions the run created or changed.
    defined: HashSet<(String, String)>,
    /// Whether a workload, which may be an operator, is still starting.
    pub any_starting: bool,
    /// When the last of them became ready.
    pub last_started: Option<Timestamp>,
}

impl Peers {
    pub fn observe(&mut self, id: &ObjectId, object: &Value, changed: bool) {
        if id.is(Kind::HorizontalPodAutoscaler) || autoscaling::is_scaled_object(id) {
            self.minimums.insert(reference(id, &object["spec"]["scaleTargetRef"]), autoscaling::minimum(id, object));
        }
        match id.known_kind() {
            Kind::CustomResourceDefinition if changed => {
                self.defined.insert((text(object, "/spec/group").into(), text(object, "/spec/names/kind").into()));
            }
            Kind::Deployment | Kind::ReplicaSet | Kind::PodTemplate => {
                self.generations.insert(key(id), object["metadata"]["generation"].as_i64().unwrap_or(0));
            }
            Kind::Custom => self.observe_custom(id, object),
            _ => {}
        }
    }

    fn observe_custom(&mut self, id: &ObjectId, object: &Value) {
        if id.group() == "source.toolkit.fluxcd.io" {
            let source = json!({"generation": object["metadata"]["generation"], "status": object["status"]});
            self.sources.insert(key(id), source);
        }
        let target_field = match (id.group(), &*id.kind) {
            ("keda.sh", "ScaledObject") => "scaleTargetRef",
            ("flagger.app", "Canary") => "targetRef",
            ("argoproj.io", "Rollout") => "workloadRef",
            _ => return,
        };
        let target = reference(id, &object["spec"][target_field]);
        self.analysed.extend((id.kind == "Canary").then(|| target.clone()));
        self.steered.insert(target);
    }

    /// The generation of the workload that a reference in `from` leads to, if the run has it.
    pub fn generation(&self, from: &ObjectId, target: &Value) -> Option<i64> {
        self.generations.get(&reference(from, target)).copied()
    }

    /// The `generation` and `status` of a Flux source.
    pub fn flux_source(&self, from: &ObjectId, target: &Value) -> Option<&Value> {
        self.sources.get(&reference(from, target))
    }

    pub fn is_steered(&self, workload: &ObjectId) -> bool {
        self.steered.contains(&key(workload))
    }

    pub fn is_analysed(&self, workload: &ObjectId) -> bool {
        self.analysed.contains(&key(workload))
    }

    pub fn minimum(&self, workload: &ObjectId) -> Option<i64> {
        *self.minimums.get(&key(workload))?
    }

    pub fn backing(&self, service: &ObjectId) -> &Backing {
        self.backings.get(service).unwrap_or(&Backing::Ready)
    }

    pub fn is_defined_by_run(&self, resource: &ObjectId) -> bool {
        self.defined.contains(&(resource.group().into(), resource.kind.clone()))
    }
}

fn key(id: &ObjectId) -> Key {
    (id.kind.clone(), id.namespace.clone(), id.name.clone())
}

fn reference(from: &ObjectId, target: &Value) -> Key {
    let namespace = target["namespace"].as_str().map(Into::into).or_else(|| from.namespace.clone());
    (target["kind"].as_str().unwrap_or(Kind::Deployment.name()).into(), namespace, text(target, "/name").into())
}
