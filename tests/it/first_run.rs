//! scripts/demo and scripts/test on a laptop. Copies of the scripts run among stand-ins for Docker, kind and cargo.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use crate::support::{Folder, Outcome};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// All that the scripts may use of the real machine.
const BASICS: &str = "awk bash cat cp cut dirname fold grep ln mkdir mktemp nice rm sed sort tr uniq wc";

/// Notes its arguments in `calls`, as the other stand-ins do.
const NOTE: &str = r#"echo "${0##*/} $*" >>"$HOME/calls""#;
/// Has three ignored tests, and runs the built rollcheck.
const CARGO: &str = r#"
case "$*" in
run*) shift 4; exec "$BUILT" "$@" ;;
*--list) printf '%s: test\n' apps::prunes sources::builds helm::gates ;;
*--color*) printf 'test %s ... ignored, needs %s\n' apps::prunes 'a cluster' sources::builds kustomize helm::gates 'a cluster' ;;
esac"#;
/// Gives every package's program the text of `fetchable`.
const MICROMAMBA: &str = r#"mkdir -p "$5/bin" && cp "$HOME/fetchable" "$5/bin/${5##*/}""#;

fn laptop(programs: &[(&str, &str)]) -> Folder {
    let laptop = Folder::new();
    Outcome::of(laptop.command("cp").args(["-R", &format!("{ROOT}/scripts"), "."])).exits(0);
    symlink(format!("{ROOT}/examples"), laptop.path().join("examples")).unwrap();
    laptop.script("scripts/check-install", NOTE);
    laptop.script("fetchable", NOTE);
    for (name, body) in [("uname", "echo Darwin"), ("cargo", CARGO)].iter().chain(programs) {
        laptop.script(&format!("bin/{name}"), &format!("{NOTE}\n{body}"));
    }
    for name in BASICS.split(' ') {
        let path = std::env::var_os("PATH").unwrap();
        let real = std::env::split_paths(&path).map(|folder| folder.join(name)).find(|path| path.exists());
        symlink(real.unwrap(), laptop.path().join("bin").join(name)).unwrap();
    }
    laptop
}

fn script(laptop: &Folder, line: &str) -> Command {
    let mut command = laptop.command(laptop.path().join("bin/bash").to_str().unwrap());
    command.args(line.split(' ')).env("PATH", laptop.path().join("bin")).env("BUILT", env!("CARGO_BIN_EXE_rollcheck"));
    command
}

#[test]
fn without_a_cluster_the_demo_judges_captured_rollouts_and_says_so() {
    let outcome = Outcome::of(&mut script(&laptop(&[("docker", "exit 1")]), "scripts/demo"));
    outcome.exits(0).says("a running Docker engine").says("These are captured rollouts, not live ones.");
    outcome.says("deployment/orders: container app keeps exiting with code 7");
    outcome.says("deployment/web: container app keeps exiting with code 1");
}

#[test]
fn with_docker_kind_is_fetched_and_its_cluster_is_deleted_whatever_the_command_does() {
    let laptop = laptop(&[("docker", ""), ("micromamba", MICROMAMBA), ("work", r#"echo "$KUBECONFIG"; exit 7"#)]);
    let outcome = Outcome::of(&mut script(&laptop, "scripts/with-cluster work"));
    let (kubeconfig, calls) = (outcome.exits(7).stdout.trim(), laptop.read("calls"));
    assert!(calls.contains("conda-forge kubernetes-kind\n") && calls.contains("conda-forge kubernetes-client\n"));
    let [.., create, "work ", delete] = calls.lines().collect::<Vec<_>>()[..] else { panic!("{calls}") };
    assert!(create.starts_with("kind create cluster") && create.contains(kubeconfig), "{calls}");
    assert!(delete.starts_with("kind delete cluster") && delete.contains(kubeconfig), "{calls}");
    assert!(!kubeconfig.ends_with("/kubeconfig") && !Path::new(kubeconfig).exists());
    assert!(fs::exists(laptop.path().join("target/tools/bin/kind")).unwrap());
}

#[test]
fn a_cluster_that_does_not_start_is_a_failure() {
    let laptop = laptop(&[("docker", ""), ("kind", "exit 3"), ("kubectl", "")]);
    for name in ["scripts/demo", "scripts/test"] {
        let outcome = Outcome::of(&mut script(&laptop, name));
        outcome.exits(1).says("The cluster did not start.").never_says("captured").never_says("NOT RUN");
    }
}

#[test]
fn what_cannot_be_run_is_listed_and_fails_only_in_ci() {
    let laptop = laptop(&[("kustomize", ""), ("actionlint", ""), ("clippy-driver", "")]);
    for (ci, code) in [("", 0), ("true", 1)] {
        let outcome = Outcome::of(script(&laptop, "scripts/test").env("CI", ci));
        let (_, list) = outcome.exits(code).stderr.split_once("\nNOT RUN\n").unwrap();
        for entry in ["shellcheck", "for want of a cluster:\n    apps(1) helm(1)", "check-install", "Docker engine"] {
            assert!(list.contains(entry), "{entry} is not in:\n{list}");
        }
        assert!(!list.contains("actionlint") && !list.contains("sources"), "{list}");
        assert!(laptop.read("calls").contains("--ignored --test-threads 8 --exact sources::builds\n"));
    }
}

#[test]
fn a_lint_fails_the_run() {
    let laptop = laptop(&[("clippy-driver", ""), ("cargo", &format!("[ \"$1\" != clippy ] || exit 101\n{CARGO}"))]);
    Outcome::of(&mut script(&laptop, "scripts/test")).exits(1).says("clippy has failed");
}

#[test]
fn with_a_cluster_only_the_tests_that_lack_a_program_are_left_out() {
    let mut programs = vec![("helm", "echo v4.2.0")];
    programs
        .extend("docker kind kubectl kustomize shellcheck actionlint clippy-driver".split(' ').map(|name| (name, "")));
    let laptop = laptop(&programs);
    Outcome::of(&mut script(&laptop, "scripts/test")).exits(0).says("for want of Helm 3, as TEST_HELM3:\n    helm(1)");
    let calls = laptop.read("calls");
    assert!(calls.contains("--exact apps::prunes sources::builds\n") && calls.contains("check-install \n"), "{calls}");

    let outcome = Outcome::of(script(&laptop, "scripts/test").env("TEST_HELM3", "helm3").env("CI", "true"));
    outcome.exits(0).says("All checks passed.");
    assert!(laptop.read("calls").contains("--exact apps::prunes helm::gates sources::builds\n"));
}
