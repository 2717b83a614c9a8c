//! Applying to objects that other tools have touched.

use serde_json::{Value, json};

use crate::support::{Sandbox, at_the_deadline, objects::*};

const CONTAINER: &str = "/spec/template/spec/containers/0";

#[test]
#[ignore = "needs a cluster"]
fn a_field_removed_after_kubectl_apply_is_removed_from_the_object() {
    let sandbox = Sandbox::new();
    for (name, how) in [("client", "apply"), ("server", "apply --server-side"), ("saved", "create --save-config")] {
        let old = idle_deployment(name)
            .with(&format!("{CONTAINER}/env"), json!([{"name": "OLD", "value": "x"}]))
            .with(&format!("{CONTAINER}/livenessProbe/tcpSocket/port",), 80)
            .with("/spec/template/metadata/labels/skaffold.dev~1run-id", "old");
        sandbox
            .manifests("old.yaml", &[old, secret(json!({"kept": "1", "dropped": "2"})).with("/metadata/name", name)]);
        sandbox.kubectl(&format!("{how} -f old.yaml"));
        sandbox.kubectl(&format!("annotate deploy/{name} note=mine"));

        let new = idle_deployment(name).with(&format!("{CONTAINER}/livenessProbe/exec/command"), json!(["true"]));
        sandbox
            .deploy(&[new, secret(json!({"kept": "3"})).with("/metadata/name", name)], "--force-conflicts=false")
            .exits(0)
            .never_says("Warning");
        let live = sandbox.get(&format!("deploy/{name}"));
        let container = live.pointer(CONTAINER).unwrap();
        assert_eq!(
            (&container["env"], &container["livenessProbe"]["tcpSocket"]),
            (&Value::Null, &Value::Null),
            "{how}"
        );
        assert_eq!(live["spec"]["template"]["metadata"]["labels"], json!({"app": name}), "{how}");
        assert_eq!(live["metadata"]["annotations"]["note"], "mine");
        assert_eq!(sandbox.get(&format!("secret/{name}"))["data"], json!({"kept": "Mw=="}), "{how}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn taking_over_unchanged_objects_from_kubectl_changes_nothing() {
    let sandbox = Sandbox::new();
    let objects = [deployment("web", server("true")), service("web"), job(container("true")), config_map("settings")];
    sandbox.given(&objects);
    sandbox.deploy(&objects, "").exits(0).never_says("configured").never_says("taking over");
    assert_eq!(sandbox.kubectl("get replicasets -o name").lines().count(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_conflicting_field_is_taken_with_a_warning_or_refused_on_request() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[idle_deployment("web")], "").exits(0);
    sandbox.kubectl("set image deploy/web app=busybox:1.37 --field-manager=hotfix");
    let image = || sandbox.get("deploy/web").pointer(CONTAINER).unwrap()["image"].clone();

    sandbox
        .deploy(&[idle_deployment("web")], "--force-conflicts=false")
        .exits(2)
        .says(".image is managed by \"hotfix\"");
    assert_eq!(image(), "busybox:1.37");
    sandbox
        .deploy(&[idle_deployment("web")], "")
        .exits(0)
        .says("Warning: all.yaml:2: deployment/web: taking over spec.template")
        .says(".image from \"hotfix\"");
    assert_eq!(image(), "busybox:1.36");
}

#[test]
#[ignore = "needs a cluster"]
fn an_autoscaled_replica_count_is_left_alone() {
    let sandbox = Sandbox::new();
    let web = |name| deployment(name, server("true").with("/resources/requests/cpu", "999"));
    let apply = |objects: &[Value]| {
        sandbox.deploy(objects, "--status-check=false").exits(0).never_says("Warning");
    };
    let replicas = || sandbox.kubectl("get deployments -o jsonpath={.items[*].spec.replicas}");
    apply(&[
        web("dropped").with("/spec/replicas", 3),
        web("set").with("/spec/replicas", 3),
        web("unscaled").with("/spec/replicas", 3),
    ]);
    sandbox.given(&[web("via-kubectl").with("/spec/replicas", 3), autoscaler("set"), autoscaler("via-kubectl")]);

    apply(&[
        web("dropped"),
        autoscaler("dropped"),
        web("set").with("/spec/replicas", 1),
        web("unscaled").with("/spec/replicas", 2),
        web("via-kubectl"),
    ]);
    assert_eq!(replicas(), "3 3 2 3");
    sandbox.kubectl("scale deploy/set --replicas=5");
    apply(&[web("set").with("/spec/replicas", 1)]);
    assert_eq!(replicas(), "3 5 2 3");

    // An autoscaler that has gone, or that is switched off at zero, has no say.
    sandbox.kubectl(
        "patch deploy/set --subresource=scale --field-manager=kube-controller-manager -p {\"spec\":{\"replicas\":4}}",
    );
    sandbox.kubectl("delete hpa set");
    sandbox.kubectl("scale deploy/dropped --replicas=0");
    sandbox
        .deploy(
            &[web("set").with("/spec/replicas", 1), web("dropped").with("/spec/replicas", 2)],
            "--status-check=false",
        )
        .exits(0);
    assert_eq!(replicas(), "2 1 2 3");
}

#[test]
#[ignore = "needs a cluster"]
fn generate_name_recreate_and_removed_string_data_all_work() {
    let sandbox = Sandbox::new();
    let generated = job(container("true")).with("/metadata", json!({"generateName": "migrate-"}));
    let db = workload("StatefulSet", "db", server("true")).with("/spec/replicas", 0);
    sandbox
        .deploy(
            &[generated.clone(), idle_deployment("web"), db.clone(), secret(json!({"a": "1", "b": "2"}))],
            "--run-id same",
        )
        .exits(0);

    let (web, db) = (
        idle_deployment("web").with("/spec/strategy/type", "Recreate"),
        db.with("/spec/updateStrategy/type", "OnDelete"),
    );
    sandbox
        .deploy(&[generated, web, db, secret(json!({"a": "1"}))], "--run-id same")
        .exits(0)
        .says("deployment/web configured")
        .never_says("Warning");
    assert_eq!(sandbox.kubectl("get jobs -o name").matches("job.batch/migrate-").count(), 2);
    assert_eq!(sandbox.get("deploy/web")["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!(sandbox.get("secret/login")["data"], json!({"a": "MQ=="}));
    assert_eq!(sandbox.run("status --run-id same -o json").exits(0).report()["resources"].as_array().unwrap().len(), 4);

    sandbox.deploy(&[idle_deployment("web")], "").exits(0);
    assert_eq!(sandbox.get("deploy/web")["spec"]["strategy"]["type"], "RollingUpdate");
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_that_is_still_terminating_is_waited_for() {
    let sandbox = Sandbox::new();
    sandbox.given(&[config_map("settings").with("/metadata/finalizers", json!(["example.com/hold"]))]);
    sandbox.kubectl("delete configmap/settings --wait=false");
    at_the_deadline(2, &["check its finalizers"], |deadline| sandbox.deploy(&[config_map("settings")], deadline))
        .exits(3);

    let deploy = sandbox
        .start_deploy(&[config_map("settings")], "")
        .until_it_says("Waiting for configmap/settings to finish being deleted");
    sandbox.kubectl(r#"patch configmap/settings --type=merge -p {"metadata":{"finalizers":null}}"#);
    deploy.finish().exits(0).says("configmap/settings created");
}

#[test]
#[ignore = "needs a cluster"]
fn a_server_warning_is_shown_once() {
    let sandbox = Sandbox::new();
    let outdated =
        |name| idle_deployment(name).with("/spec/template/spec/nodeSelector/beta.kubernetes.io~1os", "linux");
    let outcome = sandbox.deploy(&[outdated("a"), outdated("b")], "");
    assert_eq!(outcome.exits(0).stderr.matches("deprecated").count(), 1, "{}", outcome.stderr);
}

#[test]
#[ignore = "needs a cluster"]
fn a_field_leaves_with_the_manifest_though_other_kubectl_commands_have_touched_it() {
    let sandbox = Sandbox::new();
    let web = |name: &str, env: &[&str]| {
        let env: Vec<_> = env.iter().map(|name| json!({"name": name, "value": "x"})).collect();
        idle_deployment(name).with(&format!("{CONTAINER}/env"), env)
    };
    let ends_with = |new: Value, env: Value| {
        let name = format!("deployment/{}", new["metadata"]["name"].as_str().unwrap());
        sandbox.deploy(std::slice::from_ref(&new), "").exits(0).says(&format!("{name} configured"));
        assert_eq!(sandbox.get(&name).pointer(CONTAINER).unwrap()["env"], env, "{name}");
        sandbox.deploy(&[new], "").exits(0).says(&format!("{name} unchanged"));
    };
    let only_a = || json!([{"name": "A", "value": "x"}]);

    sandbox.manifests("old.yaml", &[web("created", &["A", "B"])]);
    sandbox.kubectl("create -f old.yaml");
    sandbox.kubectl("apply -f old.yaml");
    sandbox.deploy(&[web("created", &["A"])], "--dry-run=server").exits(0).says("configured (dry run)");
    ends_with(web("created", &["A"]), only_a());

    // What was only ever set by hand stays.
    sandbox.given(&[web("set", &["A"])]);
    sandbox.kubectl("set env deploy/set B=x OWN=x");
    sandbox.given(&[web("set", &["A", "B"])]);
    ends_with(web("set", &["A"]), json!([{"name": "A", "value": "x"}, {"name": "OWN", "value": "x"}]));

    let from_field =
        json!([{"name": "A", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}}]);
    sandbox.given(&[web("hot", &["A"])]);
    sandbox.kubectl("set env deploy/hot A=hot");
    ends_with(web("hot", &[]).with(&format!("{CONTAINER}/env"), from_field.clone()), from_field.clone());

    let probed = |env, handler: &str| web("undone", env).with(&format!("{CONTAINER}/livenessProbe/{handler}/port"), 80);
    sandbox.deploy(&[probed(&["A", "B"], "httpGet")], "").exits(0);
    sandbox.deploy(&[probed(&["A"], "tcpSocket")], "").exits(0);
    sandbox.kubectl("rollout undo deploy/undone");
    ends_with(probed(&["A"], "tcpSocket"), only_a());

    sandbox.kubectl("set env deploy/created A=hot");
    let clash = sandbox.deploy(&[web("created", &[]).with(&format!("{CONTAINER}/env"), from_field)], "");
    clash.exits(2).says("clashes with a field that kubectl-create or kubectl-set set");
}

#[test]
#[ignore = "needs a cluster"]
fn a_service_account_leaves_with_the_manifest() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[idle_deployment("web").with("/spec/template/spec/serviceAccountName", "old")], "").exits(0);
    sandbox.deploy(&[idle_deployment("web")], "").exits(0).says("configured");
    assert_eq!(sandbox.get("deploy/web")["spec"]["template"]["spec"]["serviceAccountName"], Value::Null);
}

#[test]
#[ignore = "needs a cluster"]
fn an_unchanged_deploy_keeps_what_others_have_added_and_the_mark_of_a_restart() {
    let sandbox = Sandbox::new();
    let objects = [secret(json!({"mine": "1"})), idle_deployment("web")];
    sandbox.deploy(&objects, "").exits(0);
    sandbox.manifests("more.yaml", &[object("v1", "Secret", "login").with("/data/theirs", "Mg==")]);
    sandbox.kubectl("apply --server-side -f more.yaml");
    for time in ["first", "second"] {
        let restarted = json!({}).with("/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt", time);
        sandbox.kubectl(&format!("patch deploy/web --field-manager=kubectl-rollout -p {restarted}"));
        sandbox.run("status deployment/web").exits(0);
    }
    sandbox.kubectl("rollout undo deploy/web");
    sandbox.run("status deployment/web").exits(0);
    sandbox.deploy(&objects, "").exits(0).never_says("configured");
    assert_eq!(sandbox.get("secret/login")["data"]["theirs"], "Mg==");

    // Now the undo alone brings the mark back, and so is its only owner.
    sandbox.kubectl(r#"patch deploy/web -p {"spec":{"template":{"metadata":{"annotations":null}}}}"#);
    sandbox.run("status deployment/web").exits(0);
    sandbox.kubectl("rollout undo deploy/web");
    sandbox.deploy(&objects, "").exits(0).never_says("configured");
    assert!(sandbox.get("deploy/web")["spec"]["template"].to_string().contains("restartedAt"));
}

#[test]
#[ignore = "needs a cluster"]
fn of_a_repeated_env_name_the_container_gets_the_last_value_whoever_applied_it_before() {
    let sandbox = Sandbox::new();
    let env = json!([{"name": "MODE", "value": "base"}, {"name": "MODE", "value": "extra"}]);
    let web = |name| deployment(name, server("true").with("/env", env.clone()));
    sandbox.given(&[web("old")]);
    let objects = [web("old"), web("new")];
    sandbox.deploy(&objects, "").exits(0).says("containers[0].env sets MODE more than once; the last value is used");
    for name in ["old", "new"] {
        assert_eq!(sandbox.get(&format!("deploy/{name}")).pointer(CONTAINER).unwrap()["env"], json!([env[1]]));
    }
    sandbox.deploy(&objects, "").exits(0).never_says("configured");
}
