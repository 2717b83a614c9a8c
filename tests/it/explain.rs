//! `rollcheck explain`.

use serde_json::{Value, json};

use crate::support::{Folder, Sandbox, objects::*};

/// The last state of each object in a captured sequence, as `kubectl get -o json` would give it.
pub fn dump(sequence: &str) -> Vec<Value> {
    let text =
        std::fs::read_to_string(format!("{}/tests/sequences/{sequence}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut objects: Vec<Value> = Vec::new();
    for event in
        text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).filter(|event| event["type"] != "APPLIED")
    {
        objects.retain(|object| object["metadata"]["uid"] != event["object"]["metadata"]["uid"]);
        objects.extend((event["type"] != "DELETED").then(|| event["object"].clone()));
    }
    objects
}

pub fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

#[test]
fn a_dump_is_ready_failed_or_pending() {
    let folder = Folder::new();
    let explain = |sequence| folder.pipe(list(&dump(sequence)), "explain -f - -o json");
    assert_eq!(explain("healthy").exits(0).report()["resources"].as_array().unwrap().len(), 1);
    explain("no-probe").exits(0).never_says("Warning");

    let mut flapping = dump("no-probe");
    for pod in flapping.iter_mut().filter(|object| object["kind"] == "Pod") {
        pod["status"]["containerStatuses"][0]["restartCount"] = 3.into();
    }
    folder.pipe(list(&flapping), "explain -f -").exits(0).says("has crashed 3 times, and the dump does not show");
    explain("fix-for-a-stalled-revision").exits(0);
    explain("crash-loop")
        .exits(1)
        .says("deployment/web: container app keeps exiting")
        .says("Both pods fail; no pod serves");
    explain("image-not-found").exits(1).says("not found");
    assert_eq!(explain("readiness").exits(3).says("connection refused").report()["verdict"], "deadlineExceeded");
}

#[test]
fn a_failure_says_which_pods_fail_and_which_serve() {
    let folder = Folder::new();
    let explain = |sequence| folder.pipe(list(&dump(sequence)), "explain -f -");
    explain("one-bad-replica").says("1 of the 3 pods fails; 2 pods serve.");
    explain("stateful-set-blocked").says("There is no new pod; no pod serves.");
    explain("readiness").says("The pod is not ready; no pod serves.");
}

#[test]
fn a_pass_says_what_is_terminating_complete_or_unchecked() {
    let folder = Folder::new();
    let mut objects = dump("healthy");
    let pod = objects.iter().find(|object| object["kind"] == "Pod").unwrap().clone();
    objects.push(pod.with("/metadata/uid", "old").with("/metadata/deletionTimestamp", "2026-01-01T00:00:00Z"));
    let outcome = folder.pipe(list(&objects), "explain -f - -o json");
    let report = outcome.exits(0).says("1 old pod of deployment/web is still terminating.").report();
    assert_eq!(report["resources"][0]["terminatingPods"], 1);

    folder.pipe(list(&dump("job-with-sidecar")), "explain -f -").exits(0).says("Nothing is wrong: 1 job complete.");
    let outcome = folder.pipe(list(&[config_map("settings")]), "explain -f - --junit report.xml");
    outcome.exits(0).says("Nothing was checked: configmap/settings (has no readiness to check).");
    assert!(folder.read("report.xml").contains("<skipped message=\"Nothing was checked"));
}

#[test]
fn a_dump_may_lack_replica_sets_or_pods() {
    let folder = Folder::new();
    let only = |sequence, kinds: &[&str]| {
        let kept: Vec<_> =
            dump(sequence).into_iter().filter(|object| kinds.iter().any(|kind| object["kind"] == *kind)).collect();
        folder.pipe(list(&kept), "explain -f -")
    };
    only("crash-loop", &["Deployment", "Pod"]).exits(1).says("deployment/web: container app keeps exiting");
    only("crash-loop", &["Pod"]).exits(1).says("pod/web-");
    only("healthy", &["Deployment"]).exits(0).says("judged by its status alone");
    only("quota", &["Deployment"]).exits(3).says("exceeded quota");
}

#[test]
fn an_object_that_cannot_be_read_or_is_being_deleted_is_not_ready() {
    let folder = Folder::new();
    folder
        .pipe(idle_deployment("web").with("/spec/replicas", "two").to_string(), "explain -f -")
        .exits(2)
        .says("deployment/web: cannot be read");
    folder
        .pipe(service("web").with("/metadata/deletionTimestamp", "2026-01-01T00:00:00Z").to_string(), "explain -f -")
        .exits(3);
    folder.pipe(list(&[]), "explain -f -").exits(2).says("no objects");
}

#[test]
#[ignore = "needs a cluster"]
fn what_kubectl_get_prints_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[deployment("web", server("true").with("/image", "no good"))], "").exits(1);
    sandbox
        .pipe(sandbox.kubectl("get all,events -o yaml"), "explain -f -")
        .exits(1)
        .says("has an invalid image name, no good");
}
