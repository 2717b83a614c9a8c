//! The shipped examples do what they say.

use crate::support::{Outcome, Running, Sandbox, action, rendered};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn from_root(sandbox: &Sandbox, args: &str) -> Outcome {
    Running::start(sandbox.rollcheck(args).current_dir(ROOT)).finish()
}

#[test]
#[ignore = "needs a cluster"]
fn the_broken_example_shows_its_cause_in_the_last_ten_lines() {
    let outcome = from_root(&Sandbox::new(), "deploy -f examples/broken");
    let end: Vec<_> = outcome.exits(1).stdout.lines().rev().take(10).collect();
    assert!(end[0].starts_with("1/1 workloads failed after "));
    assert!(end[2].contains("; no pod serves"), "{end:?}");
    assert!(end[3].starts_with("    More: kubectl logs -n test-"));
    assert_eq!(end[4..6], ["    > fatal: no such table orders", "    > connected to the database"]);
    assert!(end[6].starts_with("deployment/orders: container app keeps exiting with code 7 ("), "{end:?}");
}

#[test]
#[ignore = "needs a cluster"]
fn the_example_with_steps_migrates_and_tests_and_a_failed_migration_says_all_in_ten_lines() {
    let sandbox = Sandbox::new();
    from_root(&sandbox, "deploy -f examples/steps").exits(0).says("] migrating orders").says("] version 1");

    let migrate = include_str!("../../examples/steps/migrate.yaml");
    sandbox.write(
        "next/migrate.yaml",
        migrate.replace("echo the schema is current", "seq 9; echo table is locked; exit 3"),
    );
    sandbox.write("next/shop.yaml", include_str!("../../examples/steps/shop.yaml").replace(r#""1""#, r#""2""#));
    let outcome = sandbox.run("deploy -f next");
    let end: Vec<_> = outcome.exits(1).stdout.lines().rev().take(10).collect();
    assert_eq!(end[1], "Withheld: deployment/shop, configmap/shop, service/shop. The old version is untouched.");
    assert_eq!([end[8], end[3]], ["job/migrate: container migrate exited with code 3", "    > table is locked"]);
    assert_eq!(sandbox.get("deployment/shop")["metadata"]["generation"], 1);
}

#[test]
#[ignore = "needs a cluster"]
fn the_skaffold_example_deploys() {
    let outcome = from_root(&Sandbox::new(), "deploy -f skaffold.example.yaml");
    outcome.exits(0).says("deployment/web is ready").says("statefulset/db is ready").says("deployment/api is ready");
    assert!(outcome.stdout.lines().last().unwrap().starts_with("Deployments stabilized in "));
}

#[test]
#[ignore = "needs a cluster"]
fn the_skaffold_examples_profile_tolerates_failures() {
    from_root(&Sandbox::new(), "deploy -f skaffold.example.yaml --max-restarts 0").exits(1);
    from_root(&Sandbox::new(), "deploy -f skaffold.example.yaml --max-restarts 0 -p patient")
        .exits(0)
        .says("with code 1");
}

#[test]
#[ignore = "needs a cluster"]
fn the_pipelines_deploy_in_one_job_and_gate_in_another() {
    let (sandbox, variables) = (Sandbox::new(), [("ROLLCHECK_RUN_ID", "ci-1")]);
    sandbox.write("manifests/web.yaml", include_str!("../../examples/healthy/web.yaml"));
    let steps = action::uses_in(include_str!("../../examples/ci/github-actions.yaml"));
    sandbox.run_action(&steps[0], &variables).exits(0).says("Run ci-1: applying 3 objects");
    let summary = sandbox.read("summary");
    assert!(
        summary.starts_with("### rollcheck diff: 3 to create") && summary.contains("\n### rollcheck: "),
        "{summary}"
    );
    sandbox.run_action(&steps[1], &variables).exits(0).says("deployment/web is ready");
    assert_eq!(sandbox.read("output"), "run-id=ci-1\nverdict=stable\n");

    let gitlab = include_str!("../../examples/ci/gitlab-ci.yaml").lines();
    let commands: Vec<_> = gitlab.filter_map(|line| line.trim().strip_prefix("- rollcheck ")).collect();
    let run = |args| Outcome::of(sandbox.rollcheck(args).env("ROLLCHECK_RUN_ID", "ci-2"));
    run(commands[0]).exits(0).says("Run ci-2: applying 3 objects");
    run(commands[1]).exits(0).says("deployment/web is ready");
}

#[test]
#[ignore = "needs a cluster"]
fn the_preview_is_created_updated_and_torn_down() {
    let sandbox = Sandbox::without_namespace();
    let steps = action::uses_in(include_str!("../../examples/ci/preview.yaml"));
    let variables = [("ROLLCHECK_APP", "preview"), ("ROLLCHECK_NAMESPACE", &sandbox.namespace)];
    let run = |inputs| sandbox.run_action(inputs, &variables);
    sandbox.write("manifests/web.yaml", include_str!("../../examples/healthy/web.yaml"));
    let extra = sandbox.write("manifests/extra.yaml", rendered::config_map("extra"));
    run(&steps[0]).exits(0).says(&format!("namespace/{} created", sandbox.namespace));
    std::fs::remove_file(extra).unwrap();
    run(&steps[0]).exits(0).says("configmap/extra deleted").never_says("namespace/");
    run(&steps[1]).exits(0);
    assert!(!sandbox.exists("namespace/$NS"));
    run(&steps[1]).exits(0).says("There was nothing to delete.");
}

#[test]
#[ignore = "needs a cluster"]
fn the_bad_release_is_rolled_back_and_its_cause_stays_in_the_last_lines() {
    let sandbox = Sandbox::new();
    from_root(&sandbox, "deploy -f examples/healthy").exits(0);
    let outcome = from_root(&sandbox, "deploy -f examples/bad-release --rollback-on-failure --max-restarts 0");
    let end: Vec<_> = outcome.exits(1).says("; 2 old pods still serve.\n").stdout.lines().rev().take(3).collect();
    assert!(end[0].ends_with("the earlier release is serving again."), "{end:?}");
    assert_eq!(end[1], "    > fatal: cannot parse the new template");
    assert!(end[2].starts_with("The release failed: deployment/web: container app "), "{end:?}");
}
