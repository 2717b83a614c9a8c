//! Flags, variables, help and its other forms.

use crate::support::{Folder, Outcome, Sandbox, objects::*, rendered};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("all.yaml", rendered::config_map("settings"));
    folder
}

#[test]
fn a_flag_beats_its_variable_which_beats_skaffolds_and_empty_means_unset() {
    let folder = folder();
    let namespace = |flags: &str, own: &str| {
        let mut command = folder.rollcheck(&format!("render -f all.yaml {flags}"));
        command.env("SKAFFOLD_NAMESPACE", "skaffold").env("ROLLCHECK_NAMESPACE", own).env("ROLLCHECK_RUN_ID", "");
        Outcome::of(&mut command).rendered_at("/metadata/namespace").remove(0)
    };
    assert_eq!([namespace("-n flag", "own"), namespace("", "own"), namespace("", "")], ["flag", "own", "skaffold"]);
}

#[test]
fn a_pinned_skaffold_run_id_is_the_run_id() {
    let folder = folder();
    let outcome = Outcome::of(
        folder.rollcheck("render -f all.yaml").env("SKAFFOLD_LABEL", "team=shop,skaffold.dev/run-id=pinned"),
    );
    assert_eq!(outcome.rendered_at("/metadata/labels/rollcheck.dev~1run-id"), ["pinned"]);
    assert_eq!(outcome.rendered_at("/metadata/labels/team"), ["shop"]);
}

#[test]
#[ignore = "needs a cluster"]
fn skaffolds_variables_choose_the_profile_the_context_and_tolerance() {
    let sandbox = Sandbox::new();
    sandbox.write("kubeconfig", sandbox.admin_config().with("/current-context", "absent").to_string());
    sandbox.manifests("paused.yaml", &[deployment("web", server("true")).with("/spec/paused", true)]);
    let profile =
        "profiles: [{name: ci, manifests: {rawYaml: [paused.yaml]}, deploy: {statusCheckDeadlineSeconds: 6}}]";
    sandbox.write("skaffold.yaml", format!("apiVersion: skaffold/v4beta11\nkind: Config\n{profile}\n"));
    let mut deploy = sandbox.rollcheck("deploy");
    deploy
        .env("SKAFFOLD_PROFILE", "ci")
        .env("SKAFFOLD_KUBE_CONTEXT", "test")
        .env("SKAFFOLD_TOLERATE_FAILURES_UNTIL_DEADLINE", "true");
    Outcome::of(&mut deploy).exits(3).says("is paused");
    Outcome::of(deploy.env("ROLLCHECK_TOLERATE_FAILURES_UNTIL_DEADLINE", "false")).exits(1);
}

#[test]
fn bad_values_name_their_flag() {
    let folder = folder();
    for flag in [
        "--run-id=a/b",
        "--deadline=0",
        "--grace=soon",
        "--namespace=Shop",
        "--label=a=b/c",
        "--max-restarts=x",
        "--fail-fast=maybe",
    ] {
        folder.run(&format!("deploy -f all.yaml {flag}")).exits(2).says(flag.split('=').next().unwrap());
    }
}

#[test]
fn bad_annotations_are_bad_input() {
    let folder = Folder::new();
    let render = |object: serde_json::Value| folder.pipe(object.to_string(), "render -f -");
    for (name, value) in [
        ("skip", "yes"),
        ("grace", "soon"),
        ("max-restarts", "-1"),
        ("ready-when", "Ready"),
        ("ready-when", "jsonpath={.a[}=b"),
        ("skipp", "true"),
    ] {
        let annotated = config_map("a").with(&format!("/metadata/annotations/rollcheck.dev~1{name}"), value);
        render(annotated).exits(2).says(&format!("<stdin>:1: configmap/a: annotation rollcheck.dev/{name}"));
    }
    render(idle_deployment("a").with("/spec/template/metadata/annotations/rollcheck.dev~1skip", "true"))
        .exits(2)
        .says("not in its pod template");
}

#[test]
fn help_completions_and_the_man_page_know_the_flags() {
    let folder = Folder::new();
    folder
        .run("deploy --help")
        .exits(0)
        .says("Waiting:")
        .says("Examples:")
        .says("5  superseded")
        .says("ROLLCHECK_DEADLINE");
    for shell in ["bash", "zsh", "fish"] {
        folder.run(&format!("completions {shell}")).exits(0).says("wait-for-old-pods");
    }
    folder.run("man").exits(0).says(".TH rollcheck 1").says(r"wait\-for\-old\-pods");
}

#[test]
#[ignore = "needs kubectl"]
fn linked_as_a_plugin_it_runs_through_kubectl() {
    let folder = folder();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rollcheck"), folder.path().join("kubectl-rollcheck")).unwrap();
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let kubectl = |args: &str| Outcome::of(folder.command("kubectl").env("PATH", &path).args(args.split(' ')));
    assert_eq!(kubectl("rollcheck render -f all.yaml").rendered_names(), ["settings"]);
    kubectl("rollcheck deploy --help").says("Usage: kubectl rollcheck deploy");
}
