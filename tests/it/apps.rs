//! An app's revisions: `history`, `status --app` and `rollback`.

use serde_json::{Value, json};

use crate::support::{Folder, Sandbox, objects::*};

const ROLE: &str = include_str!("../../examples/role-app.yaml");

fn release(version: &str) -> Vec<Value> {
    let web = idle_deployment("web").with("/spec/template/spec/containers/0/image", format!("web:{version}"));
    vec![web, service("web"), secret(json!({"password": format!("hunter2-{version}")}))]
}

fn verdicts(sandbox: &Sandbox) -> Vec<String> {
    let report = sandbox.run("history --app shop -o json").exits(0).report();
    report["history"].as_array().unwrap().iter().map(|revision| revision["verdict"].as_str().unwrap().into()).collect()
}

fn image(sandbox: &Sandbox) -> Value {
    sandbox.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"].take()
}

fn parts(sandbox: &Sandbox) -> Vec<String> {
    let names = sandbox.kubectl("get secrets -l rollcheck.dev/history-of=shop -o name");
    names.lines().filter(|name| *name != "secret/rollcheck-app.shop").map(Into::into).collect()
}

#[test]
fn flags_that_cannot_work_together_are_bad_input() {
    let folder = Folder::new();
    folder.write("all.yaml", config_map("settings").to_string());
    for (args, words) in [
        ("deploy -f all.yaml --prune", "--prune needs --app"),
        ("deploy -f all.yaml --app a --prune --status-check=false", "--prune acts on the verdict"),
        ("deploy -f all.yaml --rollback-on-failure --status-check=false", "--rollback-on-failure acts on the verdict"),
        ("deploy -f all.yaml --app Shop", "lower-case letters"),
        ("status --app a --run-id b", "only one of"),
        ("rollback", "--app"),
        ("delete", "needs to know what to delete"),
        ("delete --app a -f all.yaml", "only one of --app and -f"),
        ("delete --app a -m api", "only together with -f"),
        ("delete -f all.yaml --label a=b", "nothing is ever deleted by label"),
    ] {
        folder.run(args).exits(2).says(words);
    }
    for (key, value, words) in [("keep", "yes", "must be \"true\" or"), ("irreversible", "true", "belongs on a Job")] {
        folder.write("all.yaml", annotated(config_map("settings"), &format!("rollcheck.dev/{key}"), value).to_string());
        folder.run("render -f all.yaml").exits(2).says(words);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn the_apps_role_is_enough_for_its_whole_life_and_no_output_or_config_map_has_a_secrets_value() {
    let sandbox = Sandbox::with_role(ROLE, &[]);
    let run = |args: &str| {
        sandbox.run(args).exits(0).never_says("Warning").never_says("hunter2").never_says("aHVudGVy").text()
    };
    sandbox.manifests("1.yaml", &[release("1"), vec![config_map("old")]].concat());
    sandbox.manifests("2.yaml", &[release("2"), vec![idle_deployment("worker")]].concat());
    run("deploy -f 1.yaml --app shop --run-id first");
    assert!(run("diff -f 2.yaml --app shop").contains("not deleted without --prune: configmap/old"));
    assert!(
        run("diff -f 2.yaml --app shop --prune")
            .contains("1 object will be deleted, once the run is stable\n-   configmap/old\n")
    );
    run("deploy -f 2.yaml --app shop --prune --rollback-on-failure -v");
    assert!(
        run("rollback --app shop --dry-run").contains("deployment/worker deleted (dry run)")
            && image(&sandbox) == "web:2"
    );
    assert!(run("rollback --app shop -o json").contains("revision 1 is restored"));
    assert!(image(&sandbox) == "web:1" && sandbox.exists("configmap/old") && !sandbox.exists("deployment/worker"));
    run("status --app shop");

    let history = run("history --app shop");
    let rows: Vec<Vec<_>> = history.lines().map(|line| line.split_whitespace().skip(2).collect()).collect();
    assert_eq!(
        (&rows[1][..], &rows[3][1..]),
        (&["first", "stable", "web:1"][..], &["stable", "web:1", "rollback", "to", "1"][..])
    );
    assert!(!sandbox.kubectl("get configmaps -o yaml").contains("aHVudGVy"));
    run("delete --app shop");
    assert_eq!(sandbox.kubectl("get deployments,services,secrets -o name"), "");
}

#[test]
#[ignore = "needs a cluster"]
fn a_missing_permission_is_found_before_anything_is_applied() {
    let no_deleting = (
        "daemonsets]\n    verbs: [get, list, watch, create, patch, delete]",
        "daemonsets]\n    verbs: [get, list, watch, create, patch]",
    );
    for (edit, flags, words) in [
        (("[get, create, patch, delete]", "[get, create, patch]"), "", "cannot delete resource \"secrets\""),
        (no_deleting, "--prune", "cannot delete deployment/old"),
        (no_deleting, "--rollback-on-failure", "could not delete deployment/new"),
        (("[cronjobs]", "[none]"), "--prune", "cannot list resource \"cronjobs\""),
    ] {
        let sandbox = Sandbox::with_role(ROLE, &[edit]);
        sandbox.deploy(&[idle_deployment("old"), config_map("old")], "--app shop --kubeconfig admin").exits(0);
        sandbox.deploy(&[idle_deployment("new")], &format!("--app shop {flags}")).exits(4).says(words);
        assert!(!sandbox.exists("deployment/new") && sandbox.exists("configmap/old") && verdicts(&sandbox).len() == 1);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn status_gives_an_unjudged_revision_its_verdict() {
    let sandbox = Sandbox::new();
    sandbox.run("status --app shop").exits(2).says("there is no app shop");
    sandbox.deploy(&release("1"), "--app shop --status-check=false --run-id one").exits(0);
    assert_eq!(verdicts(&sandbox), ["unjudged"]);
    sandbox.run("status --run-id one").exits(0);
    sandbox.deploy(&[release("2"), vec![job(container(CRASH))]].concat(), "--app shop --status-check=false").exits(0);
    sandbox.run("status --app shop").exits(1).says("To go back to revision 1");
    assert_eq!(verdicts(&sandbox), ["stable", "failed"]);

    // Its Deployment is healthy, and only the record knew of the Job.
    sandbox.kubectl("delete configmaps -l rollcheck.dev/record");
    sandbox.run("status --app shop").exits(1).says("revision 2 of app shop").says("has failed");
    sandbox.run("rollback --app shop").exits(0);
    sandbox.kubectl("delete configmaps -l rollcheck.dev/record");
    sandbox.run("status --app shop").exits(0).says("deployment/web is ready");
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_leaves_a_hotfix_and_what_was_only_adopted() {
    let sandbox = Sandbox::new();
    sandbox.given(&[config_map("adopted")]);
    sandbox.deploy(&release("1"), "--app shop").exits(0);
    sandbox.deploy(&[release("2"), vec![config_map("adopted")]].concat(), "--app shop").exits(0);
    sandbox.kubectl("set image deployment/web app=web:hotfix");
    let outcome = sandbox.run("rollback --app shop -o json");
    outcome.exits(1).says("Not restored: deployment/web: \"kubectl-set\" has changed").says("is incomplete");
    assert!(outcome.report()["verdict"] == "incomplete" && image(&sandbox) == "web:hotfix");
    sandbox.run("status --app shop").exits(1);

    sandbox.run("rollback --app shop --overwrite").exits(0).says("Kept: configmap/adopted: it was there before");
    assert!(image(&sandbox) == "web:1" && sandbox.exists("configmap/adopted"));
    assert_eq!(verdicts(&sandbox), ["stable", "stable", "failed", "stable"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_restarts_a_workload_whose_pods_all_started_with_the_bad_configuration() {
    let sandbox = Sandbox::new();
    let release = |mode: &str| {
        [config_map("settings").with("/data/mode", mode), deployment("web", reading("settings", server("true")))]
    };
    for mode in ["fine", "bad"] {
        sandbox
            .deploy(&release(mode), "--app shop --restart-on-config-change --stable-for 0 --wait-for-old-pods")
            .exits(0);
    }
    sandbox
        .run("rollback --app shop --stable-for 0 --wait-for-old-pods")
        .exits(0)
        .says("restarted, since configmap/settings changed");
    assert!(sandbox.kubectl("exec deployment/web -- sh -c set").contains("mode='fine'"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_damaged_or_missing_revision_is_named_and_nothing_is_deleted() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&release("1"), "--app shop").exits(0);
    let part = parts(&sandbox).remove(0);
    sandbox.deploy(&[release("2"), vec![config_map("added")]].concat(), "--app shop").exits(0);
    let spoil = |secret: &str| sandbox.kubectl(&format!(r#"patch {secret} -p {{"data":{{"gzip":"AAAA"}}}}"#));

    spoil(&part);
    sandbox.run("rollback --app shop").exits(4).says(&format!("revision 1 is damaged: {part}"));
    sandbox.kubectl(&format!("delete {part}"));
    sandbox.run("rollback --app shop").exits(4).says(&format!("{part} is missing"));
    sandbox.run("history --app shop").exits(0).says(&format!("{part} is missing"));
    spoil("secret/rollcheck-app.shop");
    sandbox.deploy(&release("3"), "--app shop --prune").exits(4).says("the inventory of app shop");
    sandbox.run("delete --app shop").exits(4);
    assert!(image(&sandbox) == "web:2" && sandbox.exists("configmap/added"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_release_too_large_for_one_secret_is_split_and_comes_back_whole() {
    let sandbox = Sandbox::new();
    let noise = || (0..22_000).map(|_| uuid::Uuid::new_v4().simple().to_string()).collect::<String>();
    let large: Vec<_> = (0..3).map(|number| config_map(&format!("c{number}")).with("/data/mode", noise())).collect();
    sandbox.deploy(&large, "--app shop").exits(0);
    assert_eq!(parts(&sandbox).len(), 2);
    sandbox.deploy(&[config_map("c2")], "--app shop --prune").exits(0);
    sandbox.run("rollback --app shop").exits(0);
    assert!((0..3).all(|number| sandbox.get(&format!("configmap/c{number}"))["data"] == large[number]["data"]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_stored_app_of_version_1_opens() {
    let sandbox = Sandbox::new();
    sandbox.write("app.json", include_str!("../released/app-1/secrets.json"));
    sandbox.kubectl("apply -f app.json");
    assert_eq!(verdicts(&sandbox), ["stable", "failed", "stable"]);
    sandbox.run("history --app shop").says("web:1").says("rollback to 1").never_says("damaged");
}

#[test]
#[ignore = "needs a cluster"]
fn failed_revisions_do_not_push_out_the_last_good_one_and_dropped_ones_leave_no_secret() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&release("1"), "--app shop").exits(0);
    sandbox.deploy(&[job(container(CRASH))], "").exits(1);
    for version in 2..14 {
        sandbox.deploy(&[release(&version.to_string()), vec![job(container(CRASH))]].concat(), "--app shop").exits(1);
    }
    assert_eq!((verdicts(&sandbox).len(), parts(&sandbox).len()), (11, 11));
    sandbox.run("rollback --app shop").exits(0);
    assert_eq!(image(&sandbox), "web:1");
}
