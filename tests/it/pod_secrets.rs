//! The values of Secrets that only a pod names stay out of the output, at no cost to the verdict or its cause.

use serde_json::{Value, json};

use crate::support::{
    Running, Sandbox,
    objects::*,
    proxy::{Fault, Proxy, behind_proxy},
};

fn login(password: &str) -> Value {
    named("login", secret(json!({"PASSWORD": password})))
}

fn with_password(container: Value) -> Value {
    let source = json!({"secretKeyRef": {"name": "login", "key": "PASSWORD"}});
    container.with("/env", json!([{"name": "PASSWORD", "valueFrom": source}]))
}

/// Prints the password in its log, and with that in its termination message.
fn crashing_with_password() -> Value {
    with_password(server(&format!("echo password is $PASSWORD; {CRASH}")))
        .with("/terminationMessagePolicy", json!("FallbackToLogsOnError"))
}

/// Its probe prints the password until the test opens its gate.
fn probed_with_password() -> Value {
    let exec = json!({"command": ["sh", "-c", "echo refused $PASSWORD; [ -e /tmp/gate ]"]});
    with_password(container(IDLE)).with("/readinessProbe", json!({"exec": exec, "periodSeconds": 1}))
}

fn fail_secret_reads(proxy: &Proxy, fault: fn() -> Fault) {
    proxy.inject(move |request| if request.line.contains("/secrets/") { fault() } else { Fault::None });
}

#[test]
#[ignore = "needs a cluster"]
fn a_deploy_hides_a_secret_that_is_not_among_its_manifests() {
    let sandbox = Sandbox::new();
    sandbox.given(&[login("hunter2hunter2")]);
    let crashed = sandbox.deploy(&[deployment("web", crashing_with_password())], "--max-restarts 0 --run-id a");
    crashed.exits(1).says("> password is [redacted]").never_says("hunter2");
    sandbox.run("status --run-id a --max-restarts 0 -o json").exits(1).says("is [redacted]").never_says("hunter2");

    let deploy = sandbox.start_deploy(&[deployment("api", probed_with_password())], "--stable-for 0");
    let deploy = deploy.until_it_says("refused [redacted]");
    sandbox.open_gate("deployment/api");
    deploy.finish().exits(0).never_says("hunter2");
}

#[test]
#[ignore = "needs a cluster"]
fn a_message_that_quotes_a_pod_hides_its_secrets_from_the_first_line_on() {
    let sandbox = Sandbox::new();
    let leaking = with_password(container("")).with("/command", json!(["/bin/$(PASSWORD)"]));
    let spec = json!({"containers": [leaking]});
    let bare = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}, "spec": spec});
    sandbox.given(&[named("login", secret(json!({"USER": "shop-writer"}))), deployment("web", leaking), bare]);
    let start = |objects: &str| {
        Running::start(&mut sandbox.rollcheck(&format!("status {objects} --tolerate-failures-until-deadline")))
    };
    let end_once_it_quotes = |waiting: Running| {
        let waiting = waiting.until_it_says("/bin/[redacted]");
        waiting.signal("TERM");
        waiting.finish().exits(143).never_says("hunter2");
    };

    let before_the_key = start("deployment/web pod/bare").until_it_says("pod/bare: container app cannot start");
    sandbox.given(&[login("hunter2hunter2")]);
    end_once_it_quotes(before_the_key.until_it_says("pod/bare: container app cannot start: exec"));
    end_once_it_quotes(start("pod/bare"));
    sandbox.run("status --all --wait=false").says("/bin/[redacted]").never_says("hunter2");
}

#[test]
#[ignore = "needs a cluster"]
fn the_value_of_a_pod_that_takes_anothers_name_is_hidden_too() {
    let sandbox = Sandbox::new();
    let database = workload("StatefulSet", "db", with_password(server(&format!("echo password is $PASSWORD; {GATE}"))));
    sandbox.given(&[login("hunter2hunter2")]);
    let deploy = sandbox.start_deploy(&[database], "--tail --stable-for 0").until_it_says("password is [redacted]");
    sandbox.given(&[login("swordfish-swordfish")]);
    sandbox.kubectl("delete pod db-0");
    sandbox.open_gate("statefulset/db");
    let outcome = deploy.finish();
    assert_eq!(outcome.exits(0).never_says("swordfish").text().matches("password is [redacted]").count(), 2);
}

#[test]
#[ignore = "needs a cluster"]
fn what_a_pod_said_last_is_left_out_if_its_secrets_are_not_read_in_time() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.given(&[login("hunter2hunter2"), deployment("web", crashing_with_password())]);
    sandbox.run("status --all --max-restarts 0").exits(1).says("> password is [redacted]");

    fail_secret_reads(&proxy, || Fault::Hang);
    let outcome = sandbox.run("status --all --max-restarts 0 -o json");
    outcome.exits(1).says("with code 7").says("Its last lines are left out").never_says("hunter2");
}

#[test]
#[ignore = "needs a cluster"]
fn secrets_that_cannot_be_read_cost_a_probes_answer_but_not_the_verdict() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.given(&[login("hunter2hunter2"), deployment("web", probed_with_password())]);
    fail_secret_reads(&proxy, || Fault::Status(503));
    let waiting = Running::start(&mut sandbox.rollcheck("status deployment/web"));
    let waiting = waiting.until_it_says("container app: ReadinessProbeFailed; details are left out");
    sandbox.open_gate("deployment/web");
    let outcome = waiting.finish();
    outcome.exits(0).says("withheld until its Secrets are read").never_says("Trouble with").never_says("hunter2");
}

#[test]
#[ignore = "needs a cluster"]
fn a_cause_that_quotes_no_container_needs_no_secret() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.given(&[deployment("web", crashing_with_password())]);
    fail_secret_reads(&proxy, || Fault::Hang);
    let waiting = Running::start(&mut sandbox.rollcheck("status deployment/web"));
    let waiting = waiting.until_it_says("secret \"login\" not found");
    waiting.signal("TERM");
    waiting.finish().exits(143).says("Create the Secret").never_says("left out");
}

#[test]
#[ignore = "needs a cluster"]
fn a_hooks_log_is_not_withheld_in_silence() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.given(&[login("hunter2hunter2")]);
    let hook = in_phase("before", job(with_password(container(&format!("echo password is $PASSWORD; {GATE}")))));
    let mut is_applied = false;
    proxy.inject(move |request| {
        is_applied |= request.applies() && request.line.contains("/jobs/");
        if is_applied && request.line.contains("/secrets/") { Fault::Status(503) } else { Fault::None }
    });
    let deploy = sandbox.start_deploy(&[hook], "").until_it_says("withheld until its Secrets are read");
    fail_secret_reads(&proxy, || Fault::None);
    let deploy = deploy.until_it_says("password is [redacted]");
    sandbox.open_gate("job/migrate");
    deploy.finish().exits(0).never_says("hunter2");
}

#[test]
#[ignore = "needs a cluster"]
fn an_account_that_may_not_read_secrets_gets_the_log_and_a_warning() {
    let sandbox = Sandbox::with_role(include_str!("../../examples/role.yaml"), &[]);
    sandbox.given(&[login("hunter2hunter2")]);
    let outcome = sandbox.deploy(&[deployment("web", crashing_with_password())], "--max-restarts 0");
    outcome.exits(1).says("no such table orders").says("values of its Secrets, for lack of permission to get secrets");
}
