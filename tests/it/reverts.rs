//! What someone undoes while it is being gated is exit 5, and what is routine is not.

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, objects::*, wait_until};

const WAITING: &str = "Waiting for deployments";
const KNATIVE: &str = "/metadata/labels/serving.knative.dev~1service";
const UNDO_RESTART: &str = r#"--type=json -p [{"op":"remove","path":"/spec/template/metadata/annotations"}]"#;

/// A Deployment that is never ready, with no pod for the node to run.
fn stuck(name: &str) -> Value {
    deployment(name, container(IDLE).with("/resources/requests/cpu", "999"))
}

fn with_owner(sandbox: &Sandbox, object: Value) -> Value {
    sandbox.given(&[config_map("owner")]);
    let uid = sandbox.get("configmap/owner")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid, "controller": true});
    object.with("/metadata/ownerReferences", json!([owner]))
}

fn wait_for_revision(sandbox: &Sandbox, revision: &str) {
    let annotations = || sandbox.get("deploy/web")["metadata"]["annotations"].take();
    wait_until("the controller has acted", || annotations()["deployment.kubernetes.io/revision"] == revision);
}

#[test]
#[ignore = "needs a cluster"]
fn a_restart_that_is_reverted_in_sight_names_the_owner() {
    let sandbox = Sandbox::new();
    sandbox.given(&[with_owner(&sandbox, stuck("web"))]);
    sandbox.kubectl("rollout restart deploy/web");
    let status = Running::start(&mut sandbox.rollcheck("status deploy/web")).until_it_says(WAITING);
    sandbox.kubectl(&format!("patch deploy/web {UNDO_RESTART}"));
    status.finish().exits(5).says("its restart was reverted; it is controlled by ConfigMap owner").says("instead");
}

#[test]
#[ignore = "needs a cluster"]
fn a_restart_that_was_reverted_just_before_is_read_from_the_history() {
    for (is_owned, label, history_limit, code) in
        [(true, "", 10, 5), (true, KNATIVE, 0, 5), (true, "", 0, 0), (false, "", 10, 0)]
    {
        let sandbox = Sandbox::new();
        // Only the first pod passes its gate, so the restart never gets far.
        let web = deployment("web", gated()).with("/spec/revisionHistoryLimit", history_limit);
        let web = if label.is_empty() { web } else { web.with(label, "shop") };
        sandbox.given(&[if is_owned { with_owner(&sandbox, web) } else { web }]);
        sandbox.open_gate("deploy/web");
        sandbox.run("status deploy/web --stable-for 0").exits(0).never_says("reverted");
        sandbox.kubectl("rollout restart deploy/web");
        wait_for_revision(&sandbox, "2");
        sandbox.kubectl(&format!("patch deploy/web {UNDO_RESTART}"));
        wait_for_revision(&sandbox, "3");
        wait_until("the history is trimmed", || history_limit > 0 || sandbox.get("rs")["items"][1].is_null());
        sandbox.run("status deploy/web --stable-for 0").exits(code).says("(revision 2) was reverted a moment ago");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn an_entry_that_comes_back_to_a_list_without_keys_is_a_revert() {
    let sandbox = Sandbox::new();
    let sources = json!([{"configMapRef": {"name": "a"}}, {"configMapRef": {"name": "b"}}]);
    let reading = |sources: Value| stuck("web").with("/spec/template/spec/containers/0/envFrom", sources);
    sandbox.deploy(&[reading(sources.clone())], "--status-check=false").exits(0);
    let deploy = sandbox.start_deploy(&[reading(json!([sources[0]]))], "").until_it_says(WAITING);
    let patch = json!([{"op": "add", "path": "/spec/template/spec/containers/0/envFrom/-", "value": sources[1]}]);
    sandbox.kubectl(&format!("patch deploy/web --field-manager=sync --type=json -p {patch}"));
    deploy.finish().exits(5).says("\"sync\" changed its pod template (spec.containers[app].envFrom)");
}

#[test]
#[ignore = "needs a cluster"]
fn going_back_while_a_retry_waits_is_a_revert_though_it_only_adds() {
    let env = json!([{"name": "MODE", "value": "a"}]);
    let add_env = json!([{"op": "add", "path": "/spec/template/spec/containers/0/env", "value": env}]);
    for way_back in ["rollout undo deploy/web".into(), format!("patch deploy/web --type=json -p {add_env}")] {
        let sandbox = Sandbox::new();
        let first = stuck("web").with("/spec/template/spec/containers/0/env", env.clone());
        for (web, revision) in [(first, "1"), (stuck("web"), "2")] {
            sandbox.deploy(&[web], "--status-check=false").exits(0);
            wait_for_revision(&sandbox, revision);
        }
        let retry = sandbox.start_deploy(&[stuck("web")], "").until_it_says("Insufficient cpu");
        let status = Running::start(&mut sandbox.rollcheck("status deploy/web")).until_it_says("Insufficient cpu");
        sandbox.kubectl(&way_back);
        retry.finish().exits(5).says("was taken back to");
        status.finish().exits(5).says("was taken back to");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn configuration_that_is_changed_or_deleted_meanwhile_supersedes() {
    for (change, words) in [
        ("delete service/web", "service/web: was deleted"),
        (r#"patch service/web -p {"spec":{"selector":{"app":"old"}}}"#, "changed it (spec.selector.app)"),
        (r#"patch configmap/settings -p {"data":{"mode":"b"}}"#, "\"kubectl-patch\" changed it (data.mode)"),
        (r#"patch secret/login -p {"stringData":{"key":"hunter8"}}"#, "changed it (data.key)"),
        (r#"patch secret/login -p {"data":{"key":null}}"#, "secret/login: fields were removed"),
    ] {
        let sandbox = Sandbox::new();
        let objects = [stuck("web"), service("web"), config_map("settings"), secret(json!({"key": "hunter7"}))];
        let deploy = sandbox.start_deploy(&objects, "--run-id a").until_it_says(WAITING);
        sandbox.kubectl(change);
        deploy.finish().exits(5).says(words).never_says("hunter");
        sandbox.run("status --run-id a").exits(5).says(words);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn additions_and_a_canary_controllers_work_are_no_revert() {
    let sandbox = Sandbox::new();
    let objects = [stuck("web"), service("web"), config_map("settings").with("/data/issued", "")];
    let deploy = sandbox.start_deploy(&objects, "--run-id a").until_it_says(WAITING);
    sandbox.kubectl(r#"patch configmap/settings -p {"data":{"issued":"x","more":"y"}}"#);
    sandbox.kubectl(r#"patch service/web --field-manager=flagger -p {"spec":{"selector":{"app":"web-primary"}}}"#);
    sandbox.kubectl(r#"patch deploy/web --field-manager=flagger -p {"spec":{"replicas":0}}"#);
    deploy.finish().exits(0).says("has 0 replicas, so no pod ran");
    sandbox.run("status --run-id a").exits(0);
    sandbox.kubectl(
        r#"patch deploy/web --type=json -p [{"op":"remove","path":"/spec/template/spec/containers/0/command"}]"#,
    );
    sandbox.run("status --run-id a").exits(5).says("fields were removed from its pod template");
}

#[test]
#[ignore = "needs a cluster"]
fn scaling_to_zero_supersedes_unless_an_autoscaler_may_have_done_it() {
    let sandbox = Sandbox::new();
    // KEDA's autoscalers have an owner. A plain one never goes to zero.
    sandbox.given(&[with_owner(&sandbox, autoscaler("idle")), autoscaler("web")]);
    for (name, code, words) in [("idle", 0, "has 0 replicas"), ("web", 5, "was scaled to zero")] {
        let deploy = sandbox.start_deploy(&[stuck(name)], &format!("--run-id {name}")).until_it_says(WAITING);
        sandbox.kubectl(&format!("scale deploy/{name} --replicas=0"));
        deploy.finish().exits(code).says(words);
        sandbox.run(&format!("status --run-id {name}")).exits(code).says(words);
    }
    let agent = stuck("agent").with("/kind", "DaemonSet");
    let deploy = sandbox.start_deploy(&[agent], "").until_it_says("Insufficient cpu");
    sandbox.kubectl(r#"patch ds/agent -p {"spec":{"template":{"spec":{"nodeSelector":{"parked":"yes"}}}}}"#);
    deploy.finish().exits(5).says("daemonset/agent: was scaled to zero");
}

#[test]
#[ignore = "needs a cluster"]
fn a_custom_resources_field_may_be_respelt_and_not_changed() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
    sandbox.given(&[definition("$NS.example.com", "Gizmo", anything())]);
    let gizmo = object("$NS.example.com/v1", "Gizmo", "g").with("/spec", json!({"size": 2, "every": "60m"}));
    let gizmo = gizmo.with("/metadata/annotations/rollcheck.dev~1ready-when", "jsonpath={.status.done}");
    let patch = |spec: &str| {
        sandbox.kubectl(&format!(
            r#"patch gizmos.$NS.example.com/g --type=merge --field-manager=operator -p {{"spec":{spec}}}"#
        ))
    };
    let deploy = sandbox.start_deploy(&[gizmo], "").until_it_says(WAITING);
    patch(r#"{"every":"1h0m0s","added":true}"#);
    patch(r#"{"size":1}"#);
    deploy.finish().exits(5).says("\"operator\" changed it (spec.size)");
}

#[test]
#[ignore = "needs a cluster"]
fn another_run_may_label_a_shared_object_meanwhile_and_not_change_it() {
    let sandbox = Sandbox::new();
    let shared = |version: &str| config_map("shared").with("/metadata/labels/version", version);
    let first = sandbox.start_deploy(&[deployment("web", gated()), shared("1")], "").until_it_says(WAITING);
    sandbox.deploy(&[shared("2")], "").exits(0);
    sandbox.open_gate("deploy/web");
    first.finish().exits(0);

    let account = object("v1", "ServiceAccount", "shared");
    let first = sandbox.start_deploy(&[stuck("other"), account.clone()], "").until_it_says(WAITING);
    sandbox.deploy(&[account.with("/automountServiceAccountToken", false)], "").exits(0);
    first.finish().exits(5).says("serviceaccount/shared: was changed by a later run");
}
