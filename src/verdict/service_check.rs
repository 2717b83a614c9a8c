//! Judges a Service by what it answers to its `rollcheck.dev/check-http` request.

use std::time::Duration;

use http::StatusCode;

use super::{
    code::Code,
    peers::Backing,
    problem::Problem,
    questions::{Answer, Question},
    readiness::Readiness,
    scene::Scene,
};
use crate::model::HttpTarget;

const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(1);
const BODY_LINES: usize = 3;

pub fn judge(target: &HttpTarget, scene: &mut Scene) -> Readiness {
    scene.found.looks_around = true;
    let unchecked = |why: String| Readiness::Unchecked(format!("{target} was not sent, since {why}"));
    match scene.world.peers.backing(scene.id) {
        _ if scene.world.frozen => unchecked("this is a dump".into()),
        Backing::Lost(workload) => unchecked(format!("{workload} is not ready")),
        Backing::Idle => unchecked("it has no pods".into()),
        Backing::Starting(workload) => {
            // An earlier answer may have come from a pod that has since been replaced.
            let memory = &mut scene.memory.check;
            (memory.attempt, memory.failure) = (memory.attempt.wrapping_add(1), None);
            Readiness::Pending(format!("waiting for {workload} before it sends {target}"))
        }
        Backing::Ready => send(target, scene),
    }
}

fn send(target: &HttpTarget, scene: &mut Scene) -> Readiness {
    match ask(target, scene) {
        None => {}
        Some((Answer::Http { status, .. }, _)) if status.is_success() => return Readiness::Ready,
        Some((Answer::Unavailable, _)) => {
            scene.note(format!("{target} was not sent, for lack of permission to get services/proxy"));
            return Readiness::Unchecked(format!("{target} was not sent"));
        }
        Some((answer, at)) => {
            scene.memory.check.failure = Some(failure(target, scene, answer));
            if scene.has_passed(*at, BETWEEN_ATTEMPTS) {
                scene.memory.check.attempt = scene.memory.check.attempt.wrapping_add(1);
                ask(target, scene);
            }
        }
    }
    scene.found.problems.extend(scene.memory.check.failure.clone());
    Readiness::Pending(format!("waiting for a 2xx answer to {target}"))
}

fn ask<'a>(target: &HttpTarget, scene: &mut Scene<'a>) -> Option<&'a (Answer, jiff::Timestamp)> {
    let attempt = scene.memory.check.attempt;
    scene.ask(Question::Http { service: scene.id.clone(), target: target.clone(), attempt })
}

fn failure(target: &HttpTarget, scene: &Scene, answer: &Answer) -> Problem {
    let (what, body, hint) = match answer {
        Answer::Http { status, body } => (format!("is answered with {status}"), &**body, hint_for(*status)),
        Answer::NoHttp(why) => (format!("gets no answer: {why}"), "", REACH_HINT),
        _ => ("gets no answer".into(), "", REACH_HINT),
    };
    let mut problem = Problem::new(Code::CheckFailed, scene.grace(scene.now), format!("{target} {what}"), hint);
    problem.logs = body.lines().filter(|line| !line.trim().is_empty()).take(BODY_LINES).map(Into::into).collect();
    problem
}

const REACH_HINT: &str =
    "Check the Service's targetPort, and that no NetworkPolicy or mesh keeps the API server from its pods.";

fn hint_for(status: StatusCode) -> &'static str {
    match status.is_redirection() {
        true => "Redirects are not followed. Give rollcheck.dev/check-http the path that this leads to.",
        false => "Its pods are ready, so look in their logs, or correct the path in rollcheck.dev/check-http.",
    }
}
