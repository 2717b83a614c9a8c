//! What a rule may look at, and where it writes down what it finds.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    code::Code,
    memory::Memory,
    needs::Extra,
    pod_counts::PodCounts,
    policy::Policy,
    problem::{Class, Problem},
    questions::{Answer, Question},
    supplier::Supplier,
    world::World,
};
use crate::model::{Applied, LogSource, ObjectId};

#[derive(Default)]
pub struct Assessment {
    pub problems: Vec<Problem>,
    /// Things that the user should know even if the object is ready.
    pub notes: Vec<String>,
    /// Ready and desired replicas.
    pub replicas: Option<(usize, usize)>,
    /// For the kinds that keep pods running, unless a dump has left those out.
    pub pods: Option<PodCounts>,
    /// How many pods are still on their way out, once all else is done.
    pub terminating: usize,
    /// When the object became ready, if its pods or status say.
    pub ready_since: Option<Timestamp>,
    /// When the answer can change without anything being observed.
    pub wake_at: Option<Timestamp>,
    pub needs_revisions: bool,
    pub needs_nodes: bool,
    pub extras: Vec<Extra>,
    pub questions: Vec<Question>,
    /// Its own pods that one of them, which crashes, may be waiting for.
    pub suppliers: Vec<Supplier>,
    /// Set if the answer rests on objects that are not its own, so that any change may alter it.
    pub looks_around: bool,
    /// Set if it waits for the run's workloads, so that they cannot be waiting for it.
    pub awaits_workloads: bool,
    /// Set if it is to have no pods.
    pub is_idle: bool,
    /// The containers that have only just been up for long enough, and since when.
    pub just_proved: Vec<(Timestamp, LogSource)>,
}

pub struct Scene<'a> {
    pub id: &'a ObjectId,
    pub world: &'a World,
    pub policy: &'a Policy,
    /// What this run applied. Without a run, all of history counts.
    pub applied: Option<&'a Applied>,
    pub now: Timestamp,
    /// True the first time that the object is judged, when only timestamps can tell how old things are.
    pub is_first_look: bool,
    /// True for a workload that is judged on behalf of the custom resource that owns it.
    pub is_owned: bool,
    pub memory: &'a mut Memory,
    pub found: Assessment,
}

impl<'a> Scene<'a> {
    pub fn report(&mut self, code: Code, class: Class, message: impl Into<String>, hint: impl Into<String>) {
        self.found.problems.push(Problem::new(code, class, message, hint));
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.found.notes.push(note.into());
    }

    pub fn describe(&self) -> String {
        format!("More: {}", self.id.kubectl("describe"))
    }

    /// The answer and when it came. Until there is one, the question is put to the cluster.
    pub fn ask(&mut self, question: Question) -> Option<&'a (Answer, Timestamp)> {
        let answer = self.world.answers.get(&question);
        self.found.questions.extend(answer.is_none().then_some(question));
        answer
    }

    /// Empty if they cannot be read.
    pub fn ask_for_objects(&mut self, question: Question) -> Option<&'a [Value]> {
        match self.ask(question)? {
            (Answer::Objects(objects), _) => Some(objects),
            _ => Some(&[]),
        }
    }
}
