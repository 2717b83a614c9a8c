//! Runs the steps of action.yml as a runner would.

use std::{path::Path, process::Command};

use serde_json::Value;

use super::{Folder, Outcome};

pub fn definition() -> Value {
    serde_saphyr::from_str(include_str!("../../../action.yml")).unwrap()
}

/// The inputs of each step of a workflow that uses the action.
pub fn uses_in(workflow: &str) -> Vec<Value> {
    let workflow: Value = serde_saphyr::from_str(workflow).unwrap();
    let steps = workflow["jobs"].as_object().unwrap().values().flat_map(|job| job["steps"].as_array().unwrap());
    steps.filter(|step| step["uses"] == "OWNER/rollcheck@VERSION").map(|step| step["with"].clone()).collect()
}

impl Folder {
    /// A step with the variables that it takes from the inputs. The runner's files are `output`, `summary` and `path`.
    pub fn action_step(&self, index: usize, inputs: &Value) -> Command {
        let action = definition();
        assert!(inputs.as_object().unwrap().keys().all(|name| action["inputs"].get(name).is_some()), "{inputs}");
        let step = &action["runs"]["steps"][index];
        let mut shell = self.command("bash");
        shell.args(["-eo", "pipefail", "-c", step["run"].as_str().unwrap()]);
        shell.env("GITHUB_ACTIONS", "true").env("GITHUB_ACTION_PATH", env!("CARGO_MANIFEST_DIR"));
        shell.env("RUNNER_TEMP", self.path());
        for (variable, file) in
            [("GITHUB_OUTPUT", "output"), ("GITHUB_STEP_SUMMARY", "summary"), ("GITHUB_PATH", "path")]
        {
            shell.env(variable, self.write(file, ""));
        }
        for (variable, expression) in step["env"].as_object().unwrap() {
            let Some(input) = expression.as_str().unwrap().strip_prefix("${{ inputs.") else { continue };
            let input = input.trim_end_matches(" }}");
            match inputs.get(input).or(action["inputs"][input].get("default")) {
                Some(Value::String(text)) => shell.env(variable, text),
                other => shell.env(variable, other.map(Value::to_string).unwrap_or_default()),
            };
        }
        shell
    }

    /// The step that runs rollcheck. That is the built one, unless the folder has one in `bin`.
    pub fn run_action(&self, inputs: &Value, job_variables: &[(&str, &str)]) -> Outcome {
        let built = Path::new(env!("CARGO_BIN_EXE_rollcheck")).parent().unwrap();
        let path = format!("{}/bin:{}:{}", self.path().display(), built.display(), std::env::var("PATH").unwrap());
        Outcome::of(self.action_step(1, inputs).envs(job_variables.iter().copied()).env("PATH", path))
    }
}
