//! Decides how long to wait for a resource whose status says nothing. Some kinds never get one.

use std::time::Duration;

use serde_json::Value;

use super::{
    conventions,
    reading::{REACTION_TIME, Reading},
    resource::CustomResource,
};
use crate::{
    model::{duration, items, text},
    verdict::{meta::created, questions::Question, readiness::Readiness, scene::Scene, time::after},
};

/// An object that has had no status for this long shows that its kind gets none here.
const LONG_SILENCE: Duration = Duration::from_secs(600);
const TELLING_FIELDS: [&str; 5] = ["conditions", "phase", "state", "ready", "health"];

pub fn judge(scene: &mut Scene, resource: &CustomResource, why: &str) -> Readiness {
    scene.found.looks_around = true;
    let peers = &scene.world.peers;
    // Its operator may be among the run's workloads, and then cannot begin before that is up.
    if peers.any_starting && !scene.world.frozen {
        scene.found.awaits_workloads = true;
        return Readiness::Pending(
            "waiting for the run's workloads to start, and then its controller to report".into(),
        );
    }
    let operator_start = peers.last_started.filter(|time| scene.applied.is_some() && scene.during_run(*time));
    let operator_start = operator_start.map(|time| scene.latest(time));
    let is_changed = scene.applied.is_some_and(|applied| applied.changed);
    let own_start = if is_changed { scene.waiting_since() } else { scene.latest(created(&resource.meta)) };
    let start = own_start.max(operator_start.unwrap_or(own_start));
    let grace = scene.policy.grace.max(REACTION_TIME);
    if !is_changed && !scene.was_shortly_before_first_look(start, grace) {
        return Readiness::Unchecked(why.into());
    }

    let waiting = Readiness::Pending("waiting for its controller to report".into());
    let question = Question::Kind { api_version: scene.id.api_version.clone(), kind: scene.id.kind.clone() };
    let Some(known) = scene.ask_for_objects(question) else { return waiting };
    let comes_with_operator = peers.is_defined_by_run(scene.id) && operator_start.is_some();
    let has_answered = resource.status_is_dated()
        || ["phase", "state"].iter().any(|field| resource.object["status"][field].is_string());
    if !has_answered && gets_a_status(scene, known).unwrap_or(comes_with_operator) {
        if !scene.has_passed(start, grace) {
            return waiting;
        }
        scene.note(format!("its controller has reported nothing in {}; check that it runs", duration::show(grace)));
    } else if !scene.has_lasted(if is_changed { start } else { own_start }, REACTION_TIME) {
        return waiting;
    }
    Readiness::Unchecked(why.into())
}

/// What other objects of the kind show, else what its definition promises.
fn gets_a_status(scene: &Scene, known: &[Value]) -> Option<bool> {
    let (definitions, siblings): (Vec<_>, Vec<_>) =
        known.iter().partition(|found| found["kind"] == "CustomResourceDefinition");
    if siblings.iter().any(|sibling| !matches!(conventions::read(sibling), Reading::Silent(_))) {
        return Some(true);
    }
    let is_old = |sibling: &&Value| {
        let created = text(sibling, "/metadata/creationTimestamp").parse();
        text(sibling, "/metadata/name") != scene.id.name
            && created.is_ok_and(|time| after(time, LONG_SILENCE) < scene.now)
    };
    if siblings.iter().any(is_old) {
        return Some(false);
    }
    definitions.iter().flat_map(|definition| items(definition, "/spec/versions")).any(promises_status).then_some(true)
}

fn promises_status(version: &Value) -> bool {
    let mut columns = items(version, "/additionalPrinterColumns").iter();
    let fields = &version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
    columns.any(|column| text(column, "/jsonPath").starts_with(".status"))
        || TELLING_FIELDS.iter().any(|field| fields.get(field).is_some())
}
