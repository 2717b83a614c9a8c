//! How a pipeline gets rollcheck: scripts/install, against releases that are served on loopback.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::support::{Folder, Outcome};

const LINUX: &str = "rollcheck-x86_64-unknown-linux-musl.tar.gz";
const MACOS: &str = "rollcheck-aarch64-apple-darwin.tar.gz";
/// In place of a status: the connection is closed without an answer.
const CUT: u16 = 0;

type Files = HashMap<&'static str, (u16, Vec<u8>)>;

/// A machine with no rollcheck, whose cargo only says how it was run.
fn machine(system: &str, processor: &str) -> Folder {
    let folder = Folder::new();
    folder.script("bin/uname", &format!("case $1 in -s) echo {system};; -m) echo {processor};; esac"));
    folder.script("bin/cargo", r#"echo "cargo $*""#);
    folder
}

/// The files of a release, made as the release workflow makes them.
fn release() -> Files {
    let (mut files, mut sums, folder) = (Files::new(), String::new(), Folder::new());
    for name in [LINUX, MACOS] {
        folder.script("dist/rollcheck", &format!("echo {name}"));
        let archive = folder.command("tar").args(["-C", "dist", "-czf", "-", "."]).output().unwrap().stdout;
        sums.extend(digest(&SHA256, &archive).as_ref().iter().map(|byte| format!("{byte:02x}")));
        sums += &format!("  {name}\n");
        files.insert(name, (200, archive));
    }
    files.insert("SHA256SUMS", (200, sums.into()));
    files
}

/// Serves them as the release v1 of owner/rollcheck, and returns the server's URL.
fn serve(files: Files) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let name = head[0].split(' ').nth(1).unwrap().strip_prefix("/owner/rollcheck/releases/download/v1/");
            let (status, body) = name.and_then(|name| files.get(name)).cloned().unwrap_or((404, Vec::new()));
            if status != CUT {
                let head =
                    format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
                let _ = client.write_all(&[head.as_bytes(), &body].concat());
            }
        }
    });
    url
}

/// The action's first step. `PATH` leaves out the user's folders, where there may be a rollcheck.
fn install(machine: &Folder, files: Files, own_version: &str, inputs: Value) -> Outcome {
    let mut step = machine.action_step(0, &inputs);
    step.env("GITHUB_SERVER_URL", serve(files)).env("REPOSITORY", "owner/rollcheck").env("OWN_VERSION", own_version);
    Outcome::of(step.env("PATH", format!("{}/bin:/usr/bin:/bin", machine.path().display())))
}

#[test]
fn the_release_for_this_machine_is_installed_and_nothing_is_built() {
    for (system, processor, archive) in [("Linux", "x86_64", LINUX), ("Darwin", "arm64", MACOS)] {
        let machine = machine(system, processor);
        install(&machine, release(), "v1", json!({})).exits(0).never_says("cargo");
        Outcome::of(&mut machine.command(&format!("{}/rollcheck", machine.read("path").trim()))).exits(0).says(archive);
    }
}

#[test]
fn it_is_built_only_if_there_is_no_release_for_this_machine() {
    for (processor, version, reason) in [
        ("x86_64", "main", "there is no public release main"),
        ("x86_64", "", "no version is named"),
        ("riscv64", "v1", "release v1 has nothing for riscv64-unknown-linux-musl"),
    ] {
        let outcome = install(&machine("Linux", processor), release(), version, json!({}));
        outcome.exits(0).says(reason).says("cargo install --locked --path");
    }
}

#[test]
fn a_release_that_does_not_arrive_whole_is_an_error_and_no_reason_to_build() {
    let other_archive = release().remove(MACOS).unwrap().1;
    for (name, status, body, complaint) in [
        (LINUX, 200, other_archive, "but SHA256SUMS says"),
        (LINUX, 404, Vec::new(), "but does not have it"),
        (LINUX, CUT, Vec::new(), "could not be downloaded"),
        ("SHA256SUMS", CUT, Vec::new(), "could not be downloaded"),
        ("SHA256SUMS", 403, Vec::new(), "the server answered 403"),
        ("SHA256SUMS", 200, "<html>Sign in</html>".into(), "holds no checksums"),
    ] {
        let (machine, mut files) = (machine("Linux", "x86_64"), release());
        files.insert(name, (status, body));
        install(&machine, files, "v1", json!({})).exits(1).says(complaint).never_says("cargo");
        assert!(!machine.path().join("rollcheck").exists() && machine.read("path").is_empty(), "{complaint}");
    }
}

#[test]
fn a_rollcheck_on_path_is_used_unless_a_version_is_asked_for() {
    let machine = machine("Linux", "x86_64");
    machine.script("bin/rollcheck", "");
    assert_eq!(install(&machine, release(), "v1", json!({})).exits(0).text(), "");
    install(&machine, release(), "main", json!({"version": "v1"})).exits(0).says("Installed rollcheck v1");
    // The action's own source is not that version's.
    install(&machine, release(), "main", json!({"version": "v2"}))
        .exits(1)
        .says("no public release v2")
        .never_says("cargo");
}

#[test]
fn the_gitlab_pipeline_installs_the_release() {
    let machine = machine("Linux", "x86_64");
    machine.script("bin/git", concat!(r#"for last; do :; done; ln -s ""#, env!("CARGO_MANIFEST_DIR"), r#"" "$last""#));
    let pipeline: Value = serde_saphyr::from_str(include_str!("../../examples/ci/gitlab-ci.yaml")).unwrap();
    let mut job = machine.command("sh");
    job.args(["-ec", &format!("{}rollcheck", pipeline["default"]["before_script"][0].as_str().unwrap())]);
    job.env("ROLLCHECK_GIT", format!("{}/owner/rollcheck.git", serve(release()))).env("ROLLCHECK_VERSION", "v1");
    job.env("PATH", format!("{}/bin:/usr/bin:/bin", machine.path().display())).env("TMPDIR", machine.path());
    Outcome::of(&mut job).exits(0).says(LINUX).never_says("cargo");
}
