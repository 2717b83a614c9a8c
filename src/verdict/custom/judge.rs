//! Turns what a custom resource says, and what its workloads show, into its readiness.

use std::time::Duration;

use serde_json::Value;

use super::{
    conventions, known, kopf,
    reading::{REACTION_TIME, Reading},
    resource::CustomResource,
    rule::{Revisions, Rule},
    silence,
    workloads::{self, Workloads},
};
use crate::{
    model::{
        Applied, ObjectId,
        operators::{self, Creates},
    },
    verdict::{
        code::Code,
        condition::{condition, current, generation},
        needs::Needs,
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
const OVERRIDE_KOPF: &str = "Read the operator's log. If it no longer uses kopf, remove that annotation, or add \
                             rollcheck.dev/ready-when.";

pub struct Custom {
    resource: CustomResource,
    rule: Option<&'static Rule>,
    /// Whether the kind has a status subresource.
    has_status: bool,
    change: Change,
    /// Whether the workloads that it owns are looked for.
    may_own_workloads: bool,
}

/// What the run did to it.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    None,
    Created,
    /// Its status may describe the old spec.
    Updated,
}

/// Whether the run changed it, or retries one that did. Without a run, all of history counts.
fn is_answered_for(applied: Option<&Applied>) -> bool {
    applied.is_none_or(|applied| applied.changed || applied.awaits.first_tried.is_some())
}

impl Custom {
    pub fn new(id: &ObjectId, object: Value, has_status: bool, applied: Option<&Applied>) -> Self {
        let changed = applied.is_some_and(|applied| applied.changed);
        let change = match generation(&object["metadata"]["generation"]) {
            _ if !changed => Change::None,
            Some(2..) => Change::Updated,
            _ => Change::Created,
        };
        let rule = known::rule_for(id);
        let resource = CustomResource::new(object, rule.is_none_or(|rule| rule.has_own_generation));
        // One that the run does not answer for, and that can never have had a status, is most likely plain configuration.
        let is_inert = !is_answered_for(applied) && !has_status && resource.status_is_empty();
        let may_own_workloads = id.is_custom() && operators::creates(id) == Creates::Anything && !is_inert;
        Self { resource, rule, has_status, change, may_own_workloads }
    }

    pub fn spec(&self) -> &Value {
        &self.resource.object["spec"]
    }

    pub fn needs(&self, id: &ObjectId, policy: &Policy) -> Needs {
        let may_say_something = self.has_status || !self.resource.status_is_empty();
        let watches = self.may_own_workloads.then(|| workloads::watches(id.namespace.as_ref(), self.revisions()));
        Needs {
            itself: may_say_something || !self.is_guessed(policy),
            events: self.rule.is_some_and(|rule| rule.needs_events) && policy.ready_when.is_none(),
            extras: watches.unwrap_or_default(),
            ..Needs::default()
        }
    }

    pub fn judge(&self, scene: &mut Scene) -> Readiness {
        // Some operators date their status only on success, so a status that is behind does not excuse the workloads.
        let is_behind = self.status_is_behind(scene);
        let workloads = match self.revisions() {
            Some(_) if is_behind => Workloads::default(),
            revisions if self.may_own_workloads => workloads::inspect(scene, &self.resource, revisions),
            _ => Workloads::default(),
        };
        if is_behind {
            return Readiness::Pending(UNSEEN.into());
        }
        if let Some(what) = self.awaited_of_kopf(scene) {
            scene.report(Code::ResourceNotReady, Class::Waiting, what.clone(), OVERRIDE_KOPF);
            return Readiness::Pending(what);
        }
        let reading = self.read(scene);
        if self.may_not_have_reacted(&reading, &workloads) && !scene.has_lasted(scene.waiting_since(), REACTION_TIME) {
            return Readiness::Pending("giving its controller a moment to react".into());
        }

        let pods_show_cause = scene.found.problems.iter().any(|problem| !problem.is_routine());
        match (reading, &workloads.awaited) {
            (Reading::Ready | Reading::Silent(_), Some(awaited)) => Readiness::Pending(awaited.clone()),
            (Reading::Ready, None) => self.pass(scene, &workloads),
            (Reading::Silent(why), None) => self.judge_silent(scene, why, &workloads),
            // Its pods say more, and say whether it may heal. Knative calls even the wait for a node a failure.
            (Reading::Waiting(what) | Reading::Failing(what), _) if pods_show_cause => Readiness::Pending(what),
            (Reading::Waiting(what), _) => self.report(scene, Code::ResourceNotReady, Class::Waiting, what),
            // The failure may be that of the old spec, so the controller gets time to take it back.
            (Reading::Failed(what), _) if self.status_may_be_outdated() => self.report_failing(scene, what),
            (Reading::Failing(what), _) => self.report_failing(scene, what),
            (Reading::Failed(what), _) => self.report(scene, Code::ResourceFailed, Class::Final, what),
        }
    }

    fn revisions(&self) -> Option<&'static Revisions> {
        self.rule?.revisions.as_ref()
    }

    /// An operator may say that all is well before it, or the one below it, has created or updated a workload.
    fn may_not_have_reacted(&self, reading: &Reading, workloads: &Workloads) -> bool {
        let may_get_workloads = match (self.change, reading) {
            (Change::Created, Reading::Ready) => self.may_own_workloads,
            // A new one that says nothing and owns nothing gets its time in `silence`.
            (Change::Created | Change::Updated, Reading::Ready | Reading::Silent(_)) => workloads.exist,
            _ => false,
        };
        let has_shown_it = self.resource.status_is_dated() && (workloads.are_judged || self.rule.is_some());
        self.status_may_be_outdated() || (may_get_workloads && !has_shown_it)
    }

    fn pass(&self, scene: &mut Scene, workloads: &Workloads) -> Readiness {
        let can_tell = !scene.world.frozen && scene.world.unsearched.is_empty();
        if self.revisions().is_some() && !workloads.have_pods && can_tell {
            scene.note("has no pod now, so none ran to show that it works");
        }
        Readiness::Ready
    }

    fn judge_silent(&self, scene: &mut Scene, why: &str, workloads: &Workloads) -> Readiness {
        let may_yet_act = self.has_status || (self.change == Change::Created && self.may_own_workloads);
        // An operator may create its workloads one after another, and report only when it has done so.
        let may_be_midway = self.change == Change::Created && self.resource.status_is_empty();
        let is_waited_for = self.is_guessed(scene.policy) && may_yet_act && (may_be_midway || !workloads.are_judged);
        let readiness = match is_waited_for {
            true => silence::judge(scene, &self.resource, self.has_status, why),
            false => Readiness::Unchecked(why.into()),
        };
        match readiness {
            Readiness::Unchecked(_) if workloads.are_judged => Readiness::Ready,
            other => other,
        }
    }

    /// Whether only conventions speak for it.
    fn is_guessed(&self, policy: &Policy) -> bool {
        policy.ready_when.is_none() && self.rule.is_none()
    }

    /// Whether the run changed the spec, and the status does not say which spec it describes.
    fn status_may_be_outdated(&self) -> bool {
        self.change == Change::Updated && !self.resource.status_is_dated() && !self.resource.status_is_empty()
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
        let lags = self.resource.observed_generation().is_some_and(|observed| Some(observed) < latest);
        lags && !failed_since
    }

    /// The annotations outlive an operator that gives kopf up, so they count only where nothing better does.
    fn awaited_of_kopf(&self, scene: &Scene) -> Option<String> {
        let has_better_sign = scene.policy.ready_when.is_some() || self.resource.status_is_dated();
        kopf::unfinished(&self.resource.object).filter(|_| is_answered_for(scene.applied) && !has_better_sign)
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
