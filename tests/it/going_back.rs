//! `--rollback-on-failure`.

use serde_json::{Value, json};

use crate::support::{
    Sandbox, at_the_deadline,
    objects::*,
    proxy::{Fault, behind_proxy},
    wait_until,
};

const UNDO: &str = "--rollback-on-failure --max-restarts 0 --stable-for 0";
const IS_BACK: &str = "the earlier release is serving again";
const CRASH_IF_BROKEN: &str = "[ $mode != broken ] || exit 7";

/// All that a rollback has to restore.
fn state(sandbox: &Sandbox, object: &str) -> Value {
    let mut live = sandbox.get(object);
    let mut labels = live["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    labels.remove("rollcheck.dev/run-id");
    json!([live["metadata"]["uid"].take(), labels, live["spec"].take(), live["data"].take()])
}

fn ready_pods(sandbox: &Sandbox) -> Vec<String> {
    let pods = sandbox.get("pods -l app=web");
    let is_ready = |pod: &&Value| {
        pod["status"]["containerStatuses"][0]["ready"] == true && pod["metadata"]["deletionTimestamp"].is_null()
    };
    pods["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(is_ready)
        .map(|pod| pod["metadata"]["name"].as_str().unwrap().into())
        .collect()
}

fn settings(mode: &str) -> Value {
    config_map("settings").with("/data/mode", mode)
}

#[test]
#[ignore = "needs a cluster"]
fn what_kubectl_applied_is_restored_field_for_field_and_its_pods_are_spared() {
    let sandbox = Sandbox::new();
    let old_app = server("true").with("/env", json!([{"name": "OLD", "value": "1"}]));
    let old_web = deployment("web", old_app)
        .with("/metadata/labels/tier", "front")
        .with("/spec/template/spec/serviceAccountName", "default");
    sandbox.given(&[
        old_web,
        service("web").with("/spec/type", "NodePort"),
        settings("fine"),
        secret(json!({"old": "hunter2-old"})),
    ]);
    sandbox.kubectl("rollout status deployment/web");
    let objects = ["deployment/web", "service/web", "configmap/settings", "secret/login"];
    let (before, pods) = (objects.map(|object| state(&sandbox, object)), ready_pods(&sandbox));

    let new_web = deployment("web", server(CRASH).with("/env", json!([{"name": "NEW", "value": "2"}])))
        .with("/spec/minReadySeconds", 1)
        // The controller writes into this map, which is no change to what the run has applied.
        .with("/metadata/annotations", json!({}));
    let release = [
        new_web,
        service("web"),
        settings("broken").with("/data/more", "1"),
        secret(json!({"new": "hunter2-new"})),
        config_map("added"),
        idle_deployment("added").with("/metadata/annotations", json!({})),
    ];
    let outcome = sandbox.deploy(&release, &format!("{UNDO} --run-id bad -o json --junit report.xml"));
    let report = outcome.exits(1).says(IS_BACK).never_says("hunter2").report();
    assert_eq!((&report["verdict"], &report["rollback"]["verdict"]), (&json!("failed"), &json!("stable")));
    assert_eq!((objects.map(|object| state(&sandbox, object)), ready_pods(&sandbox)), (before, pods));
    assert!(!sandbox.exists("configmap/added") && sandbox.read("report.xml").contains("<testcase name=\"rollback\""));
    assert!(!sandbox.exists("deployment/added"));
    assert!(outcome.stderr.find("> fatal: no such table") < outcome.stderr.find("Rolling back"));
    sandbox.run("status --run-id bad").exits(1).says("its deploy began a rollback");
}

#[test]
#[ignore = "needs a cluster"]
fn without_the_flag_a_failure_says_what_serves_and_how_to_go_back() {
    let sandbox = Sandbox::new();
    let web = |script| [deployment("web", server(script))];
    sandbox.deploy(&web("true"), "--app shop --stable-for 0").exits(0);
    let outcome = sandbox.deploy(&web(CRASH), "--app shop --max-restarts 0 -o json");
    outcome.exits(1).says("1 old pod still serves.\nTo go back to revision 1: rollcheck rollback --app shop -n test-");
    assert_eq!(
        (&outcome.report()["rollback"], &outcome.report()["resources"][0]["oldReplicas"]),
        (&Value::Null, &json!(1))
    );
}

#[test]
#[ignore = "needs a cluster"]
fn what_others_have_added_or_changed_meanwhile_is_left() {
    let sandbox = Sandbox::new();
    let release = |version: &str| {
        let env = if version == "1" { Value::Null } else { json!([{"name": "NEW", "value": version}]) };
        let web = idle_deployment("web").with("/spec/template/spec/containers/0/env", env);
        [web.with("/spec/paused", true), settings(version), named("other", settings(version))]
    };
    sandbox.deploy(&release("1"), "").exits(0);
    let check = in_phase("after", job(container(&format!("{GATE}; exit 1"))));
    // A change to an object that is checked would supersede the run.
    let skipped = annotated(settings("2"), "rollcheck.dev/skip", "true");
    let [web, _, other] = release("2");
    let deploy = sandbox
        .start_deploy(&[web, skipped, other, check], &format!("{UNDO} -o json"))
        .until_it_says("job/migrate created");
    sandbox.kubectl("set env deployment/web MINE=1");
    sandbox.kubectl("label configmap/other team=mine");
    sandbox.kubectl(r#"patch configmap/settings -p {"data":{"mode":"hotfix"}}"#);
    sandbox.open_gate("job/migrate");
    let outcome = deploy.finish();
    outcome.exits(1).says("Not restored: configmap/settings: someone else has changed it since").never_says(IS_BACK);
    assert_eq!(outcome.report()["rollback"]["verdict"], "incomplete");
    assert_eq!(
        sandbox.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["env"],
        json!([{"name": "MINE", "value": "1"}])
    );
    let (settings, other) = (sandbox.get("configmap/settings"), sandbox.get("configmap/other"));
    assert_eq!(
        [&settings["data"]["mode"], &other["data"]["mode"], &other["metadata"]["labels"]["team"]],
        ["hotfix", "1", "mine"]
    );
    assert!(sandbox.exists("job/migrate"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_restart_for_new_configuration_is_undone_without_touching_the_old_pod() {
    let sandbox = Sandbox::new();
    sandbox.given(&[settings("fine"), deployment("web", reading("settings", server(CRASH_IF_BROKEN)))]);
    sandbox.kubectl("rollout status deployment/web");
    let (before, pods) = (state(&sandbox, "deployment/web"), ready_pods(&sandbox));
    sandbox.deploy(&[settings("broken")], &format!("{UNDO} --restart-on-config-change")).exits(1).says(IS_BACK);
    assert_eq!((state(&sandbox, "deployment/web"), ready_pods(&sandbox)), (before, pods));
}

#[test]
#[ignore = "needs a cluster"]
fn a_serving_pod_that_started_with_the_bad_configuration_is_replaced_and_the_old_one_is_not() {
    let sandbox = Sandbox::new();
    let web = |replicas| deployment("web", reading("settings", server("true"))).with("/spec/replicas", replicas);
    sandbox.deploy(&[settings("fine"), web(1)], "").exits(0);
    let old = ready_pods(&sandbox);
    let check = in_phase("after", job(container(&format!("{GATE}; exit 1"))));
    let deploy = sandbox.start_deploy(&[settings("bad"), web(1), check], UNDO).until_it_says("job/migrate created");
    sandbox.kubectl("scale deployment/web --replicas=2");
    wait_until("both pods serve", || ready_pods(&sandbox).len() == 2);
    sandbox.open_gate("job/migrate");
    deploy.finish().exits(1).says("since it started with the bad configmap/settings").says(IS_BACK);

    let pods = ready_pods(&sandbox);
    assert!(pods.len() == 2 && pods.contains(&old[0]), "{pods:?}");
    pods.iter().for_each(|pod| assert!(sandbox.kubectl(&format!("exec {pod} -- sh -c set")).contains("mode='fine'")));
}

#[test]
#[ignore = "needs a cluster"]
fn a_stateful_sets_broken_pod_is_replaced_if_the_account_may() {
    let set = |script| [workload("StatefulSet", "db", server(script))];
    let sandbox = Sandbox::with_role(include_str!("../../examples/role-app.yaml"), &[]);
    sandbox.deploy(&set("true"), "--app shop --stable-for 0").exits(0);
    sandbox
        .deploy(&set(CRASH), &format!("{UNDO} --app shop"))
        .exits(1)
        .says("pod/db-0 replaced")
        .says(IS_BACK)
        .never_says("Warning");
    sandbox.run("status --app shop --stable-for 0").exits(0);

    let sandbox = Sandbox::with_role(include_str!("../../examples/role.yaml"), &[]);
    sandbox.deploy(&set("true"), "--stable-for 0").exits(0);
    let outcome = sandbox.deploy(&set(CRASH), &format!("{UNDO} --grace 1"));
    outcome
        .exits(1)
        .says("could not delete a broken pod")
        .says("To replace it: kubectl delete -n")
        .says("is NOT serving");
}

#[test]
#[ignore = "needs a cluster"]
fn what_the_account_may_not_delete_stays_and_the_rollback_is_incomplete() {
    let sandbox = Sandbox::with_role(include_str!("../../examples/role.yaml"), &[]);
    sandbox.deploy(&[settings("1")], "").exits(0);
    let release =
        [settings("2"), config_map("unused"), config_map("used"), deployment("web", reading("used", server(CRASH)))];
    let outcome = sandbox.deploy(&release, &format!("{UNDO} -o json"));
    outcome
        .exits(1)
        .says("Not deleted: deployment/web: a permission is missing")
        .says("Kept: configmap/used: deployment/web uses it");
    assert_eq!(outcome.says("The rollback is incomplete").report()["rollback"]["verdict"], "incomplete");
    assert!(sandbox.get("configmap/settings")["data"]["mode"] == "1" && !sandbox.exists("configmap/unused"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_deadline_and_a_refusal_midway_are_undone_and_keep_their_exit_codes() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.deploy(&[settings("1"), idle_deployment("web")], "").exits(0);
    let hangs = [settings("2"), deployment("web", gated())];
    at_the_deadline(4, &["Rolled back in"], |deadline| sandbox.deploy(&hangs, &format!("{UNDO} {deadline}"))).exits(3);
    assert_eq!(sandbox.get("deployment/web")["spec"]["replicas"], 0);

    proxy.inject(|request| match request.applies() && request.line.contains("/deployments/") {
        true => Fault::refusal(403, "not today"),
        false => Fault::None,
    });
    sandbox
        .deploy(&hangs, UNDO)
        .exits(4)
        .says("The release failed: cannot apply deployment/web")
        .says("Rolled back in");
    assert_eq!(sandbox.get("configmap/settings")["data"]["mode"], "1");
}

#[test]
#[ignore = "needs a cluster"]
fn a_signal_and_an_irreversible_job_leave_everything() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[settings("1")], "--app shop").exits(0);
    let deploy = sandbox.start_deploy(&[settings("2"), deployment("web", gated())], UNDO).until_it_says("Waiting for");
    deploy.signal("TERM");
    deploy.finish().exits(143).never_says("Rolling back");

    let drop_column = annotated(migration("true"), "rollcheck.dev/irreversible", "true");
    let outcome = sandbox.deploy(&[drop_column, settings("3"), failing_check()], &format!("{UNDO} --app shop -o json"));
    assert!(
        outcome.exits(1).says("Not rolled back: job/migrate has started, and is irreversible").report()["rollback"]
            .is_null()
    );
    sandbox.run("rollback --app shop").exits(2).says("[Irreversible]");
    assert_eq!(sandbox.get("configmap/settings")["data"]["mode"], "3");
    sandbox.run("rollback --app shop --allow Irreversible").exits(0);
    assert!(
        sandbox.get("configmap/settings")["data"]["mode"] == "1"
            && sandbox.exists("job/migrate")
            && sandbox.exists("job/check")
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_key_that_was_applied_early_for_a_failed_hook_is_taken_out_again() {
    let sandbox = Sandbox::new();
    sandbox.given(&[settings("1")]);
    let migrate = in_phase("before", job(reading("added", reading("settings", container(CRASH)))));
    let migrate = migrate.with(
        "/spec/template/spec/containers/0/envFrom",
        json!([{"configMapRef": {"name": "settings"}}, {"configMapRef": {"name": "added"}}]),
    );
    sandbox
        .deploy(&[migrate, settings("2").with("/data/url", "x"), config_map("added")], UNDO)
        .exits(1)
        .says("applied early")
        .says("Rolled back in");
    assert_eq!(sandbox.get("configmap/settings")["data"], json!({"mode": "1"}));
    assert!(!sandbox.exists("configmap/added"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_superseded_run_and_the_retry_of_a_release_that_is_there_already_are_not_undone() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[settings("1")], "--app shop").exits(0);
    let deploy = sandbox.start_deploy(&[settings("2"), deployment("web", gated())], UNDO).until_it_says("Waiting for");
    sandbox.kubectl("delete deployment/web");
    deploy.finish().exits(5).never_says("Rolling back");

    let release = [settings("3"), failing_check()];
    sandbox.deploy(&release, "--app shop").exits(1);
    let retry = sandbox.deploy(&release, &format!("{UNDO} --app shop"));
    retry.exits(1).says("Not rolled back: the cluster had this very release").says("To go back to revision 1");
}

#[test]
#[ignore = "needs a cluster"]
fn an_irreversible_job_of_a_cancelled_attempt_stops_the_retrys_rollback() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[settings("1")], "").exits(0);
    let applied = sandbox.get("configmap/settings")["metadata"]["creationTimestamp"].take();
    wait_until("the second is over", || {
        sandbox.kubectl("create configmap now --dry-run=server -o jsonpath={.metadata.creationTimestamp}") != applied
    });
    let migrate =
        annotated(annotated(job(container("true")), "rollcheck.dev/irreversible", "true"), "rollcheck.dev/wave", "-1");
    sandbox.deploy(std::slice::from_ref(&migrate), "").exits(0);
    sandbox
        .deploy(&[migrate, settings("2"), failing_check()], UNDO)
        .exits(1)
        .says("Not rolled back: job/migrate has started");
}

#[test]
#[ignore = "needs a cluster"]
fn a_count_that_the_runs_own_autoscaler_has_set_goes_with_that() {
    let sandbox = Sandbox::new();
    let web = deployment("web", server("true")).with("/spec/replicas", 2);
    sandbox.deploy(std::slice::from_ref(&web), "--stable-for 0").exits(0);
    let check = in_phase("after", job(container(&format!("{GATE}; exit 1"))));
    let deploy = sandbox.start_deploy(&[web, autoscaler("web").with("/spec/maxReplicas", 1), check], UNDO);
    wait_until("it is scaled", || sandbox.get("deployment/web")["spec"]["replicas"] == 1);
    sandbox.open_gate("job/migrate");
    deploy.finish().exits(1).says(IS_BACK);
    assert!(ready_pods(&sandbox).len() == 2 && !sandbox.exists("hpa/web"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_of_the_failed_release_that_its_workload_would_keep_is_replaced() {
    let sandbox = Sandbox::new();
    let set = |version: &str, strategy: &str| {
        let app = server("true").with("/env", json!([{"name": "VERSION", "value": version}]));
        workload("StatefulSet", "web", app).with("/spec/updateStrategy/type", strategy)
    };
    sandbox.deploy(&[set("1", "OnDelete")], "--stable-for 0").exits(0);
    sandbox
        .deploy(&[set("2", "RollingUpdate"), failing_check()], UNDO)
        .exits(1)
        .says("pod/web-0 replaced")
        .says(IS_BACK);
    assert_eq!(sandbox.get("pod/web-0")["spec"]["containers"][0]["env"][0]["value"], "1");
}

#[test]
#[ignore = "needs a cluster"]
fn new_optional_configuration_that_the_earlier_release_reads_leaves_the_rollback_incomplete() {
    let sandbox = Sandbox::new();
    let app = reading("extra", container(IDLE)).with("/envFrom/0/configMapRef/optional", true);
    let web = deployment("web", app).with("/spec/replicas", 0);
    sandbox.deploy(std::slice::from_ref(&web), "").exits(0);
    let outcome = sandbox.deploy(&[web, config_map("extra"), failing_check()], UNDO);
    outcome.exits(1).says("Not deleted: configmap/extra: deployment/web goes on reading it").says("is incomplete");
}

#[test]
#[ignore = "needs a cluster"]
fn a_custom_resource_gets_back_an_empty_map_and_keeps_what_another_client_put_there() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
    sandbox.given(&[definition("$NS.example.com", "Gizmo", anything())]);
    sandbox.kubectl("wait --for=condition=Established crd/gizmos.$NS.example.com");
    let spec = json!({"selfSigned": {}, "limits": {"theirs": 1}});
    sandbox.manifests("first.yaml", &[unchecked_gizmo("g").with("/spec", spec.clone())]);
    sandbox.kubectl("create -f first.yaml");
    let changed = unchecked_gizmo("g").with("/spec", json!({"selfSigned": {"key": 1}, "limits": {"ours": 2}}));
    sandbox.deploy(&[changed, failing_check()], UNDO).exits(1).says("Rolled back in");
    assert_eq!(sandbox.get("gizmos.$NS.example.com/g")["spec"], spec);
}

#[test]
#[ignore = "needs a cluster"]
fn a_new_workload_stays_while_a_service_that_is_not_restored_may_lead_to_it() {
    let sandbox = Sandbox::new();
    let front = |app: &str| annotated(service("web").with("/spec/selector/app", app), "rollcheck.dev/skip", "true");
    let spare = annotated(idle_deployment("spare"), "rollcheck.dev/skip", "true");
    sandbox.deploy(&[deployment("web", server("true")), front("web")], "--stable-for 0").exits(0);
    sandbox.deploy(std::slice::from_ref(&spare), "").exits(0);
    let check = in_phase("after", job(container(&format!("{GATE}; exit 1"))));
    let added = annotated(config_map("added"), "rollcheck.dev/skip", "true");
    let release = [deployment("next", server("true")), front("next"), spare, added, check];
    let deploy = sandbox.start_deploy(&release, UNDO).until_it_says("job/migrate created");
    sandbox.kubectl(r#"patch service/web --type=json -p [{"op":"replace","path":"/spec/ports/0/port","value":81}]"#);
    sandbox.kubectl("delete deployment/spare");
    sandbox.kubectl(r#"patch configmap/added -p {"data":{"mode":"by-hand"}}"#);
    sandbox.open_gate("job/migrate");
    deploy
        .finish()
        .exits(1)
        .says("Not restored: service/web: someone else has changed it since")
        .says("Not restored: deployment/spare: someone has deleted it since")
        .says("Not removed: configmap/added: ")
        .never_says(IS_BACK);
    assert!(sandbox.exists("deployment/next"));
}
