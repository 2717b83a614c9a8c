//! An app's commands can be killed at any request and repeated, and two deploys can race.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::Value;

use crate::support::{
    Running, Sandbox,
    objects::*,
    proxy::{Fault, Proxy, Request, behind_proxy},
    wait_until,
};

/// Each version has one object in common with the other, and two of its own, of which one uses the other.
fn release(version: &str) -> [Value; 3] {
    let (config, web) = (format!("config-{version}"), format!("web-{version}"));
    let web = deployment(&web, reading(&config, container(IDLE))).with("/spec/replicas", 0);
    [config_map("common").with("/data/mode", version), config_map(&config), web]
}

fn write_releases(sandbox: &Sandbox) {
    ["a", "b"].iter().for_each(|version| sandbox.manifests(&format!("{version}.yaml"), &release(version)));
    sandbox.given(&[config_map("stranger")]);
}

/// Straight to the server, whatever the proxy does.
fn must(sandbox: &Sandbox, args: &str) -> String {
    sandbox.run(&format!("{args} --app shop --kubeconfig admin")).exits(0).text()
}

/// Nothing may be there but this version, the stranger, and Secrets that the history names. `None` is a deleted app.
#[track_caller]
fn assert_is_at(sandbox: &Sandbox, version: Option<&str>) {
    let all = sandbox.get("configmaps,deployments,secrets -l !rollcheck.dev/record");
    let (secrets, objects): (Vec<_>, Vec<_>) =
        all["items"].as_array().unwrap().iter().partition(|object| object["kind"] == "Secret");
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    let own = version.into_iter().flat_map(release).map(|object| name(&object));
    let expected: BTreeSet<_> = own.chain(["kube-root-ca.crt".into(), "stranger".into()]).collect();
    assert_eq!(objects.iter().map(|object| name(object)).collect::<BTreeSet<_>>(), expected);
    assert!(objects.iter().all(|object| name(object) != "common" || object["data"]["mode"].as_str() == version));
    assert!(version.is_some() || secrets.is_empty(), "{secrets:?}");
}

/// Lets that many requests through, and kills it at the next. False if it ends before that.
fn is_killed(sandbox: &Sandbox, proxy: &Proxy, args: &str, mut requests: usize) -> bool {
    let has_come = Arc::new(AtomicBool::new(false));
    let note = has_come.clone();
    proxy.inject(move |_| {
        let Some(rest) = requests.checked_sub(1) else {
            note.store(true, Ordering::SeqCst);
            return Fault::Hang;
        };
        requests = rest;
        Fault::None
    });
    let mut running = Running::start(&mut sandbox.rollcheck(&format!("{args} --app shop")));
    wait_until("it ends or comes to that request", || {
        has_come.load(Ordering::SeqCst) || running.so_far().code.is_some()
    });
    has_come.load(Ordering::SeqCst)
}

/// `before` sets the scene, on a namespace without the app. Deleting the app afterwards shows that nothing was orphaned.
fn converges(before: &[&str], args: &str, version: Option<&str>) {
    let (sandbox, proxy) = behind_proxy();
    write_releases(&sandbox);
    let is_write = |request: &Request| !request.line.starts_with("GET") && !request.line.contains("dryRun");
    let mut has_written = true;
    for requests in 0.. {
        before.iter().filter(|_| has_written).for_each(|args| drop(must(&sandbox, args)));
        let earlier = proxy.requests().len();
        let was_killed = is_killed(&sandbox, &proxy, args, requests);
        // A run that has only read leaves the scene as it was.
        has_written = proxy.requests()[earlier..].iter().take(requests).any(is_write);
        if was_killed && !has_written {
            continue;
        }
        must(&sandbox, args);
        assert_is_at(&sandbox, version);
        if version.is_some() {
            must(&sandbox, "delete");
            assert_is_at(&sandbox, None);
        }
        if !was_killed {
            return assert!(requests > 20, "it made only {requests} requests");
        }
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_deploy_that_prunes_converges() {
    converges(&["deploy -f a.yaml"], "deploy -f b.yaml --prune", Some("b"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_converges() {
    converges(&["deploy -f a.yaml", "deploy -f b.yaml --prune"], "rollback", Some("a"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_delete_converges() {
    converges(&["deploy -f a.yaml"], "delete", None);
}

#[test]
#[ignore = "needs a cluster"]
fn an_overtaken_run_neither_prunes_nor_rolls_back() {
    for (exit, code, words) in
        [(0, 0, "nothing more is pruned, since run later has"), (1, 1, "Not rolled back: run later has")]
    {
        let sandbox = Sandbox::new();
        sandbox.deploy(&[config_map("wanted")], "--app shop").exits(0);
        let slow = [config_map("of-first"), job(container(&format!("{GATE}; exit {exit}")))];
        let first =
            sandbox.start_deploy(&slow, "--app shop --prune --rollback-on-failure").until_it_says("Waiting for");
        sandbox.deploy(&[config_map("wanted")], "--app shop --run-id later").exits(0);
        sandbox.open_gate("job/migrate");
        first.finish().exits(code).says(words);
        assert!(sandbox.exists("configmap/wanted") && sandbox.exists("configmap/of-first"));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn two_deploys_at_once_lose_nothing_of_the_later_one_and_orphan_nothing() {
    let sandbox = Sandbox::new();
    write_releases(&sandbox);
    for _ in 0..8 {
        let start = |version| {
            Running::start(
                &mut sandbox.rollcheck(&format!("deploy -f {version}.yaml --run-id {version} --app shop --prune")),
            )
        };
        for outcome in ["a", "b"].map(start).map(Running::finish) {
            assert!(matches!(outcome.code, Some(0 | 5)), "{}", outcome.text());
        }
        let history = sandbox.run("history --app shop -o json").report();
        let later = history["history"].as_array().unwrap().last().unwrap()["runId"].as_str().unwrap();
        assert!(
            sandbox.exists(&format!("configmap/config-{later}")) && sandbox.exists(&format!("deployment/web-{later}"))
        );
        must(&sandbox, &format!("deploy -f {later}.yaml --prune"));
        assert_is_at(&sandbox, Some(later));
    }
    must(&sandbox, "delete");
    assert_is_at(&sandbox, None);
}

#[test]
#[ignore = "needs a cluster"]
fn an_overtaken_run_begins_no_further_step() {
    let sandbox = Sandbox::new();
    let settings = |mode: &str| config_map("settings").with("/data/mode", mode);
    let first = sandbox.start_deploy(&[migration(GATE), settings("old")], "--app shop").until_it_says("Waiting for");
    sandbox.deploy(&[settings("new")], "--app shop --run-id later").exits(0);
    sandbox.open_gate("job/migrate");
    first.finish().exits(5).says("run later has since begun revision 2");
    assert_eq!(sandbox.get("configmap/settings")["data"]["mode"], "new");
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_that_the_cluster_fails_midway_reports_that_and_is_not_passed_by_status() {
    let (sandbox, proxy) = behind_proxy();
    write_releases(&sandbox);
    ["a", "b"].iter().for_each(|version| drop(must(&sandbox, &format!("deploy -f {version}.yaml"))));
    proxy.inject(|request| match request.line.contains("/configmaps/common?") {
        true => Fault::Answer(413, "<html>too large</html>".into()),
        false => Fault::None,
    });
    sandbox.run("rollback --app shop").exits(4).says("The rollback did not finish");
    sandbox.run("status --app shop").exits(4).says("is a rollback that has not been proved");
}
