//! The shipped examples do what they say.

use serde_json::{Value, json};

use crate::support::{Folder, Outcome, Running, Sandbox, rendered};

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
    assert!(end[2].starts_with("    More: kubectl logs -n test-"));
    assert_eq!(end[3..5], ["    > fatal: no such table orders", "    > connected to the database"]);
    assert!(end[5].starts_with("deployment/orders: container app keeps exiting with code 7 (2 of 2 pods, "), "{end:?}");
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
    for pipeline in
        [include_str!("../../examples/ci/github-actions.yaml"), include_str!("../../examples/ci/gitlab-ci.yaml")]
    {
        let sandbox = Sandbox::new();
        sandbox.write("manifests/web.yaml", include_str!("../../examples/healthy/web.yaml"));
        let commands = pipeline.lines().filter_map(|line| {
            line.trim_start_matches([' ', '-']).trim_start_matches("run: ").strip_prefix("rollcheck ")
        });
        let outcomes: Vec<_> =
            commands.map(|args| Outcome::of(sandbox.rollcheck(args).env("ROLLCHECK_RUN_ID", "ci-1"))).collect();
        outcomes[0].exits(0).says("Run ci-1: applying 3 objects");
        outcomes[1].exits(0).says("deployment/web is ready");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn the_preview_is_created_updated_and_torn_down() {
    let sandbox = Sandbox::without_namespace();
    let lines = include_str!("../../examples/ci/preview.yaml").lines();
    let commands: Vec<_> = lines.filter_map(|line| line.trim().strip_prefix("run: rollcheck ")).collect();
    let run = |args| {
        Outcome::of(
            sandbox.rollcheck(args).env("ROLLCHECK_APP", "preview").env("ROLLCHECK_NAMESPACE", &sandbox.namespace),
        )
    };
    sandbox.write("manifests/web.yaml", include_str!("../../examples/healthy/web.yaml"));
    let extra = sandbox.write("manifests/extra.yaml", rendered::config_map("extra"));
    run(commands[0]).exits(0).says(&format!("namespace/{} created", sandbox.namespace));
    std::fs::remove_file(extra).unwrap();
    run(commands[0]).exits(0).says("configmap/extra deleted").never_says("namespace/");
    run(commands[1]).exits(0);
    assert!(!sandbox.exists("namespace/$NS"));
    run(commands[1]).exits(0).says("There was nothing to delete.");
}

#[test]
#[ignore = "needs a cluster"]
fn the_bad_release_is_rolled_back_and_its_cause_stays_in_the_last_lines() {
    let sandbox = Sandbox::new();
    from_root(&sandbox, "deploy -f examples/healthy").exits(0);
    let outcome = from_root(&sandbox, "deploy -f examples/bad-release --rollback-on-failure --max-restarts 0");
    let end: Vec<_> = outcome.exits(1).says("2 old replicas still serve.\n").stdout.lines().rev().take(3).collect();
    assert!(end[0].ends_with("the earlier release is serving again."), "{end:?}");
    assert_eq!(end[1], "    > fatal: cannot parse the new template");
    assert!(end[2].starts_with("The release failed: deployment/web: container app "), "{end:?}");
}

/// Runs the action's last step as a runner would: its own variables are laid over the job's.
fn run_action(folder: &Folder, inputs: Value, job_variables: &[(&str, &str)]) -> Outcome {
    let action: Value = serde_saphyr::from_str(include_str!("../../action.yml")).unwrap();
    let step = &action["runs"]["steps"][1];
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_rollcheck")).parent().unwrap();
    let mut shell = folder.command("bash");
    shell.args(["-ec", step["run"].as_str().unwrap()]).envs(job_variables.iter().copied());
    shell.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
    for (variable, expression) in step["env"].as_object().unwrap() {
        let input = expression.as_str().unwrap().trim_start_matches("${{ inputs.").trim_end_matches(" }}");
        shell.env(variable, inputs[input].as_str().or(action["inputs"][input]["default"].as_str()).unwrap_or_default());
    }
    Outcome::of(&mut shell)
}

#[test]
#[ignore = "needs a cluster"]
fn the_actions_script_passes_its_inputs_on_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("my $(app)/web.yaml", include_str!("../../examples/healthy/web.yaml"));
    let inputs = json!({"filename": "my $(app)", "run-id": "a1", "args": "--dry-run\n-o\njson"});
    assert_eq!(run_action(&sandbox, inputs, &[]).exits(0).says("3 objects are valid").report()["runId"], "a1");
}

#[test]
fn the_action_leaves_the_jobs_own_variables_alone() {
    let folder = Folder::new();
    folder.write("k8s/all.yaml", rendered::config_map("settings"));
    for name in ["NAMESPACE", "COMMAND", "ARGS", "FILENAME", "RUN_ID", "DEADLINE", "line"] {
        let deploy = json!({"kubectl": {"defaultNamespace": format!("{{{{.{name}}}}}")}});
        folder.write("skaffold.yaml", format!("apiVersion: skaffold/v4beta11\nkind: Config\ndeploy: {deploy}\n"));
        let outcome = run_action(&folder, json!({"command": "render"}), &[(name, "staging")]);
        assert_eq!(outcome.rendered_at("/metadata/namespace"), ["staging"], "{name}");
    }
}
