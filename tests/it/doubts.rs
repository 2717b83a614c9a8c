//! Doubts and refusals, `--allow` and `--strict`.

use serde_json::{Value, json};

use crate::support::{Folder, Outcome, Sandbox, objects::*};

fn with_repeated_env(name: &str) -> Value {
    let env = json!([{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]);
    idle_deployment(name).with("/spec/template/spec/containers/0/env", env)
}

fn allowing(object: Value, codes: &str) -> Value {
    object.with("/metadata/annotations/rollcheck.dev~1allow", codes)
}

#[test]
#[ignore = "needs a cluster"]
fn a_doubt_is_a_warning_that_the_final_report_repeats() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.deploy(&[with_repeated_env("web")], "");
    let doubt = outcome.exits(0).stderr.trim_end();
    assert!(doubt.starts_with("Warning: all.yaml:2: deployment/web: ") && doubt.ends_with("[RepeatedEnv]"), "{doubt}");
    assert_eq!(outcome.stdout.lines().rev().nth(1), Some(doubt));
    assert_eq!(sandbox.run("deploy -f all.yaml -q").text().matches("[RepeatedEnv]").count(), 1);

    let report = sandbox.run("deploy -f all.yaml -o json").report();
    let finding = &report["findings"][0];
    assert_eq!([&finding["code"], &finding["severity"], &finding["object"]["name"]], ["RepeatedEnv", "doubt", "web"]);
    assert_eq!(report["warnings"], json!([doubt.strip_prefix("Warning: ")]));
    Outcome::of(sandbox.rollcheck("deploy -f all.yaml").env("GITHUB_ACTIONS", "true"))
        .says("::warning file=all.yaml,line=2,");
}

#[test]
#[ignore = "needs a cluster"]
fn strict_refuses_each_doubt_that_neither_a_flag_nor_its_own_object_allows() {
    let sandbox = Sandbox::new();
    let objects = [allowing(with_repeated_env("known"), "HelmHook, RepeatedEnv"), with_repeated_env("web")];
    sandbox
        .deploy(&objects, "--strict --allow HelmHook")
        .exits(2)
        .says("Warning: all.yaml:2: deployment/known")
        .says("Error: all.yaml:4: deployment/web")
        .says("pass --allow RepeatedEnv")
        .says("Nothing was applied.");
    assert_eq!(sandbox.kubectl("get deployments,configmaps -l rollcheck.dev/run-id -o name"), "");
    sandbox.deploy(&objects, "--strict --allow HelmHook,RepeatedEnv").exits(0).says("[RepeatedEnv]");
}

#[test]
#[ignore = "needs a cluster"]
fn a_refusal_that_is_allowed_becomes_a_warning() {
    let sandbox = Sandbox::new();
    for (flags, annotation, refused) in [("--allow FieldTakeover", "", 2), ("--validate=false", "FieldTakeover", 4)] {
        sandbox.deploy(&[config_map("settings")], "").exits(0);
        sandbox.kubectl(r#"patch configmap/settings --field-manager=hotfix -p {"data":{"mode":"b"}}"#);
        let validate = if refused == 4 { flags } else { "" };
        sandbox
            .deploy(&[config_map("settings")], &format!("--force-conflicts=false {validate}"))
            .exits(refused)
            .says("[FieldTakeover]");
        assert_eq!(sandbox.get("configmap/settings")["data"]["mode"], "b");
        let allowed = [allowing(config_map("settings"), annotation)];
        sandbox.deploy(&allowed, &format!("--force-conflicts=false {flags}")).exits(0).says("Warning: all.yaml:2");
        assert_eq!(sandbox.get("configmap/settings")["data"]["mode"], "a");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn what_the_server_warns_of_is_one_doubt_for_all_its_objects() {
    let sandbox = Sandbox::new();
    sandbox.kubectl("label namespace $NS pod-security.kubernetes.io/warn=restricted");
    let objects = ["a", "b", "c", "d"].map(idle_deployment);
    sandbox.deploy(&objects, "--strict").exits(2).says("would violate PodSecurity");
    let outcome = sandbox.deploy(&objects, "");
    assert_eq!(
        outcome.exits(0).says("deployment/c, all.yaml:8: deployment/d: would violate").stderr.lines().count(),
        1
    );
}

#[test]
fn a_refusal_needs_no_cluster() {
    let folder = Folder::new();
    let manifest = with_repeated_env("web").to_string();
    folder.pipe(&manifest, "deploy -f - --strict").exits(2).says("[RepeatedEnv]");
    folder.pipe(&manifest, "diff -f -").exits(4).says("[RepeatedEnv]");
}

#[test]
fn an_unknown_code_is_bad_input_that_lists_the_known_ones() {
    let folder = Folder::new();
    folder.run("deploy -f - --allow Everything").exits(2).says("--allow").says("RepeatedEnv");
    let manifest = allowing(config_map("a"), "RepeatedEnvs").to_string();
    folder
        .pipe(manifest, "render -f -")
        .exits(2)
        .says("<stdin>:1: configmap/a: each code in annotation rollcheck.dev/allow");
}

#[test]
#[ignore = "needs a cluster"]
fn the_server_warns_of_an_object_in_a_new_namespace_too() {
    let sandbox = Sandbox::without_namespace();
    let outdated = service("web").with("/metadata/annotations/service.kubernetes.io~1topology-aware-hints", "auto");
    sandbox.deploy(&[object("v1", "Namespace", "$NS"), outdated], "--strict").exits(2).says("[ServerWarning]");
}

#[test]
#[ignore = "needs a cluster"]
fn a_value_that_stays_is_no_takeover() {
    let sandbox = Sandbox::new();
    let env = json!([{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
    let web = idle_deployment("web")
        .with("/spec/template/spec/containers/0/env", env)
        .with("/spec/template/spec/containers/0/resources", json!({"limits": {"cpu": 0.5}}));
    sandbox.manifests("all.yaml", std::slice::from_ref(&web));
    sandbox.kubectl("apply --server-side -f all.yaml");
    sandbox.deploy(&[web], "--strict --force-conflicts=false").exits(0).never_says("FieldTakeover");
}
