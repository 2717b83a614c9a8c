//! The `rollcheck.dev/check-http` annotation: a request that a Service must answer once its pods are ready.

use std::time::Duration;

use http::{StatusCode, uri::PathAndQuery};
use serde_json::Value;

use super::{
    code::Code,
    problem::Problem,
    questions::{Answer, Question},
    readiness::Readiness,
    scene::Scene,
};
use crate::model::{HttpTarget, Kind, Labels, ObjectId, items, labels, text};

const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(1);
const BODY_LINES: usize = 3;

#[derive(Clone, Debug)]
pub struct HttpCheck {
    target: HttpTarget,
    pub selector: Labels,
}

/// How far the run's workloads behind a Service have come.
pub enum Backing {
    /// They are ready, or the run has none of them.
    Ready,
    Starting(ObjectId),
    /// They are all at zero replicas.
    Idle,
    /// One has failed for good.
    Lost(ObjectId),
}

#[derive(Default)]
pub struct CheckMemory {
    attempt: u32,
    /// It stands until a later attempt has its answer.
    failure: Option<Problem>,
}

impl HttpCheck {
    /// The error follows the annotation's name.
    pub fn parse(value: &str, service: &Value) -> Result<Self, String> {
        let id = ObjectId::of(service);
        if !id.is(Kind::Service) || service["spec"]["type"] == "ExternalName" {
            return Err("belongs on a Service that leads to pods".into());
        }
        let (port, path) = value.split_at(
            value.find('/').ok_or("must be [PORT]/path, such as /healthz, or 80/healthz with a port of the Service")?,
        );
        // The API server would resolve such a step, and take the request for one of its own.
        let climbs =
            path.to_lowercase().replace("%2e", ".").replace("%2f", "/").split(['/', '?']).any(|step| step == "..");
        if climbs || !path.parse::<PathAndQuery>().is_ok_and(|parsed| parsed == path) {
            return Err("must have a path as in a URL, without spaces, # or ..".into());
        }

        let is_tcp = |port: &&Value| matches!(text(port, "/protocol"), "" | "TCP");
        let ports: Vec<_> = items(service, "/spec/ports").iter().filter(is_tcp).collect();
        let has_number = |own: &Value| port.parse::<i64>().is_ok_and(|number| own["port"] == number);
        let is_meant = |own: &&&Value| port.is_empty() || own["name"] == port || has_number(own);
        let Some(chosen) = ports.iter().find(is_meant) else {
            let numbers: Vec<_> = ports.iter().map(|own| own["port"].to_string()).collect();
            return Err(format!("must name one of the Service's TCP ports, which are [{}]", numbers.join(", ")));
        };
        let uses_tls =
            chosen["port"] == 443 || [&chosen["name"], &chosen["appProtocol"]].iter().any(|word| *word == "https");
        let target = HttpTarget { port: chosen["port"].as_i64().unwrap_or(0), uses_tls, path: path.into() };
        Ok(Self { target, selector: labels::read(&service["spec"]["selector"]) })
    }

    pub fn judge(&self, scene: &mut Scene) -> Readiness {
        scene.found.looks_around = true;
        let unchecked = |why: String| Readiness::Unchecked(format!("{} was not sent, since {why}", self.target));
        match scene.world.peers.backing(scene.id) {
            _ if scene.world.frozen => unchecked("this is a dump".into()),
            Backing::Lost(workload) => unchecked(format!("{workload} is not ready")),
            Backing::Idle => unchecked("it has no pods".into()),
            Backing::Starting(workload) => {
                // An earlier answer may have come from a pod that has since been replaced.
                let memory = &mut scene.memory.check;
                (memory.attempt, memory.failure) = (memory.attempt.wrapping_add(1), None);
                Readiness::Pending(format!("waiting for {workload} before it sends {}", self.target))
            }
            Backing::Ready => self.send(scene),
        }
    }

    fn send(&self, scene: &mut Scene) -> Readiness {
        match self.ask(scene) {
            None => {}
            Some((Answer::Http { status, .. }, _)) if status.is_success() => return Readiness::Ready,
            Some((Answer::Unavailable, _)) => {
                scene.note(format!("{} was not sent, for lack of permission to get services/proxy", self.target));
                return Readiness::Unchecked(format!("{} was not sent", self.target));
            }
            Some((answer, at)) => {
                scene.memory.check.failure = Some(self.failure(scene, answer));
                if scene.has_passed(*at, BETWEEN_ATTEMPTS) {
                    scene.memory.check.attempt = scene.memory.check.attempt.wrapping_add(1);
                    self.ask(scene);
                }
            }
        }
        scene.found.problems.extend(scene.memory.check.failure.clone());
        Readiness::Pending(format!("waiting for a 2xx answer to {}", self.target))
    }

    fn ask<'a>(&self, scene: &mut Scene<'a>) -> Option<&'a (Answer, jiff::Timestamp)> {
        let attempt = scene.memory.check.attempt;
        scene.ask(Question::Http { service: scene.id.clone(), target: self.target.clone(), attempt })
    }

    fn failure(&self, scene: &Scene, answer: &Answer) -> Problem {
        let (what, body, hint) = match answer {
            Answer::Http { status, body } => (format!("is answered with {status}"), &**body, hint_for(*status)),
            Answer::NoHttp(why) => (format!("gets no answer: {why}"), "", REACH_HINT),
            _ => ("gets no answer".into(), "", REACH_HINT),
        };
        let mut problem =
            Problem::new(Code::CheckFailed, scene.grace(scene.now), format!("{} {what}", self.target), hint);
        problem.logs = body.lines().filter(|line| !line.trim().is_empty()).take(BODY_LINES).map(Into::into).collect();
        problem
    }
}

const REACH_HINT: &str =
    "Check the Service's targetPort, and that no NetworkPolicy or mesh keeps the API server from its pods.";

fn hint_for(status: StatusCode) -> &'static str {
    match status.is_redirection() {
        true => "Redirects are not followed. Give rollcheck.dev/check-http the path that this leads to.",
        false => "Its pods are ready, so look in their logs, or correct the path in rollcheck.dev/check-http.",
    }
}
