//! What the graph of links finds. Unless a test says otherwise, `web` serves: a Service, a Deployment and its pod.

mod needs;
mod reads;
mod restarts;
mod routes;
mod scalers;
mod services;

use std::slice::from_ref;

use serde_json::{Value, json};

use super::{app, deployed, deployment, draft, link, object, with};
use crate::plan::{Lookup, Plan, PlanOptions, Rehearsal};

const NOTHING: [&str; 0] = [];

fn web() -> Value {
    web_with(json!({}))
}

fn web_with(container: Value) -> Value {
    deployment(app(with(json!({"ports": [{"name": "http", "containerPort": 8080}]}), container)))
}

fn with_pod(workload: Value, template: Value) -> Value {
    with(workload, json!({"spec": {"template": template}}))
}

fn named(object: Value, name: &str) -> Value {
    with(object, json!({"metadata": {"name": name}}))
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

fn service(spec: Value) -> Value {
    let usual = json!({"selector": {"app": "web"}, "ports": [{"name": "web", "port": 80, "targetPort": "http"}]});
    with(object("v1", "Service", "web"), json!({"spec": with(usual, spec)}))
}

fn settings(data: Value) -> Value {
    with(object("v1", "ConfigMap", "settings"), json!({"data": data}))
}

/// Its container has the key `mode` of `settings` as a variable.
fn reader() -> Value {
    web_with(json!({"env": [{"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "mode"}}}]}))
}

/// A ready pod of the workload.
fn pod_of(workload: &Value) -> Value {
    let name = workload["metadata"]["name"].as_str().unwrap();
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-h1"), "controller": true});
    let pod = with(object("v1", "Pod", &format!("{name}-h1-a")), workload["spec"]["template"].clone());
    let metadata = json!({"labels": {"pod-template-hash": "h1"}, "ownerReferences": [owner]});
    with(pod, json!({"metadata": metadata, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}))
}

/// The objects as an earlier run left them, with a pod for each Deployment that has replicas.
fn running(objects: &[Value]) -> Vec<Value> {
    let has_pods = |object: &&Value| object["kind"] == "Deployment" && object["spec"]["replicas"] != 0;
    objects.iter().map(deployed).chain(objects.iter().filter(has_pods).map(pod_of)).collect()
}

fn serving() -> Vec<Value> {
    running(&[service(json!({})), web()])
}

fn plan_with(
    manifests: &[Value],
    live: &[Value],
    forbidden: &[&str],
    adjust: impl FnOnce(&mut PlanOptions),
) -> (Plan, Vec<Lookup>) {
    let mut plan = draft(manifests, live);
    adjust(&mut plan.options);
    for position in 0..plan.changes.len() {
        plan.complete(position, Rehearsal::default());
    }
    let lookups = link(&mut plan, live, forbidden);
    (plan, lookups)
}

fn plan(manifests: &[Value], live: &[Value]) -> Plan {
    plan_with(manifests, live, &[], |_| {}).0
}

/// Each as in `Refusal BrokenLink: service/web selects ...`.
fn findings_of(plan: &Plan) -> Vec<String> {
    let findings = plan.findings.iter().filter(|finding| finding.concern.is_about_link());
    findings.map(|finding| format!("{:?} {:?}: {}", finding.severity, finding.concern, finding.message)).collect()
}

fn found(manifests: &[Value], live: &[Value]) -> Vec<String> {
    findings_of(&plan(manifests, live))
}

/// There is one finding, and it has all these words.
#[track_caller]
fn finds_one(manifests: &[Value], live: &[Value], words: &[&str]) {
    let found = found(manifests, live);
    assert!(found.len() == 1 && words.iter().all(|words| found[0].contains(words)), "{words:?} in {found:#?}");
}
