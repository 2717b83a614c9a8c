//! The forms of the report, and how a run ends when it is disturbed.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::{
    explain::{dump, list},
    support::{Folder, Outcome, Running, Sandbox, objects::*, wait_until},
};

const HOSTILE: &str = "]]></failure> & <b>x</b> | `y` \x1b[31m\x01\r::add-mask::a\n::stop-commands::b ##[error]c";

/// A crash loop whose pods left this as their last words.
fn crash_saying(words: &str) -> Vec<Value> {
    let mut objects = dump("crash-loop");
    for pod in objects.iter_mut().filter(|object| object["kind"] == "Pod") {
        for state in ["state", "lastState"] {
            if let Some(ended) = pod["status"]["containerStatuses"][0][state].get_mut("terminated") {
                ended["message"] = words.into();
            }
        }
    }
    objects
}

#[test]
fn json_has_the_contracts_fields() {
    let mut report = Folder::new().pipe(list(&crash_saying("boom")), "explain -f - -o json").exits(1).report();
    let problem = report["resources"][0]["problems"][0].take();
    assert_eq!(
        (&report["schemaVersion"], &report["verdict"], &report["error"]),
        (&json!(1), &json!("failed"), &Value::Null)
    );
    assert_eq!(
        (&problem["code"], &problem["container"], &problem["exitCode"]),
        (&json!("CrashLoop"), &json!("app"), &json!(7))
    );
    assert_eq!((problem["pods"].as_array().unwrap().len(), &problem["logs"]), (2, &json!(["boom"])));
}

#[test]
fn json_is_printed_for_bad_flags_and_bad_files_too() {
    let folder = Folder::new();
    for (args, cause) in [
        ("deploy -o json --nonsense", "--nonsense"),
        ("deploy --output=json --deadline soon", "--deadline"),
        ("deploy -ojson -f absent", "absent"),
    ] {
        let report = folder.run(args).exits(2).report();
        assert!(report["verdict"] == "badInput" && report["error"].as_str().unwrap().contains(cause), "{report}");
    }
}

#[test]
fn junit_has_a_case_for_each_checked_object_and_stays_well_formed() {
    let folder = Folder::new();
    let idle = idle_deployment("idle");
    let objects = [crash_saying(HOSTILE), vec![idle, config_map("settings")]].concat();
    folder.pipe(list(&objects), "explain -f - --junit out/report.xml").exits(1);
    let xml = folder.read("out/report.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let named = |name| document.descendants().filter(move |node| node.has_tag_name(name)).collect::<Vec<_>>();
    assert_eq!((named("testcase").len(), named("failure").len()), (2, 1));
    assert_eq!(named("failure")[0].attribute("type"), Some("CrashLoop"));
    assert!(named("failure")[0].text().unwrap().contains("> ]]></failure> & <b>x</b>"));

    folder.run("deploy -f absent --junit error.xml").exits(2);
    assert!(folder.read("error.xml").contains("<error message=\"absent"));
    folder.run("deploy -f absent --junit error.xml/below").exits(2).says("--junit: cannot write");
}

#[test]
fn on_github_actions_there_are_annotations_outputs_and_a_summary_that_no_log_can_forge() {
    let folder = Folder::new();
    let documents: Vec<_> = crash_saying(HOSTILE).iter().map(|object| format!("---\n{object}\n")).collect();
    let line =
        2 + 2 * documents.iter().position(|document| document.contains(r#""kind":"Deployment","metadata""#)).unwrap();
    folder.write("k8s/a,b.yaml", documents.concat());
    let mut command = folder.rollcheck("explain -f a,b.yaml");
    command.current_dir(folder.path().join("k8s")).env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", folder.path());
    let outcome = Outcome::of(command.env("GITHUB_OUTPUT", "../outputs").env("GITHUB_STEP_SUMMARY", "../summary"));

    let commands: Vec<_> =
        outcome.exits(1).stdout.split(['\n', '\r']).filter(|line| line.trim_start().starts_with("::")).collect();
    assert_eq!(commands.len(), 1);
    assert!(
        commands[0].starts_with(&format!("::error file=k8s/a%2Cb.yaml,line={line},title=deployment/web::")),
        "{commands:?}"
    );
    outcome.never_says("##[").never_says("\x1b");
    assert_eq!(folder.read("outputs"), "run-id=\nverdict=failed\n");
    let summary = folder.read("summary");
    assert!(summary.contains("| deployment/web | failed | container app keeps exiting with code 7 |"), "{summary}");
    assert!(!summary.contains("<b>") && !summary.contains('`'), "{summary}");
}

#[test]
fn two_hundred_failing_workloads_fit_a_screen() {
    let original = list(&dump("crash-loop"));
    for same_cause in [true, false] {
        let folder = Folder::new();
        for index in 0..200 {
            let copy = original
                .replace("\"uid\":\"", &format!("\"uid\":\"{index}-"))
                .replace("\"web", &format!("\"web{index}"));
            folder.write(
                &format!("dump/{index}.json"),
                copy.replace("\"exitCode\":7", &format!("\"exitCode\":{}", if same_cause { 7 } else { 200 + index })),
            );
        }
        let outcome = folder.run("explain -f dump");
        outcome.exits(1).says("200/200 workloads failed").says(if same_cause {
            "and 197 more: container app"
        } else {
            "deployment/web150: container app keeps exiting with code 350"
        });
        let causes = if same_cause { 0 } else { 200 };
        assert!(outcome.stdout.lines().count() <= 30 + causes, "{}", outcome.stdout);
    }
}

#[test]
fn colour_is_for_terminals_or_on_request() {
    let (folder, dump) = (Folder::new(), list(&dump("crash-loop")));
    folder.pipe(&dump, "explain -f -").never_says("\x1b");
    folder.pipe(&dump, "explain -f - --color always").says("\x1b[");
}

#[test]
#[ignore = "needs a cluster"]
fn a_signal_prints_the_report_so_far() {
    let sandbox = Sandbox::new();
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let deploy =
            sandbox.start_deploy(&[deployment("web", gated())], "-o json").until_it_says("readiness probe says");
        deploy.signal(signal);
        let outcome = deploy.finish();
        let report = outcome.exits(code).says("Interrupted: 1/1 workloads not ready").report();
        assert_eq!(
            (&report["verdict"], &report["resources"][0]["problems"][0]["code"]),
            (&json!("interrupted"), &json!("ReadinessProbeFailed"))
        );
    }
}

#[test]
fn a_signal_ends_a_wait_for_stdin() {
    let folder = Folder::new();
    // The JUnit file is created once signals are being handled.
    let deploy = Running::start(folder.rollcheck("deploy -f - --junit report.xml").stdin(Stdio::piped()));
    crate::support::wait_until("it has started", || folder.path().join("report.xml").exists());
    deploy.signal("TERM");
    deploy.finish().exits(143).says("Interrupted");
}

#[test]
#[ignore = "needs a cluster"]
fn a_closed_stdout_does_not_change_the_verdict() {
    let sandbox = Sandbox::new();
    sandbox.manifests("all.yaml", &[deployment("web", server(CRASH))]);
    for (args, code) in [("deploy -f all.yaml --max-restarts 0", 1), ("render -f all.yaml", 2)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Outcome::of(sandbox.rollcheck(args).stdout(writer)).exits(code).never_says("panicked");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_plain_log_has_a_line_per_change_and_a_heartbeat() {
    let sandbox = Sandbox::new();
    let mut deploy =
        sandbox.start_deploy(&[deployment("web", server("true").with("/resources/requests/cpu", "999"))], "");
    deploy = deploy
        .until_it_says("Still waiting for 1 object, 1m")
        .until_it_says("\n   deployment/web: pod cannot be scheduled");
    assert_eq!(deploy.so_far().never_says("\x1b").stdout.matches(" - deployment/web: ").count(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn quiet_prints_only_the_final_report() {
    let outcome = Sandbox::new().deploy(&[idle_deployment("web")], "-q");
    assert!(outcome.exits(0).text().starts_with("Deployments stabilized in "), "{}", outcome.text());
}

#[test]
fn on_github_actions_a_bad_flag_still_gives_a_verdict() {
    let folder = Folder::new();
    let mut command = folder.rollcheck("deploy --nonsense");
    Outcome::of(command.env("GITHUB_ACTIONS", "true").env("GITHUB_OUTPUT", "outputs")).exits(2).says("::error ");
    assert!(folder.read("outputs").contains("verdict=badInput\n"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_reader_that_takes_nothing_holds_up_no_deploy() {
    let sandbox = Sandbox::new();
    // Their lines are more than a pipe holds, and the Deployment comes after them.
    let mut objects: Vec<_> = (0..300).map(|number| config_map(&format!("{}-{number}", "x".repeat(240)))).collect();
    objects.push(idle_deployment("web"));
    sandbox.manifests("all.yaml", &objects);
    let deploy = sandbox.rollcheck("deploy -f all.yaml").stdout(std::process::Stdio::piped()).spawn().unwrap();
    wait_until("the last object is applied", || sandbox.exists("deploy/web"));
    Outcome::from(deploy.wait_with_output().unwrap()).exits(0).says("Deployments stabilized");
}
