//! What `diff` says, against what a deploy then does.

use serde_json::{Value, json};

use crate::support::{
    Outcome, Sandbox,
    objects::*,
    proxy::{Fault, behind_proxy},
};

const CONTAINER: &str = "/spec/template/spec/containers/0";
const APP: &str = "spec.template.spec.containers[app]";

fn diff(sandbox: &Sandbox, objects: &[Value], flags: &str) -> Outcome {
    sandbox.manifests("all.yaml", objects);
    sandbox.run(&format!("diff -f all.yaml {flags}"))
}

/// Such as `removed spec.replicas`, with the container's path shortened to `APP`.
fn fields(sandbox: &Sandbox, objects: &[Value], flags: &str) -> Vec<String> {
    let report = diff(sandbox, objects, &format!("-o json {flags}")).exits(0).report();
    let all =
        report["diff"]["objects"].as_array().unwrap().iter().flat_map(|object| object["fields"].as_array().unwrap());
    let describe =
        |field: &Value| format!("{} {}", field["change"], field["path"]).replace('"', "").replace(APP, "APP");
    all.map(describe).collect()
}

fn web(container: Value) -> Value {
    let mut web = idle_deployment("web");
    json_patch::merge(web.pointer_mut(CONTAINER).unwrap(), &container);
    web
}

#[test]
#[ignore = "needs a cluster"]
fn it_sends_only_dry_runs_and_says_what_restarts() {
    let (sandbox, proxy) = behind_proxy();
    let version = |image| deployment("web", container(IDLE).with("/image", image));
    sandbox.given(&[version("busybox:1.36")]);
    diff(&sandbox, &[version("busybox:1.37"), config_map("added"), job(container("true"))], "")
        .exits(0)
        .says("deployment/web will be updated (all.yaml:2)")
        .says(&format!("    {APP}:\n-     image: busybox:1.36\n+     image: busybox:1.37\n\n"))
        .says("configmap/added will be created (all.yaml:4)\n+   data:\n+     mode: a\n")
        .says("Runs: job/migrate\n    Restarts: deployment/web\n    Step 1 applies 3 objects, and waits")
        .says("2 to create, 1 to update. Nothing was applied.")
        .never_says("terminationMessagePath")
        .never_says("controller-uid")
        .never_says("\x1b");
    assert_eq!(proxy.count(|request| !request.line.starts_with("GET") && !request.line.contains("dryRun=All")), 0);
    sandbox.run("diff -f all.yaml --color always").says("\x1b[32m+     image: busybox:1.37");
}

#[test]
#[ignore = "needs a cluster"]
fn what_the_server_spells_otherwise_is_no_change_and_drift_is_one() {
    let sandbox = Sandbox::new();
    let objects = [web(json!({"resources": {"requests": {"cpu": 0.5}}})), service("web"), secret(json!({"a": "b"}))];
    sandbox.given(&objects);
    diff(&sandbox, &objects, "--exit-code").exits(0).says("3 unchanged.");
    sandbox.deploy(&objects, "").exits(0).never_says("configured");
    diff(&sandbox, &objects, "--exit-code").exits(0).says("3 unchanged.");

    sandbox.kubectl("set image deploy/web app=busybox:1.35");
    diff(&sandbox, &objects, "--exit-code").exits(1).says("-     image: busybox:1.35").says("[FieldTakeover]");
    assert_eq!(diff(&sandbox, &objects, "--exit-code -o json").report()["verdict"], "differs");
    let refused = diff(&sandbox, &objects, "--force-conflicts=false");
    assert!(
        refused.exits(2).stdout.contains("+     image: busybox:1.36") && refused.stdout.contains("Refused: all.yaml:2")
    );
}

#[test]
#[ignore = "needs a cluster"]
fn what_a_takeover_removes_is_shown_as_the_deploy_then_does_it() {
    let sandbox = Sandbox::new();
    let env = |names: &[&str]| names.iter().map(|name| json!({"name": name, "value": "1"})).collect::<Value>();
    let old = web(json!({"env": env(&["A", "GONE"]), "readinessProbe": {"exec": {"command": ["true"]}}}));
    sandbox.given(&[old.with("/spec/minReadySeconds", 5).with("/spec/revisionHistoryLimit", 3)]);
    sandbox.kubectl("set env deploy/web BY_HAND=1");
    let new = [web(json!({"env": env(&["A"]), "readinessProbe": {"tcpSocket": {"port": 80}}}))];
    let expected = [
        "removed spec.minReadySeconds",
        "changed spec.revisionHistoryLimit",
        "removed APP.env[GONE]",
        "removed APP.readinessProbe.exec",
        "added APP.readinessProbe.tcpSocket",
    ];
    assert_eq!(fields(&sandbox, &new, ""), expected);
    sandbox.run("deploy -f all.yaml --dry-run").exits(0).says("deployment/web configured (dry run)");

    let before = sandbox.get("deploy/web")["spec"].take();
    sandbox.deploy(&new, "").exits(0);
    let done = json_patch::diff(&before, &sandbox.get("deploy/web")["spec"]).to_string();
    for field in ["minReadySeconds", "revisionHistoryLimit", "env/2", "readinessProbe/exec", "readinessProbe/tcpSocket"]
    {
        assert!(done.contains(field), "{field} is not in {done}");
    }
    assert_eq!(sandbox.get("deploy/web").pointer(CONTAINER).unwrap()["env"], env(&["A", "BY_HAND"]));
    assert_eq!(fields(&sandbox, &new, ""), [""; 0]);
}

#[test]
#[ignore = "needs a cluster"]
fn without_the_servers_answer_it_works_the_result_out_and_says_so() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.given(&[web(json!({"workingDir": "/tmp"}))]);
    let denial = r#"admission webhook "guard" denied the request: no"#;
    proxy.inject(|request| if request.line.contains("dryRun") { Fault::refusal(400, denial) } else { Fault::None });
    let new = [web(json!({"image": "busybox:1.37"}))];
    for flag in ["--validate=false", "--allow DryRunDenied"] {
        assert_eq!(fields(&sandbox, &new, flag), ["changed APP.image", "removed APP.workingDir"]);
    }
    diff(&sandbox, &new, "").exits(2).says("worked out without the server").says("[DryRunDenied]");
}

#[test]
#[ignore = "needs a cluster"]
fn an_added_block_shows_what_was_written_and_no_default() {
    let sandbox = Sandbox::new();
    sandbox.given(&[web(json!({}))]);
    let probe = json!({"livenessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 10}});
    diff(&sandbox, &[web(probe)], "").says("+       periodSeconds: 10").never_says("failureThreshold");
}

#[test]
#[ignore = "needs a cluster"]
fn an_autoscalers_count_is_no_change() {
    let sandbox = Sandbox::new();
    let stuck = web(json!({})).with("/spec/template/spec/schedulerName", "none");
    sandbox.deploy(&[stuck.clone().with("/spec/replicas", 3)], "--status-check=false").exits(0);
    let objects = [stuck.with("/spec/replicas", 2), autoscaler("web")];
    diff(&sandbox, &objects, "")
        .exits(0)
        .says("its replica count stays at 3")
        .says("1 to create, 1 unchanged")
        .never_says("Scales");
}

#[test]
#[ignore = "needs a cluster"]
fn a_new_namespace_and_a_new_kind_are_shown_and_not_made() {
    let sandbox = Sandbox::without_namespace();
    let gizmo = object("$NS.example.com/v1", "Gizmo", "g").with("/spec/size", 3);
    let objects =
        [object("v1", "Namespace", "$NS"), definition("$NS.example.com", "Gizmo", anything()), gizmo, service("web")];
    diff(&sandbox, &objects, "")
        .exits(0)
        .says("gizmo/g will be created (all.yaml:6)\n+   spec:\n+     size: 3\n")
        .says("4 to create");
    assert!(!sandbox.exists("namespace/$NS") && !sandbox.exists("crd/gizmos.$NS.example.com"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_changed_job_is_an_error_unless_it_may_be_replaced() {
    let sandbox = Sandbox::new();
    let running = |script| [job(container(script).with("/resources/requests/cpu", 0.01))];
    sandbox.given(&running("echo one"));
    diff(&sandbox, &running("echo one"), "").exits(0).says("Does not run again, since it exists: job/migrate");
    let changed = running("echo two");
    diff(&sandbox, &changed, "-o markdown").exits(2).says("### rollcheck diff: no result").says("--replace-jobs");
    let misspelt = secret(json!({})).with("/strngData/pin", "hunter2");
    let beside_others =
        diff(&sandbox, &[changed[0].clone(), config_map("fine").with("/data/copy", "hunter2"), misspelt], "");
    beside_others
        .exits(2)
        .says("configmap/fine will be created")
        .says("Error: all.yaml:2")
        .says("1 to create, 2 invalid.");
    beside_others.never_says("hunter2");
    assert_eq!(sandbox.run("diff -f all.yaml -o json").report()["diff"]["objects"][2]["valid"], false);
    assert_eq!(fields(&sandbox, &changed, "--replace-jobs"), ["changed APP.command"]);
    diff(&sandbox, &changed, "--replace-jobs").says("Is deleted, and runs anew: job/migrate");
}

#[test]
#[ignore = "needs a cluster"]
fn no_format_shows_a_secrets_value_from_the_cluster_or_the_manifests() {
    let sandbox = Sandbox::new();
    let copy = |value: &str| config_map("copy").with("/data/url", format!("db://app:{value}@db"));
    sandbox.given(&[secret(json!({"password": "first-value", "gone": "third-value"})), copy("third-value")]);
    let objects = [secret(json!({"password": "second-value"})), copy("second-value")];
    for format in ["text", "json", "markdown"] {
        let outcome = diff(&sandbox, &objects, &format!("-v -o {format}"));
        outcome.exits(0).says("password").says("gone").says("db://app:[redacted]@db");
        for value in ["-value", "Zmlyc3Q", "c2Vjb25k", "dGhpcmQ"] {
            outcome.never_says(value);
        }
    }
}

#[test]
#[ignore = "needs a cluster"]
fn text_from_objects_stays_text() {
    let sandbox = Sandbox::new();
    let hostile = "```\n</details>\n::error::x\n##[error]y\n\x1b[2J";
    sandbox.given(&[config_map("page").with("/data/mode", format!("{hostile}\nold"))]);
    let objects = [
        config_map("page").with("/data/mode", format!("{hostile}\nnew")),
        config_map("other").with("/data/mode", hostile),
    ];
    for format in ["text", "markdown", "json"] {
        let outcome = diff(&sandbox, &objects, &format!("-o {format}"));
        outcome.exits(0).says("::error::x").never_says("\x1b").never_says("##[");
        assert!(!outcome.stdout.lines().any(|line| line.trim_start().starts_with("::")), "{}", outcome.stdout);
        let fences = outcome.stdout.lines().filter(|line| line.starts_with("```")).count();
        assert_eq!(fences, if format == "markdown" { 4 } else { 0 });
    }
}

#[test]
#[ignore = "needs a cluster"]
fn many_objects_make_a_short_diff_and_a_comment_that_fits() {
    let sandbox = Sandbox::new();
    let maps = |value: &dyn Fn(usize) -> String| -> Vec<_> {
        (0..100).map(|number| config_map(&format!("c{number}")).with("/data/mode", value(number))).collect()
    };
    let first = maps(&|_| "a".into());
    assert!(diff(&sandbox, &first, "").exits(0).says("100 objects will be created").stdout.lines().count() < 15);
    diff(&sandbox, &first, "--full").says("configmap/c99").says("+     mode: a");
    sandbox.deploy(&first, "").exits(0);
    let relabelled = diff(&sandbox, &first, "--label chart=2");
    assert!(relabelled.says("100 objects will be updated alike").stdout.lines().count() < 15);

    let long = maps(&|number| format!("line of map {number}\n").repeat(50));
    let comment = diff(&sandbox, &long, "-o markdown");
    assert!(comment.exits(0).says("more changes left out").stdout.len() < 65_536);
    diff(&sandbox, &long, "").says("line of map 99");
}

#[test]
#[ignore = "needs a cluster"]
fn a_diff_that_cannot_be_written_is_no_success() {
    let sandbox = Sandbox::new();
    sandbox.manifests("all.yaml", &[config_map("a")]);
    let full = std::fs::File::create("/dev/full").unwrap();
    Outcome::of(sandbox.rollcheck("diff -f all.yaml").stdout(full)).exits(2).says("cannot write the diff");
}

#[test]
#[ignore = "needs a cluster"]
fn the_old_copy_of_a_secret_that_the_run_never_sees_is_hidden_by_its_place() {
    let sandbox = Sandbox::new();
    let with_env =
        |url: &str, token: Value| web(json!({"env": [{"name": "URL", "value": format!("db://app:{url}@db")}, token]}));
    sandbox.given(&[with_env("first-value", json!({"name": "TOKEN", "value": "third-value"}))]);
    let from_secret = json!({"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "login", "key": "token"}}});
    let objects = [secret(json!({"password": "second-value"})), with_env("second-value", from_secret)];
    for format in ["text", "json"] {
        diff(&sandbox, &objects, &format!("-o {format}")).exits(0).says("db://app:[redacted]@db").never_says("-value");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn an_address_that_the_dry_run_makes_up_is_not_shown() {
    let sandbox = Sandbox::new();
    sandbox.given(&[service("web")]);
    diff(&sandbox, &[service("web").with("/spec/type", "NodePort")], "")
        .says("+     nodePort: (assigned by the server)")
        .never_says("externalTrafficPolicy");
}

#[test]
#[ignore = "needs a cluster"]
fn admission_is_asked_about_an_unchanged_object_too() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.deploy(&[config_map("a")], "").exits(0);
    let denial = r#"admission webhook "guard" denied the request: it has no team"#;
    proxy.inject(|request| if request.line.starts_with("PATCH") { Fault::refusal(400, denial) } else { Fault::None });
    diff(&sandbox, &[config_map("a")], "").exits(2).says("it has no team");
}

#[test]
#[ignore = "needs a cluster"]
fn what_another_writes_while_the_diff_is_made_is_no_change() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.deploy(&[config_map("a")], "").exits(0);
    let mut as_it_was = Some(sandbox.get("configmap/a --show-managed-fields").to_string());
    sandbox.kubectl("annotate configmap/a heartbeat=1");
    proxy.inject(move |request| {
        as_it_was.take_if(|_| request.line.ends_with("/configmaps/a")).map_or(Fault::None, Fault::Body)
    });
    diff(&sandbox, &[config_map("a")], "--exit-code").exits(0);
    assert_eq!(proxy.count(|request| request.line.ends_with("/configmaps/a")), 3);
}
