//! Deploying over what Helm or `kubectl create` has made.

use serde_json::{Value, json};

use crate::support::{Sandbox, charts::with_each_helm, objects::*};

fn web(container_name: &str) -> Value {
    idle_deployment("web").with("/spec/template/spec/containers/0/name", container_name)
}

fn containers(sandbox: &Sandbox) -> Vec<String> {
    let names = sandbox.kubectl("get deployment web -o jsonpath={.spec.template.spec.containers[*].name}");
    let mut names: Vec<_> = names.split(' ').map(String::from).collect();
    names.sort();
    names
}

#[test]
#[ignore = "needs a cluster"]
fn a_release_of_helms_is_doubted_until_it_is_adopted() {
    with_each_helm(|sandbox| {
        sandbox.chart("shop", &[web("old"), config_map("settings")]);
        sandbox.helm("install shop ./shop");
        let objects = [web("new"), config_map("settings")];
        let refused = sandbox.deploy(&objects, "--strict");
        refused.exits(2).says("Helm's release shop").says("[HelmRelease]");
        refused.says(r#"stays live: spec.template.spec.containers[name="old"]; add it"#).says("[LeftOver]");
        sandbox.run("diff -f all.yaml --adopt --strict").exits(0).says("name: old");

        sandbox.deploy(&objects, "--adopt --strict --app shop").exits(0).says("kubectl delete secrets -n ");
        assert_eq!(containers(sandbox), ["new"]);
        sandbox.deploy(&objects[..1], "--strict --app shop --prune").exits(0).says("configmap/settings deleted");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn defaults_and_a_release_that_helm_has_forgotten_raise_no_doubt() {
    let sandbox = Sandbox::with_helm_3();
    let latest = web("app").with("/spec/template/spec/containers/0/image", "busybox");
    let latest = latest
        .with("/spec/strategy/rollingUpdate/maxSurge", 1)
        .with("/spec/template/spec/serviceAccountName", "default");
    let objects = [latest, service("web"), secret(json!({"password": "of-the-shop"})), autoscaler("web")];
    sandbox.chart("shop", &objects);
    sandbox.helm("install shop ./shop");
    sandbox.kubectl("delete secrets -l owner=helm,name=shop");
    sandbox.deploy(&objects, "").exits(0).never_says("[LeftOver]").never_says("[HelmRelease]");
}

#[test]
#[ignore = "needs a cluster"]
fn what_kubectl_create_set_stays_without_adopt_and_comes_back_with_a_rollback() {
    let sandbox = Sandbox::new();
    sandbox.manifests("created.yaml", &[web("old"), secret(json!({"gone": "hunter2-of-prod", "kept": "x"}))]);
    sandbox.kubectl("create -f created.yaml");
    let objects = [web("new"), secret(json!({"kept": "x"}))];
    sandbox.deploy(&[&objects[..], &[failing_check()]].concat(), "--adopt --rollback-on-failure").exits(1);
    assert_eq!(containers(&sandbox), ["old"]);
    assert!(sandbox.get("secret/login")["data"]["gone"].is_string());

    sandbox.kubectl("delete -f created.yaml");
    sandbox.kubectl("create -f created.yaml");
    sandbox.deploy(&objects, "").exits(0).says("stays live: data.gone;").never_says("hunter2");
    assert_eq!(containers(&sandbox), ["new", "old"]);
    sandbox.deploy(&objects, "--adopt").exits(0).never_says("[LeftOver]");
    assert_eq!(containers(&sandbox), ["new"]);
}
