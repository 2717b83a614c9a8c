//! Nothing is applied until everything is valid.

use serde_json::json;

use crate::support::{Sandbox, objects::*};

#[test]
#[ignore = "needs a cluster"]
fn local_and_server_errors_are_reported_together_and_nothing_is_applied() {
    let sandbox = Sandbox::new();
    let twice = json!([{"name": "A", "value": "1"}, {"name": "A", "value": "$(A)2"}]);
    let objects = [
        config_map("good"),
        idle_deployment("typo").with("/spec/replicsa", 1).with("/metadata/lables/a", "b"),
        idle_deployment("mistyped").with("/spec/replicas", "two"),
        service("port").with("/spec/ports/0/port", 99999),
        object("apps/v1", "Deploymnet", "kind"),
        idle_deployment("env").with("/spec/template/spec/containers/0/env", twice),
        config_map("good").with("/metadata/namespace", "$NS").with("/data/mode", "b"),
        config_map("annotated").with("/metadata/annotations/rollcheck.dev~1grase", "1s"),
        config_map("homeless").with("/metadata/namespace", "$NS-absent"),
        idle_deployment("moved").with("/apiVersion", "extensions/v1beta1"),
        deployment("big", container("true").with("/resources/limits/memory", "1GB")),
    ];
    let outcome = sandbox.deploy(&objects, "-o json");
    outcome.exits(2).never_says("retrying");
    for expected in [
        "all.yaml:4: deployment/typo: ",
        "unknown field",
        "all.yaml:6: deployment/mistyped: spec.replicas: expected numeric",
        "all.yaml:8: service/port: spec.ports[0].port: Invalid value: 99999",
        "all.yaml:10: deploymnet/kind: unknown kind Deploymnet in apps/v1; did you mean Deployment?",
        "all.yaml:12: deployment/env",
        "all.yaml:14: ",
        "all.yaml:16: configmap/annotated: annotation rollcheck.dev/grase is unknown",
        "all.yaml:18: configmap/homeless: namespace test-",
        "deployment/moved: unknown kind Deployment in extensions/v1beta1; the cluster has it in apps/v1",
        "deployment/big: a quantity, such as one under resources, is malformed",
    ] {
        assert!(
            outcome.report()["error"].as_str().unwrap().contains(expected),
            "no {expected:?} in\n{}",
            outcome.stderr
        );
    }
    assert_eq!(
        sandbox.kubectl("get configmaps,deployments,services -o name").replace("configmap/kube-root-ca.crt", ""),
        ""
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_dry_run_says_what_would_happen_and_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[config_map("same"), config_map("edited")], "").exits(0);
    let before = sandbox.kubectl("get configmaps -o yaml");
    let outcome = sandbox
        .deploy(&[config_map("same"), config_map("edited").with("/data/mode", "b"), config_map("new")], "--dry-run");
    outcome.exits(0).says("same unchanged (dry run)").says("edited configured (dry run)").says("new created (dry run)");
    assert_eq!(sandbox.kubectl("get configmaps -o yaml"), before);
}

#[test]
#[ignore = "needs a cluster"]
fn what_depends_on_other_objects_of_the_run_is_validated_and_applied_on_an_empty_cluster() {
    let sandbox = Sandbox::without_namespace();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com priorityclass/$NS");
    let schema = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let gizmo = object("$NS.example.com/v1", "Gizmo", "g").with("/metadata/annotations/rollcheck.dev~1skip", "true");
    let mut objects = vec![
        gizmo.clone().with("/spec/sise", 1),
        service("web").with("/spec/ports/0/port", 0),
        pod("worker", server("true")).with("/spec/serviceAccountName", "worker").with("/spec/priorityClassName", "$NS"),
        pod("plain", server("true")),
        object("v1", "ServiceAccount", "worker"),
        object("scheduling.k8s.io/v1", "PriorityClass", "$NS").with("/value", 0),
        definition("$NS.example.com", "Gizmo", schema),
        object("v1", "Namespace", "$NS"),
    ];
    sandbox
        .deploy(&objects, "")
        .exits(2)
        .says("gizmo/g: spec.sise: unknown field")
        .says("service/web: spec.ports[0].port");
    assert!(!sandbox.exists("namespace/$NS") && !sandbox.exists("crd/gizmos.$NS.example.com"));

    (objects[0], objects[1]) = (gizmo.with("/spec/size", 1), service("web").with("/spec/selector", json!({})));
    sandbox.deploy(&objects, "--run-id fresh").exits(0).never_says("Warning");
    sandbox.run("status --run-id fresh").exits(0).never_says("Warning");

    // A field that the definition gains in the same run, and an account that is new in an old namespace.
    objects[6] = objects[6]
        .clone()
        .with("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/tint/type", "string");
    objects[0] = objects[0].clone().with("/spec/tint", "red");
    objects.extend([
        object("v1", "ServiceAccount", "late"),
        pod("late", server("true")).with("/spec/serviceAccountName", "late"),
    ]);
    sandbox.deploy(&objects, "").exits(0).says("gizmo/g configured");
}

#[test]
#[ignore = "needs a cluster"]
fn a_manifest_may_not_contradict_an_explicit_namespace() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.deploy(&[config_map("settings").with("/metadata/namespace", "$NS")], "-n default");
    outcome.exits(2).says("but --namespace says default");
    sandbox
        .deploy(&[config_map("settings").with("/metadata/namespace", "")], "--namespace=")
        .exits(0)
        .says(&sandbox.namespace);
}

#[test]
#[ignore = "needs a cluster"]
fn an_immutable_field_is_explained_and_only_a_job_is_replaced_on_request() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[job(container("true")), idle_deployment("web")], "").exits(0);
    let uid = sandbox.get("job/migrate")["metadata"]["uid"].take();
    let changed_job = job(container("echo again"));
    let changed_selector = idle_deployment("other").with("/metadata/name", "web");

    let refused = sandbox.deploy(&[changed_job.clone(), changed_selector.clone()], "");
    refused
        .exits(2)
        .says("job/migrate: spec.template cannot be changed")
        .says("--replace-jobs")
        .says("deployment/web: spec.selector cannot be changed");
    sandbox.deploy(&[changed_job.clone(), changed_selector], "--replace-jobs").exits(2);
    assert_eq!(sandbox.get("job/migrate")["metadata"]["uid"], uid);

    sandbox.deploy(&[changed_job], "--replace-jobs").exits(0).says("job/migrate created");
    assert_eq!(sandbox.kubectl("logs job/migrate"), "again");
}

#[test]
#[ignore = "needs a cluster"]
fn no_error_or_log_shows_a_secret_or_a_token() {
    let sandbox = Sandbox::new();
    let value = "hunter2-correct-horse";
    let bad = [
        object("v1", "Secret", "raw").with("/data/password", value),
        object("v1", "Secret", "docker")
            .with("/type", "kubernetes.io/dockerconfigjson")
            .with("/stringData/.dockerconfigjson", value),
        object("v1", "Secret", "nested").with("/stringData/password", json!([value])),
        object("v1", "Secret", "flat").with("/stringData", value),
    ];
    let refused = sandbox.deploy(&bad, "-v");
    refused
        .exits(2)
        .says("secret/raw")
        .says("secret/docker")
        .says("secret/nested")
        .says("secret/flat")
        .never_says("hunter2");

    let leaky = server(r#"echo "login with $password"; printf '\033[2J::error::x\n'; exit 1"#)
        .with("/envFrom", json!([{"secretRef": {"name": "login"}}]));
    let crashed = sandbox.deploy(
        &[secret(json!({"password": value})), deployment("web", leaky)],
        "-v -o json --run-id leak --max-restarts 0",
    );
    crashed.exits(1).says("> login with [redacted]").says("> ::error::x").never_says("hunter2").never_says("\x1b");
    crashed.never_says(sandbox.admin_config()["users"][0]["user"]["token"].as_str().unwrap_or("PRIVATE KEY"));
    sandbox.run("status --run-id leak --max-restarts 0").exits(1).says("> login with [redacted]");
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_may_raise_the_quota_that_it_needs() {
    let sandbox = Sandbox::new();
    let quota = |services: &str| object("v1", "ResourceQuota", "team").with("/spec/hard/services", services);
    sandbox.given(&[service("web"), quota("1")]);
    sandbox.kubectl("wait --for=jsonpath={.status.used.services}=1 resourcequota/team");
    sandbox.deploy(&[quota("1"), service("api")], "").exits(2).says("exceeded quota: team");
    sandbox.deploy(&[quota("2"), service("api")], "").exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn dropping_a_field_is_validated_like_changing_it() {
    let sandbox = Sandbox::new();
    let web = idle_deployment("web").with("/spec/template/metadata/labels/track", "blue");
    let db = workload("StatefulSet", "db", server("true")).with("/spec/replicas", 0);
    let blue = [
        web.clone().with("/spec/selector/matchLabels/track", "blue"),
        service("web").with("/spec/selector/track", "blue"),
    ];
    sandbox.deploy(&blue, "").exits(0);
    sandbox.given(&[db.clone().with("/spec/podManagementPolicy", "Parallel")]);

    sandbox.deploy(&[service("web")], "--dry-run").exits(0).says("service/web configured");
    let refused = sandbox.deploy(&[config_map("new"), web, db], "");
    refused.exits(2).says("deployment/web: spec.selector cannot be changed").says("statefulset/db: spec");
    assert!(!sandbox.exists("configmap/new"));
}

#[test]
#[ignore = "needs a cluster"]
fn no_way_of_writing_or_logging_a_secret_shows_it() {
    let sandbox = Sandbox::new();
    // hunter7 with loose final bits, `!@#$%^&*` wrapped, Zq7Zq7&Zq7 with a newline, and Zq7a 0xff Zq7b.
    let data = json!({"a": "aHVudGVyNx==", "b": "IUAjJC\nVeJio=", "c": "WnE3WnE3JlpxNw==\n", "d": "WnE3Yf9acTdi"});
    let script = r#"cd /v; echo "mysql -p$(cat a)"; echo "b=$(cat b)"; sed 's/&/\\u0026/' c; echo; cat d; echo; base64 -w4 c; exit 1"#;
    let app = container(script).with("/volumeMounts", json!([{"name": "v", "mountPath": "/v"}]));
    let leaky = job(app).with("/spec/template/spec/volumes", json!([{"name": "v", "secret": {"secretName": "login"}}]));
    let outcome = sandbox.deploy(&[object("v1", "Secret", "login").with("/data", data), leaky], "-o json");
    let logs = outcome.exits(1).report()["resources"][1]["problems"][1]["logs"].take();
    assert_eq!(logs, json!(["mysql -p[redacted]", "b=[redacted]", "[redacted]", "[redacted]", "[redacted]"]));
}
