//! Makes a Job of each of a config's `verify` tests, as `skaffold verify` does.
//!
//! The section is read only under `--verify`, so that nothing in it can stop a deploy that does not ask for tests.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::config::Config;
use crate::{
    manifests::reader::Reader,
    model::{InputError, Kind, Manifest, annotations::PHASE, items, timing::Phase},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Test {
    name: String,
    /// In seconds.
    timeout: Option<u32>,
    container: Map<String, Value>,
    execution_mode: Option<ExecutionMode>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ExecutionMode {
    local: Option<Value>,
    kubernetes_cluster: Option<InCluster>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct InCluster {
    /// A JSON merge patch for the Job.
    overrides: Option<String>,
    job_manifest_path: Option<String>,
}

pub fn add_tests(reader: &mut Reader, config: &Config) {
    if !config.json["verify"].is_array() && !config.json["verify"].is_null() {
        return reader.errors.push(config.error("verify", "verify must be a list"));
    }
    for (index, test) in items(&config.json, "/verify").iter().enumerate() {
        let origin = config.lines.of(&format!("verify.{index}"));
        let name = test["name"].as_str().map_or_else(|| format!("verify[{index}]"), |name| format!("the test {name}"));
        let job = job_for(test, config).map_err(|fault| origin.error(format!("{name} {fault}")));
        if let Some(object) = reader.check(job) {
            reader.manifests.push(Manifest { origin, object });
        }
    }
}

fn job_for(test: &Value, config: &Config) -> Result<Value, String> {
    let test = Test::deserialize(test).map_err(|error| format!("cannot be read: {error}"))?;
    let mode = test.execution_mode.as_ref().filter(|mode| mode.local.is_none());
    let in_cluster = mode.and_then(|mode| mode.kubernetes_cluster.as_ref()).ok_or(
        "runs in local Docker, which is not supported; set its executionMode to kubernetesCluster: {}, or run it with \
         `skaffold verify`",
    )?;

    let mut job = match &in_cluster.job_manifest_path {
        Some(path) => {
            read_job(config, path).map_err(|error| format!("has a jobManifestPath that is of no use: {error}"))?
        }
        None => json!({"apiVersion": "batch/v1", "kind": "Job", "spec": {"backoffLimit": 0}}),
    };
    let containers = [container_for(&test, &job)];
    let spec = json!({"template": {"spec": {"restartPolicy": "Never", "containers": containers}}});
    json_patch::merge(&mut job, &json!({"metadata": {"name": test.name}, "spec": spec}));
    if let Some(seconds) = test.timeout.filter(|seconds| *seconds > 0) {
        job["spec"]["activeDeadlineSeconds"] = seconds.into();
    }
    if let Some(overrides) = in_cluster.overrides.as_deref().filter(|overrides| !overrides.is_empty()) {
        let patch: Map<_, _> = serde_json::from_str(overrides)
            .map_err(|error| format!("has overrides that are no JSON object: {error}"))?;
        json_patch::merge(&mut job, &patch.into());
    }
    json_patch::merge(&mut job, &json!({"metadata": {"annotations": {PHASE: Phase::Verify}}}));
    Ok(job)
}

fn read_job(config: &Config, path: &str) -> Result<Value, InputError> {
    let (mut reader, path) = (Reader::default(), config.base.join(path));
    reader.file(&path);
    match (reader.errors.into_iter().next(), &reader.manifests[..]) {
        (Some(error), _) => Err(error),
        (None, [only]) if only.known_kind() == Kind::Job => Ok(only.object.clone()),
        (None, _) => Err(InputError::general(format!("{} must hold one Job", path.display()))),
    }
}

/// The Job's container of the same name keeps all but what it runs, and its variables come first.
fn container_for(test: &Test, job: &Value) -> Value {
    let own = Value::from(test.container.clone());
    let namesake = items(job, "/spec/template/spec/containers").iter().find(|other| other["name"] == own["name"]);
    let mut container = namesake.cloned().unwrap_or_default();
    let env = [items(&container, "/env"), items(&own, "/env")].concat();
    json_patch::merge(&mut container, &json!({"command": null, "args": null}));
    json_patch::merge(&mut container, &own);
    if !env.is_empty() {
        container["env"] = env.into_iter().map(with_text_value).collect();
    }
    container
}

/// Skaffold takes a number or a boolean for a string, and Kubernetes does not.
fn with_text_value(mut variable: Value) -> Value {
    if variable["value"].is_number() || variable["value"].is_boolean() {
        variable["value"] = variable["value"].to_string().into();
    }
    variable
}
