//! Judges custom resources: by their `ready-when` annotation, else by a rule for the kind, else by conventions.

mod conventions;
mod known;
mod ready_when;

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::Deserialize;
use serde_json::{Value, json};

pub use ready_when::ReadyWhen;

use super::{
    Needs, Policy, pods,
    problem::{Class, Code},
    scene::{Readiness, Scene, words},
    world::label,
};
use crate::object::{ObjectId, items, text};

/// How long a controller gets to show that it has noticed an object.
const REACTION_TIME: Duration = Duration::from_secs(5);

/// What a status amounts to.
#[derive(Debug, PartialEq)]
enum Reading {
    Ready,
    /// Says what is awaited.
    Waiting(String),
    /// Says what went wrong; the controller will try again.
    Failing(String),
    /// Says what went wrong; the controller has given up.
    Failed(String),
    /// Says why the status tells nothing.
    Silent(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum PodOwner {
    Knative,
    ArgoRollout,
}

pub struct Custom {
    object: Value,
    rule: Option<&'static known::Rule>,
    pod_owner: Option<PodOwner>,
    has_status: bool,
    /// Whether this run changed an object that existed, so that its status may describe the old spec.
    updated: bool,
}

impl Custom {
    pub fn new(id: &ObjectId, object: Value, has_status: bool, changed: bool) -> Self {
        let pod_owner = match (id.group(), &*id.kind) {
            ("serving.knative.dev", "Service") => Some(PodOwner::Knative),
            ("argoproj.io", "Rollout") => Some(PodOwner::ArgoRollout),
            _ => None,
        };
        let updated = changed && generation(&object["metadata"]["generation"]) > Some(1);
        Self { rule: known::rule_for(id), pod_owner, has_status, updated, object }
    }

    pub fn follows_labels(&self) -> bool {
        self.pod_owner == Some(PodOwner::Knative)
    }

    pub fn needs(&self, policy: &Policy) -> Needs {
        let selector = match self.pod_owner {
            Some(PodOwner::Knative) => {
                json!({"matchLabels": {"serving.knative.dev/service": self.object["metadata"]["name"]}})
            }
            Some(PodOwner::ArgoRollout) if self.object["spec"]["selector"].is_object() => {
                self.object["spec"]["selector"].clone()
            }
            // With a workloadRef, the selector is in another object.
            Some(PodOwner::ArgoRollout) => {
                json!({"matchExpressions": [{"key": "rollouts-pod-template-hash", "operator": "Exists"}]})
            }
            None => Value::Null,
        };
        Needs {
            itself: self.has_status || self.rule.is_some() || policy.ready_when.is_some() || !self.status_is_empty(),
            selector: LabelSelector::deserialize(selector).ok(),
            replica_sets: self.pod_owner == Some(PodOwner::ArgoRollout),
            revisions: false,
        }
    }

    fn status_is_empty(&self) -> bool {
        self.object["status"].as_object().is_none_or(|status| status.is_empty())
    }

    pub fn judge(&self, scene: &mut Scene) -> Readiness {
        let (object, status) = (&self.object, &self.object["status"]);
        let current = generation(&object["metadata"]["generation"]);
        // Flux advances the status's own generation only on success, and dates a failure in its condition.
        let admits = |kind, status| {
            condition(object, kind)
                .is_some_and(|found| found.is(status) && generation(&found.0["observedGeneration"]) == current)
        };
        let failed_since = scene.policy.ready_when.is_none() && (admits("Ready", "False") || admits("Stalled", "True"));
        if generation(&status["observedGeneration"]).is_some_and(|observed| Some(observed) < current) && !failed_since {
            return Readiness::Pending("waiting for its controller to see the change".into());
        }
        let unstable_pods = self.inspect_pods(scene);
        let guessed = scene.policy.ready_when.is_none() && self.rule.is_none();
        let stalled = condition(object, "Stalled").filter(|stalled| stalled.is("True") && !stalled.is_stale(object));
        let reading = match (&scene.policy.ready_when, stalled, self.rule) {
            (Some(wanted), ..) if wanted.holds(object) => Reading::Ready,
            (_, Some(stalled), _) => Reading::Failed(stalled.to_string()),
            (Some(wanted), ..) => Reading::Waiting(wanted.awaited(object)),
            (None, None, Some(rule)) => rule.read(object),
            (None, None, None) => conventions::read(object),
        };

        let seen = scene.memory.first_look.unwrap_or(scene.now);
        let start = scene
            .applied_at()
            .filter(|applied| crate::verdict::scene::after(*applied, REACTION_TIME * 2) < seen)
            .unwrap_or(seen);
        let dated = status.get("observedGeneration").is_some()
            || conditions(status).any(|condition| condition.0.get("observedGeneration").is_some());
        let may_be_outdated = self.updated && !dated && !self.status_is_empty();
        let may_appear = guessed && self.has_status && matches!(reading, Reading::Silent(_));
        if (may_be_outdated || may_appear) && !scene.has_lasted(start, REACTION_TIME) {
            return Readiness::Pending("giving its controller a moment to report".into());
        }

        let (code, class, message) = match reading {
            Reading::Ready if unstable_pods => return Readiness::Pending("checking that its pods stay up".into()),
            Reading::Ready => return Readiness::Ready,
            Reading::Silent(why) => return Readiness::Unchecked(why.into()),
            Reading::Waiting(what) => (Code::ResourceNotReady, Class::Waiting, what),
            Reading::Failing(what) => (Code::ResourceFailed, scene.grace(scene.now), what),
            Reading::Failed(what) if may_be_outdated => (Code::ResourceFailed, scene.grace(scene.now), what),
            Reading::Failed(what) => (Code::ResourceFailed, Class::Final, what),
        };
        let hint = if guessed && class == Class::Waiting {
            "This is a guess from its status. To override it, annotate the object with rollcheck.dev/ready-when or \
             rollcheck.dev/skip."
                .into()
        } else {
            scene.describe()
        };
        scene.report(code, class, message.clone(), hint);
        Readiness::Pending(message)
    }

    /// Reports the problems of the current revision's pods, and says whether any has crashed and not yet recovered.
    fn inspect_pods(&self, scene: &mut Scene) -> bool {
        let (world, status) = (scene.world, &self.object["status"]);
        let mut pods: Vec<_> = match self.pod_owner {
            None => return false,
            Some(PodOwner::Knative) => {
                let revision = Some(text(status, "/latestCreatedRevisionName"));
                let is_current = |meta: &ObjectMeta| label(meta, "serving.knative.dev/revision") == revision;
                world
                    .all_pods()
                    .filter(|pod| pod.metadata.namespace == scene.id.namespace && is_current(&pod.metadata))
                    .collect()
            }
            Some(PodOwner::ArgoRollout) => {
                let owner =
                    ObjectMeta { uid: Some(text(&self.object, "/metadata/uid").into()), ..ObjectMeta::default() };
                let hash = Some(text(status, "/currentPodHash"));
                let sets = world
                    .replica_sets_of(&owner)
                    .filter(|set| label(&set.metadata, "rollouts-pod-template-hash") == hash);
                sets.flat_map(|set| world.pods_of(&set.metadata)).collect()
            }
        };
        pods.sort_by_key(|pod| &pod.metadata.name);
        let desired = pods.iter().filter(|pod| pods::is_active(pod)).count();
        pods::inspect(scene, pods, desired);
        scene.found.problems.iter().any(|problem| problem.exit_code.is_some())
    }
}

/// A generation, which Argo Rollouts writes as a string.
fn generation(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

#[derive(Clone, Copy)]
struct Condition<'a>(&'a Value);

impl<'a> Condition<'a> {
    fn kind(self) -> &'a str {
        text(self.0, "/type")
    }

    fn reason(self) -> &'a str {
        text(self.0, "/reason")
    }

    fn status(self) -> &'a str {
        match self.0["status"].as_bool() {
            Some(true) => "True",
            Some(false) => "False",
            None => text(self.0, "/status"),
        }
    }

    fn is(self, status: &str) -> bool {
        self.status().eq_ignore_ascii_case(status)
    }

    fn is_stale(self, object: &Value) -> bool {
        generation(&self.0["observedGeneration"])
            .is_some_and(|seen| Some(seen) < generation(&object["metadata"]["generation"]))
    }
}

impl std::fmt::Display for Condition<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let detail = words(Some(self.reason()), self.0["message"].as_str());
        f.write_str(&words(Some(&format!("{} is {}", self.kind(), self.status())), Some(&detail)))
    }
}

fn conditions(status: &Value) -> impl Iterator<Item = Condition<'_>> {
    items(status, "/conditions").iter().map(Condition)
}

/// Some controllers append conditions instead of updating them, so the last one counts.
fn condition<'a>(object: &'a Value, kind: &str) -> Option<Condition<'a>> {
    conditions(&object["status"]).filter(|condition| condition.kind().eq_ignore_ascii_case(kind)).last()
}
