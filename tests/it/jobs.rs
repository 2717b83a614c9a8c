//! Jobs that are replaced, suspended or many.

use serde_json::{Value, json};

use crate::support::{Sandbox, at_the_deadline, objects::*};

const WAITING: &str = "Waiting for the running job/migrate to end";

fn next_job() -> Value {
    job(container("echo next"))
}

#[test]
#[ignore = "needs a cluster"]
fn a_running_job_is_waited_for_and_at_the_deadline_left_alone() {
    let sandbox = Sandbox::new();
    // It has not even started when the next deploy comes.
    sandbox.deploy(&[job(container(GATE))], "--status-check=false").exits(0);
    let uid = sandbox.get("job/migrate")["metadata"]["uid"].take();
    let objects = [next_job(), config_map("settings")];
    let patient = sandbox.start_deploy(&objects, "--replace-jobs").until_it_says(WAITING);

    // This outlasts the 5 s after which a Job that runs nothing is replaced.
    let hurried = at_the_deadline(7, &["job/migrate was still running at the deadline"], |deadline| {
        sandbox.deploy(&objects, &format!("--replace-jobs {deadline}"))
    });
    hurried.exits(3).says("kubectl delete");
    sandbox.deploy(&objects, "--replace-jobs --dry-run").exits(0).never_says(WAITING);
    assert!(!sandbox.exists("configmap/settings"));
    let unvalidated = at_the_deadline(2, &["was left alone"], |deadline| {
        sandbox.deploy(&[next_job()], &format!("--replace-jobs --validate=false {deadline}"))
    });
    unvalidated.exits(4);
    assert_eq!(sandbox.get("job/migrate")["metadata"]["uid"], uid);

    sandbox.open_gate("job/migrate");
    patient.finish().exits(0).says("job/migrate created");
    assert_eq!(sandbox.kubectl("logs job/migrate"), "next");
    sandbox.deploy(&[job(container("true"))], "--replace-jobs --validate=false").exits(0).says("job/migrate created");
}

#[test]
#[ignore = "needs a cluster"]
fn work_in_an_init_container_is_waited_for() {
    let sandbox = Sandbox::new();
    let init = json!([container(GATE).with("/name", "work")]);
    sandbox.given(&[job(container("true")).with("/spec/template/spec/initContainers", init)]);
    let deploy = sandbox.start_deploy(&[next_job()], "--replace-jobs").until_it_says(WAITING);
    sandbox.open_gate("job/migrate -c work");
    deploy.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_cannot_start_or_that_only_its_helpers_keep_alive_is_replaced() {
    let sandbox = Sandbox::new();
    let named = |job: Value, name: &str| job.with("/metadata/name", name);
    let unstartable = || job(container("true").with("/envFrom", json!([{"secretRef": {"name": "absent"}}])));
    let sidecar = json!([container(IDLE).with("/name", "helper").with("/restartPolicy", "Always")]);
    let with_proxy = json!([container("true"), container(IDLE).with("/name", "istio-proxy")]);
    let stuck = [
        named(unstartable(), "a"),
        named(unstartable().with("/spec/template/spec/initContainers", sidecar), "b"),
        named(job(container("true").with("/resources/requests/cpu", "999")), "c"),
        named(job(Value::Null).with("/spec/template/spec/containers", with_proxy), "d"),
    ];
    sandbox.deploy(&stuck, "--status-check=false").exits(0);
    let outcome = sandbox
        .deploy(&["a", "b", "c", "d"].map(|name| named(next_job(), name)), "--replace-jobs --status-check=false");
    assert_eq!(outcome.exits(0).stdout.matches(" created").count(), 4);
}

#[test]
#[ignore = "needs a cluster"]
fn pods_too_short_to_be_seen_running_are_work() {
    let sandbox = Sandbox::new();
    sandbox.given(&[job(container("true")).with("/spec/completions", 1000)]);
    sandbox.kubectl("wait --for=jsonpath={.status.succeeded} job/migrate --timeout=90s");
    let deploy = sandbox.start_deploy(&[next_job()], "--replace-jobs").until_it_says(WAITING);
    sandbox.kubectl("delete job/migrate");
    deploy.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn no_job_is_deleted_for_an_invalid_one_even_without_validation() {
    let sandbox = Sandbox::new();
    sandbox.given(&[job(container("true"))]);
    let misspelt = job(container("echo next").with("/imagePulPolicy", "Always"));
    sandbox.deploy(&[misspelt], "--replace-jobs --validate=false").exits(2).says("imagePulPolicy");
    assert!(sandbox.exists("job/migrate"));
}

#[test]
#[ignore = "needs a cluster"]
fn jobs_that_share_a_watch_are_not_judged_by_one_anothers_past() {
    let sandbox = Sandbox::new();
    let jobs = |last: &str| {
        [("a", "true"), ("b", "true"), ("c", "true"), ("d", last)]
            .map(|(name, script)| job(container(script)).with("/metadata/name", name))
    };
    sandbox.deploy(&jobs("true"), "--run-id a").exits(0);
    sandbox.deploy(&jobs("echo next"), "--run-id a --replace-jobs").exits(0).says("job/d created");
}

#[test]
#[ignore = "needs a cluster"]
fn a_suspended_job_is_waited_for_only_if_a_queue_will_start_it() {
    let sandbox = Sandbox::new();
    let suspended = job(container("true")).with("/spec/suspend", true);
    sandbox.deploy(std::slice::from_ref(&suspended), "").exits(0).says("job/migrate: is suspended, so it did not run");
    let queued = suspended.with("/metadata/labels/kueue.x-k8s.io~1queue-name", "batch");
    let deploy = sandbox.start_deploy(&[queued], "").until_it_says("is suspended, so it runs no pods");
    sandbox.kubectl(r#"patch job/migrate --field-manager=kueue -p {"spec":{"suspend":false}}"#);
    deploy.finish().exits(0).says("job/migrate is complete");
}
