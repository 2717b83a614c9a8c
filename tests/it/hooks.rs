//! Other tools' hooks among the manifests.

use serde_json::json;

use crate::support::{Folder, Sandbox, objects::*};

#[test]
fn render_leaves_out_what_is_never_applied_and_points_out_an_unknown_event() {
    // Charts give one name to an account for installing and to another for uninstalling.
    let account = |events| helm_hook(object("v1", "ServiceAccount", "hooks"), events);
    let objects = [account("pre-delete"), account("pre-install"), helm_hook(config_map("typo"), "pre-instal")];
    let outcome = Folder::new().pipe(objects.map(|object| object.to_string()).join("\n"), "render -f -");
    assert_eq!(outcome.rendered_at("/metadata/annotations/helm.sh~1hook"), ["pre-install", "pre-instal"]);
    assert!(outcome.stderr.contains("<stdin>:1: serviceaccount/hooks is skipped, as it is a Helm hook for pre-delete"));
    outcome
        .says("<stdin>:3: configmap/typo: this is a Helm hook for pre-instal, and is applied")
        .never_says("<stdin>:2");
}

#[test]
fn a_mistake_in_our_order_is_an_error_and_one_in_another_tools_a_warning() {
    let render =
        |key: &str, value: &str| Folder::new().pipe(annotated(config_map("a"), key, value).to_string(), "render -f -");
    render("rollcheck.dev/phase", "pre")
        .exits(2)
        .says("<stdin>:1: configmap/a: annotation rollcheck.dev/phase must be before,");
    render("rollcheck.dev/wave", "1.5").exits(2).says("rollcheck.dev/wave must be a whole number");
    render("werf.io/weight", "late").exits(0).says("werf.io/weight is no whole number");
    render("config.kubernetes.io/depends-on", "x").exits(0).says("config.kubernetes.io/depends-on is not followed");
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
    sandbox.run("status -f given.yaml").exits(0).says("pod/test is complete");
}

#[test]
#[ignore = "needs a cluster"]
fn an_install_is_taken_up_again_until_it_has_ended_and_then_comes_an_upgrade() {
    let sandbox = Sandbox::new();
    let chart = |password: &str, seed: &str| {
        [
            helm_hook(secret(json!({"password": password})), "pre-install"),
            helm_hook(job(container("echo creates")), "pre-install"),
            helm_hook(job(container("echo alters")), "pre-upgrade"),
            config_map("settings"),
            helm_hook(named("seed", job(container(seed))), "post-install"),
        ]
    };
    sandbox.deploy(&chart("first-one", CRASH), "").exits(1).says("] creates").never_says("] alters");
    sandbox.deploy(&chart("second-one", "echo seeds"), "").exits(0).says("] creates").says("] seeds");
    let upgrade = sandbox.deploy(&chart("third-one", CRASH), "");
    upgrade.exits(0).says("] alters").says("Skipped as a Helm hook for post-install, and this is an upgrade: job/seed");
    assert_eq!(sandbox.get("secret/login")["data"]["password"], "Zmlyc3Qtb25l");
    sandbox.run("status -f all.yaml").exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_hook_of_two_phases_runs_in_both_and_tests_run_only_on_request() {
    let sandbox = Sandbox::new();
    let test = helm_hook(pod("test", container(CRASH)), "test").with("/spec/restartPolicy", "Never");
    let objects = [helm_hook(job(container("true")), "pre-install,pre-upgrade,post-install,post-upgrade"), test];
    sandbox.deploy(&objects, "").exits(0).says("job/migrate is complete").says("job/migrate-after is complete");
    sandbox.run("status -f all.yaml").exits(0).says("job/migrate-after is complete");
    sandbox.deploy(&objects, "--verify").exits(1).says("Step 3 of 3: verify").says("[test] fatal: no such table");
    let mended = [objects[1].clone().with("/spec/containers/0", container("echo passes"))];
    sandbox.deploy(&mended, "--verify").exits(0).says("[test] passes");
}

#[test]
#[ignore = "needs a cluster"]
fn hooks_are_cleaned_up_by_the_job_that_sees_them_end_and_are_judged_even_when_gone() {
    let sandbox = Sandbox::new();
    let deleted = |object, policy| annotated(object, "helm.sh/hook-delete-policy", policy);
    let as_account = |job: serde_json::Value| job.with("/spec/template/spec/serviceAccountName", "hooks");
    let chart = |last: &str| {
        [
            deleted(helm_hook(object("v1", "ServiceAccount", "hooks"), "pre-install,pre-upgrade"), "hook-succeeded"),
            deleted(helm_hook(as_account(job(container("true"))), "pre-install,pre-upgrade"), "hook-succeeded"),
            config_map("settings"),
            in_phase("after", as_account(named("patch", job(container(last)))))
                .with("/spec/ttlSecondsAfterFinished", 0),
        ]
    };
    for (run, last, code) in [("a", "echo patched", 0), ("b", CRASH, 1)] {
        sandbox.deploy(&chart(last), &format!("--run-id {run} --status-check=false")).exits(0);
        assert!(!sandbox.exists("job/migrate") && sandbox.exists("serviceaccount/hooks"));
        sandbox.kubectl(&format!(
            "wait job/patch --timeout=90s --for=condition={}",
            ["complete", "failed"][code as usize]
        ));
        sandbox.run(&format!("status --run-id {run}")).exits(code).says("[patch-");
        sandbox.kubectl("wait job/patch --for=delete --timeout=90s");
        assert_eq!(sandbox.exists("serviceaccount/hooks"), code == 1);
        sandbox.run(&format!("status --run-id {run}")).exits(code);
    }
    sandbox.run("status -f all.yaml").exits(0).says("hooks that are gone or never ran are judged only by --run-id");
}

#[test]
#[ignore = "needs a cluster"]
fn an_install_whose_last_hook_fails_in_another_job_is_taken_up_again() {
    let sandbox = Sandbox::new();
    let chart = |script| [config_map("settings"), helm_hook(job(container(script)), "post-install")];
    // Nobody records how this one ends.
    sandbox.deploy(&chart(CRASH), "--status-check=false").exits(0);
    for (run, script, code) in [("a", CRASH, 1), ("b", "true", 0)] {
        sandbox
            .deploy(&chart(script), &format!("--run-id {run} --status-check=false"))
            .exits(0)
            .says("job/migrate created");
        sandbox.run(&format!("status --run-id {run}")).exits(code);
    }
    sandbox.deploy(&chart(CRASH), "").exits(0).says("this is an upgrade");
}
