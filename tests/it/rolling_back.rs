//! `rollback` past a revision that has brought, renamed or adopted objects.

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, objects::*, wait_until};

const ROLLBACK: &str = "rollback --app shop --stable-for 0 --max-restarts 0";

/// The Service `web` leads to a Deployment of this name.
fn behind_service(name: &str, container: Value) -> Vec<Value> {
    let front = annotated(service("web").with("/spec/selector/app", name), "rollcheck.dev/wave", "1");
    vec![deployment(name, container), front]
}

/// Blue has been replaced by green, which has a NetworkPolicy. Blue reads the ConfigMap `outside`.
fn renamed(blue: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let blue = reading("outside", server(&format!("[ $mode = fine ] || {blue}")));
    let policy =
        object("networking.k8s.io/v1", "NetworkPolicy", "green").with("/spec/podSelector/matchLabels/app", "green");
    sandbox.given(&[config_map("outside").with("/data/mode", "fine")]);
    for release in [behind_service("blue", blue), [behind_service("green", server("true")), vec![policy]].concat()] {
        sandbox.deploy(&release, "--app shop --prune --stable-for 0").exits(0);
    }
    sandbox.given(&[config_map("outside").with("/data/mode", "other")]);
    sandbox
}

fn selected(sandbox: &Sandbox) -> Value {
    sandbox.get("service/web")["spec"]["selector"]["app"].take()
}

#[test]
#[ignore = "needs a cluster"]
fn a_service_moves_back_only_once_a_pod_is_ready_behind_it() {
    let sandbox = renamed(GATE);
    let rollback = Running::start(&mut sandbox.rollcheck(ROLLBACK)).until_it_says("Waiting for");
    assert_eq!(selected(&sandbox), "green");
    sandbox.open_gate("deployment/blue");
    rollback.finish().exits(0).says("revision 1 is serving again");
    assert!(
        selected(&sandbox) == "blue" && !sandbox.exists("deployment/green") && !sandbox.exists("networkpolicy/green")
    );
    sandbox.run("status --app shop --stable-for 0").exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn what_serves_keeps_its_service_and_its_policy_if_the_earlier_release_cannot_start() {
    let sandbox = renamed("exit 7");
    for _ in 0..2 {
        sandbox.run(ROLLBACK).exits(1).says("Not restored: service/web: it would lead to no ready pod");
        assert!(
            selected(&sandbox) == "green"
                && sandbox.exists("deployment/green")
                && sandbox.exists("networkpolicy/green")
        );
    }
}

#[test]
#[ignore = "needs a cluster"]
fn what_was_adopted_and_changed_leaves_a_rollback_incomplete_and_is_never_pruned() {
    let sandbox = Sandbox::new();
    let shared = |mode: &str| config_map("shared").with("/data/mode", mode);
    sandbox.given(&[shared("fine")]);
    sandbox.deploy(&[config_map("own")], "--app shop").exits(0);
    sandbox.deploy(&[config_map("own"), shared("bad")], "--app shop").exits(0);
    sandbox.deploy(&[config_map("own"), shared("worse"), failing_check()], "--app shop --rollback-on-failure").exits(1);
    sandbox
        .run("rollback --app shop --to 1")
        .exits(1)
        .says("Not restored: configmap/shared: revision 2 has changed it");
    sandbox.given(&[shared("fine")]);
    sandbox.run(ROLLBACK).exits(0);
    sandbox
        .deploy(&[config_map("own")], "--app shop --prune")
        .exits(0)
        .says("Kept: configmap/shared: it was there before");
    sandbox.run("delete --app shop").exits(0).never_says("configmap/shared");
    assert!(sandbox.exists("configmap/shared"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_quota_that_forbids_the_history_is_deleted_before_that_is_written() {
    let sandbox = Sandbox::new();
    let quota = object("v1", "ResourceQuota", "tight").with("/spec/hard", json!({"secrets": "1"}));
    sandbox.deploy(&[config_map("own")], "--app shop").exits(0);
    sandbox.deploy(&[config_map("own"), quota], "--app shop").exits(0);
    wait_until("the quota has counted", || sandbox.get("quota/tight")["status"]["used"]["secrets"].is_string());
    sandbox
        .deploy(&[config_map("own")], "--app shop --prune")
        .exits(4)
        .says("if a release has brought it, roll that back");
    sandbox.run("rollback --app shop --to 1").exits(0).says("resourcequota/tight deleted");
}

#[test]
#[ignore = "needs a cluster"]
fn a_service_stays_if_the_earlier_workload_is_refused() {
    let sandbox = renamed("true");
    sandbox.given(&[object("v1", "ResourceQuota", "one").with("/spec/hard", json!({"count/deployments.apps": "1"}))]);
    wait_until("the quota has counted", || sandbox.get("quota/one")["status"]["used"].is_object());
    sandbox.run(ROLLBACK).exits(1).says("Not restored: deployment/blue").says("it would lead to no ready pod");
    assert!(selected(&sandbox) == "green" && sandbox.exists("deployment/green"));
}
