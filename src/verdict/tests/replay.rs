//! Plays a captured sequence through a run, on the sequence's own clock.

use std::{ops::Range, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    model::{Applied, ObjectId, Template, new_probes},
    verdict::{Answer, Code, Conclusion, Policy, Question, Related, Run, Tracker},
};

#[derive(Clone, Debug, Deserialize)]
pub struct Step {
    /// Seconds: since the apply once loaded, since 1970 in the file.
    pub at: f64,
    pub r#type: String,
    pub object: Value,
}

#[derive(Clone, Debug)]
pub struct Sequence {
    applied_at: f64,
    pub steps: Vec<Step>,
    pub policy: Policy,
    /// When the run first looks. Until then it only gathers what there is.
    pub first_look: f64,
    /// How long to go on after the last step.
    pub overtime: f64,
    /// Without it the run is a `status` that knows nothing of the apply.
    pub has_run: bool,
    /// Whether the apply changed nothing.
    is_retry: bool,
    /// What every question is answered with.
    pub answer: Answer,
    /// How far the time that the run is given is ahead of the objects' and of the client's.
    pub clock_lead: Duration,
    /// Nothing is delivered in this time.
    pub outage: Option<Range<f64>>,
}

pub fn sequence(name: &str) -> Sequence {
    let file = std::fs::read_to_string(format!("{}/tests/sequences/{name}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut steps: Vec<Step> = file.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    // kubectl prints its reply a little after the server has acted, unless the apply changed nothing.
    let reply = steps.iter().find(|step| step.r#type == "APPLIED").unwrap();
    let same_version =
        |step: &&Step| step.object["metadata"]["resourceVersion"] == reply.object["metadata"]["resourceVersion"];
    let applied_at = steps.iter().filter(same_version).find(|step| step.at > reply.at - 5.0).unwrap().at;
    steps.iter_mut().for_each(|step| step.at -= applied_at);
    let first_look = steps.iter().rfind(|step| step.r#type == "APPLIED").unwrap().at;
    Sequence {
        applied_at,
        steps,
        policy: Policy::default(),
        first_look,
        overtime: 0.0,
        has_run: true,
        is_retry: false,
        answer: Answer::Unavailable,
        clock_lead: Duration::ZERO,
        outage: None,
    }
}

pub struct Ending {
    pub run: Run,
    pub conclusion: Option<Conclusion>,
    /// Seconds since the apply.
    pub at: f64,
    /// Every problem and hold that was found on the way.
    pub said: Vec<String>,
    pub codes_seen: Vec<Code>,
}

impl Sequence {
    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// Replaces text throughout, to vary a message or a field.
    pub fn replacing(mut self, old: &str, new: &str) -> Self {
        assert!(self.steps.iter().any(|step| step.object.to_string().contains(old)), "nothing says {old}");
        for step in &mut self.steps {
            step.object = serde_json::from_str(&step.object.to_string().replace(old, new)).unwrap();
        }
        self
    }

    /// As if the run had applied this custom resource, and its operator the workloads. Their owner is `parent`.
    pub fn operated(mut self, resource: &Value, parent: &Value) -> Self {
        let ObjectId { api_version, kind, name, .. } = ObjectId::of(parent);
        let uid = &parent["metadata"]["uid"];
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true});
        for step in &mut self.steps {
            let is_workload =
                ["Deployment", "StatefulSet", "DaemonSet"].iter().any(|kind| step.object["kind"] == *kind);
            if step.r#type == "APPLIED" {
                let namespace = step.object["metadata"]["namespace"].take();
                step.object = resource.clone();
                step.object["metadata"]["namespace"] = namespace;
            } else if is_workload {
                step.object["metadata"]["ownerReferences"] = json!([owner]);
            }
        }
        self
    }

    /// As if the same manifests were applied again at that moment.
    pub fn reapply_at(&mut self, at: f64) {
        (self.applied_at, self.is_retry) = (self.applied_at + at, true);
        self.first_look -= at;
        self.steps.iter_mut().for_each(|step| step.at -= at);
    }

    fn time(&self, at: f64) -> Timestamp {
        Timestamp::UNIX_EPOCH + Duration::from_secs_f64(self.applied_at + at) + self.clock_lead
    }

    pub fn play(&self) -> Ending {
        let mut run = Run::new(None, self.policy.clone());
        run.observe_clock_lead(self.clock_lead);
        let mut uids = Vec::new();
        for reply in self.steps.iter().filter(|step| step.r#type == "APPLIED").map(|step| &step.object) {
            let (id, uid) = (ObjectId::of(reply), &reply["metadata"]["uid"]);
            let generation = |object: &Value| object["metadata"]["generation"].as_i64();
            let before = self
                .steps
                .iter()
                .rfind(|step| step.object["metadata"]["uid"] == *uid && generation(&step.object) < generation(reply));
            let before = before.map(|step| &step.object);
            let template = before.map(|before| Template::of(&id, before)).unwrap_or_default();
            let second = Timestamp::from_second(self.time(0.0).as_second()).unwrap();
            let mut applied = Applied::new(reply, &template, reply, second, !self.is_retry);
            if !self.is_retry {
                applied.awaits.probes = new_probes(&id, before, reply);
            }
            let index = run.add(Tracker::new(id, self.has_run.then_some(applied), true));
            run.observe(index, reply.clone());
            uids.push(uid);
        }

        let mut ending =
            Ending { run, conclusion: None, at: self.first_look, said: Vec::new(), codes_seen: Vec::new() };
        let mut steps = self.steps.iter().filter(|step| step.r#type != "APPLIED").peekable();
        let end = self.steps.last().unwrap().at.max(self.first_look) + self.overtime;
        while ending.at <= end {
            if let Some(outage) = self.outage.as_ref().filter(|outage| outage.contains(&ending.at)) {
                ending.at = outage.end;
                ending.run.observe_outage(self.time(outage.end));
            }
            while let Some(step) = steps.next_if(|step| step.at <= ending.at) {
                deliver(&mut ending.run, step, &uids);
            }
            ending.judge(self.time(ending.at), &self.answer);
            let timer = ending.run.wake_at().map(|time| time.duration_since(self.time(0.0)).as_secs_f64() + 0.001);
            match (ending.conclusion, timer.into_iter().chain(steps.peek().map(|step| step.at)).reduce(f64::min)) {
                (None, Some(next)) => ending.at = next,
                _ => break,
            }
        }
        ending
    }
}

fn deliver(run: &mut Run, step: &Step, uids: &[&Value]) {
    let deleted = step.r#type == "DELETED";
    if let Some(index) = uids.iter().position(|uid| **uid == step.object["metadata"]["uid"]) {
        run.observe(index, step.object.clone());
        if deleted {
            run.observe_gone(index, true);
        }
    } else if let Some(kind) = Related::of_kind(ObjectId::of(&step.object).known_kind()) {
        let kept = run.observe_related(kind, &step.object.to_string()).unwrap();
        kept.filter(|_| deleted).inspect(|uid| run.observe_related_gone(kind, uid));
    }
}

impl Ending {
    fn next_question(&self) -> Option<Question> {
        self.run.trackers().iter().flat_map(Tracker::questions).next().cloned()
    }

    fn judge(&mut self, now: Timestamp, answer: &Answer) {
        self.run.judge(now);
        // An answer may raise the next question.
        while let Some(question) = self.next_question() {
            self.run.answer(question, answer.clone(), now);
            self.run.judge(now);
        }
        self.conclusion = self.run.conclusion();
        for tracker in self.run.trackers() {
            self.codes_seen.extend(tracker.problems().iter().map(|problem| problem.code));
            let problems = tracker.problems().iter().flat_map(|problem| [&*problem.message, &problem.hint]);
            let hold = tracker.held().map(ToString::to_string);
            for line in problems.chain(hold.as_deref()).chain(tracker.notes().map(String::as_str)) {
                let line = format!("{}: {line}", tracker.id);
                self.said.extend((!self.said.contains(&line)).then_some(line));
            }
        }
    }

    #[track_caller]
    pub fn is(&self, conclusion: Option<Conclusion>) -> &Self {
        assert_eq!(self.conclusion, conclusion, "after {:.1}s: {:#?}", self.at, self.said);
        self
    }

    /// The moment by the captured clock, so this does not depend on the speed of the test.
    #[track_caller]
    pub fn between(&self, earliest: f64, latest: f64) -> &Self {
        assert!((earliest..=latest).contains(&self.at), "ended after {:.1}s: {:#?}", self.at, self.said);
        self
    }

    /// A problem at the end has this code and these words.
    #[track_caller]
    pub fn because(&self, code: Code, words: &str) -> &Self {
        let problems: Vec<_> = self.run.trackers().iter().flat_map(Tracker::problems).collect();
        assert!(
            problems.iter().any(|problem| problem.code == code && problem.message.contains(words)),
            "no {code:?} with {words:?} in {problems:#?}"
        );
        self
    }

    #[track_caller]
    pub fn said(&self, words: &str) -> &Self {
        assert!(self.said.iter().any(|line| line.contains(words)), "never said {words:?}: {:#?}", self.said);
        self
    }

    #[track_caller]
    pub fn never_saw(&self, code: Code) -> &Self {
        assert!(!self.codes_seen.contains(&code), "saw {code:?}: {:#?}", self.said);
        self
    }
}
