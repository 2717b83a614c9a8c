//! The five complaints about other gates that rollcheck exists to answer.

use serde_json::json;

use crate::support::{Sandbox, at_the_deadline, objects::*};

#[test]
#[ignore = "needs a cluster"]
fn old_pods_that_fail_probes_and_exit_137_never_count_even_under_the_same_run_id() {
    let sandbox = Sandbox::new();
    let version = |number: &str| {
        let ignores_term =
            "echo ok >/tmp/index.html; httpd -f -p 8080 -h /tmp & trap 'kill $!' TERM; while :; do sleep 1; done";
        deployment("web", server(ignores_term).with("/env", json!([{"name": "VERSION", "value": number}])))
            .with("/spec/strategy/rollingUpdate", json!({"maxSurge": 0, "maxUnavailable": 1}))
            .with("/spec/template/spec/terminationGracePeriodSeconds", 4)
    };
    sandbox.deploy(&[version("1")], "--run-id same").exits(0);
    let old_pod = sandbox.kubectl("get pods -o name");
    // Waiting for the old pod keeps the run going until after that has been killed.
    let second = sandbox.deploy(&[version("2")], "--run-id same --max-restarts 0 --wait-for-old-pods");
    second.exits(0).never_says("code 137").never_says(old_pod.trim_start_matches("pod/"));
    assert!(!sandbox.exists(&old_pod));
}

#[test]
#[ignore = "needs a cluster"]
fn an_app_that_exits_until_its_database_is_up_passes_with_no_flags() {
    let sandbox = Sandbox::new();
    let deploy =
        sandbox.start_deploy(&[service("db"), deployment("db", gated()), deployment("web", needs_database())], "");
    let deploy = deploy.until_it_says("waiting for deployment/db before judging it");
    sandbox.kubectl("wait pod -l app=web --for=jsonpath={.status.containerStatuses[0].restartCount}=2 --timeout=90s");
    sandbox.open_gate("deploy/db");
    deploy.finish().exits(0).says("deployment/web is ready");
}

#[test]
#[ignore = "needs a cluster"]
fn a_tolerated_app_passes_when_an_outside_database_comes_up() {
    let sandbox = Sandbox::new();
    sandbox.given(&[service("db"), deployment("db", gated())]);
    let flags = "--tolerate-failures-until-deadline --max-restarts 0";
    let deploy = sandbox.start_deploy(&[deployment("web", needs_database())], flags).until_it_says("with code 1");
    sandbox.open_gate("deploy/db");
    deploy.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_tolerated_app_that_never_recovers_exits_3_with_the_crash_as_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[deployment("web", server(CRASH))], "--run-id first --max-restarts 0").exits(1);
    let status = "status --run-id first --tolerate-failures-until-deadline --max-restarts 0";
    let signs = ["not ready at the deadline", "with code 7", "> fatal: no such table orders"];
    at_the_deadline(3, &signs, |deadline| sandbox.run(&format!("{status} {deadline}"))).exits(3);
}

#[test]
#[ignore = "needs a cluster"]
fn a_bare_pod_goes_to_default_when_the_context_has_no_namespace() {
    let sandbox = Sandbox::without_namespace();
    for (suffix, namespace) in [("empty", json!("")), ("missing", json!(null))] {
        let name = format!("{}-{suffix}", sandbox.namespace);
        sandbox.remove_afterwards(&format!("-n default pod/{name}"));
        sandbox
            .write("kubeconfig", sandbox.admin_config().with("/contexts/0/context/namespace", namespace).to_string());
        sandbox.deploy(&[pod(&name, server("true"))], "").exits(0).says("to namespace default");
        sandbox.kubectl(&format!("wait -n default pod/{name} --for=condition=Ready --timeout=0"));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn unchanged_manifests_print_unchanged_and_restart_nothing() {
    let sandbox = Sandbox::new();
    let objects =
        [deployment("web", server("true")), job(container("true")), service("web"), secret(json!({"a": "bcdef"}))];
    sandbox.deploy(&objects, "--run-id first").exits(0);
    let pods = sandbox.kubectl("get pods -o jsonpath={.items[*].metadata.uid}");

    let again = sandbox.deploy(&objects, "--run-id second");
    again.exits(0).says("deployment/web unchanged").says("job/migrate unchanged").never_says("configured");
    assert_eq!(sandbox.kubectl("get pods -o jsonpath={.items[*].metadata.uid}"), pods);
    let web = sandbox.get("deploy/web");
    assert_eq!(web["metadata"]["labels"], json!({"rollcheck.dev/run-id": "second"}));
    assert_eq!(web["spec"]["template"]["metadata"]["labels"], json!({"app": "web"}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_reverted_pod_template_is_exit_5_and_names_who_did_it() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[deployment("web", server("true"))], "").exits(0);
    let revert =
        json!([{"op": "replace", "path": "/spec/template", "value": sandbox.get("deploy/web")["spec"]["template"]}]);
    sandbox.write("revert.json", revert.to_string());

    let deploy =
        sandbox.start_deploy(&[deployment("web", gated())], "--run-id second -o json").until_it_says("Waiting for");
    sandbox.kubectl("patch deploy/web --field-manager=revision-controller --type=json --patch-file revert.json");
    let outcome = deploy.finish();
    outcome.exits(5).says("\"revision-controller\" changed its pod template (spec.containers[app].command)");
    assert_eq!(outcome.report()["resources"][0]["state"], "superseded");
    sandbox.run("status --run-id second").exits(5).says("revision-controller");
}
