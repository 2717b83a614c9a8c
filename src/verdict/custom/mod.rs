//! Judges custom resources: by their `ready-when` annotation, else by a rule for the kind, else by conventions.

mod argo;
mod conventions;
mod flux;
mod gateway;
mod keda;
mod knative;
mod known;
mod ready_when;
mod silence;

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

pub use ready_when::ReadyWhen;

use super::{
    Needs, Policy,
    evidence::after,
    pods,
    problem::{Class, Code},
    scene::{Readiness, Scene, UNSEEN, words},
    world::Event,
};
use crate::model::{ObjectId, items, text};
use known::Rule;

/// A warning that is older than this is not offered as the cause.
const RECENT: Duration = Duration::from_secs(120);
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

pub struct Custom {
    object: Value,
    /// Only its UID and its age.
    meta: ObjectMeta,
    rule: Option<&'static Rule>,
    has_status: bool,
    /// Whether this run changed an object that existed, so that its status may describe the old spec.
    updated: bool,
}

impl Custom {
    pub fn new(id: &ObjectId, object: Value, has_status: bool, changed: bool) -> Self {
        let updated = changed && generation(&object["metadata"]["generation"]) > Some(1);
        let uid = Some(text(&object, "/metadata/uid").into());
        let creation_timestamp = Deserialize::deserialize(&object["metadata"]["creationTimestamp"]).ok();
        let meta = ObjectMeta { uid, creation_timestamp, ..ObjectMeta::default() };
        Self { rule: known::rule_for(id), meta, has_status, updated, object }
    }

    pub fn needs(&self, policy: &Policy) -> Needs {
        let pods = self.rule.and_then(|rule| rule.pods.as_ref());
        Needs {
            itself: self.has_status || self.rule.is_some() || policy.ready_when.is_some() || !self.status_is_empty(),
            selector: pods.and_then(|pods| LabelSelector::deserialize((pods.selector)(&self.object)).ok()),
            replica_sets: pods.is_some_and(|pods| pods.through_replica_sets),
            events: self.rule.is_some_and(|rule| rule.needs_events) && policy.ready_when.is_none(),
            ..Needs::default()
        }
    }

    fn status_is_empty(&self) -> bool {
        self.object["status"].as_object().is_none_or(|status| status.is_empty())
    }

    pub fn judge(&self, scene: &mut Scene) -> Readiness {
        if self.status_is_behind(scene) {
            return Readiness::Pending(UNSEEN.into());
        }
        let pods_are_stable = self.inspect_pods(scene);
        let guessed = scene.policy.ready_when.is_none() && self.rule.is_none();
        let reading = self.read(scene);
        let may_be_outdated = self.updated && !self.status_is_dated() && !self.status_is_empty();
        if may_be_outdated && !scene.has_lasted(scene.waiting_since(), REACTION_TIME) {
            return Readiness::Pending("giving its controller a moment to report".into());
        }

        let (code, class, message) = match reading {
            Reading::Ready if !pods_are_stable => return Readiness::Pending("checking that its pods stay up".into()),
            Reading::Ready => return Readiness::Ready,
            Reading::Silent(why) if guessed && self.has_status => return silence::judge(scene, self, why),
            Reading::Silent(why) => return Readiness::Unchecked(why.into()),
            // Its pods say more, and say whether it may heal. Knative calls even the wait for a node a failure.
            Reading::Waiting(what) | Reading::Failing(what)
                if scene.found.problems.iter().any(|problem| !problem.is_routine()) =>
            {
                return Readiness::Pending(what);
            }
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
        let message = self.with_last_warning(scene, message);
        scene.report(code, class, message.clone(), hint);
        Readiness::Pending(message)
    }

    fn observed_generation(&self) -> Option<i64> {
        generation(&self.object["status"]["observedGeneration"])
            .filter(|_| self.rule.is_none_or(|rule| rule.has_own_generation))
    }

    fn status_is_dated(&self) -> bool {
        let in_conditions =
            conditions(&self.object["status"]).any(|condition| condition.0.get("observedGeneration").is_some());
        self.observed_generation().is_some() || in_conditions
    }

    fn status_is_behind(&self, scene: &Scene) -> bool {
        let current = generation(&self.object["metadata"]["generation"]);
        // Flux advances the status's own generation only on success, and dates a failure in its condition.
        let admits = |kind, status| {
            condition(&self.object, kind)
                .is_some_and(|found| found.is(status) && generation(&found.0["observedGeneration"]) == current)
        };
        let failed_since = scene.policy.ready_when.is_none() && (admits("Ready", "False") || admits("Stalled", "True"));
        self.observed_generation().is_some_and(|observed| Some(observed) < current) && !failed_since
    }

    fn read(&self, scene: &mut Scene) -> Reading {
        let object = &self.object;
        match (&scene.policy.ready_when, current(object, "Stalled", "True"), self.rule) {
            (Some(wanted), ..) if wanted.holds(object) => Reading::Ready,
            (_, Some(stalled), _) => Reading::Failed(stalled.to_string()),
            (Some(wanted), ..) => Reading::Waiting(wanted.awaited(object)),
            (None, None, Some(rule)) => rule.read(scene, self),
            (None, None, None) => conventions::read(object),
        }
    }

    /// Reports the problems of the current revision's pods, and says whether they are all ready and stable.
    fn inspect_pods(&self, scene: &mut Scene) -> bool {
        let Some(source) = self.rule.and_then(|rule| rule.pods.as_ref()) else { return true };
        let mut pods = (source.current)(scene, self);
        pods.sort_by_key(|pod| &pod.metadata.name);
        let active = pods.iter().filter(|pod| pods::is_active(pod)).count();
        if active == 0 && !scene.world.frozen && matches!(self.read(scene), Reading::Ready) {
            scene.note("has no pod now, so none ran to show that it works");
        }
        pods::inspect(scene, pods, active).stable == active
    }

    /// Many operators keep the details for their events.
    fn with_last_warning(&self, scene: &Scene, message: String) -> String {
        let is_recent = |event: &Event| scene.during_run(event.at) && after(scene.latest(event.at), RECENT) > scene.now;
        let is_telling = |event: &Event| event.warning && !event.message.contains("the object has been modified");
        match scene.world.last_event(&self.meta, |event| is_telling(event) && is_recent(event)) {
            Some(event) if !message.contains(event.message.trim()) => {
                format!("{message}; its last warning: {}", event.message)
            }
            _ => message,
        }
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

/// The condition, if it has this status and describes the current spec.
fn current<'a>(object: &'a Value, kind: &str, status: &str) -> Option<Condition<'a>> {
    condition(object, kind).filter(|found| found.is(status) && !found.is_stale(object))
}
