//! `--prune`, `delete` and `--create-namespace`. What they must never delete is in `data_loss.rs`.

use serde_json::json;

use crate::support::{
    Running, Sandbox, at_the_deadline,
    objects::*,
    proxy::{Fault, Proxy},
};

const PRUNE: &str = "--app shop --prune";

#[test]
#[ignore = "needs a cluster"]
fn what_has_left_is_listed_and_pruned_only_on_request_and_after_a_stable_run() {
    let sandbox = Sandbox::new();
    let install_only = helm_hook(config_map("seed"), "pre-install");
    sandbox
        .deploy(&[idle_deployment("old"), install_only.clone(), service("web")], "--app shop --run-id same")
        .exits(0);
    let release = [install_only, service("web")];
    sandbox.deploy(&release, "--app shop").exits(0).says("not deleted without --prune: deployment/old\n");
    sandbox.deploy(&release, &format!("{PRUNE} --dry-run")).exits(0).says("deployment/old deleted (dry run)");
    let report = sandbox.run(&format!("diff -f all.yaml {PRUNE} --exit-code -o json")).exits(1).report();
    assert_eq!((&report["deletions"][0]["name"], &report["deletions"][0]["state"]), (&json!("old"), &json!("due")));
    sandbox.deploy(&[&release[..], &[failing_check()]].concat(), PRUNE).exits(1).says("Not pruned: deployment/old");

    sandbox
        .deploy(&release, &format!("{PRUNE} --run-id same"))
        .exits(0)
        .says("deployment/old deleted")
        .says("job/check deleted");
    assert!(!sandbox.exists("deployment/old") && sandbox.exists("configmap/seed"));
    sandbox.run("status --run-id same").exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn pruning_most_of_an_app_or_another_modules_objects_is_refused() {
    let sandbox = Sandbox::new();
    let many: Vec<_> = (0..8).map(|number| config_map(&format!("c{number}"))).collect();
    sandbox.deploy(&many, PRUNE).exits(0);
    sandbox.deploy(&many[..1], PRUNE).exits(2).says("would delete 7 of the app's 8 objects").says("[MassDeletion]");
    sandbox.deploy(&many[..1], &format!("{PRUNE} --allow MassDeletion -q")).exits(0).says("Deleted: configmap/c1, ");

    let module = |name: &str| {
        sandbox.manifests(&format!("{name}.yaml"), &[config_map(name)]);
        object("skaffold/v4beta11", "Config", name).with("/manifests/rawYaml", json!([format!("{name}.yaml")]))
    };
    sandbox.manifests("skaffold.yaml", &[module("api"), module("web")]);
    sandbox.run(&format!("deploy {PRUNE}")).exits(0);
    // A deploy of the one module in between does not make it the usual choice.
    sandbox.run("deploy --app shop -m api").exits(0);
    sandbox.run(&format!("deploy {PRUNE} -m api")).exits(2).says("this run has the modules api");
    assert!(sandbox.exists("configmap/web"));

    sandbox.manifests("extra.yaml", &[config_map("extra")]);
    let profile = json!([{"name": "prod", "manifests": {"rawYaml": ["api.yaml", "extra.yaml"]}}]);
    sandbox.manifests("skaffold.yaml", &[module("api").with("/profiles", profile), module("web")]);
    sandbox.run(&format!("deploy {PRUNE} -p prod")).exits(0);
    sandbox.run(&format!("deploy {PRUNE}")).exits(2).says("configmap/extra, which was deployed with the profiles prod");
}

#[test]
#[ignore = "needs a cluster"]
fn pruning_a_services_last_pods_is_refused_and_a_renamed_workload_is_not() {
    let sandbox = Sandbox::new();
    let web = deployment("web", server("true"));
    sandbox.deploy(&[web.clone(), service("web")], "--app shop --stable-for 0").exits(0);
    sandbox.deploy(&[service("web")], PRUNE).exits(2).says("service/web has no pods but those of deployment/web");
    sandbox.deploy(&[named("next", web), service("web")], &format!("{PRUNE} --stable-for 0")).exits(0);
    assert_eq!(sandbox.kubectl("get deployments -o name"), "deployment.apps/next");
    assert_eq!(sandbox.get("pods")["items"].as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn delete_goes_in_reverse_names_the_finalizer_that_blocks_and_never_removes_it() {
    let sandbox = Sandbox::new();
    let late = annotated(config_map("late"), "rollcheck.dev/wave", "1")
        .with("/metadata/finalizers", json!(["example.com/hold"]));
    sandbox.deploy(&[config_map("early"), late], "--app shop").exits(0);
    sandbox.run("delete --app shop --dry-run").exits(0).says("2 objects to delete. Nothing was deleted.");
    let blocked = "Still being deleted: configmap/late: its finalizer example.com/hold has not been cleared";
    at_the_deadline(3, &[blocked], |deadline| sandbox.run(&format!("delete --app shop {deadline}"))).exits(3);
    assert!(sandbox.exists("configmap/early") && sandbox.exists("configmap/late"));

    sandbox.kubectl(r#"patch configmap/late --type=merge -p {"metadata":{"finalizers":null}}"#);
    sandbox.run("delete --app shop -o json").exits(0).report();
    assert!(!sandbox.exists("configmap/early") && sandbox.kubectl("get secrets -o name").is_empty());
}

#[test]
#[ignore = "needs a cluster"]
fn delete_by_manifests_spares_what_is_kept_or_an_apps_and_can_be_repeated() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[config_map("of-app")], "--app shop").exits(0);
    sandbox.given(&[idle_deployment("web"), config_map("kept")]);
    let kept = annotated(config_map("kept"), "helm.sh/resource-policy", "keep");
    sandbox.manifests("all.yaml", &[idle_deployment("web"), kept, config_map("of-app"), unchecked_gizmo("of-no-kind")]);
    sandbox
        .run("delete -f all.yaml")
        .exits(0)
        .says("Kept: configmap/of-app: it belongs to app shop")
        .says("1 object deleted");
    sandbox.run("delete -f all.yaml --allow OtherApp").exits(0).says("configmap/of-app deleted");
    assert!(sandbox.exists("configmap/kept") && !sandbox.exists("deployment/web"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_namespace_goes_with_its_app_only_if_it_was_made_for_that_and_is_empty() {
    let sandbox = Sandbox::without_namespace();
    sandbox.deploy(&[config_map("settings")], "--app shop").exits(2).says("pass --create-namespace");
    sandbox.deploy(&[config_map("settings")], "--app shop --create-namespace --dry-run").exits(0);
    assert!(!sandbox.exists("namespace/$NS"));
    sandbox.deploy(&[config_map("settings")], "--app shop --create-namespace").exits(0);
    sandbox.deploy(&[config_map("blog")], "--app blog --create-namespace").exits(0);
    sandbox.run("delete --app shop --allow DataLoss").exits(0).says("would go with it");
    sandbox.run("delete --app blog").exits(0).never_says("namespace/");

    sandbox.given(&[config_map("stranger")]);
    sandbox.run("delete --app shop").exits(0).says("it still holds configmap/stranger");
    sandbox.run("delete --app shop --allow DataLoss --dry-run").exits(0).says("also deletes: configmap/stranger\n");
    sandbox.kubectl("delete configmap/stranger");
    sandbox.run("delete --app shop").exits(0);
    assert!(!sandbox.exists("namespace/$NS"));
}

#[test]
#[ignore = "needs a cluster"]
fn what_a_new_pod_has_begun_to_use_stays_and_so_does_its_namespace() {
    let sandbox = Sandbox::new();
    let reader = || reading("settings", server("true"));
    let held = annotated(config_map("held"), "rollcheck.dev/wave", "1")
        .with("/metadata/finalizers", json!(["example.com/hold"]));
    let release = [object("v1", "Namespace", "$NS"), config_map("settings"), deployment("web", reader()), held];
    sandbox.deploy(&release, "--stable-for 0").exits(0);

    let delete = Running::start(&mut sandbox.rollcheck("delete -f all.yaml --allow DataLoss"))
        .until_it_says("Waiting for configmap/held to go");
    sandbox.given(&[pod("latecomer", reader())]);
    sandbox.kubectl(r#"patch configmap/held --type=merge -p {"metadata":{"finalizers":null}}"#);
    delete.finish().exits(0).says("pod/latecomer uses it").says("configmap/settings would go with it");
    assert!(sandbox.exists("configmap/settings") && !sandbox.exists("deployment/web"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_kind_that_is_deleted_while_a_namespace_is_looked_into_does_not_keep_that() {
    let (sandbox, other) = (Sandbox::without_namespace(), Sandbox::new());
    other.remove_afterwards("crd/gizmos.$NS.example.com");
    other.deploy(&[definition("$NS.example.com", "Gizmo", anything())], "").exits(0);
    sandbox.deploy(&[config_map("settings")], "--app shop --create-namespace").exits(0);

    // Discovery names the kind once, and the server does not serve it.
    let (proxy, version) = (Proxy::new(&sandbox), format!("{}.example.com/v1", other.namespace));
    let gone =
        json!({"name": "relics", "singularName": "", "kind": "Relic", "namespaced": true, "verbs": ["list", "watch"]});
    let mut outdated = Some(json!({"groupVersion": version, "resources": [gone]}).to_string());
    proxy.inject(move |request| outdated.take_if(|_| request.line.contains(&version)).map_or(Fault::None, Fault::Body));
    sandbox.run("delete --app shop").exits(0).never_says("cannot be read");
    assert!(proxy.count(|request| request.line.contains("/relics")) > 0 && !sandbox.exists("namespace/$NS"));
}
