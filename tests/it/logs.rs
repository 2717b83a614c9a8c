//! The logs of hooks, and of all new pods under `--tail`.

use serde_json::json;

use crate::support::{
    Sandbox,
    objects::*,
    proxy::{Fault, behind_proxy},
};

/// What the pods of that name wrote, without the prefix.
fn lines_of(name: &str, output: &str) -> Vec<String> {
    output
        .lines()
        .filter_map(|line| Some(line.strip_prefix(&format!("[{name}-"))?.split_once("] ")?.1.into()))
        .collect()
}

#[test]
#[ignore = "needs a cluster"]
fn a_hooks_lines_come_as_it_writes_them_redacted_and_inert() {
    let sandbox = Sandbox::new();
    sandbox.given(&[secret(json!({"password": "hunter2-hunter2"}))]);
    let script = format!(r"echo has $password; {GATE}; printf '::error::\033[31mx\r##[error]y\nno newline'");
    let work = container(&script).with("/envFrom", json!([{"secretRef": {"name": "login"}}]));
    let deploy = sandbox.start_deploy(&[in_phase("before", job(work))], "").until_it_says("] has [redacted]");
    sandbox.open_gate("job/migrate");
    let outcome = deploy.finish();
    assert_eq!(
        lines_of("migrate", &outcome.exits(0).stdout),
        ["has [redacted]", "::error::x ## [error]y", "no newline"]
    );
    let failing = container("echo has $password; exit 1").with("/envFrom", json!([{"secretRef": {"name": "login"}}]));
    sandbox.deploy(&[in_phase("before", job(failing))], "-q").exits(1).says("> has [redacted]").never_says("] has");
}

#[test]
#[ignore = "needs a cluster"]
fn nothing_is_lost_from_a_brief_job_that_deletes_itself_even_if_a_request_fails() {
    let (sandbox, proxy) = behind_proxy();
    let mut failures = 2;
    proxy.inject(move |request| {
        failures -= i32::from(request.line.contains("/log?"));
        if request.line.contains("/log?") && failures >= 0 {
            Fault::refusal(500, "the kubelet is away")
        } else {
            Fault::None
        }
    });
    let hook = migration("seq 3000")
        .with("/spec/ttlSecondsAfterFinished", 0)
        .with("/spec/template/spec/initContainers", json!([container("echo prepares").with("/name", "setup")]));
    let outcome = sandbox.deploy(&[hook], "");
    let mut lines = lines_of("migrate", &outcome.exits(0).says("/setup] prepares").stdout);
    lines.retain(|line| line != "prepares");
    assert_eq!(lines, Vec::from_iter((1..=3000).map(|number| number.to_string())));
    sandbox.kubectl("wait job/migrate --for=delete --timeout=90s");
}

#[test]
#[ignore = "needs a cluster"]
fn a_flood_is_cut_short_and_its_end_is_shown() {
    let outcome = Sandbox::new().deploy(&[migration("yes $(printf %0200d 0) | head -n 30000; echo done")], "");
    let lines = lines_of("migrate", &outcome.exits(0).says("lines are left out").stdout);
    assert!(lines.len() < 15_000 && lines.last().unwrap() == "done", "{}", lines.len());
}

#[test]
#[ignore = "needs a cluster"]
fn tail_shows_each_run_of_the_new_pods_once_and_not_the_old_pods() {
    let sandbox = Sandbox::new();
    let web = |script: &str| {
        let app = container(script).with("/volumeMounts", json!([{"name": "state", "mountPath": "/state"}]));
        deployment("web", app).with("/spec/template/spec/volumes", json!([{"name": "state", "emptyDir": {}}]))
    };
    sandbox.deploy(&[web(&format!("echo old; {IDLE}"))], "").exits(0).never_says("] old");
    let script = format!("[ -e /state/ran ] || {{ touch /state/ran; echo first; exit 1; }}; echo second; {IDLE}");
    assert_eq!(lines_of("web", &sandbox.deploy(&[web(&script)], "--tail -q").exits(0).stdout), ["first", "second"]);
}

#[test]
#[ignore = "needs a cluster"]
fn the_log_of_a_hook_whose_secret_has_been_cleaned_up_is_left_out() {
    let sandbox = Sandbox::new();
    let login = in_phase("before", secret(json!({"password": "hunter2-hunter2"})));
    let failing = container("echo has $password; exit 1").with("/envFrom", json!([{"secretRef": {"name": "login"}}]));
    let objects = [annotated(login, "helm.sh/hook-delete-policy", "hook-failed"), in_phase("before", job(failing))];
    sandbox
        .deploy(&objects, "--run-id a")
        .exits(1)
        .says("> has [redacted]")
        .says("secret/login deleted, by its delete policy");
    sandbox.run("status --run-id a").exits(1).says("secret/login has gone").never_says("hunter2");
}
