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

const OVERRIDE_GUESS: &str = "This is a guess from its status. To override it, annotate the object with \
                              rollcheck.dev/ready-when or rollcheck.dev/skip.";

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
        let may_say_something = self.has_status || !self.resource.status_is_empty();
        Needs {
            itself: may_say_something || !self.is_guessed(policy),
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
        let reading = self.read(scene);
        if self.status_may_be_outdated() && !scene.has_lasted(scene.waiting_since(), REACTION_TIME) {
            return Readiness::Pending("giving its controller a moment to report".into());
        }

        let pods_show_cause = scene.found.problems.iter().any(|problem| !problem.is_routine());
        match reading {
            Reading::Ready if pods_are_stable => Readiness::Ready,
            Reading::Ready => Readiness::Pending("checking that its pods stay up".into()),
            Reading::Silent(why) if self.is_guessed(scene.policy) && self.has_status => {
                silence::judge(scene, &self.resource, why)
            }
            Reading::Silent(why) => Readiness::Unchecked(why.into()),
            // Its pods say more, and say whether it may heal. Knative calls even the wait for a node a failure.
            Reading::Waiting(what) | Reading::Failing(what) if pods_show_cause => Readiness::Pending(what),
            Reading::Waiting(what) => self.report(scene, Code::ResourceNotReady, Class::Waiting, what),
            // The failure may be that of the old spec, so the controller gets time to take it back.
            Reading::Failed(what) if self.status_may_be_outdated() => self.report_failing(scene, what),
            Reading::Failing(what) => self.report_failing(scene, what),
            Reading::Failed(what) => self.report(scene, Code::ResourceFailed, Class::Final, what),
        }
    }

    /// Whether only conventions speak for it.
    fn is_guessed(&self, policy: &Policy) -> bool {
        policy.ready_when.is_none() && self.rule.is_none()
    }

    /// Whether the run changed the spec, and the status does not say which spec it describes.
    fn status_may_be_outdated(&self) -> bool {
        self.updated && !self.resource.status_is_dated() && !self.resource.status_is_empty()
    }

    fn report_failing(&self, scene: &mut Scene, what: String) -> Readiness {
        let grace = scene.grace(scene.now);
        self.report(scene, Code::ResourceFailed, grace, what)
    }

    fn report(&self, scene: &mut Scene, code: Code, class: Class, what: String) -> Readiness {
        let is_guess = self.is_guessed(scene.policy) && class == Class::Waiting;
        let hint = if is_guess { OVERRIDE_GUESS.into() } else { scene.describe() };
        let message = self.with_last_warning(scene, what);
        scene.report(code, class, message.clone(), hint);
        Readiness::Pending(message)
    }

    fn status_is_behind(&self, scene: &Scene) -> bool {
        let latest = generation(&self.resource.object["metadata"]["generation"]);
        // Flux advances the status's own generation only on success, and dates a failure in its condition.
        let admits = |kind, status| {
            condition(&self.resource.object, kind)
                .is_some_and(|found| found.is(status) && generation(&found.0["observedGeneration"]) == latest)
        };
        let failed_since = scene.policy.ready_when.is_none() && (admits("Ready", "False") || admits("Stalled", "True"));
        self.resource.observed_generation().is_some_and(|observed| Some(observed) < latest) && !failed_since
    }

    fn read(&self, scene: &mut Scene) -> Reading {
        let object = &self.resource.object;
        let ready_when = scene.policy.ready_when.as_ref();
        if ready_when.is_some_and(|wanted| wanted.holds(object)) {
            Reading::Ready
        } else if let Some(stalled) = current(object, "Stalled", "True") {
            Reading::Failed(stalled.to_string())
        } else if let Some(wanted) = ready_when {
            Reading::Waiting(wanted.awaited(object))
        } else if let Some(rule) = self.rule {
            rule.read(scene, &self.resource)
        } else {
            conventions::read(object)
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
