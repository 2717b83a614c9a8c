//! Custom resources, judged by the workloads that they own. The test plays the operator.

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, objects::*};

fn with_gizmos() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
    sandbox.deploy(&[definition("$NS.example.com", "Gizmo", anything())], "").exits(0);
    sandbox
}

fn gizmo(name: &str) -> Value {
    object("$NS.example.com/v1", "Gizmo", name).with("/spec/version", 1)
}

fn owned_by(sandbox: &Sandbox, owner: &str, object: Value) -> Value {
    let uid = sandbox.get(&format!("gizmos.$NS.example.com/{owner}"))["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "$NS.example.com/v1", "kind": "Gizmo", "name": owner, "uid": uid});
    object.with("/metadata/ownerReferences", json!([owner]))
}

/// Starts the deploy of `shop`, which then waits for a status.
fn start(sandbox: &Sandbox) -> Running {
    let awaited = gizmo("shop").with("/metadata/annotations/rollcheck.dev~1ready-when", "condition=Ready");
    sandbox.start_deploy(&[awaited], "--max-restarts 0").until_it_says("Waiting for")
}

fn claim_to_be_ready(sandbox: &Sandbox) {
    let status = json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]});
    sandbox.set_status("gizmos.$NS.example.com/shop", status);
}

#[test]
#[ignore = "needs a cluster"]
fn a_crash_two_owners_down_fails_a_resource_that_claims_to_be_ready() {
    let sandbox = with_gizmos();
    let deploy = start(&sandbox);
    sandbox.given(&[owned_by(&sandbox, "shop", gizmo("shard"))]);
    sandbox.given(&[owned_by(&sandbox, "shard", deployment("web", server(&format!("{GATE}; {CRASH}"))))]);
    sandbox.exec("deploy/web", "true");
    claim_to_be_ready(&sandbox);
    sandbox.open_gate("deploy/web");
    deploy.finish().exits(1).says("gizmo/shop: in deployment/web, container app").says("> fatal: no such table");

    // The pod crashes again once its gate is open, which the retry has to wait for.
    let retry = start(&sandbox);
    sandbox.open_gate("deploy/web");
    retry.finish().exits(1).says("in deployment/web, container app");
}

#[test]
#[ignore = "needs a cluster"]
fn a_retry_judges_the_workloads_of_a_kind_that_has_no_status() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
    let kind = definition("$NS.example.com", "Gizmo", anything()).with("/spec/versions/0/subresources", json!({}));
    sandbox.deploy(&[kind], "").exits(0);
    sandbox.deploy(&[gizmo("shop")], "--run-id one --status-check=false").exits(0);
    sandbox.given(&[owned_by(&sandbox, "shop", deployment("web", server(CRASH)))]);
    sandbox.run("status --run-id one --max-restarts 0").exits(1);
    for flags in ["", "--label build=2"] {
        let retry = sandbox.deploy(&[gizmo("shop")], &format!("--max-restarts 0 {flags}"));
        retry.exits(1).says("in deployment/web, container app");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_task_and_a_neighbours_crash_do_not_count() {
    let sandbox = with_gizmos();
    sandbox.given(&[gizmo("other")]);
    let deploy = start(&sandbox);
    sandbox.given(&[
        owned_by(&sandbox, "shop", job(container(CRASH))),
        owned_by(&sandbox, "other", deployment("theirs", server(CRASH))),
        owned_by(&sandbox, "shop", deployment("web", server("true"))),
    ]);
    sandbox.kubectl("wait --for=condition=Failed job/migrate --timeout=100s");
    claim_to_be_ready(&sandbox);
    deploy.finish().exits(0).never_says("code 7");
}
