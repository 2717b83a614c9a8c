//! The verdict on a release, its hooks, Helm's history, and going back.

use serde_json::{Value, json};

use super::{failing_hook, mode, settings};
use crate::support::{Running, Sandbox, at_the_deadline, charts::with_each_helm, objects::*, wait_until};

fn web(script: &str) -> Value {
    deployment("web", server(script))
}

fn hook(name: &str, script: &str, events: &str) -> Value {
    helm_hook(named(name, job(container(script))), events)
}

#[test]
#[ignore = "needs a cluster"]
fn a_crash_fails_its_revision_and_the_upgrade_that_fixes_it_passes() {
    with_each_helm(|sandbox| {
        sandbox.upgrade(&[settings("good")], "").exits(0);
        let smoke = hook("smoke", "echo smoked", "post-upgrade");
        let outcome = sandbox.start_upgrade(&[web(CRASH), smoke.clone()], "--run-id bad", "--wait").finish();
        outcome.exits(1).says("no such table orders").says("To go back: rollcheck helm rollback shop 1 -n ");
        assert!(!sandbox.exists("job/smoke"), "Helm's wait holds its post hooks back");
        assert_eq!(sandbox.statuses("shop"), ["superseded", "failed"]);
        sandbox.run("status --run-id bad --max-restarts 0").exits(1).says("no such table orders");

        sandbox.start_upgrade(&[web("true"), smoke], "--run-id fix", "--wait").finish().exits(0).says("] smoked");
        assert_eq!(sandbox.statuses("shop"), ["superseded", "failed", "deployed"]);
        sandbox.run("status --run-id fix --stable-for 0").exits(0).says("job/smoke is complete");
        sandbox.run("status --run-id bad").exits(5);

        sandbox.run("helm rollback shop").exits(0).says("back to revision 1").says("Deleted: deployment/web");
        sandbox.helm("upgrade shop ./shop --no-hooks");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_revision_that_helm_has_called_deployed_is_no_place_to_go_back_to() {
    with_each_helm(|sandbox| {
        sandbox.upgrade(&[settings("good")], "").exits(0);
        sandbox.upgrade(&[settings("bad"), web(CRASH)], "").exits(1);
        assert_eq!(sandbox.statuses("shop"), ["superseded", "failed"]);
        let outcome = sandbox
            .start_upgrade(&[settings("worse"), web(CRASH)], "--run-id a -o json", "--atomic --history-max 2")
            .finish();
        let report = outcome.exits(1).says("revision 1 is restored").report();
        assert_eq!((&report["rollback"]["to"], &report["releases"][1]["rolledBackTo"]), (&json!(1), &json!(1)));
        assert_eq!(mode(sandbox), "good");
        assert_eq!(sandbox.statuses("shop"), ["failed", "deployed"]);
        sandbox.run("status --run-id a").exits(1).says("its deploy began a rollback");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_hook_is_diagnosed_though_helm_deletes_it_and_withholds_the_release() {
    with_each_helm(|sandbox| {
        sandbox.upgrade(&[settings("old")], "").exits(0);
        let migration = annotated(hook("migrate", CRASH, "pre-upgrade"), "helm.sh/hook-delete-policy", "hook-failed");
        let outcome = sandbox.start_upgrade(&[settings("new"), migration], "--run-id a", "").finish();
        outcome
            .exits(1)
            .says("no such table orders")
            .says("Withheld: configmap/settings. The old version is untouched.");
        assert_eq!((mode(sandbox), sandbox.statuses("shop")), ("old".into(), vec!["deployed".into(), "failed".into()]));
        sandbox.run("status --run-id a").exits(1).says("job/migrate");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_hook_that_hangs_is_named_at_the_deadline_and_left_running() {
    let sandbox = Sandbox::new();
    let objects = [settings("a"), hook("migrate", &format!("echo locked; {GATE}"), "pre-install,pre-upgrade")];
    at_the_deadline(6, &["job/migrate: container app is still running", "> locked"], |deadline| {
        sandbox.start_upgrade(&objects, deadline, "").finish()
    })
    .exits(3);
    assert!(sandbox.exists("job/migrate") && sandbox.statuses("shop").iter().all(|status| status == "failed"));
}

#[test]
#[ignore = "needs a cluster"]
fn without_a_wait_a_post_hook_can_bring_what_the_pods_need() {
    let sandbox = Sandbox::new();
    let generated = hook("seed", "echo seeded", "pre-install,post-install")
        .with("/metadata/name", Value::Null)
        .with("/metadata/generateName", "seed-");
    let generated = annotated(generated, "helm.sh/hook-delete-policy", "hook-failed");
    let objects = [deployment("web", reading("settings", server("true"))), helm_hook(settings("a"), "post-install")];
    sandbox.upgrade(&objects, "").exits(0);

    let sandbox = Sandbox::with_helm_3();
    assert_eq!(sandbox.upgrade(&[settings("a"), generated], "").exits(0).text().matches("] seeded").count(), 2);
}

#[test]
#[ignore = "needs a cluster"]
fn no_signal_leaves_a_revision_pending() {
    let sandbox = Sandbox::new();
    let objects = [settings("a"), hook("migrate", GATE, "pre-upgrade,pre-rollback")];
    sandbox.upgrade(&objects, "").exits(0);
    let upgrade = || sandbox.start_upgrade(&objects, "", "");
    let rollback = || Running::start(&mut sandbox.rollcheck("helm rollback shop 1"));
    for (start, signal, code) in [(&upgrade as &dyn Fn() -> Running, "TERM", 143), (&rollback, "INT", 130)] {
        let running = start().until_it_says("job/migrate created");
        running.signal(signal);
        running.finish().exits(code).says("is marked as failed").says("after a signal. To go back: rollcheck helm");
    }
    assert_eq!(sandbox.statuses("shop"), ["deployed", "failed", "failed"]);

    upgrade().until_it_says("job/migrate created").signal("KILL");
    sandbox.upgrade(&objects, "").exits(4).says("revision 4 of release shop has been pending");
    wait_until("Helm has ended by itself", || {
        let _ = sandbox.kubectl_command("exec job/migrate -- touch /tmp/gate").output();
        sandbox.statuses("shop")[3] == "deployed"
    });
}

#[test]
#[ignore = "needs a cluster"]
fn neither_an_upgrade_nor_its_rollback_deletes_a_claim_unasked() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("storageclass/$NS");
    sandbox.given(&[on_demand_class()]);
    sandbox.upgrade(&[settings("a")], "").exits(0);
    let outcome = sandbox
        .start_upgrade(
            &[settings("b"), claim("data", "1Gi"), failing_hook()],
            "--allow DataLoss",
            "--atomic --wait=false",
        )
        .finish();
    outcome.exits(1).says("Not rolled back: Helm would delete persistentvolumeclaim/data, and it may hold data; to keep it, first: kubectl annotate");
    sandbox.run("helm rollback shop").exits(2).says("[DataLoss]");

    sandbox.upgrade(&[settings("c"), claim("data", "1Gi")], "").exits(0);
    sandbox.upgrade(&[settings("d")], "").exits(2).says("helm.sh/resource-policy=keep [DataLoss]");
    assert!(sandbox.exists("pvc/data") && mode(&sandbox) == "c");
    sandbox
        .start_upgrade(&[settings("d")], "--allow DataLoss", "")
        .finish()
        .exits(0)
        .says("Deleted: persistentvolumeclaim/data");

    let as_hook = [helm_hook(claim("of-hook", "1Gi"), "pre-upgrade")];
    sandbox.upgrade(&as_hook, "").exits(0);
    sandbox.upgrade(&as_hook, "").exits(2).says("persistentvolumeclaim/of-hook to run it again as a hook");
}

#[test]
#[ignore = "needs a cluster"]
fn a_first_install_and_an_irreversible_job_are_not_rolled_back() {
    let sandbox = Sandbox::new();
    sandbox.upgrade(&[settings("a"), failing_hook()], "--atomic").exits(1).says("there is no earlier release");
    assert_eq!(mode(&sandbox), "a");
    sandbox.helm("upgrade shop ./shop --no-hooks");
    sandbox.run("helm rollback shop").exits(2).says("no earlier revision that has not failed");
    let irreversible = annotated(failing_hook(), "rollcheck.dev/irreversible", "true");
    sandbox
        .upgrade(&[settings("c"), irreversible], "--atomic")
        .exits(1)
        .says("has started job/check, which is irreversible");
    sandbox.run("helm rollback shop").exits(2).says("[Irreversible]");
    assert_eq!(mode(&sandbox), "c");
}

#[test]
#[ignore = "needs a cluster"]
fn going_back_replaces_a_stateful_sets_broken_pod() {
    let sandbox = Sandbox::new();
    let database = |script| [workload("StatefulSet", "db", server(script))];
    sandbox.upgrade(&database("true"), "").exits(0);
    sandbox
        .upgrade(&database(CRASH), "--atomic")
        .exits(1)
        .says("pod/db-0 replaced")
        .says("revision 1 is serving again");
}

#[test]
#[ignore = "needs a cluster"]
fn what_is_known_to_be_broken_is_refused_and_what_helm_cannot_apply_is_undone() {
    let sandbox = Sandbox::new();
    let front = |app: &str| service("web").with("/spec/selector/app", app);
    sandbox.upgrade(&[deployment("web", container(IDLE)), front("wbe")], "").exits(2).says("[BrokenLink]");
    sandbox.upgrade(&[settings("{{ fail `no host` }}")], "").exits(2).says("no host");
    let unlabelled = failing_hook().with("/metadata/labels", "");
    sandbox.upgrade(&[unlabelled], "").exits(2).says("job/check: metadata.labels must be a map");
    let misspelt = idle_deployment("web").with("/kind", "Deploymnet");
    sandbox.upgrade(&[misspelt], "--dry-run").exits(2).says("no matches for kind \"Deploymnet\"");
    sandbox.upgrade(&[unchecked_gizmo("undefined")], "--dry-run").exits(2).says("[NotValidated]");
    assert_eq!(sandbox.helm("list -q"), "");

    let reader = deployment("api", reading("settings", container(IDLE)));
    sandbox.upgrade(&[settings("a"), idle_deployment("web")], "").exits(0);
    sandbox.upgrade(&[reader], "").exits(2).says("needs configmap/settings, which has left the chart");
    let invalid = idle_deployment("web").with("/spec/selector/matchLabels/app", "other");
    sandbox
        .upgrade(&[settings("b"), invalid], "--atomic")
        .exits(4)
        .says("`helm upgrade` failed")
        .says("revision 1 is restored");
    assert_eq!(mode(&sandbox), "a");
}

#[test]
#[ignore = "needs a cluster"]
fn status_gives_its_verdict_to_a_revision_that_was_not_waited_for() {
    let sandbox = Sandbox::new();
    sandbox.upgrade(&[settings("a")], "").exits(0);
    let suspended = job(container("true")).with("/spec/suspend", true);
    sandbox.start_upgrade(&[web(CRASH), suspended], "--run-id a --status-check=false", "").finish().exits(0);
    assert_eq!(sandbox.statuses("shop"), ["superseded", "deployed"]);
    sandbox
        .run("status --run-id a --max-restarts 0")
        .exits(1)
        .says("job/migrate is unchecked")
        .says("To go back: rollcheck helm rollback shop 1");
    assert_eq!(sandbox.statuses("shop"), ["superseded", "failed"]);
}

#[test]
#[ignore = "needs a cluster"]
fn the_next_upgrade_removes_what_a_failed_revision_has_added() {
    with_each_helm(|sandbox| {
        let good = [idle_deployment("web")];
        let with_argument = idle_deployment("web").with("/spec/template/spec/containers/0/args", json!(["bad"]));
        sandbox.upgrade(&good, "").exits(0);
        sandbox.upgrade(&[with_argument, config_map("added"), failing_hook()], "").exits(1);
        sandbox.upgrade(&good, "").exits(0).says("Deleted: configmap/added");
        assert_eq!(sandbox.kubectl("get deployment web -o jsonpath={..args}"), "");
        assert_eq!(sandbox.statuses("shop"), ["superseded", "failed", "deployed"]);
    });
}

#[test]
#[ignore = "needs a cluster"]
fn the_retry_of_a_failed_install_says_which_hooks_it_misses() {
    let sandbox = Sandbox::new();
    let objects = |script| [settings("a"), hook("seed", script, "post-install")];
    sandbox.upgrade(&objects(CRASH), "").exits(1);
    sandbox.start_upgrade(&objects("echo seeded"), "--strict", "").finish().exits(2).says("does not run them: seed");
    sandbox.upgrade(&objects("echo seeded"), "--atomic").exits(2).says("install --replace");
    sandbox.chart("shop", &objects("echo seeded")[1..]);
    sandbox.run("helm install --replace shop ./shop").exits(0).says("] seeded").never_says("Deleted");
    assert!(sandbox.exists("configmap/settings"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_beside_an_upgrade_supersedes_it() {
    let sandbox = Sandbox::new();
    sandbox.upgrade(&[settings("a")], "").exits(0);
    let upgrade = sandbox.start_upgrade(&[settings("b"), hook("migrate", GATE, "pre-upgrade")], "", "");
    let upgrade = upgrade.until_it_says("job/migrate created");
    sandbox.run("helm rollback shop").exits(0).says("revision 2 of release shop is pending");
    sandbox.open_gate("job/migrate");
    upgrade.finish().exits(5).says("another Helm has made revision 3");
}

#[test]
#[ignore = "needs a cluster"]
fn what_helm_leaves_of_a_failed_revision_is_named() {
    let sandbox = Sandbox::with_helm_3();
    let with_argument = idle_deployment("web").with("/spec/template/spec/containers/0/args", json!(["bad"]));
    let with_argument = annotated(with_argument, "note", "bad");
    let kept = annotated(config_map("kept"), "rollcheck.dev/keep", "true");
    let reader = deployment("reader", reading("read", container(IDLE))).with("/spec/replicas", 0);
    let scaler = |version: &str| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        let spec = json!({"scaleTargetRef": target, "maxReplicas": 1});
        json!({"apiVersion": version, "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec})
    };
    sandbox.upgrade(&[idle_deployment("web"), scaler("autoscaling/v1")], "").exits(0);
    sandbox
        .upgrade(
            &[
                with_argument,
                scaler("autoscaling/v2"),
                config_map("added"),
                config_map("read"),
                reader,
                kept,
                failing_hook(),
            ],
            "",
        )
        .exits(1);
    let objects = [idle_deployment("web"), scaler("autoscaling/v1"), hook("migrate", CRASH, "pre-upgrade")];
    let stopped = sandbox.start_upgrade(&objects, "--allow DataLoss", "").finish();
    stopped.exits(1).says("To go back: rollcheck helm rollback shop 1").never_says("untouched");
    sandbox
        .run("helm rollback shop")
        .exits(0)
        .says("configmap/added: Helm leaves it, though only the failed revision 2 has it")
        .says(r#"2 has set: metadata.annotations.note, spec.template.spec.containers[name="app"].args; remove"#)
        .says("look into it, since it is marked to be kept")
        .says("look into it, since deployment/reader uses it")
        .never_says("horizontalpodautoscaler/web: Helm leaves");
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_that_leaves_a_hook_with_the_bad_values_is_incomplete() {
    let sandbox = Sandbox::new();
    let early = |mode| helm_hook(settings(mode), "pre-install,pre-upgrade");
    let restored = |mode| helm_hook(named("restored", settings(mode)), "pre-install,pre-upgrade,pre-rollback");
    let of_job = |mode| named("of-job", early(mode));
    let reader = helm_hook(named("reader", job(reading("of-job", container("true")))), "post-upgrade");
    sandbox.upgrade(&[early("good"), restored("good"), of_job("good"), reader.clone()], "").exits(0);
    let failed = sandbox.upgrade(&[early("bad"), restored("bad"), of_job("bad"), reader, failing_hook()], "--atomic");
    failed.exits(1).says("configmap/settings").says("keeps a later revision's values").says("with 1 object left");
    sandbox.run("helm --dry-run rollback shop 1").exits(0).says("[LeftOver]").never_says("Skipped");
    sandbox.upgrade(&[early("good"), restored("good"), failing_hook()], "").exits(1);
    sandbox.run("helm --strict rollback shop 1").exits(0).never_says("LeftOver");
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_job_beside_new_pods_that_serve_is_not_reported_as_an_outage() {
    let sandbox = Sandbox::new();
    sandbox.upgrade(&[web("true").with("/spec/replicas", 0)], "").exits(0);
    let objects = [web("echo new"), job(container(&format!("{GATE}; exit 1")))];
    let upgrade = sandbox.start_upgrade(&objects, "--stable-for 1m", "").until_it_says("job/migrate created");
    sandbox.kubectl("rollout status deployment/web");
    sandbox.open_gate("job/migrate");
    let outcome = upgrade.finish();
    outcome.exits(1).never_says("no pod serves").says("To run it again, first: kubectl delete");
}

#[test]
#[ignore = "needs a cluster"]
fn an_install_hook_that_has_since_succeeded_or_left_the_chart_is_not_missed() {
    let sandbox = Sandbox::new();
    let seed = |script| hook("seed", script, "pre-install");
    sandbox.upgrade(&[settings("a"), seed(CRASH)], "").exits(1);
    sandbox.upgrade(&[settings("a")], "--atomic --dry-run").exits(0).never_says("HelmHook");
    sandbox.chart("shop", &[settings("a"), seed("true"), failing_hook()]);
    sandbox.run("helm --max-restarts 0 install --replace shop ./shop").exits(1).says("job/check");
    sandbox.upgrade(&[settings("a"), seed("true")], "--atomic").exits(0).never_says("HelmHook");
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_revision_that_cannot_be_read_does_not_hold_back_the_fix() {
    let sandbox = Sandbox::new();
    sandbox.upgrade(&[settings("a")], "").exits(0);
    sandbox.upgrade(&[settings("b"), hook("migrate", CRASH, "pre-upgrade")], "").exits(1);
    sandbox.upgrade(&[settings("b"), hook("migrate", CRASH, "pre-upgrade")], "").exits(1);
    sandbox.kubectl(r#"patch secret sh.helm.release.v1.shop.v2 -p {"stringData":{"release":"damaged"}}"#);
    sandbox.upgrade(&[settings("c")], "").exits(0).says("it is not known what Helm leaves");
    assert_eq!(mode(&sandbox), "c");
}

#[test]
#[ignore = "needs a cluster"]
fn a_hook_that_helm_deletes_though_a_workload_needs_it_is_a_doubt() {
    let sandbox = Sandbox::new();
    let spent = annotated(helm_hook(settings("a"), "pre-install"), "helm.sh/hook-delete-policy", "hook-succeeded");
    let reader = deployment("web", reading("settings", container(IDLE)));
    sandbox
        .upgrade(&[spent.clone(), reader.clone()], "--dry-run")
        .exits(0)
        .says("deployment/web names configmap/settings, a hook that Helm deletes")
        .never_says("stays");
    sandbox.upgrade(&[spent, settings("a"), reader], "").exits(0).never_says("HelmHook");
}

#[test]
#[ignore = "needs a cluster"]
fn a_release_without_a_good_revision_gets_no_advice_to_go_back() {
    let sandbox = Sandbox::new();
    sandbox.upgrade(&[settings("a"), failing_hook()], "").exits(1);
    sandbox.upgrade(&[settings("b"), failing_hook()], "").exits(1).never_says("To go back");
}
