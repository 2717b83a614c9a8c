//! Decides how long to wait for a resource whose status says nothing. Some kinds never get one.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

use super::{REACTION_TIME, Reading, conventions, waiting_since};
use crate::{
    duration,
    object::{items, text},
    verdict::{
        Question,
        evidence::after,
        scene::{Readiness, Scene},
        world::created,
    },
};

/// An object that has had no status for this long shows that its kind gets none here.
const LONG_SILENCE: Duration = Duration::from_secs(600);
const TELLING_FIELDS: [&str; 5] = ["conditions", "phase", "state", "ready", "health"];

pub fn judge(scene: &mut Scene, meta: &ObjectMeta, why: &str) -> Readiness {
    // Its operator may be among the run's workloads, and then cannot begin before that is up.
    scene.found.looks_around = true;
    let peers = &scene.world.peers;
    let is_changed = scene.applied.is_some_and(|applied| applied.changed);
    let own_start = if is_changed { waiting_since(scene) } else { scene.latest(created(meta)).min(scene.now) };
    let operator_start = peers.last_started.filter(|time| scene.applied.is_some() && scene.during_run(*time));
    let start = operator_start.map_or(own_start, |time| own_start.max(scene.latest(time).min(scene.now)));
    let (grace, is_starting) = (scene.policy.grace, peers.any_starting && !scene.world.frozen);
    let patience = grace.max(REACTION_TIME);
    let is_long_over = Some(after(start, patience)) <= scene.memory.first_look;
    if is_long_over && !is_starting && !is_changed {
        return Readiness::Unchecked(why.into());
    }

    scene.found.awaits_workloads = is_starting;
    let first = if is_starting { "the run's workloads to start, and then " } else { "" };
    let waiting = Readiness::Pending(format!("waiting for {first}its controller to report"));
    let question = Question::Kind { api_version: scene.id.api_version.clone(), kind: scene.id.kind.clone() };
    let Some(known) = scene.ask_for_objects(question) else { return waiting };
    let comes_with_operator = peers.define(scene.id) && (is_starting || operator_start.is_some());
    let is_expected = gets_a_status(scene, known).unwrap_or(comes_with_operator);
    let is_over = match (is_expected, is_changed || scene.applied.is_none()) {
        (true, _) => !is_starting && scene.has_passed(start, patience),
        (false, true) => !is_starting && scene.has_lasted(start, REACTION_TIME),
        (false, false) => scene.has_lasted(own_start, REACTION_TIME),
    };
    if is_over && is_expected {
        scene.note(format!("its controller has reported nothing in {}; check that it runs", duration::show(patience)));
    }
    if is_over { Readiness::Unchecked(why.into()) } else { waiting }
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
