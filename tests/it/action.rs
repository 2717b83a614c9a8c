//! What the GitHub action makes of its inputs.

use serde_json::{Map, Value, json};

use crate::support::{Folder, action, rendered};

const NO_FLAGS: [&str; 4] = ["command", "args", "diff-summary", "version"];

fn flag_inputs() -> Vec<String> {
    let action = action::definition();
    action["inputs"].as_object().unwrap().keys().filter(|name| !NO_FLAGS.contains(&name.as_str())).cloned().collect()
}

/// The commands that take a flag, by the reference that is generated from the flags themselves.
fn commands_with(flag: &str) -> Vec<&'static str> {
    let rows = include_str!("../../docs/commands.md").lines().map(|line| line.split('|').collect::<Vec<_>>());
    let names_it = |cell: &str| cell.split([' ', '`', ',', '[']).any(|word| word == format!("--{flag}"));
    rows.filter(|cells| cells.len() > 4 && names_it(cells[1])).flat_map(|cells| cells[3].trim().split(", ")).collect()
}

/// Its rollcheck prints each argument in brackets.
fn with_stand_in() -> Folder {
    let folder = Folder::new();
    folder.script("bin/rollcheck", r#"printf '[%s]' "$@""#);
    folder
}

#[test]
fn every_input_becomes_a_flag_that_exists() {
    let inputs: Map<_, _> = flag_inputs().into_iter().map(|name| (name, json!("a $(b) *"))).collect();
    let outcome = with_stand_in().run_action(&Value::Object(inputs), &[]);
    for name in flag_inputs() {
        outcome.exits(0).says(&format!("[--{name}=a $(b) *]"));
        assert!(!commands_with(&name).is_empty(), "there is no --{name}");
    }
}

#[test]
fn a_list_has_a_value_on_each_line_and_helms_words_come_last() {
    let inputs =
        json!({"command": "helm", "args": "upgrade\nshop\n./my chart\n", "allow": "A\n\nB\n", "strict": false});
    let outcome = with_stand_in().run_action(&inputs, &[]);
    assert_eq!(outcome.exits(0).stdout, "[helm][--allow=A][--allow=B][--strict=false][upgrade][shop][./my chart]");
}

/// Helm would get it, and has a `--verify` that means something else.
#[test]
fn helm_is_refused_an_input_that_is_no_flag_of_rollchecks() {
    let folder = with_stand_in();
    for name in flag_inputs() {
        let outcome = folder.run_action(&json!({"command": "helm", &name: "true"}), &[]);
        if commands_with(&name).contains(&"helm") {
            outcome.exits(0).says(&format!("[--{name}=true]"));
        } else {
            outcome.exits(2).says(&format!("::error title=rollcheck::{name} does not go with helm"));
        }
    }
}

#[test]
fn an_input_that_cannot_be_honoured_fails_the_step() {
    let folder = Folder::new();
    for (inputs, complaint) in [
        (json!({"command": "status", "prune": true}), "--prune"),
        (json!({"strict": "maybe"}), "maybe"),
        (json!({"command": "status", "diff-summary": true}), "diff-summary goes only with"),
        (json!({"diff-summary": "yes"}), "diff-summary must be true or false"),
    ] {
        folder.run_action(&inputs, &[]).exits(2).says("::error ").says(complaint);
        assert!(folder.read("output").contains("verdict=badInput\n"), "{inputs}");
    }
}

#[test]
fn a_diff_that_cannot_be_made_is_explained_in_the_summary() {
    let folder = Folder::new();
    let inputs = json!({"command": "diff", "filename": "absent", "diff-summary": true, "args": "-o\njson"});
    assert_eq!(folder.run_action(&inputs, &[]).exits(2).report()["verdict"], "badInput");
    let summary = folder.read("summary");
    assert!(
        summary.starts_with("### rollcheck diff: no result") && summary.contains("absent: no such file"),
        "{summary}"
    );
    let file = folder.read("output").trim().strip_prefix("diff-file=").unwrap().to_owned();
    assert_eq!(folder.read(&file) + "\n", summary);
}

#[test]
fn the_jobs_own_variables_are_left_alone() {
    let folder = Folder::new();
    folder.write("k8s/all.yaml", rendered::config_map("settings"));
    for name in ["NAMESPACE", "COMMAND", "ARGS", "FILENAME", "RUN_ID", "DEADLINE", "line", "flag", "variable"] {
        let deploy = json!({"kubectl": {"defaultNamespace": format!("{{{{.{name}}}}}")}});
        folder.write("skaffold.yaml", format!("apiVersion: skaffold/v4beta11\nkind: Config\ndeploy: {deploy}\n"));
        let outcome = folder.run_action(&json!({"command": "render"}), &[(name, "staging")]);
        assert_eq!(outcome.rendered_at("/metadata/namespace"), ["staging"], "{name}");
    }
}
