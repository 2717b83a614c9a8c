//! What a narrowly permitted account can do.

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox, objects::*};

const ROLE: &str = include_str!("../../examples/role.yaml");

/// Logs in with examples/role.yaml, changed by these replacements.
fn limited(edits: &[(&str, &str)]) -> Sandbox {
    Sandbox::with_role(ROLE, edits)
}

fn web(container: Value) -> [Value; 3] {
    [deployment("web", container), service("web"), config_map("settings")]
}

#[test]
#[ignore = "needs a cluster"]
fn the_example_role_is_enough_for_everything() {
    let sandbox = limited(&[]);
    sandbox.deploy(&web(server("true")), "--run-id good --label a=b").exits(0).never_says("Warning");
    sandbox.run("diff -f all.yaml --exit-code").exits(1).never_says("Warning");
    sandbox.run("status --run-id good").exits(0).never_says("Warning");
    sandbox.run("status -l a=b").exits(0).says("listing replicationcontrollers, ").says("so they are left out");
    sandbox.run("status --run-id absent").exits(2);
    sandbox
        .deploy(&web(server(CRASH)), "--max-restarts 0")
        .exits(1)
        .says("> fatal: no such table orders")
        .never_says("Warning");
}

#[test]
#[ignore = "needs a cluster"]
fn without_watch_the_cluster_is_polled() {
    let sandbox = limited(&[(", watch", "")]);
    let deploy = sandbox.start_deploy(&web(gated()), "").until_it_says("the cluster is polled");
    sandbox.open_gate("deploy/web");
    deploy.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn without_events_logs_or_the_record_the_run_goes_on_and_says_what_is_missing() {
    let sandbox = limited(&[
        ("pods, events", "pods"),
        ("pods/log", "none"),
        ("[configmaps]", "[none]"),
        ("horizontalpodautoscalers", "none"),
    ]);
    let outcome = sandbox.deploy(&[deployment("web", server(CRASH))], "--run-id bare --max-restarts 0");
    outcome
        .exits(1)
        .says("with code 7")
        .says("without events")
        .says("container logs are left out")
        .says("the run record cannot be kept");
    sandbox.run("status --run-id bare --max-restarts 0").exits(1).says("cannot tell whether an object is missing");
}

#[test]
#[ignore = "needs a cluster"]
fn a_required_permission_is_named_by_verb_resource_and_namespace() {
    let sandbox = limited(&[
        ("pods, events", "events"),
        ("[services]\n    verbs: [get, list, watch, create, patch]", "[services]\n    verbs: [get]"),
    ]);
    let names = |outcome: Outcome, what: &str| {
        outcome.exits(4).says(what).says(&format!("in the namespace \"{}\"", sandbox.namespace));
    };
    names(sandbox.deploy(&web(server("true")), ""), "cannot patch resource \"services\"");
    assert!(!sandbox.exists("configmap/settings"));
    names(sandbox.deploy(&[deployment("web", server("true"))], ""), "cannot list resource \"pods\"");
}

#[test]
#[ignore = "needs a cluster"]
fn as_impersonates() {
    Sandbox::new()
        .deploy(&[service("web")], "--as nobody")
        .exits(4)
        .says("User \"nobody\" cannot get resource \"services\"");
}

/// A workload and a Service whose checks need more than examples/role.yaml.
fn beyond_the_example_role() -> [Value; 2] {
    let pod =
        |workload: Value, field: &str, value: Value| workload.with(&format!("/spec/template/spec/{field}"), value);
    let web = pod(deployment("web", server("true")), "serviceAccountName", json!("rollcheck"));
    let web = pod(web, "imagePullSecrets", json!([{"name": "registry"}]));
    [web, service("web").with("/metadata/annotations/rollcheck.dev~1check-http", "/")]
}

#[test]
#[ignore = "needs a cluster"]
fn the_example_role_passes_and_names_what_it_cannot_check() {
    let outcome = limited(&[]).deploy(&beyond_the_example_role(), "--strict");
    outcome.exits(0).says("for lack of permission to get services/proxy");
    let about_links: Vec<_> = outcome.stderr.lines().filter(|line| line.contains("links")).collect();
    assert!(about_links.len() == 1 && about_links[0].contains("secrets, serviceaccounts"), "{about_links:?}");
}

#[test]
#[ignore = "needs a cluster"]
fn with_the_extra_role_nothing_is_missed() {
    let sandbox = limited(&[]);
    sandbox.write("extras.yaml", include_str!("../../examples/role-extras.yaml"));
    sandbox.kubectl("apply -f extras.yaml");
    sandbox.deploy(&beyond_the_example_role(), "").exits(0).says("pulls with secret/registry").never_says("permission");
}
