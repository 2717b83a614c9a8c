//! The `verify` tests of a Skaffold config.

use serde_json::{Value, json};

use crate::support::{Folder, Sandbox, objects::*, rendered};

fn write_config(folder: &Folder, more: Value) {
    let config = json!({"apiVersion": "skaffold/v4beta11", "kind": "Config"});
    let config = more
        .as_object()
        .unwrap()
        .iter()
        .fold(config, |config, (key, value)| config.with(&format!("/{key}"), value.clone()));
    folder.write("skaffold.yaml", config.to_string());
    folder.write("k8s/settings.yaml", rendered::config_map("settings"));
}

fn in_cluster(name: &str, script: &str, how: Value) -> Value {
    json!({"name": name, "container": container(script), "executionMode": {"kubernetesCluster": how}})
}

#[test]
fn a_test_for_local_docker_is_refused_by_name_and_only_when_asked_for() {
    let folder = Folder::new();
    let profile = json!({"name": "ci", "verify": [in_cluster("smoke", "true", json!({}))]});
    write_config(&folder, json!({"verify": [{"name": "lint", "container": container("true")}], "profiles": [profile]}));
    assert_eq!(folder.run("render").rendered_names(), ["settings"]);
    folder.run("deploy --verify").exits(2).says("skaffold.yaml:1: the test lint runs in local Docker");
    assert_eq!(folder.run("render --verify -p ci").rendered_names(), ["settings", "smoke"]);
}

#[test]
fn a_test_takes_its_job_manifest_its_overrides_its_timeout_and_the_built_image() {
    let folder = Folder::new();
    let own = container("false").with("/env", json!([{"name": "A", "value": "a"}])).with("/workingDir", "/tests");
    folder.write("job.yaml", job(own).with("/spec/backoffLimit", 3).to_string());
    let how = json!({"jobManifestPath": "job.yaml", "overrides": r#"{"spec": {"template": {"spec": {"serviceAccountName": "tester"}}}}"#});
    let test = in_cluster("smoke", "true", how)
        .with("/timeout", 30)
        .with("/container/env", json!([{"name": "B", "value": 2}]));
    write_config(&folder, json!({"verify": [test.clone()]}));

    let job = &folder.run("render --verify --images busybox=busybox:1.37").rendered()[1];
    let (spec, pod) = (&job["spec"], &job["spec"]["template"]["spec"]);
    assert_eq!(job["metadata"], json!({"name": "smoke", "annotations": {"rollcheck.dev/phase": "verify"}}));
    assert_eq!(
        json!([spec["backoffLimit"], spec["activeDeadlineSeconds"], pod["serviceAccountName"]]),
        json!([3, 30, "tester"])
    );
    let env = json!([{"name": "A", "value": "a"}, {"name": "B", "value": "2"}]);
    let expected = container("true").with("/image", "busybox:1.37").with("/env", env).with("/workingDir", "/tests");
    assert_eq!(pod["containers"], json!([expected]));

    for (field, fault) in
        [("overrides", "has overrides that are no JSON object"), ("jobManifestPath", "jobManifestPath")]
    {
        write_config(
            &folder,
            json!({"verify": [test.clone().with(&format!("/executionMode/kubernetesCluster/{field}"), "x")]}),
        );
        folder.run("render --verify").exits(2).says("the test smoke").says(fault);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn the_tests_run_last_and_decide_the_verdict() {
    let sandbox = Sandbox::new();
    for (script, code, line) in [(CRASH, 1, "] fatal: no such table"), ("echo passes", 0, "] passes")] {
        write_config(&sandbox, json!({"verify": [in_cluster("smoke", script, json!({}))]}));
        sandbox.run("deploy --verify").exits(code).says("Step 2 of 2: verify").says(line);
    }
}
