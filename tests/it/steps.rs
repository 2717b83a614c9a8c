//! Phases, waves and hooks.

use serde_json::{Value, json};

use crate::support::{
    Running, Sandbox, at_the_deadline,
    objects::*,
    proxy::{Fault, Request, behind_proxy},
    wait_until,
};

const WAITING: &str = "Waiting for the running job/migrate";

fn reading_settings(script: &str) -> Value {
    container(script).with("/envFrom", json!([{"configMapRef": {"name": "settings"}}]))
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_step_withholds_the_rest_in_every_report_and_for_status_too() {
    let sandbox = Sandbox::new();
    let objects = [idle_deployment("web"), migration(CRASH)];
    let diff = sandbox.deploy(&objects, "--dry-run").exits(0).stdout.clone();
    assert!(diff.contains("Step 1 of 2: before\n - job/migrate created (dry run)\nStep 2 of 2: main\n"), "{diff}");
    let steps = sandbox.run("diff -f all.yaml -o json").report()["diff"]["steps"].take();
    assert_eq!(steps[0], json!({"phase": "before", "wave": 0, "objects": [1], "waits": true}));

    let flags = "--run-id a -o json --junit report.xml";
    for outcome in [sandbox.deploy(&objects, flags), sandbox.run(&format!("status {flags}"))] {
        let report = outcome.exits(1).says("Withheld: deployment/web.").report();
        assert_eq!(
            (&report["resources"][0]["withheld"], &report["resources"][1]["state"]),
            (&json!(true), &json!("failed"))
        );
        assert!(
            sandbox.read("report.xml").contains(r#"tests="2" skipped="1" failures="1""#),
            "{}",
            sandbox.read("report.xml")
        );
    }
    assert!(!sandbox.exists("deployment/web"));
    sandbox.deploy(&objects, "--ignore-order").exits(1).never_says("Step").says("deployment/web created");
}

#[test]
#[ignore = "needs a cluster"]
fn nothing_runs_if_a_later_step_is_invalid() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[migration("true"), idle_deployment("web").with("/spec/replica", 1)], "").exits(2);
    assert!(!sandbox.exists("job/migrate"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_hook_gets_only_the_keys_that_it_lacks_and_a_mended_one_too() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[config_map("settings")], "").exits(0);
    let release = |url: &str| {
        let hook = in_phase("before", job(reading_settings("echo mode $mode; [ $url = right ]")));
        [hook, config_map("settings").with("/data", json!({"mode": "b", "url": url}))]
    };
    sandbox
        .deploy(&release("wrong"), "")
        .exits(1)
        .says("] mode a")
        .says("the key url of configmap/settings applied early");
    assert_eq!(sandbox.get("configmap/settings")["data"], json!({"mode": "a", "url": "wrong"}));

    sandbox.deploy(&release("right"), "--strict").exits(0).says("reads the old values of configmap/settings");
    let settled = sandbox.get("configmap/settings");
    assert_eq!((&settled["data"]["mode"], &settled["metadata"]["annotations"]), (&json!("b"), &Value::Null));
    sandbox.deploy(&[config_map("settings")], "").exits(0);
    assert_eq!(sandbox.get("configmap/settings")["data"], json!({"mode": "a"}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_hook_in_a_new_namespace_runs_there_and_is_recorded() {
    let sandbox = Sandbox::without_namespace();
    let hook = in_phase("before", job(reading_settings("echo mode $mode")));
    sandbox
        .deploy(&[config_map("settings"), object("v1", "Namespace", "$NS"), hook], "--run-id a")
        .exits(0)
        .says("] mode a");
    sandbox.run("status --run-id a").exits(0).never_says("Warning");
}

#[test]
#[ignore = "needs a cluster"]
fn a_killed_run_is_repeated_without_a_second_copy_of_its_migration() {
    let generated = migration(GATE).with("/metadata/name", Value::Null).with("/metadata/generateName", "migrate-");
    for hook in [migration(GATE), generated] {
        let sandbox = Sandbox::new();
        sandbox.start_deploy(&[hook.clone(), config_map("settings")], "").until_it_says(" created").signal("KILL");
        let first = sandbox.kubectl("get jobs -o name");
        sandbox.exec(&first, "true");

        let objects = [hook.with("/spec/template/spec/containers/0", container("echo again")), config_map("settings")];
        let hurried =
            at_the_deadline(3, &["was still running at the deadline"], |deadline| sandbox.deploy(&objects, deadline));
        hurried.exits(3).says("Applied: nothing");
        let repeated = sandbox.start_deploy(&objects, "").until_it_says(WAITING);
        assert_eq!(sandbox.kubectl("get jobs -o name"), first);
        sandbox.open_gate(&first);
        repeated.finish().exits(0).says("] again");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn status_follows_a_deploy_from_step_to_step_and_does_not_pass_one_that_stopped() {
    let sandbox = Sandbox::new();
    let objects = [migration(GATE), config_map("settings"), in_phase("after", named("check", job(container(CRASH))))];
    let deploy = sandbox.start_deploy(&objects, "--run-id a").until_it_says("job/migrate created");
    let status = Running::start(&mut sandbox.rollcheck("status --run-id a")).until_it_says("to apply step");
    sandbox.open_gate("job/migrate");
    deploy.finish().exits(1);
    status.finish().exits(1).says("job/check failed");

    let deploy = sandbox.start_deploy(&objects, "--run-id b").until_it_says("Waiting for deployments");
    deploy.signal("TERM");
    deploy.finish().exits(143).says("Withheld: configmap/settings, job/check.");
    sandbox.open_gate("job/migrate");
    sandbox
        .run("status --run-id b")
        .exits(4)
        .says("Not applied: configmap/settings, job/check")
        .never_says("to apply step");
}

#[test]
#[ignore = "needs a cluster"]
fn a_signal_that_cuts_off_the_saving_of_a_step_still_leaves_it_in_the_record() {
    let (sandbox, proxy) = behind_proxy();
    let saves_record = |request: &Request| request.applies() && request.line.contains("/rollcheck-run-");
    proxy.inject(move |request| if saves_record(request) { Fault::Hang } else { Fault::None });
    let deploy = sandbox.start_deploy(&[migration(GATE), config_map("settings")], "--run-id a");
    wait_until("it saves the step", || proxy.count(saves_record) > 0);
    proxy.inject(|_| Fault::None);
    deploy.signal("TERM");
    deploy.finish().exits(143);
    sandbox.open_gate("job/migrate");
    sandbox.run("status --run-id a").exits(4).says("Not applied: configmap/settings").never_says("to apply step");
}

#[test]
#[ignore = "needs a cluster"]
fn a_stalled_step_names_what_it_may_be_waiting_for() {
    let sandbox = Sandbox::new();
    let objects = [migration("until wget -q http://db:8080; do sleep 1; done"), service("db"), service("web")];
    let outcome =
        at_the_deadline(3, &["It may be waiting for service/db, which"], |deadline| sandbox.deploy(&objects, deadline));
    outcome.exits(3).says("Withheld: service/db, service/web.");
}

#[test]
#[ignore = "needs a cluster"]
fn a_check_waits_until_the_replaced_pods_have_left_the_service() {
    let sandbox = Sandbox::new();
    // This Service keeps a pod until it has gone, and the old one ends only when its gate is opened.
    let service = service("web").with("/spec/publishNotReadyAddresses", true);
    let web =
        |script| deployment("web", container(script)).with("/spec/template/spec/terminationGracePeriodSeconds", 300);
    sandbox.deploy(&[web(GATE), service.clone()], "--stable-for 0").exits(0);
    let old = sandbox.kubectl("get pods -o name");
    let objects = [web(IDLE), service, in_phase("after", job(container("true")))];
    let deploy = sandbox.start_deploy(&objects, "--stable-for 0").until_it_says("to leave its Service");
    assert!(!sandbox.exists("job/migrate"));
    sandbox.open_gate(&old);
    deploy.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_restart_for_early_configuration_waits_for_the_migration() {
    let sandbox = Sandbox::new();
    let settings = |mode: &str| in_phase("before", config_map("settings").with("/data/mode", mode));
    let web = deployment("web", reading_settings(IDLE));
    let flags = "--stable-for 0 --restart-on-config-change";
    sandbox.deploy(&[settings("a"), web.clone()], flags).exits(0);
    sandbox
        .deploy(&[settings("b"), migration(CRASH), web.clone()], flags)
        .exits(1)
        .never_says("restarted")
        .never_says("untouched");
    sandbox.deploy(&[settings("b"), migration("true"), web.clone()], flags).exits(0).says("deployment/web restarted");

    let late = annotated(config_map("settings").with("/data/mode", "c"), "rollcheck.dev/wave", "1");
    sandbox.deploy(&[late, web], flags).exits(0).says("deployment/web restarted");
    assert_eq!(sandbox.get("deployment/web")["status"]["observedGeneration"], 3);
}

#[test]
#[ignore = "needs a cluster"]
fn the_example_role_runs_hooks_anew_and_without_delete_they_are_ordinary_jobs() {
    let sandbox = Sandbox::new();
    let role = include_str!("../../examples/role.yaml");
    sandbox.write("role.yaml", role);
    sandbox.kubectl("apply -f role.yaml");
    sandbox.log_in_as(json!({"token": sandbox.kubectl("create token rollcheck")}));
    let brief =
        in_phase("after", named("check", job(container("echo checks")))).with("/spec/ttlSecondsAfterFinished", 0);
    let objects = [migration("echo migrates"), idle_deployment("web"), brief];
    for _ in 0..2 {
        sandbox.deploy(&objects, "").exits(0).says("] migrates").says("] checks").never_says("Warning");
    }

    sandbox.write(
        "role.yaml",
        role.replace("watch, create, patch, delete]", "watch, create, patch]").replace("[endpointslices]", "[none]"),
    );
    sandbox.kubectl("apply -f role.yaml");
    let may_delete = "auth can-i delete jobs --as system:serviceaccount:$NS:rollcheck";
    wait_until("the Role has changed", || !sandbox.kubectl_command(may_delete).output().unwrap().status.success());
    sandbox.kubectl("wait job/check --for=delete --timeout=90s");
    let outcome = sandbox.deploy(&objects, "--strict");
    outcome.exits(0).says("job/migrate is applied as an ordinary Job").never_says("] migrates").says("] checks");
    sandbox.kubectl("wait job/check --for=delete --timeout=90s");
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_without_order_asks_for_nothing_that_only_steps_need() {
    let (sandbox, proxy) = behind_proxy();
    sandbox
        .deploy(&[job(container("echo works")), idle_deployment("web")], "")
        .exits(0)
        .never_says("Step")
        .never_says("works");
    let is_for_steps =
        |line: &str| line.starts_with("DELETE") || line.contains("/log?") || line.contains("endpointslices");
    assert_eq!(proxy.count(|request| is_for_steps(&request.line)), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_key_that_came_early_is_still_new_to_the_app_on_a_retry() {
    let sandbox = Sandbox::new();
    let web = deployment("web", reading_settings(IDLE));
    let flags = "--stable-for 0 --restart-on-config-change";
    sandbox.deploy(&[config_map("settings"), web.clone()], flags).exits(0);
    let release = |script| {
        [in_phase("before", job(reading_settings(script))), config_map("settings").with("/data/url", "db"), web.clone()]
    };
    sandbox.deploy(&release(CRASH), flags).exits(1);
    sandbox.deploy(&release("true"), flags).exits(0).says("deployment/web restarted");
}

#[test]
#[ignore = "needs a cluster"]
fn a_migration_that_still_runs_keeps_its_account_and_holds_back_its_other_turn() {
    let sandbox = Sandbox::new();
    let events = "pre-install,pre-upgrade,post-install,post-upgrade";
    let account = annotated(helm_hook(object("v1", "ServiceAccount", "hooks"), events), "helm.sh/hook-weight", "-1");
    let account = annotated(account, "helm.sh/hook-delete-policy", "hook-succeeded");
    sandbox.given(&[named("migrate-after", job(container(GATE)))]);
    sandbox.exec("job/migrate-after", "true");
    let deploy = sandbox.start_deploy(&[account, helm_hook(job(container("true")), events)], "");
    let deploy = deploy.until_it_says("Waiting for the running job/migrate-after");
    deploy.signal("TERM");
    deploy.finish().exits(143);
    assert!(sandbox.exists("serviceaccount/hooks") && !sandbox.exists("job/migrate"));
}

#[test]
#[ignore = "needs a cluster"]
fn the_pod_of_a_migration_that_was_deleted_by_hand_is_waited_for() {
    let sandbox = Sandbox::new();
    sandbox.given(&[migration(GATE).with("/spec/template/spec/terminationGracePeriodSeconds", 300)]);
    sandbox.exec("job/migrate", "true");
    let pod = sandbox.kubectl("get pods -o name");
    sandbox.kubectl(&format!("wait {pod} --for=condition=ready --timeout=90s"));
    sandbox.kubectl("delete job/migrate");
    let deploy = sandbox.start_deploy(&[migration("true")], "").until_it_says("of an earlier job/migrate, to stop");
    sandbox.open_gate(&pod);
    deploy.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn replace_jobs_runs_an_unchanged_job_anew_only_if_it_has_failed_or_is_stuck() {
    let sandbox = Sandbox::new();
    let jobs = [
        ("failed", container(CRASH)),
        ("stuck", reading_settings("true")),
        ("works", container(GATE)),
        ("done", container("true")),
    ];
    let jobs = jobs.map(|(name, work)| named(name, job(work)));
    sandbox.deploy(&jobs, "--status-check=false").exits(0);
    sandbox.kubectl("wait job/failed --for=condition=failed --timeout=90s");
    sandbox.kubectl("wait job/done --for=condition=complete --timeout=90s");
    let reason = "{.status.containerStatuses[0].state.waiting.reason}=CreateContainerConfigError";
    sandbox.kubectl(&format!("wait pod -l job-name=stuck --for=jsonpath={reason} --timeout=90s"));
    let outcome = sandbox.deploy(&jobs, "--replace-jobs --status-check=false");
    outcome
        .exits(0)
        .says("job/failed created")
        .says("job/stuck created")
        .says("job/works unchanged")
        .says("job/done unchanged");
}

#[test]
#[ignore = "needs a cluster"]
fn the_check_of_a_service_waits_for_the_wave_of_its_pods() {
    let sandbox = Sandbox::new();
    let web = annotated(deployment("web", server("true")), "rollcheck.dev/wave", "1");
    for (path, version, grace, code) in [("/", "1", "30s", 0), ("/absent", "2", "2s", 1)] {
        let web = web.clone().with("/spec/template/metadata/annotations/version", version);
        let outcome = sandbox.deploy(
            &[annotated(service("web"), "rollcheck.dev/check-http", path), web],
            &format!("--stable-for 0 --grace {grace}"),
        );
        outcome.exits(code).says("Step 2 of 2").says(["service/web is ready", "service/web failed"][code as usize]);
    }
}
