//! Judges saved `kubectl get` output.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{policy::Policy, run::Run, tracker::Tracker, world::Related};
use crate::model::{Kind, ObjectId, Pods, State, controller_of, items, text};

/// Returns the judged run and, for each of its trackers, the position of its object in the dump.
///
/// The clock stands at the dump's latest timestamp, so the verdict is the same whenever it is asked for.
pub fn judge_dump(mut objects: Vec<Value>, policy: Policy) -> Result<(Run, Vec<usize>), (usize, String)> {
    objects.iter_mut().for_each(fill_in);
    let now = objects.iter().filter_map(latest_time).max().unwrap_or(Timestamp::UNIX_EPOCH);
    let mut run = Run::new(None, policy);
    (run.world.frozen, run.world.without_revisions) = (true, true);
    run.started = objects.iter().filter_map(|object| text(object, "/metadata/creationTimestamp").parse().ok()).min();

    let stand_ins = missing_replica_sets(&objects);
    let known: HashSet<_> = objects.iter().chain(&stand_ins).map(|object| text(object, "/metadata/uid")).collect();
    let mut positions = Vec::new();
    for (position, object) in objects.iter().chain(&stand_ins).enumerate() {
        let id = ObjectId::of(object);
        let related = Related::of_kind(id.known_kind());
        // A workload that no custom resource owns is read only by its own tracker, which says what is wrong with it.
        let is_only_its_own =
            id.known_kind().facts().pods == Pods::Rolled && items(object, "/metadata/ownerReferences").is_empty();
        if let Some(kind) = related.filter(|_| !is_only_its_own) {
            let unreadable = |error| (position.min(objects.len() - 1), format!("{id} cannot be read: {error}"));
            run.observe_related(kind, &object.to_string()).map_err(unreadable)?;
        }
        if has_own_verdict(object, related, &known) {
            if id.is_custom() {
                run.world.owners.note_read(std::slice::from_ref(object));
            }
            let index = run.add(Tracker::new(id, None, true));
            run.observe(index, object.clone());
            positions.push(position);
        }
    }
    judge_and_answer(&mut run, &objects, now);
    if let Some(index) = run.trackers.iter().position(Tracker::is_unknowable) {
        let tracker = &run.trackers[index];
        return Err((positions[index], format!("{}: {}", tracker.id, tracker.message())));
    }
    // With no run to supersede, an object that is being deleted is only not ready.
    for tracker in run.trackers.iter_mut().filter(|tracker| tracker.state == State::Superseded) {
        tracker.state = State::Pending;
    }
    Ok((run, positions))
}

/// One answer can lead to another question, as from one owner to the next.
fn judge_and_answer(run: &mut Run, objects: &[Value], now: Timestamp) {
    let mut asked = HashSet::new();
    loop {
        run.judge(now);
        let questions = run.trackers.iter().flat_map(Tracker::questions);
        let new: Vec<_> = questions.filter(|question| asked.insert((*question).clone())).cloned().collect();
        if new.is_empty() {
            return;
        }
        for question in new {
            let answer = question.answer_from(objects);
            run.answer(question, answer, now);
        }
    }
}

/// A pod or a ReplicaSet is shown through its owner if the dump has that, and not at all if it is on its way out.
fn has_own_verdict(object: &Value, related: Option<Related>, uids_in_dump: &HashSet<&str>) -> bool {
    match related {
        None | Some(Related::Node | Related::Deployment | Related::StatefulSet | Related::DaemonSet) => true,
        Some(Related::Event | Related::ControllerRevision) => false,
        Some(Related::Pod | Related::ReplicaSet) => {
            let Some(owner) = controller_of(object) else { return true };
            let is_being_deleted = !object["metadata"]["deletionTimestamp"].is_null();
            !is_being_deleted && !uids_in_dump.contains(text(owner, "/uid"))
        }
    }
}

/// Gives events their older field names, and objects that were saved without a UID one of their own.
fn fill_in(object: &mut Value) {
    let id = ObjectId::of(object);
    let Some(fields) = object.as_object_mut() else { return };
    if id.is(Kind::Event) && id.group() == "events.k8s.io" {
        fields.insert("apiVersion".into(), "v1".into());
        for (new, old) in
            [("regarding", "involvedObject"), ("note", "message"), ("deprecatedLastTimestamp", "lastTimestamp")]
        {
            fields.remove(new).map(|value| fields.insert(old.into(), value));
        }
    }
    if let Some(metadata) = fields.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.entry("uid").or_insert_with(|| format!("{:?}", id.identity()).into());
    }
}

/// `kubectl get deployments,pods` leaves out the ReplicaSets between the two, so stand-ins are made for them.
fn missing_replica_sets(objects: &[Value]) -> Vec<Value> {
    let mut known: HashSet<_> = objects.iter().map(|object| text(object, "/metadata/uid")).collect();
    let deployments: Vec<_> = objects.iter().filter(|object| object["kind"] == Kind::Deployment.name()).collect();
    let mut stand_ins = Vec::new();
    for pod in objects {
        let Some(owner) = controller_of(pod).filter(|owner| owner["kind"] == Kind::ReplicaSet.name()) else { continue };
        if known.insert(text(owner, "/uid")) {
            stand_ins.extend(stand_in(pod, owner, &deployments));
        }
    }
    stand_ins
}

/// The ReplicaSet that a pod names as its owner. Its name shows whose it is, and that Deployment's conditions name the
/// current one.
fn stand_in(pod: &Value, owner: &Value, deployments: &[&Value]) -> Option<Value> {
    let set_name = text(owner, "/name");
    let parent = set_name.strip_suffix(text(pod, "/metadata/labels/pod-template-hash"))?.strip_suffix('-')?;
    let deployment = deployments.iter().find(|deployment| {
        deployment["metadata"]["name"] == parent && deployment["metadata"]["namespace"] == pod["metadata"]["namespace"]
    })?;
    let names_another = |condition: &Value| {
        let message = text(condition, "/message");
        message.starts_with("ReplicaSet \"") && !message.contains(&format!("\"{set_name}\""))
    };
    let is_old = items(deployment, "/status/conditions").iter().any(names_another);
    Some(json!({
        "apiVersion": "apps/v1", "kind": Kind::ReplicaSet.name(),
        "metadata": {"name": set_name, "uid": owner["uid"], "ownerReferences": [{
            "apiVersion": "apps/v1", "kind": Kind::Deployment.name(), "name": parent,
            "uid": deployment["metadata"]["uid"], "controller": true,
        }]},
        "spec": {"selector": {}, "template": if is_old { &Value::Null } else { &deployment["spec"]["template"] }},
    }))
}

/// The latest moment at which something is recorded to have happened.
fn latest_time(value: &Value) -> Option<Timestamp> {
    const PAST: [&str; 7] = [
        "creationTimestamp",
        "lastTransitionTime",
        "lastUpdateTime",
        "lastTimestamp",
        "startedAt",
        "finishedAt",
        "time",
    ];
    match value {
        Value::Array(list) => list.iter().filter_map(latest_time).max(),
        Value::Object(map) => (map.iter())
            .filter_map(|(key, inner)| match inner {
                Value::String(time) if PAST.contains(&key.as_str()) => time.parse().ok(),
                _ => latest_time(inner),
            })
            .max(),
        _ => None,
    }
}
