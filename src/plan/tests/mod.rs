//! Plans made without a cluster, from objects as the server gives them.

mod drafts;
mod histories;
mod links;
mod previews;
mod removals;
mod steps;
mod takeovers;
mod ways_back;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Graph, Lookup, Past, Placed, Plan, PlanOptions, Rehearsal, Schedule, Snapshot, Survey, Which};
use crate::model::{ObjectId, Origin, Packed, run_id};

fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "shop"}})
}

fn with(mut object: Value, more: Value) -> Value {
    json_patch::merge(&mut object, &more);
    object
}

fn deployment(pod: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod});
    with(object("apps/v1", "Deployment", "web"), json!({"spec": {"replicas": 2, "template": template}}))
}

fn app(more: Value) -> Value {
    json!({"containers": [with(json!({"name": "app", "image": "web:1"}), more)]})
}

/// The field set of a manager who wrote this. Lists of named items are keyed, and others are owned whole.
fn field_set(value: &Value) -> Value {
    let item = |item: &Value| (format!("k:{}", json!({"name": item["name"]})), with(field_set(item), json!({".": {}})));
    match value {
        Value::Object(map) => map.iter().map(|(name, inner)| (format!("f:{name}"), field_set(inner))).collect(),
        Value::Array(items) if items.iter().all(|item| item["name"].is_string()) => items.iter().map(item).collect(),
        _ => json!({}),
    }
}

/// The live object, with one more manager who owns the fields of `part`.
fn owned(mut live: Value, manager: &str, part: &Value) -> Value {
    let unowned = json!({"apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null}});
    let mut set = field_set(&with(part.clone(), unowned));
    set.as_object_mut().unwrap().retain(|_, inner| *inner != json!({}));
    let operation = if manager == "rollcheck" { "Apply" } else { "Update" };
    let mut entries = live["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    entries.push(json!({"manager": manager, "operation": operation, "fieldsV1": set}));
    live["metadata"]["managedFields"] = entries.into();
    live
}

fn written_by(manager: &str, manifest: &Value) -> Value {
    owned(manifest.clone(), manager, manifest)
}

fn deployed(manifest: &Value) -> Value {
    written_by("rollcheck", &with(manifest.clone(), json!({"metadata": {"labels": {run_id::LABEL: "earlier"}}})))
}

fn draft(manifests: &[Value], live: &[Value]) -> Plan {
    draft_with(manifests, live, &Past::Installed, |_| {})
}

fn draft_with(manifests: &[Value], live: &[Value], past: &Past, set_flags: impl FnOnce(&mut PlanOptions)) -> Plan {
    let place = |manifest: &Value| Placed {
        id: ObjectId::of(manifest),
        kind: Arc::default(),
        origin: Origin::whole("all.yaml"),
        manifest: Packed::new(manifest),
        generate_name: None,
        definition: None,
        slot: Default::default(),
    };
    let objects = live.iter().map(|object| (ObjectId::of(object), Packed::new(object))).collect();
    let mut options = PlanOptions { validate: false, preview: true, ..PlanOptions::new("now".parse().unwrap()) };
    set_flags(&mut options);
    let Schedule { placed, .. } = Schedule::of(manifests.iter().map(place).collect(), past, &options);
    Plan::draft(&placed, &mut Snapshot { objects, ..Snapshot::default() }, &options)
}

/// A preview for which the server has answered no dry run.
fn forecast_plan(manifests: &[Value], live: &[Value]) -> Plan {
    let mut plan = draft(manifests, live);
    for position in 0..plan.changes.len() {
        plan.complete(position, Rehearsal::default());
    }
    link(&mut plan, live, &[]);
    plan
}

/// Answers the graph's lookups from the live objects, but for those of the forbidden kinds. Returns the lookups.
fn link(plan: &mut Plan, live: &[Value], forbidden: &[&str]) -> Vec<Lookup> {
    let (mut graph, mut made) = (Graph::new(plan), Vec::new());
    let autoscalers = live.iter().filter(|object| object["kind"] == "HorizontalPodAutoscaler");
    graph.add_autoscalers(&Vec::from_iter(autoscalers.cloned()));
    loop {
        let survey = Survey::of(&graph, plan);
        let wanted = graph.take_wanted();
        if wanted.is_empty() {
            plan.link(survey);
            return made;
        }
        for lookup in wanted {
            let is_allowed = !forbidden.contains(&&*lookup.shelf.kind);
            for object in live.iter().filter(|object| is_allowed && finds(&lookup, &ObjectId::of(object))) {
                graph.add(&lookup, &Arc::default(), object);
            }
            graph.finish(lookup.clone(), is_allowed);
            made.push(lookup);
        }
    }
}

fn finds(lookup: &Lookup, id: &ObjectId) -> bool {
    let name = if let Which::One(name) = &lookup.which { name } else { &id.name };
    lookup.shelf.id(name).identity() == id.identity()
}
