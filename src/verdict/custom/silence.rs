//! Decides how long to wait for a resource whose status says nothing. Some kinds never get one.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    conventions,
    reading::{REACTION_TIME, Reading},
    resource::CustomResource,
};
use crate::{
    model::{Kind, duration, items, text},
    verdict::{meta::created, questions::Question, readiness::Readiness, scene::Scene, time::after},
};

/// An object that has had no status for this long shows that its kind gets none here.
const LONG_SILENCE: Duration = Duration::from_secs(600);
const TELLING_FIELDS: [&str; 5] = ["conditions", "phase", "state", "ready", "health"];

/// `has_status` says whether the kind has a status subresource, and `why` in what way the status tells nothing.
pub fn judge(scene: &mut Scene, resource: &CustomResource, has_status: bool, why: &str) -> Readiness {
    scene.found.looks_around = true;
    // Its operator may be among the run's workloads, and then cannot begin before that is up.
    if scene.world.peers.any_starting && !scene.world.frozen {
        scene.found.awaits_workloads = true;
        let awaited = "waiting for the run's workloads to start, and then its controller to report";
        return Readiness::Pending(awaited.into());
    }
    if has_waited_enough(scene, resource, has_status) {
        Readiness::Unchecked(why.into())
    } else {
        Readiness::Pending("waiting for its controller to report".into())
    }
}

fn has_waited_enough(scene: &mut Scene, resource: &CustomResource, has_status: bool) -> bool {
    let is_changed = scene.applied.is_some_and(|applied| applied.changed);
    let own_start = if is_changed { scene.waiting_since() } else { scene.latest(created(&resource.meta)) };
    let start = operator_start(scene).map_or(own_start, |operator_start| own_start.max(operator_start));
    let grace = scene.policy.grace.max(REACTION_TIME);
    // An object that the run did not change may have had all its time before the first look.
    if !is_changed && !scene.was_shortly_before_first_look(start, grace) {
        return true;
    }

    let expectation = if has_status { expectation(scene, resource) } else { Expectation::NoStatus };
    match expectation {
        Expectation::Unknown => false,
        Expectation::NoStatus => scene.has_lasted(if is_changed { start } else { own_start }, REACTION_TIME),
        Expectation::Status if scene.has_passed(start, grace) => {
            scene.note(format!("its controller has reported nothing in {}; check that it runs", duration::show(grace)));
            true
        }
        Expectation::Status => false,
    }
}

/// When the last of the run's workloads became ready, if that was during the run. It may be the resource's operator.
fn operator_start(scene: &Scene) -> Option<Timestamp> {
    let started = scene.world.peers.last_started?;
    (scene.applied.is_some() && scene.during_run(started)).then(|| scene.latest(started))
}

/// Whether a status that tells something is still to come.
enum Expectation {
    Status,
    NoStatus,
    /// The kind's definition and its other objects have not been read yet.
    Unknown,
}

fn expectation(scene: &mut Scene, resource: &CustomResource) -> Expectation {
    let question = Question::Kind { api_version: scene.id.api_version.clone(), kind: scene.id.kind.clone() };
    let Some(known) = scene.ask_for_objects(question) else { return Expectation::Unknown };
    let status = &resource.object["status"];
    let has_answered = resource.status_is_dated() || status["phase"].is_string() || status["state"].is_string();
    if has_answered {
        return Expectation::NoStatus;
    }
    let comes_with_operator = scene.world.peers.is_defined_by_run(scene.id) && operator_start(scene).is_some();
    if gets_a_status(scene, known).unwrap_or(comes_with_operator) { Expectation::Status } else { Expectation::NoStatus }
}

/// What other objects of the kind show, else what its definition promises.
fn gets_a_status(scene: &Scene, known: &[Value]) -> Option<bool> {
    let (definitions, siblings): (Vec<_>, Vec<_>) =
        known.iter().partition(|found| found["kind"] == Kind::CustomResourceDefinition.name());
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
