//! `--restart-on-config-change`, and the wait for Reloader.

use serde_json::{Value, json};

use crate::support::{
    Sandbox,
    objects::*,
    proxy::{Fault, Request, behind_proxy},
};

const FLAG: &str = "--restart-on-config-change";

/// It crashes if its mode is `bad`.
fn reader(name: &str) -> Value {
    let container = server("[ $mode != bad ] || { echo unknown mode; exit 7; }");
    let workload = deployment(name, container.with("/envFrom", json!([{"configMapRef": {"name": "settings"}}])));
    // Charts often render an empty map, which makes rollcheck the owner of one that controllers add to.
    workload.with("/metadata/annotations", json!({}))
}

fn release(mode: &str) -> [Value; 2] {
    [config_map("settings").with("/data/mode", mode), reader("web")]
}

fn generation(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.get(&format!("deployment/{name}"))["metadata"]["generation"].take()
}

#[test]
#[ignore = "needs a cluster"]
fn bad_configuration_is_a_doubt_without_the_flag_and_a_failure_with_it() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&release("a"), "").exits(0);
    sandbox.deploy(&release("b"), "").exits(0).says("[StaleConfig]").says(FLAG);
    sandbox.deploy(&release("b"), FLAG).exits(0).never_says("restarted");
    assert_eq!(generation(&sandbox, "web"), 1);

    let outcome = sandbox.deploy(&release("bad"), &format!("{FLAG} --max-restarts 0"));
    outcome.exits(1).says("deployment/web restarted, since configmap/settings changed").says("> unknown mode");
    sandbox.deploy(&release("c"), FLAG).exits(0);
    sandbox.deploy(&release("c"), FLAG).exits(0).never_says("restarted");
    assert_eq!(generation(&sandbox, "web"), 3);
}

#[test]
#[ignore = "needs a cluster"]
fn a_reader_outside_the_run_is_named_by_diff_and_gated_by_status_and_by_a_retry() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&release("a"), "").exits(0);
    sandbox.deploy(&release("a"), "").exits(0);
    sandbox.manifests("settings.yaml", &release("bad")[..1]);
    sandbox.run(&format!("diff -f settings.yaml {FLAG}")).exits(0).says("deployment/web");
    assert_eq!(generation(&sandbox, "web"), 1);
    sandbox.run(&format!("deploy -f settings.yaml {FLAG} --run-id two --status-check=false")).exits(0);
    sandbox.run("status --run-id two --max-restarts 0").exits(1).says("deployment/web: container app");
    let retry = sandbox.run(&format!("deploy -f settings.yaml {FLAG} --max-restarts 0"));
    retry.exits(1).says("deployment/web: container app").never_says("restarted, since");
    retry.says("deployment/web is gated too: the last run of these manifests left it unproven");
    sandbox.run(&format!("deploy -f settings.yaml {FLAG} --label build=2 --status-check=false")).exits(0);
    let relabelled = sandbox.run(&format!("deploy -f settings.yaml {FLAG} --max-restarts 0 --label build=3"));
    relabelled.exits(1).says("deployment/web: container app");

    sandbox.manifests("settings.yaml", &release("b")[..1]);
    sandbox.run(&format!("deploy -f settings.yaml {FLAG}")).exits(0).says("deployment/web is ready");
    sandbox.run(&format!("deploy -f settings.yaml {FLAG}")).exits(0).never_says("deployment/web");

    // After another release, the same manifests are no retry.
    sandbox.manifests("settings.yaml", &release("bad")[..1]);
    for _ in 0..2 {
        sandbox.run("deploy -f settings.yaml").exits(0).never_says("gated too");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_that_stopped_before_the_restart_makes_it_when_repeated() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.deploy(&release("a"), FLAG).exits(0);
    let is_restart = |request: &Request| request.applies() && request.line.contains("rollcheck-restart");
    proxy.inject(move |request| if is_restart(request) { Fault::refusal(403, "not now") } else { Fault::None });
    sandbox.deploy(&release("b"), FLAG).exits(4).says("not now");
    assert_eq!(sandbox.get("configmap/settings")["data"]["mode"], "b");

    proxy.inject(|_| Fault::None);
    sandbox.deploy(&release("b"), FLAG).exits(0).says("deployment/web restarted");
    sandbox.deploy(&release("b"), FLAG).exits(0).never_says("restarted");
    assert_eq!(generation(&sandbox, "web"), 2);
    assert_eq!(sandbox.get("configmap/settings")["metadata"]["annotations"], Value::Null);
}

#[test]
#[ignore = "needs a cluster"]
fn reloaders_restart_is_gated_and_missed_if_it_does_not_come() {
    let sandbox = Sandbox::new();
    let watched = |mode| {
        let [settings, web] = release(mode);
        [settings, web.with("/metadata/annotations/reloader.stakater.com~1auto", "true")]
    };
    sandbox.deploy(&watched("a"), "").exits(0);
    sandbox.deploy(&watched("b"), "").exits(0).says("Reloader has not restarted it").never_says("StaleConfig");

    // Two jobs, so that the restart cannot come too late.
    sandbox.deploy(&watched("bad"), "--run-id three --status-check=false").exits(0);
    sandbox.kubectl("set env deployment/web --field-manager Reloader STAKATER_SETTINGS_CONFIGMAP=1");
    sandbox.run("status --run-id three --max-restarts 0").exits(1).says("> unknown mode");
}
