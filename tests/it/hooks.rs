//! Other tools' hooks among the manifests.

use serde_json::{Value, json};

use crate::support::{Folder, Sandbox, objects::*};

fn helm_hook(object: Value, events: &str) -> Value {
    object.with("/metadata/annotations/helm.sh~1hook", events)
}

#[test]
fn render_leaves_out_what_is_never_applied_and_points_out_the_other_hooks() {
    // Charts give one name to an account for installing and to another for uninstalling.
    let account = |events| helm_hook(object("v1", "ServiceAccount", "hooks"), events);
    let outcome = Folder::new().pipe(format!("{}\n{}", account("pre-delete"), account("pre-install")), "render -f -");
    assert_eq!(outcome.rendered_at("/metadata/annotations/helm.sh~1hook"), ["pre-install"]);
    assert!(outcome.stderr.contains("<stdin>:1: serviceaccount/hooks is skipped, as it is a Helm hook for pre-delete"));
    outcome
        .says("<stdin>:2: serviceaccount/hooks: this is a Helm hook for pre-install, and is applied")
        .says("[HelmHook]");
}

#[test]
fn a_deploy_of_nothing_but_skipped_hooks_is_bad_input() {
    let test = helm_hook(pod("test", container("true")), "test");
    Folder::new().pipe(test.to_string(), "deploy -f -").exits(2).says("no objects").says("pod/test is skipped");
}

#[test]
#[ignore = "needs a cluster"]
fn hooks_for_other_events_are_listed_and_neither_applied_nor_looked_for() {
    let sandbox = Sandbox::new();
    let test = helm_hook(pod("test", container("true")), "test").with("/spec/restartPolicy", "Never");
    let objects = [
        config_map("settings"),
        helm_hook(job(container("true")), "pre-delete"),
        test.clone(),
        config_map("alarm").with("/metadata/annotations/argocd.argoproj.io~1hook", "SyncFail"),
    ];
    let outcome = sandbox.deploy(&objects, "-q -o json --run-id a");
    outcome.exits(0).says("Skipped as a Helm hook for pre-delete: job/migrate\n");
    let report = outcome.report();
    let skipped: Vec<_> = report["skipped"].as_array().unwrap().iter().map(|skipped| &skipped["name"]).collect();
    assert_eq!(json!(skipped), json!(["migrate", "test", "alarm"]));
    assert_eq!(sandbox.kubectl("get job/migrate pod/test configmap/alarm --ignore-not-found"), "");
    sandbox.run("status --run-id a").exits(0);
    sandbox.run("status -f all.yaml").exits(0).says("Skipped as an Argo CD hook for SyncFail: configmap/alarm");

    sandbox.given(&[test]);
    sandbox.run("status -f given.yaml").exits(0).says("pod/test is ready");
}
