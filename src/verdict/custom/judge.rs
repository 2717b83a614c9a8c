//! Turns what a custom resource says, and what its pods show, into its readiness.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::{
    conventions, known,
    reading::{REACTION_TIME, Reading},
    resource::CustomResource,
    rule::Rule,
    silence,
};
use crate::{
    model::ObjectId,
    verdict::{
        code::Code,
        condition::{condition, current, generation},
        needs::Needs,
        pods,
        policy::Policy,
        problem::Class,
        readiness::{Readiness, UNSEEN},
        scene::Scene,
        time::after,
        world::KubeEvent,
    },
};

/// A warning that is older than this is not offered as the cause.
const RECENT: Duration = Duration::from_secs(120);

pub struct Custom {
    resource: CustomResource,
    rule: Option<&'static Rule>,
    /// Whether the kind has a status subresource.
    has_status: bool,
    /// Whether this run changed an object that existed, so that its status may describe the old spec.
    updated: bool,
}

impl Custom {
    pub fn new(id: &ObjectId, object: Value, has_status: bool, changed: bool) -> Self {
        let updated = changed && generation(&object["metadata"]["generation"]) > Some(1);
        let rule = known::rule_for(id);
        let resource = CustomResource::new(object, rule.is_none_or(|rule| rule.has_own_generation));
        Self { resource, rule, has_status, updated }
    }

    pub fn needs(&self, policy: &Policy) -> Needs {
        let pods = self.rule.and_then(|rule| rule.pods.as_ref());
        Needs {
            itself: self.has_status
                || self.rule.is_some()
                || policy.ready_when.is_some()
                || !self.resource.status_is_empty(),
            selector: pods.and_then(|pods| LabelSelector::deserialize((pods.selector)(&self.resource.object)).ok()),
            replica_sets: pods.is_some_and(|pods| pods.through_replica_sets),
            events: self.rule.is_some_and(|rule| rule.needs_events) && policy.ready_when.is_none(),
            ..Needs::default()
        }
    }

    pub fn judge(&self, scene: &mut Scene) -> Readiness {
        if self.status_is_behind(scene) {
            return Readiness::Pending(UNSEEN.into());
        }
        let pods_are_stable = self.inspect_pods(scene);
        let guessed = scene.policy.ready_when.is_none() && self.rule.is_none();
        let reading = self.read(scene);
        let may_be_outdated = self.updated && !self.resource.status_is_dated() && !self.resource.status_is_empty();
        if may_be_outdated && !scene.has_lasted(scene.waiting_since(), REACTION_TIME) {
            return Readiness::Pending("giving its controller a moment to report".into());
        }

        let (code, class, message) = match reading {
            Reading::Ready if !pods_are_stable => return Readiness::Pending("checking that its pods stay up".into()),
            Reading::Ready => return Readiness::Ready,
            Reading::Silent(why) if guessed && self.has_status => return silence::judge(scene, &self.resource, why),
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

    fn status_is_behind(&self, scene: &Scene) -> bool {
        let current = generation(&self.resource.object["metadata"]["generation"]);
        // Flux advances the status's own generation only on success, and dates a failure in its condition.
        let admits = |kind, status| {
            condition(&self.resource.object, kind)
                .is_some_and(|found| found.is(status) && generation(&found.0["observedGeneration"]) == current)
        };
        let failed_since = scene.policy.ready_when.is_none() && (admits("Ready", "False") || admits("Stalled", "True"));
        self.resource.observed_generation().is_some_and(|observed| Some(observed) < current) && !failed_since
    }

    fn read(&self, scene: &mut Scene) -> Reading {
        let object = &self.resource.object;
        match (&scene.policy.ready_when, current(object, "Stalled", "True"), self.rule) {
            (Some(wanted), ..) if wanted.holds(object) => Reading::Ready,
            (_, Some(stalled), _) => Reading::Failed(stalled.to_string()),
            (Some(wanted), ..) => Reading::Waiting(wanted.awaited(object)),
            (None, None, Some(rule)) => rule.read(scene, &self.resource),
            (None, None, None) => conventions::read(object),
        }
    }

    /// Reports the problems of the current revision's pods, and says whether they are all ready and stable.
    fn inspect_pods(&self, scene: &mut Scene) -> bool {
        let Some(source) = self.rule.and_then(|rule| rule.pods.as_ref()) else { return true };
        let mut pods = (source.current)(scene, &self.resource);
        pods.sort_by_key(|pod| &pod.metadata.name);
        let active = pods.iter().filter(|pod| pods::is_active(pod)).count();
        if active == 0 && !scene.world.frozen && matches!(self.read(scene), Reading::Ready) {
            scene.note("has no pod now, so none ran to show that it works");
        }
        pods::inspect(scene, pods, active).stable == active
    }

    /// Many operators keep the details for their events.
    fn with_last_warning(&self, scene: &Scene, message: String) -> String {
        let is_recent =
            |event: &KubeEvent| scene.during_run(event.at) && after(scene.latest(event.at), RECENT) > scene.now;
        let is_telling = |event: &KubeEvent| event.warning && !event.message.contains("the object has been modified");
        match scene.world.last_event(&self.resource.meta, |event| is_telling(event) && is_recent(event)) {
            Some(event) if !message.contains(event.message.trim()) => {
                format!("{message}; its last warning: {}", event.message)
            }
            _ => message,
        }
    }
}
