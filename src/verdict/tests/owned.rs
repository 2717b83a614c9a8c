//! Custom resources, judged by the workloads that they own.

use serde_json::{Value, json};

use super::{
    custom::{conditions, resource, states, watching, with},
    replay::{Sequence, sequence},
    sequences::{FAILED, PENDING, STABLE, lasting},
};
use crate::{
    model::State::{Pending, Ready},
    verdict::{Answer, Code::*},
};

/// It says that all is well, whatever happens.
fn optimist() -> Value {
    resource("Shop.example.com", with(conditions("Ready=True"), "observedGeneration", 2))
}

fn operated(name: &str) -> Sequence {
    lasting(name).operated(&optimist(), &optimist())
}

fn other(kind: &str, uid: &str, owner: Option<&Value>) -> Value {
    let mut other = resource(kind, Value::Null);
    other["metadata"]["uid"] = uid.into();
    let reference = |owner: &Value| json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": "a", "uid": owner["metadata"]["uid"]}]);
    other["metadata"]["ownerReferences"] = owner.map(reference).into();
    other
}

#[test]
fn a_broken_workload_fails_its_owner_with_the_pods_cause() {
    operated("crash-loop").play().is(FAILED).because(CrashLoop, "in deployment/web, container app keeps exiting");
    operated("out-of-memory").play().is(FAILED).because(OutOfMemory, "24Mi");
    operated("image-not-found").play().is(FAILED).because(ImageNotFound, "localhost:5000/web:v9");
    operated("one-bad-replica").play().is(FAILED).because(CrashLoop, "in statefulset/db");
}

#[test]
fn the_owner_passes_only_once_its_workload_is_ready() {
    let alone = lasting("healthy").play().is(STABLE).at;
    operated("healthy").with(|sequence| sequence.first_look = 1.0).play().is(STABLE).between(alone - 0.1, alone + 1.0);
    operated("readiness").with(|sequence| sequence.first_look = 1.0).play().is(PENDING);
}

#[test]
fn ownership_is_followed_through_other_resources() {
    let middle = other("Shard.example.com", "middle", Some(&optimist()));
    let bottom = other("Replica.example.com", "bottom", Some(&middle));
    let mut deep = lasting("crash-loop").operated(&optimist(), &bottom);
    (deep.first_look, deep.answer) = (1.0, Answer::Objects(vec![middle, bottom]));
    deep.play().is(FAILED).because(CrashLoop, "code 7");
}

#[test]
fn a_workload_of_another_resource_does_not_count_even_if_owners_form_a_loop() {
    let first = other("Shop.example.com", "first", Some(&other("Shop.example.com", "second", None)));
    let second = other("Shop.example.com", "second", Some(&first));
    let mut beside = sequence("crash-loop").operated(&optimist(), &first);
    (beside.first_look, beside.answer) = (40.0, Answer::Objects(vec![first, second]));
    beside.play().is(STABLE).never_saw(CrashLoop);
}

#[test]
fn a_workload_that_was_broken_before_the_run_and_is_untouched_gets_a_warning() {
    let mut retry = operated("crash-loop");
    retry.reapply_at(40.0);
    retry.first_look = 0.0;
    retry.play().is(STABLE).said("deployment/web was not working before this run");
}

#[test]
fn that_warning_leaves_out_what_a_probe_says_since_the_pods_secrets_are_not_read() {
    let mut retry = operated("readiness");
    retry.reapply_at(40.0);
    retry.first_look = 0.0;
    retry.play().is(STABLE).said("which did not touch it: container app: ReadinessProbeFailed");
}

#[test]
fn a_knative_service_answers_only_for_the_revision_that_it_names() {
    let knative = |text, revision| {
        let status = with(conditions(text), "latestCreatedRevisionName", revision);
        let labels = r#""serving.knative.dev/revision":"a-2","serving.knative.dev/serviceUID":"a""#;
        let mut sequence = lasting("crash-loop").replacing(r#""app":"web""#, labels).operated(
            &resource("Service.serving.knative.dev", status),
            &other("Revision.serving.knative.dev", "r", None),
        );
        for step in sequence.steps.iter_mut().filter(|step| step.object["kind"] == "Deployment") {
            step.object["metadata"]["labels"] = step.object["spec"]["selector"]["matchLabels"].clone();
        }
        sequence.play()
    };
    knative("Ready=Unknown", "a-2").is(FAILED).because(CrashLoop, "code 7");
    knative("Ready=Unknown", "a-3").is(PENDING).never_saw(CrashLoop);
    knative("ConfigurationsReady=Unknown:OutOfDate Ready=Unknown:OutOfDate", "a-2").is(PENDING).never_saw(CrashLoop);
}

#[test]
fn ready_when_excuses_a_pod_that_stays_unready_but_only_after_the_grace_period() {
    let mut resource = optimist();
    resource["metadata"]["annotations"]["rollcheck.dev/ready-when"] = "condition=Ready".into();
    let play = |name| lasting(name).operated(&resource, &resource).with(|sequence| sequence.first_look = 1.0).play();
    play("readiness").is(STABLE).between(29.0, 35.0).said("has pods that are not ready");
    play("liveness").is(FAILED);
}

#[test]
fn a_new_liveness_probe_of_an_owned_workload_is_waited_for() {
    let play = |name| operated(name).with(|sequence| sequence.first_look = 1.0).play();
    play("late-liveness-fails").is(FAILED).because(LivenessProbeFailed, "in deployment/web");
    play("late-liveness-passes").is(STABLE).between(11.0, 18.0);
}

fn handled_by_kopf(mut resource: Value, size: u32) -> Value {
    resource["metadata"]["annotations"]["kopf.zalando.org/last-handled-configuration"] =
        json!({"spec": {"size": size}}).to_string().into();
    with(resource, "spec", json!({"size": 2}))
}

#[test]
fn a_resource_is_not_ready_until_kopf_has_handled_its_spec() {
    let undated = resource("Shop.example.com", conditions("Ready=True"));
    assert_eq!(states(watching(&handled_by_kopf(undated.clone(), 1), true))[1], Pending);
    assert_eq!(states(watching(&handled_by_kopf(undated, 2), true))[1], Ready);
}

#[test]
fn a_new_resource_is_not_ready_while_kopf_retries_a_handler() {
    let state = |purpose: &str, success: bool| {
        let progress = json!({"purpose": purpose, "success": success, "failure": false, "message": "backend is down"});
        let mut new = resource("Shop.example.com", conditions("Ready=True"));
        new["metadata"]["annotations"]["kopf.zalando.org/on_create"] = progress.to_string().into();
        states(watching(&new, true))[1]
    };
    assert_eq!([state("create", false), state("create", true), state("resume", false)], [Pending, Ready, Ready]);
}

#[test]
fn going_back_to_the_spec_that_kopf_has_handled_is_not_held_up_by_the_failed_one() {
    let progress = json!({"purpose": "update", "success": false, "failure": false, "message": "backend is down"});
    let mut restored = handled_by_kopf(resource("Shop.example.com", conditions("Ready=True")), 2);
    restored["metadata"]["annotations"]["kopf.zalando.org/on_update"] = progress.to_string().into();
    assert_eq!(states(watching(&restored, true))[1], Ready);
}

#[test]
fn an_annotation_that_kopf_left_behind_blocks_nothing_that_has_a_better_sign() {
    let mut undated = handled_by_kopf(resource("Shop.example.com", conditions("Ready=True")), 1);
    assert_eq!(states(watching(&undated, false))[1], Ready);
    assert_eq!(states(watching(&handled_by_kopf(optimist(), 1), true))[1], Ready);
    undated["metadata"]["annotations"]["rollcheck.dev/ready-when"] = "condition=Ready".into();
    assert_eq!(states(watching(&undated, true))[1], Ready);
}

#[test]
fn a_new_resource_whose_kind_reports_is_not_passed_on_its_first_workload_alone() {
    let mut new = resource("Shop.example.com", Value::Null);
    new["metadata"]["generation"] = 1.into();
    let mut midway = lasting("healthy").operated(&new, &new);
    (midway.first_look, midway.answer) = (1.0, Answer::Objects(Vec::new()));
    midway.play().is(STABLE).between(5.0, 15.0);
    midway.answer = Answer::Objects(vec![optimist()]);
    midway.play().is(STABLE).between(29.0, 35.0).said("its controller has reported nothing");
}

#[test]
fn a_new_resource_that_is_ready_at_once_gets_a_moment_for_its_workloads_to_appear() {
    let mut new = optimist();
    (new["metadata"]["generation"], new["status"]["observedGeneration"]) = (json!(1), json!(1));
    assert_eq!(states(watching(&new, true)), [Pending, Ready]);
}
