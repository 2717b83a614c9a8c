//! What it takes for a container to have proved itself.

use std::time::Duration;

use super::sequences::{FAILED, PENDING, STABLE, lasting};
use crate::verdict::{Answer, Code::*, tests::replay::Sequence};

fn stable_for(name: &str, seconds: u64) -> Sequence {
    lasting(name).with(|sequence| sequence.policy.stable_for = Some(Duration::from_secs(seconds)))
}

/// When the pod's status first showed this many restarts and readiness.
fn ready_after(sequence: &Sequence, restarts: u64) -> f64 {
    let statuses = sequence.steps.iter().map(|step| (step.at, &step.object["status"]["containerStatuses"][0]));
    { statuses }.find(|(_, status)| status["restartCount"] == restarts && status["ready"] == true).unwrap().0
}

#[test]
fn every_container_must_stay_up_for_five_seconds_unless_told_otherwise() {
    for name in ["healthy", "no-probe"] {
        let at_once = stable_for(name, 0).play().is(STABLE).at;
        lasting(name).play().is(STABLE).between(5.0, at_once + 5.1);
        stable_for(name, 20).play().is(STABLE).between(20.0, at_once + 20.1);
    }
    lasting("dies-after-its-probe").play().is(FAILED).because(CrashLoop, "code 7");
    let slow_to_start = lasting("fix-for-a-stalled-revision");
    let at_once = stable_for("fix-for-a-stalled-revision", 0).play().at;
    slow_to_start.play().is(STABLE).between(at_once + 4.5, at_once + 5.1);
    stable_for("dies-after-its-probe", 0).play().is(STABLE);
}

#[test]
fn a_retry_does_not_pass_a_crash_loop_and_fails_with_its_first_own_attempt() {
    for name in ["dies-after-its-probe", "crashes-after-nine-seconds"] {
        let mut retry = lasting(name);
        retry.reapply_at(ready_after(&retry, 1) + 1.0);
        retry.first_look = 0.0;
        let ending = retry.play();
        assert_eq!(ending.is(FAILED).run.trackers()[0].problems()[0].restarts, 2, "{name}");
    }
}

#[test]
fn under_stable_for_readiness_must_hold_throughout() {
    let flapping = stable_for("readiness-flaps", 15).with(|sequence| sequence.overtime = 0.0);
    flapping.play().is(PENDING).said("has lost its readiness 2 times");
    // Only the stamps show the lapses.
    let is_unready = |status: &serde_json::Value| status["containerStatuses"][0]["ready"] == false;
    flapping.with(|sequence| sequence.steps.retain(|step| !is_unready(&step.object["status"]))).play().is(PENDING);
}

#[test]
fn a_date_header_that_is_ahead_shortens_no_wait() {
    let ahead = |sequence: Sequence| {
        sequence.with(|sequence| {
            (sequence.clock_lead, sequence.first_look, sequence.has_run) = (Duration::from_secs(30), 3.0, false);
        })
    };
    ahead(stable_for("crashes-after-nine-seconds", 15)).play().is(FAILED);
    ahead(lasting("missing-secret")).play().is(FAILED).between(28.0, 40.0);
}

#[test]
fn after_an_outage_the_kubelet_gets_time_to_report() {
    let mut interrupted = lasting("dies-after-its-probe");
    let (began, ended) = (ready_after(&interrupted, 0) + 1.0, 20.0);
    // What happened meanwhile arrives 9 s after the API server is back.
    interrupted.steps.iter_mut().filter(|step| step.at > began).for_each(|step| step.at = step.at.max(ended + 9.0));
    interrupted.clone().play().is(STABLE);
    interrupted.with(|sequence| sequence.outage = Some(began..ended)).play().is(FAILED);
    lasting("missing-secret")
        .with(|sequence| (sequence.outage, sequence.overtime) = (Some(20.0..40.0), 100.0))
        .play()
        .is(FAILED)
        .between(70.0, 71.0);
}

#[test]
fn a_node_that_says_a_container_has_stopped_overrules_a_late_status() {
    let mut late = lasting("dies-after-its-probe");
    let ready = ready_after(&late, 0) + 1.0;
    late.steps.iter_mut().filter(|step| step.at > ready).for_each(|step| step.at += 10.0);
    let answered = |sequence: &Sequence, answer| sequence.clone().with(|sequence| sequence.answer = answer).play();
    answered(&late, Answer::Running).is(STABLE);
    answered(&late, Answer::Stopped).is(FAILED).said("seems to have stopped");
    answered(&lasting("healthy"), Answer::Stopped).is(STABLE).between(35.0, 40.0);
    answered(&lasting("healthy"), Answer::Silence).is(STABLE).said("does not answer");
}
