//! What a pass needs beyond ready pods: `rollcheck.dev/check-http`, and an autoscaler's minimum.

use serde_json::{Value, json};

use crate::support::{Folder, Sandbox, at_the_deadline, objects::*};

fn checked(target: &str) -> Value {
    service("web").with("/metadata/annotations", json!({"rollcheck.dev/check-http": target}))
}

#[test]
#[ignore = "needs a cluster"]
fn a_service_must_answer_its_check_once_its_pods_are_ready() {
    let sandbox = Sandbox::new();
    let web = deployment("web", gated());
    let deploy = sandbox.start_deploy(&[web.clone(), checked("8080/index.html")], "");
    let deploy = deploy.until_it_says("waiting for deployment/web before it sends GET");
    sandbox.open_gate("deploy/web");
    deploy.finish().exits(0).says("service/web is ready");

    let outcome = sandbox.deploy(&[web, checked("/orders")], "--grace 2s -o json");
    let report = outcome.exits(1).report();
    let service =
        report["resources"].as_array().unwrap().iter().find(|resource| resource["kind"] == "Service").unwrap();
    let problem = service["problems"][0].to_string();
    assert!(problem.contains("CheckFailed") && problem.contains("404 Not Found</TITLE>"), "{problem}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_check_shows_a_port_that_nothing_listens_on() {
    let objects = [deployment("web", server("true")), checked("/").with("/spec/ports/0/targetPort", 8081)];
    Sandbox::new().deploy(&objects, "--grace 2s").exits(1).says("gets no answer").says("targetPort");
}

#[test]
fn a_check_that_cannot_be_sent_is_bad_input() {
    for (object, cause) in [
        (checked("healthz"), "must be [PORT]/path"),
        (checked("81/healthz"), "TCP ports, which are [8080]"),
        (checked("/a b"), "without spaces"),
        (checked("/%2e%2e/secrets"), "without spaces, # or .."),
        (config_map("a").with("/metadata/annotations/rollcheck.dev~1check-http", "/"), "belongs on a Service"),
    ] {
        Folder::new().pipe(object.to_string(), "render -f -").exits(2).says("rollcheck.dev/check-http").says(cause);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn an_autoscalers_minimum_is_awaited() {
    let sandbox = Sandbox::new();
    let web = deployment("web", server("true").with("/resources/requests/cpu", "1m"));
    sandbox.deploy(&[web, autoscaler("web").with("/spec/minReplicas", 2)], "").exits(0);
    assert_eq!(sandbox.get("deployment/web")["status"]["readyReplicas"], 2);
}

#[test]
#[ignore = "needs a cluster"]
fn the_check_of_a_service_outside_the_run_tests_the_new_pods() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[deployment("web", server("touch /tmp/orders")), checked("/orders")], "").exits(0);
    let release = [deployment("web", server("true"))];
    sandbox.deploy(&release, "--grace 4s --wait-for-old-pods").exits(1).says("service/web: GET /orders");
    sandbox.deploy(&release, "--grace 2s").exits(1).says("404");

    sandbox.kubectl("annotate service/web --overwrite rollcheck.dev/check-http=orders");
    sandbox.deploy(&release, "").exits(0).says("service/web is not waited for: its annotation");
}

#[test]
#[ignore = "needs a cluster"]
fn a_retry_does_not_pass_a_liveness_probe_that_is_failing() {
    let sandbox = Sandbox::new();
    let probe = json!({"exec": {"command": ["cat", "/tmp/gate"]}, "periodSeconds": 2, "failureThreshold": 999});
    sandbox.manifests("all.yaml", &[deployment("web", server("true").with("/livenessProbe", probe))]);
    for _ in 0..2 {
        let deploy = |deadline: &str| sandbox.run(&format!("deploy -f all.yaml {deadline}"));
        at_the_deadline(12, &["fails its liveness probe"], deploy).exits(3);
    }
    sandbox.open_gate("deploy/web");
    sandbox.run("deploy -f all.yaml").exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_liveness_probe_stays_new_until_a_release_has_passed_it() {
    let sandbox = Sandbox::new();
    // Its first run comes after the time for which a pod must stay up.
    let probe = json!({"exec": {"command": ["cat", "/tmp/alive"]}, "initialDelaySeconds": 10, "periodSeconds": 1});
    let release = |script: &str| [deployment("web", server(script).with("/livenessProbe", probe.clone()))];
    for script in ["echo one", "echo two"] {
        sandbox.deploy(&release(script), "--max-restarts 0").exits(1).says("liveness probe");
    }
    sandbox.deploy(&release("touch /tmp/alive"), "").exits(0);
    sandbox.deploy(&release("touch /tmp/alive; true"), "").exits(0).never_says("liveness probe");
}
