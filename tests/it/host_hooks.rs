//! A Skaffold config's commands on this machine, and other programs that hang.

use serde_json::json;

use crate::support::{Folder, Running, Sandbox, at_the_deadline, objects::*, wait_for_end_of, wait_until};

/// Leaves a child of its own running, whose id it writes down.
const HANG: &str = "sleep 9999 & echo $! >child; echo started; wait";

fn with_hooks(sandbox: &Sandbox, before: &str, after: &str) {
    let hook = |script: &str| json!({"host": {"command": ["sh", "-c", script]}});
    let elsewhere = json!({"host": {"command": ["absent"], "os": ["windows"]}});
    let hooks = json!({"before": [elsewhere, hook(before)], "after": [hook(after)]});
    sandbox.config(&format!("manifests: {{rawYaml: [all.yaml]}}\ndeploy: {{kubectl: {{hooks: {hooks}}}}}"));
}

#[test]
#[ignore = "needs a cluster"]
fn hooks_run_around_a_deploy_with_skaffolds_variables_and_never_for_a_preview() {
    let sandbox = Sandbox::without_namespace();
    sandbox.manifests("all.yaml", &[config_map("settings"), secret(json!({"password": "hunter2-of-prod"}))]);
    let variables = "$SKAFFOLD_RUN_ID $SKAFFOLD_KUBE_CONTEXT $SKAFFOLD_DEFAULT_REPO $(basename $SKAFFOLD_WORK_DIR)";
    let after = format!("echo {variables} $(kubectl get configmap settings -o name) hunter2-of-prod");
    with_hooks(&sandbox, "touch ran; kubectl create namespace $SKAFFOLD_NAMESPACES", &after);
    for preview in ["render", "diff --create-namespace", "deploy --dry-run --create-namespace"] {
        sandbox.run(preview).exits(0);
    }
    assert!(!sandbox.path().join("ran").exists());
    let folder = sandbox.path().file_name().unwrap().display();
    let outcome = sandbox.run("deploy --run-id a -d registry.test");
    outcome.exits(0).says(&format!("[hook] a test registry.test {folder} configmap/settings [redacted]"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_hook_that_fails_stops_the_run_or_undoes_it() {
    let sandbox = Sandbox::new();
    sandbox.given(&[config_map("settings")]);
    sandbox.manifests("all.yaml", &[config_map("settings").with("/data/mode", "b")]);
    with_hooks(&sandbox, "echo locked; exit 3", "true");
    sandbox.run("deploy -q").exits(1).says("the before hook `sh` (skaffold.yaml:4) has failed").says("> locked");
    with_hooks(&sandbox, "true", "exit 3");
    sandbox.run("deploy --rollback-on-failure").exits(1).says("the after hook `sh`").says("Rolled back in");
    assert_eq!(sandbox.get("configmap/settings")["data"]["mode"], "a");
    sandbox.run("deploy").exits(1).says("a hook after it has not passed");
}

#[test]
#[ignore = "needs a cluster"]
fn a_hook_that_hangs_is_ended_with_all_that_it_started() {
    let sandbox = Sandbox::new();
    sandbox.manifests("all.yaml", &[config_map("settings")]);
    with_hooks(&sandbox, HANG, "true");
    at_the_deadline(2, &["] started", "was still running at the deadline"], |deadline| {
        sandbox.run(&format!("deploy {deadline}"))
    })
    .exits(3);
    wait_for_end_of(&sandbox.read("child"));
    assert!(!sandbox.exists("configmap/settings"));
}

#[test]
fn a_renderer_that_hangs_is_ended_with_the_run() {
    for (program, source) in [("kustomize", "kustomize: {}"), ("helm", "helm: {releases: [{name: a, chartPath: .}]}")] {
        let folder = Folder::new();
        folder.write("kustomization.yaml", "");
        folder.write("skaffold.yaml", format!("apiVersion: skaffold/v4beta11\nkind: Config\nmanifests: {{{source}}}"));
        folder.write("child", "");
        folder.script(&format!("bin/{program}"), HANG);
        let running = Running::start(&mut folder.rollcheck("render"));
        wait_until("it runs", || folder.read("child").ends_with('\n'));
        running.signal("TERM");
        running.finish().exits(143);
        wait_for_end_of(&folder.read("child"));
    }
}
