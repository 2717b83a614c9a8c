//! What a cluster of one node, at its default settings, cannot show.

use serde_json::{Value, json};

use crate::{
    model::{Applied, ObjectId, State, Template},
    verdict::{Policy, Related, Run, Tracker, judge_dump},
};

const LONG_AGO: &str = "2026-01-01T09:00:00Z";
const APPLIED: &str = "2026-01-01T10:00:00Z";
const SINCE: &str = "2026-01-01T10:00:30Z";

fn node(name: &str, created: &str, ready: &str, changed: &str) -> Value {
    let conditions = json!([{"type": "Ready", "status": ready, "lastTransitionTime": changed}]);
    json!({"metadata": {"name": name, "uid": name, "creationTimestamp": created}, "status": {"conditions": conditions}})
}

fn healthy(name: &str) -> Value {
    node(name, LONG_AGO, "True", LONG_AGO)
}

/// `state` is `ready`, `starting`, or `old` for a ready pod of the revision before.
fn pod(node: &str, state: &str) -> Value {
    let revision = if state == "old" { "1" } else { "2" };
    let running = json!({"name": "app", "ready": true, "state": {"running": {"startedAt": APPLIED}}});
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [running]});
    json!({
        "metadata": {
            "name": node, "uid": format!("pod-{node}"), "ownerReferences": [{"uid": "set", "controller": true}],
            "labels": {"controller-revision-hash": revision, "pod-template-generation": revision},
        },
        "spec": {"nodeName": node, "containers": [{"name": "app"}]},
        "status": if state == "starting" { json!({}) } else { ready },
    })
}

/// Judges a DaemonSet that has one pod on each node, and should have `missing` more.
fn judge(nodes: &[(Value, &str)], missing: usize) -> (State, String) {
    let count = |states: &[&str]| nodes.iter().filter(|(_, state)| states.contains(state)).count();
    let status = json!({
        "observedGeneration": 2, "desiredNumberScheduled": nodes.len() + missing, "currentNumberScheduled": nodes.len(),
        "updatedNumberScheduled": count(&["ready", "starting"]), "numberAvailable": count(&["ready", "old"]),
    });
    let annotations = json!({"deprecated.daemonset.template.generation": "2"});
    let metadata = json!({"name": "agent", "uid": "set", "generation": 2, "annotations": annotations});
    let set = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": {}, "status": status});
    let applied = Applied::new(&set, &Template::default(), &set, APPLIED.parse().unwrap(), true);
    let mut run = Run::new(None, Policy::default());
    run.add(Tracker::new(ObjectId::of(&set), Some(applied), true));
    run.observe(0, set);
    for (node, state) in nodes {
        run.observe_related(Related::Node, &node.to_string()).unwrap();
        run.observe_related(Related::Pod, &pod(node["metadata"]["name"].as_str().unwrap(), state).to_string()).unwrap();
    }
    run.judge("2026-01-01T10:05:00Z".parse().unwrap());
    let tracker = &run.trackers()[0];
    (tracker.state(), format!("{} {}", tracker.message(), Vec::from_iter(tracker.notes().cloned()).join(" ")))
}

#[test]
fn only_nodes_that_were_dead_before_the_apply_or_joined_after_it_are_excused() {
    let (dead, joined) = (node("b", LONG_AGO, "Unknown", LONG_AGO), node("c", SINCE, "True", SINCE));
    let died = node("d", LONG_AGO, "Unknown", SINCE);
    for (nodes, missing, state, words) in [
        (vec![(healthy("a"), "ready"), (dead.clone(), "old")], 0, State::Ready, "node b (not ready since before"),
        (vec![(healthy("a"), "ready"), (joined.clone(), "starting")], 0, State::Ready, "node c (joined"),
        (vec![(healthy("a"), "ready"), (died, "starting")], 0, State::Pending, "node d, which is not ready"),
        (vec![(healthy("a"), "old"), (dead.clone(), "starting")], 0, State::Pending, "maxUnavailable"),
        (vec![(healthy("a"), "starting"), (joined.clone(), "ready")], 0, State::Pending, "waiting for node a"),
        (vec![(healthy("a"), "ready"), (dead.clone(), "starting")], 1, State::Pending, "2/3"),
        (vec![(dead.clone(), "starting")], 0, State::Pending, "node b, which is not ready"),
        (vec![(dead.clone(), "starting"), (joined.clone(), "starting")], 0, State::Pending, "waiting for node c"),
        (vec![(dead, "starting"), (joined, "ready")], 0, State::Ready, "node b"),
    ] {
        let found = judge(&nodes, missing);
        assert!(found.0 == state && found.1.contains(words), "{found:?} for {nodes:?}");
    }
}

#[test]
fn a_containers_own_restart_policy_and_rules_decide_whether_an_exit_is_the_end() {
    let rule = |operator| json!([{"action": "Restart", "exitCodes": {"operator": operator, "values": [42]}}]);
    for (of_pod, own, rules, exit_code, expected) in [
        ("Never", "Never", rule("In"), 42, State::Pending),
        ("Never", "Never", rule("In"), 1, State::Failed),
        ("Never", "Never", rule("NotIn"), 1, State::Pending),
        ("Never", "OnFailure", Value::Null, 1, State::Pending),
        ("Always", "Never", Value::Null, 1, State::Failed),
    ] {
        let container = json!({"name": "app", "restartPolicy": own, "restartPolicyRules": rules});
        let status = json!({"name": "app", "state": {"terminated": {"exitCode": exit_code}}});
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "task"},
            "spec": {"restartPolicy": of_pod, "containers": [container]},
            "status": {"phase": "Running", "containerStatuses": [status]},
        });
        let (run, _) = judge_dump(vec![pod], Policy::default()).unwrap();
        assert_eq!(run.trackers()[0].state(), expected, "{of_pod} {own} {rules} {exit_code}");
    }
}
