//! Judges saved `kubectl get` output.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{policy::Policy, run::Run, tracker::Tracker, world::Related};
use crate::model::{Kind, ObjectId, State, items, text};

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
        if let Some(kind) = related {
            let unreadable = |error| (position.min(objects.len() - 1), format!("{id} cannot be read: {error}"));
            run.observe_related(kind, &object.to_string()).map_err(unreadable)?;
        }
        let owner = controller(object);
        let ending = !object["metadata"]["deletionTimestamp"].is_null();
        let shown_by_owner = related.is_some_and(|kind| kind != Related::Node)
            && owner.is_some_and(|owner| ending || known.contains(text(owner, "/uid")));
        if shown_by_owner || matches!(related, Some(Related::Event | Related::ControllerRevision)) {
            continue;
        }
        let index = run.add(Tracker::new(id, None, true));
        run.observe(index, object.clone());
        positions.push(position);
    }
    run.judge(now);
    let questions: HashSet<_> = run.trackers.iter().flat_map(Tracker::questions).cloned().collect();
    for question in questions {
        let answer = question.answer_from(&objects);
        run.answer(question, answer, now);
    }
    run.judge(now);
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

fn controller(object: &Value) -> Option<&Value> {
    items(object, "/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true)
}

/// `kubectl get deployments,pods` leaves out the ReplicaSets between the two. Their names still show
/// whose they are, and the Deployment's conditions name the current one.
fn missing_replica_sets(objects: &[Value]) -> Vec<Value> {
    let mut known: HashSet<_> = objects.iter().map(|object| text(object, "/metadata/uid")).collect();
    let deployments: Vec<_> = objects.iter().filter(|object| object["kind"] == "Deployment").collect();
    let stand_in = |pod: &Value, owner: &Value| {
        let name = text(owner, "/name");
        let parent = name.strip_suffix(text(pod, "/metadata/labels/pod-template-hash"))?.strip_suffix('-')?;
        let deployment = deployments.iter().find(|deployment| {
            deployment["metadata"]["name"] == parent
                && deployment["metadata"]["namespace"] == pod["metadata"]["namespace"]
        })?;
        let mut named = items(deployment, "/status/conditions").iter().map(|condition| text(condition, "/message"));
        let old =
            named.any(|message| message.starts_with("ReplicaSet \"") && !message.contains(&format!("\"{name}\"")));
        Some(json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet",
            "metadata": {"name": name, "uid": owner["uid"], "ownerReferences": [{
                "apiVersion": "apps/v1", "kind": "Deployment", "name": parent,
                "uid": deployment["metadata"]["uid"], "controller": true,
            }]},
            "spec": {"selector": {}, "template": if old { &Value::Null } else { &deployment["spec"]["template"] }},
        }))
    };
    (objects.iter().filter_map(|pod| Some((pod, controller(pod)?))))
        .filter(|(_, owner)| owner["kind"] == "ReplicaSet" && known.insert(text(owner, "/uid")))
        .filter_map(|(pod, owner)| stand_in(pod, owner))
        .collect()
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
