//! What a release accepted, stored and printed keeps working. tests/released/README.md describes the fixtures.

use std::process::ExitCode;

use serde_json::{Value, json};

use crate::support::{Folder, Outcome, Sandbox, objects::*};

const FLAGS: &str = include_str!("../released/0.1.0/flags.txt");
const MANIFESTS: &str = include_str!("../released/0.1.0/manifests.yaml");
const REPORT: &str = include_str!("../released/0.1.0/report.json");
const RECORD: &str = include_str!("../released/0.1.0/run-record.json");

/// The one public item.
const _: fn() -> ExitCode = rollcheck::run;

struct Flag {
    command: &'static str,
    spellings: Vec<&'static str>,
    values: Vec<&'static str>,
    variables: Vec<&'static str>,
}

fn flags() -> Vec<Flag> {
    let mut flags = Vec::new();
    for line in FLAGS.lines().filter(|line| !line.starts_with('#')) {
        let columns: Vec<Vec<_>> = line.split(" | ").map(|column| column.split(' ').collect()).collect();
        let [commands, spellings, values, variables] = &columns[..] else { panic!("malformed: {line}") };
        for command in commands {
            let (spellings, values, variables) = (spellings.clone(), values.clone(), variables.clone());
            flags.push(Flag { command, spellings, values, variables });
        }
    }
    flags
}

#[test]
fn every_flag_is_still_accepted() {
    let folder = Folder::new();
    for Flag { command, spellings, values, .. } in flags() {
        for (spelling, value) in spellings.iter().flat_map(|spelling| values.iter().map(move |value| (spelling, value)))
        {
            let flag = if *value == "-" { spelling.to_string() } else { format!("{spelling}={value}") };
            // The help is printed only if what comes before it could be parsed.
            folder.run(&format!("{command} {flag} --help")).exits(0);
        }
    }
    folder.run("deploy --deadline=never --help").exits(2);
}

#[test]
fn every_variable_still_sets_its_flag() {
    let folder = Folder::new();
    for Flag { command, spellings, variables, .. } in flags() {
        let long = spellings.iter().find(|spelling| spelling.starts_with("--")).unwrap();
        for variable in variables {
            // The help names the variable that is in effect, after its flag.
            let help = Outcome::of(folder.rollcheck(&format!("{command} --help")).env(variable, "1")).stdout;
            let mut from_flag =
                help.lines().skip_while(|line| !line.split([' ', '[']).take(7).any(|word| word == *long));
            let named = from_flag.by_ref().flat_map(str::split_whitespace).skip_while(|word| *word != "[env:").nth(1);
            assert_eq!(named, Some(&*format!("{variable}]")), "{command} {long}");
        }
    }
}

#[test]
fn every_annotation_and_the_commands_without_flags_are_still_accepted() {
    let annotations = json!({
        "rollcheck.dev/skip": "true", "rollcheck.dev/max-restarts": "5", "rollcheck.dev/grace": "1m",
        "rollcheck.dev/stable-for": "10", "rollcheck.dev/tolerate-failures-until-deadline": "true",
        "rollcheck.dev/ready-when": "condition=Available",
    });
    let folder = Folder::new();
    folder.pipe(idle_deployment("web").with("/metadata/annotations", annotations).to_string(), "render -f -").exits(0);
    folder.run("completions bash").exits(0);
    folder.run("man").exits(0);
}

#[test]
fn the_released_report_still_matches_the_schema() {
    let released = Outcome { code: Some(1), stdout: REPORT.into(), stderr: String::new() };
    assert_eq!(released.report()["verdict"], "failed");
}

/// Fields may have been added, and prose, times and generated names may differ.
#[track_caller]
fn assert_keeps(released: &Value, now: &Value, path: &str) {
    let may_differ = ["/seconds", "/message", "/hint", "/name", "/pods/0"].iter().any(|end| path.ends_with(end));
    match (released, now) {
        (Value::Object(fields), Value::Object(now)) => {
            for (name, value) in fields {
                let path = format!("{path}/{name}");
                assert_keeps(value, now.get(name).unwrap_or_else(|| panic!("{path} is gone")), &path);
            }
        }
        (Value::Array(items), Value::Array(now)) if items.len() == now.len() => {
            for (index, (item, now)) in items.iter().zip(now).enumerate() {
                assert_keeps(item, now, &format!("{path}/{index}"));
            }
        }
        (Value::String(_), Value::String(_)) | (Value::Number(_), Value::Number(_)) if may_differ => {}
        _ => assert_eq!(released, now, "{path}"),
    }
}

#[test]
#[ignore = "needs a cluster"]
fn the_same_deploy_gives_the_same_report_and_the_released_record_the_same_verdict() {
    let sandbox = Sandbox::new();
    let here = |text: &str| text.replace("shop", &sandbox.namespace);
    let documents: Vec<_> = MANIFESTS.split("---\n").collect();
    sandbox.pipe(documents[3..5].join("---\n").replace("busybox:1.36", "busybox:1.35"), "deploy -f -").exits(0);
    let deployed = sandbox.pipe(MANIFESTS, "deploy -f - --run-id today --fail-fast=false -o json");
    let mut released: Value = serde_json::from_str(&here(REPORT).replace("build-417", "today")).unwrap();
    assert_keeps(&released, &deployed.exits(1).report(), "");

    // These objects have other UIDs, which also salt the digests, so they are given the record's run id.
    let mut record = here(RECORD);
    let stored: Value = serde_json::from_str(RECORD).unwrap();
    let document: Value = serde_json::from_str(stored["data"]["record"].as_str().unwrap()).unwrap();
    for entry in document["objects"].as_array().unwrap().iter().filter(|entry| entry["generateName"].is_null()) {
        let object = format!("{}/{}", entry["kind"].as_str().unwrap(), entry["name"].as_str().unwrap());
        sandbox.kubectl(&format!("label --overwrite {object} rollcheck.dev/run-id=build-417"));
        if let Some(uid) = entry["applied"]["uid"].as_str() {
            let live = &sandbox.get(&object)["metadata"];
            // Older clusters give a Pod no generation.
            if live["generation"].is_null() {
                record = record.replace(&format!(r#"{uid}\",\"generation\":2"#), &format!(r#"{uid}\""#));
            }
            record = record.replace(uid, live["uid"].as_str().unwrap());
        }
    }
    let record: Value = serde_json::from_str(&record).unwrap();
    sandbox.manifests("record.yaml", &[record.with("/metadata/resourceVersion", "")]);
    sandbox.kubectl("create -f record.yaml");

    released["runId"] = "build-417".into();
    released["resources"].as_array_mut().unwrap().iter_mut().for_each(|resource| resource["action"] = Value::Null);
    assert_keeps(&released, &sandbox.run("status --run-id build-417 --fail-fast=false -o json").exits(1).report(), "");
    sandbox.kubectl("set env deployment/web OLD=x");
    sandbox.run("status --run-id build-417 --fail-fast=false").says("deployment/web was superseded");
}
