//! `rollcheck status`, and the run record behind it.

use serde_json::{Value, json};

use crate::support::{Folder, Outcome, Running, Sandbox, objects::*, wait_until};

#[test]
#[ignore = "needs a cluster"]
fn every_way_of_selecting_gives_the_same_verdict() {
    let sandbox = Sandbox::new();
    let objects = [deployment("web", server(CRASH)), service("web")];
    sandbox
        .deploy(&objects, "--run-id PREVENT_REDEPLOY --label team=shop --status-check=false")
        .exits(0)
        .never_says("Waiting");
    sandbox.run("status --run-id PREVENT_REDEPLOY --max-restarts 0").exits(1);
    for selection in [
        "--run-id PREVENT_REDEPLOY",
        "deployment/web",
        "deploy web",
        "deployments.apps/web",
        "-f all.yaml",
        "-l team=shop",
    ] {
        sandbox
            .run(&format!("status {selection} --max-restarts 0"))
            .exits(1)
            .says("> fatal: no such table orders")
            .says("1/1 workloads failed");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn selecting_nothing_is_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.manifests("all.yaml", &[service("absent")]);
    sandbox.run("status --run-id never-deployed").exits(2).says("unknown run id never-deployed");
    sandbox.run("status deployment/absent").exits(2).says("deployment/absent does not exist in namespace test-");
    for name in [".", "..", "a%2Fb", "web/status"] {
        sandbox.run(&format!("status deployment/{name}")).exits(2).says("a name may not be");
    }
    sandbox.run("status gadget/web").exits(2).says("no kind called gadget");
    sandbox.run("status -l app=absent").exits(2).says("nothing in namespace");
    sandbox.run("status -l app==(").exits(2).says("--selector");
    sandbox.run("status -f all.yaml").exits(2).says("all.yaml:2: service/absent does not exist");
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_is_found_from_another_namespace_unless_one_is_given() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    let id = &sandbox.namespace;
    sandbox.deploy(&[idle_deployment("web")], &format!("--run-id {id}")).exits(0);
    elsewhere.run(&format!("status --run-id {id}")).exits(0).says("deployment/web is ready").never_says("Warning");
    elsewhere.run(&format!("status --run-id {id} -n {}", elsewhere.namespace)).exits(2);
}

#[test]
#[ignore = "needs a cluster"]
fn a_later_change_or_a_deletion_supersedes_and_relabelling_or_scaling_does_not() {
    let sandbox = Sandbox::new();
    let objects = [idle_deployment("web"), config_map("settings"), secret(json!({"password": "first-value"}))];
    sandbox.deploy(&objects, "--run-id one").exits(0);
    sandbox.deploy(&objects, "--run-id two").exits(0);
    sandbox.kubectl("rollout restart deploy/web");
    sandbox.run("status --run-id one").exits(0);

    sandbox.deploy(&[secret(json!({"password": "other-value"}))], "--run-id three").exits(0);
    sandbox.run("status --run-id one").exits(5).says("secret/login: was changed by a later run, three");
    sandbox.run("status --run-id three").exits(0);
    sandbox.kubectl("delete secret/login");
    sandbox.run("status --run-id three").exits(5).says("secret/login: was deleted");
}

#[test]
#[ignore = "needs a cluster"]
fn without_a_record_labels_serve_and_owned_objects_are_skipped() {
    let sandbox = Sandbox::new();
    let labels = json!({"app": "web", "skaffold.dev/run-id": sandbox.namespace});
    sandbox.given(&[deployment("web", server("true"))
        .with("/metadata/labels", labels.clone())
        .with("/spec/template/metadata/labels", labels)]);
    sandbox.kubectl("rollout status deploy/web");
    let outcome = sandbox.run(&format!("status --run-id {} -o json", sandbox.namespace));
    outcome.exits(0).says("cannot tell whether an object is missing");
    assert_eq!(outcome.report()["resources"].as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_deleted_by_its_ttl_passes_only_if_its_outcome_was_seen() {
    let sandbox = Sandbox::new();
    let objects = [job(container("true")).with("/spec/ttlSecondsAfterFinished", 0)];
    for (flags, code) in [("--run-id seen", 0), ("--run-id unseen --status-check=false", 4)] {
        sandbox.deploy(&objects, flags).exits(0);
        sandbox.kubectl("wait --for=delete job/migrate --timeout=90s");
        sandbox.run(&format!("status {}", flags.trim_end_matches("--status-check=false"))).exits(code);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn deploys_that_share_an_id_merge_even_when_they_run_at_once() {
    let sandbox = Sandbox::new();
    let names = ["a", "b", "c", "d", "e", "f"];
    let deploys = names.map(|name| {
        sandbox.manifests(name, &[config_map(name)]);
        crate::support::Running::start(&mut sandbox.rollcheck(&format!("deploy -f {name} --run-id shared")))
    });
    for deploy in deploys {
        deploy.finish().exits(0).never_says("Warning");
    }
    let report = sandbox.run("status --run-id shared -o json").exits(0).report();
    assert_eq!(report["resources"].as_array().unwrap().len(), names.len());
    assert_eq!(sandbox.get("configmaps -l rollcheck.dev/record")["items"].as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn the_record_holds_no_content_and_a_version_1_record_is_read() {
    let sandbox = Sandbox::new();
    let web = idle_deployment("web")
        .with("/spec/template/spec/containers/0/env", json!([{"name": "KEY", "value": "env-value"}]));
    sandbox.deploy(&[web, secret(json!({"password": "secret-value"}))], "--run-id v1").exits(0);
    let mut record = sandbox.get("configmaps -l rollcheck.dev/record")["items"][0].take();
    let secret_uid = sandbox.kubectl("get secret/login -o jsonpath={.metadata.uid}");
    for content in ["env-value", "busybox", "secret-value", "password", &secret_uid] {
        assert!(!record.to_string().contains(content), "the record holds {content}");
    }

    // As docs/run-record.md gives it. The template's one mark stands for spec.containers[app].image = "busybox:1.36".
    let applied = json!({"at": "2026-01-01T00:00:00Z", "uid": sandbox.get("deploy/web")["metadata"]["uid"], "generation": 0, "digest": "", "template": {"set": "6OZAUFPeYGg"}});
    let objects = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "namespace": sandbox.namespace, "name": "web", "applied": applied}]);
    assert_eq!(record["metadata"]["name"], "rollcheck-run-3bfc269594ef649228e9");
    let mut store = |document: Value| {
        record["data"]["record"] = document.to_string().into();
        record["metadata"]["resourceVersion"].take();
        sandbox.manifests("record.yaml", &[record.clone()]);
        sandbox.kubectl("replace -f record.yaml");
    };
    store(json!({"version": 1, "runId": "v1", "objects": objects}));
    sandbox.run("status --run-id v1").exits(0);
    sandbox.kubectl("set image deploy/web app=busybox:1.37");
    sandbox
        .run("status --run-id v1")
        .exits(5)
        .says("\"kubectl-set\" changed its pod template (spec.containers[app].image)");
    store(json!({"version": 2}));
    sandbox.run("status --run-id v1").exits(4).says("written by a newer rollcheck");
}

#[test]
#[ignore = "needs a cluster"]
fn records_are_pruned_by_age_and_by_number() {
    let sandbox = Sandbox::new();
    let now = jiff::Timestamp::now();
    let record = |name: &str, minutes_ago: i64| {
        let updated = (now - jiff::SignedDuration::from_mins(minutes_ago)).to_string();
        config_map(name)
            .with("/metadata/labels/rollcheck.dev~1record", name)
            .with("/metadata/annotations/rollcheck.dev~1updated", updated)
    };
    let mut records: Vec<_> = (1..=200).map(|age| record(&format!("recent-{age}"), age)).collect();
    records.push(record("stale", 8 * 24 * 60));
    sandbox.manifests("records.yaml", &records);
    sandbox.kubectl("create -f records.yaml");
    sandbox.deploy(&[config_map("settings")], "").exits(0);
    let left = sandbox.kubectl("get configmaps -l rollcheck.dev/record -o name");
    assert_eq!(left.lines().count(), 200);
    assert!(left.contains("recent-199") && !left.contains("recent-200") && !left.contains("stale"), "{left}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_record_too_big_for_one_config_map_is_split() {
    let sandbox = Sandbox::new();
    let env: Vec<_> = (0..2000).map(|index| json!({"name": format!("V{index}"), "value": "x"})).collect();
    // Paused, they get no ReplicaSets, which would only cost time.
    let heavy = |index| {
        idle_deployment(&format!("web-{index}"))
            .with("/spec/template/spec/containers/0/env", env.clone())
            .with("/spec/paused", true)
    };
    sandbox.deploy(&(0..18).map(heavy).collect::<Vec<_>>(), "--run-id big").exits(0).never_says("Warning");
    assert_eq!(sandbox.kubectl("get configmaps -l rollcheck.dev/record -o name").lines().count(), 2);
    assert_eq!(sandbox.run("status --run-id big -o json").exits(0).report()["resources"].as_array().unwrap().len(), 18);
}

#[test]
#[ignore = "needs a cluster"]
fn what_helm_installed_is_gated_through_its_manifest() {
    let sandbox = Sandbox::new();
    let other = Sandbox::new();
    let elsewhere = config_map("settings").with("/metadata/namespace", &*other.namespace);
    sandbox.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    sandbox.manifests("chart/templates/all.yaml", &[deployment("web", server("true")), service("web"), elsewhere]);
    let helm = |args: &str| Outcome::of(sandbox.command("helm").args(args.split(' '))).exits(0).stdout.clone();
    helm("upgrade --install shop ./chart");
    let status = format!("status -n {} -f -", sandbox.namespace);
    sandbox.pipe(helm("get manifest shop"), &status).exits(0).says("deployment/web is ready");
    // Only server-side apply minds this.
    let twice = deployment("web", server("true").with("/env", json!([{"name": "A"}, {"name": "A"}])));
    sandbox.pipe(twice.to_string(), &status).exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn annotations_that_rollcheck_or_a_later_release_wrote_are_no_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[idle_deployment("web")], "--run-id a").exits(0);
    sandbox.kubectl("annotate deployment/web rollcheck.dev/from-a-later-release=1");
    for selection in ["-l !absent", "deployment/web", "--run-id a"] {
        sandbox.run(&format!("status {selection}")).exits(0).says("deployment/web is ready");
    }
    let saved = sandbox.kubectl("get deployments,configmaps -o yaml");
    sandbox.pipe(&saved, "explain -f -").exits(0);
    sandbox.pipe(&saved, "status -f -").exits(0);
    sandbox.deploy(&[idle_deployment("web")], "").exits(0);
}

#[test]
fn status_wants_exactly_one_selection() {
    let folder = Folder::new();
    folder.run("status").exits(2).says("needs to know what to wait for");
    folder.run("status deployment/web --run-id a").exits(2).says("only one of");
    folder.run("status deployment/web -p prod").exits(2).says("--profile has an effect only together with -f");
    // A run id in the environment yields to the command line, so this gets as far as looking for a cluster.
    Outcome::of(folder.rollcheck("status deployment/web").env("ROLLCHECK_RUN_ID", "a")).exits(4).says("no kubeconfig");
}

/// A CronJob that never runs by itself, and two Jobs of it, of which only the earlier has failed.
fn given_cron_job_with_history(sandbox: &Sandbox) {
    let spec =
        json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": job(container("true"))["spec"]}});
    sandbox
        .given(&[json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup"}, "spec": spec})]);
    let uid = &sandbox.get("cronjob/backup")["metadata"]["uid"];
    let owner = json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": "backup", "uid": uid, "controller": true});
    for (name, script, end) in [("backup-1", "exit 3", "Failed"), ("backup-2", "true", "Complete")] {
        sandbox.given(&[named(name, job(container(script))).with("/metadata/ownerReferences", json!([owner]))]);
        sandbox.kubectl(&format!("wait job/{name} --for condition={end} --timeout 120s"));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn all_says_what_is_unhealthy_here() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    sandbox.run("status --all").exits(2).says("there is no workload in namespace test-");
    sandbox.given(&[idle_deployment("idle"), service("idle")]);
    given_cron_job_with_history(&sandbox);
    let report = sandbox.run("status --all -o json").exits(0).report();
    let names: Vec<_> = report["resources"].as_array().unwrap().iter().map(|object| &object["name"]).collect();
    assert_eq!(names, ["idle", "backup-2"]);

    let mut homeless = deployment("homeless", server(""));
    homeless["spec"]["template"]["spec"]["schedulerName"] = json!("none");
    sandbox.given(&[homeless.clone(), named("other", homeless)]);
    sandbox.run("status --all --wait=false").exits(3).says("deployment/homeless").never_says("Waiting for");

    let waiting = Running::start(&mut sandbox.rollcheck("status --all")).until_it_says("Waiting for");
    sandbox.kubectl("set env deployment/idle MODE=b");
    sandbox.kubectl("delete deployment/homeless");
    sandbox.given(&[idle_deployment("homeless")]);
    let waiting = waiting.until_it_says("deployment/homeless is ready");
    sandbox.kubectl("delete deployment/other");
    waiting.finish().exits(0);

    let label = format!("team={}", sandbox.namespace);
    let mut leaking = server(&format!("echo $PASSWORD; {CRASH}"));
    leaking["terminationMessagePolicy"] = json!("FallbackToLogsOnError");
    leaking["envFrom"] = json!([{"secretRef": {"name": "login"}}]);
    sandbox.given(&[named("login", secret(json!({"PASSWORD": "hunter2hunter2"})))]);
    sandbox.deploy(&[deployment("web", leaking)], &format!("--label {label} --max-restarts 0")).exits(1);
    let glance = "--wait=false --max-restarts 0";
    // The container may be caught in the moment for which it runs.
    wait_until("a glance finds it down", || sandbox.run(&format!("status --all {glance}")).code == Some(1));
    sandbox.run(&format!("status --all {glance}")).says("> [redacted]").never_says("hunter2");
    elsewhere.run(&format!("status -A -l {label} {glance}")).says("> fatal: no such table orders");
    sandbox.kubectl("delete secret/login");
    sandbox.run(&format!("status --all {glance}")).never_says("hunter2");
}

#[test]
#[ignore = "needs a cluster"]
fn a_glance_gives_no_revision_its_verdict() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[idle_deployment("web")], "--app shop --status-check=false").exits(0);
    sandbox.kubectl("rollout status deployment/web");
    sandbox.run("status --app shop --wait=false").exits(0).never_says("stabilized");
    sandbox.run("history --app shop").exits(0).says("unjudged");
}

#[test]
fn flags_that_contradict_each_other_are_refused() {
    for (flags, message) in [
        ("--all deployment/web", "takes only one of"),
        ("--all -l app=web", "takes only one of"),
        ("-A --run-id build-1", "-A goes with -l or --all"),
        ("-A -n shop", "does not go with --namespace"),
        ("--all --wait=false --tail", "--tail has an effect only while waiting"),
        ("-A --all=false", "needs to know what to wait for"),
        ("--all=false", "needs to know what to wait for"),
    ] {
        Folder::new().run(&format!("status {flags}")).exits(2).says(message);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_glance_between_steps_judges_what_has_been_applied() {
    let sandbox = Sandbox::new();
    let objects =
        [in_phase("before", job(container("until [ -e /tmp/gate ]; do sleep 0.2; done"))), idle_deployment("web")];
    let deploy = sandbox.start_deploy(&objects, "--run-id build-1").until_it_says("Waiting for");
    let glance = || sandbox.run("status --run-id build-1 --wait=false");
    wait_until("the record has the Job", || glance().text().contains("1/1 workloads not ready"));
    glance()
        .exits(3)
        .says("job/migrate")
        .says("Withheld")
        .says("has yet to apply step 2.")
        .never_says("Error")
        .never_says("To stop it");
    assert_eq!(sandbox.run("status --run-id build-1 --wait=false -o json").exits(3).report()["stillToApply"], "step 2");
    sandbox.open_gate("job/migrate");
    deploy.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn all_does_not_pass_without_seeing_every_kind() {
    let sandbox = Sandbox::with_role(include_str!("../../examples/role.yaml"), &[("statefulsets, ", "")]);
    sandbox.given(&[idle_deployment("web")]);
    sandbox.run("status --all").exits(4).says("statefulsets");
}

#[test]
#[ignore = "needs a cluster"]
fn all_needs_to_see_replication_controllers_only_where_one_has_pods() {
    let sandbox = Sandbox::with_role(include_str!("../../examples/role.yaml"), &[]);
    sandbox.given(&[idle_deployment("web")]);
    sandbox.run("status --all").exits(0);

    let mut template = deployment("old", server(""))["spec"]["template"].take();
    template["spec"]["schedulerName"] = json!("none");
    let spec = json!({"template": template});
    sandbox.given(&[
        json!({"apiVersion": "v1", "kind": "ReplicationController", "metadata": {"name": "old"}, "spec": spec}),
    ]);
    sandbox.kubectl("wait replicationcontroller/old --for jsonpath={.status.replicas}=1");
    sandbox.run("status --all").exits(4).says("replicationcontrollers");
}
