//! Counts a run's objects by their state. Workloads are counted apart from all else.

use super::{
    outcome::{ObjectReport, Report},
    style::{group, plural},
};
use crate::model::State;

const MOST_REASONS: usize = 3;

/// Of the objects whose step has begun.
pub struct Tally<'a> {
    workloads: Vec<&'a ObjectReport>,
    /// Such as claims, load balancers and certificates.
    others: Vec<&'a ObjectReport>,
    unchecked: Vec<&'a ObjectReport>,
}

impl<'a> Tally<'a> {
    pub fn of(report: &'a Report) -> Self {
        Self::of_objects(&report.resources)
    }

    fn of_objects(objects: &'a [ObjectReport]) -> Self {
        let begun = objects.iter().filter(|object| !object.withheld);
        let (unchecked, checked): (Vec<_>, Vec<_>) = begun.partition(|object| object.state == State::Unchecked);
        let (workloads, others) = checked.into_iter().partition(|object| object.is_workload());
        Self { workloads, others, unchecked }
    }

    fn classes(&self) -> [(&[&'a ObjectReport], &'static str); 2] {
        let other = if self.workloads.is_empty() { "object" } else { "other object" };
        [(&self.workloads, "workload"), (&self.others, other)]
    }

    /// `1/2 workloads and 1/3 other objects`.
    pub fn share(&self, state: State) -> String {
        let share = |(objects, noun): (&[&ObjectReport], &str)| {
            let count = objects.iter().filter(|object| object.state == state).count();
            (count > 0).then(|| format!("{count}/{} {noun}s", objects.len()))
        };
        let shares: Vec<_> = self.classes().into_iter().filter_map(share).collect();
        if shares.is_empty() { format!("0/{} workloads", self.workloads.len()) } else { shares.join(" and ") }
    }

    /// `2 workloads ready, 1 job complete, 3 objects unchecked`, for all that are in another state than this.
    pub fn counts(&self, except: Option<State>) -> String {
        let mut counts = Vec::new();
        for (objects, noun) in self.classes().into_iter().chain([(&self.unchecked[..], "object")]) {
            let mut objects: Vec<_> = objects.iter().filter(|object| Some(object.state) != except).collect();
            objects.sort_by_key(|object| (object.state != State::Ready, object.is_complete));
            let label = |object: &ObjectReport| match object.is_complete {
                true => (object.id.kind.to_lowercase(), object.state_in_words()),
                false => (noun.into(), object.state_in_words()),
            };
            for ((noun, state), alike) in group(objects.into_iter().map(|object| (label(object), object))) {
                counts.push(format!("{} {state}", plural(alike.len(), &noun)));
            }
        }
        counts.join(", ")
    }

    /// What a pass rests on, as a sentence. Nothing if it rests on every object, and on a workload among them.
    pub fn limits_of_pass(&self) -> Option<String> {
        if let Some(nothing) = self.nothing_checked() {
            Some(nothing)
        } else if self.workloads.is_empty() {
            Some(format!("No workload was checked: {}.", self.counts(None)))
        } else {
            (!self.unchecked.is_empty()).then(|| format!("{}.", self.counts(None)))
        }
    }

    /// A sentence that says why, if no object was checked.
    pub fn nothing_checked(&self) -> Option<String> {
        if !self.workloads.is_empty() || !self.others.is_empty() {
            return None;
        }
        let by_reason = group(self.unchecked.iter().map(|object| (&object.message, *object)));
        let reasons = by_reason.iter().take(MOST_REASONS);
        let reasons: Vec<_> =
            reasons.map(|(why, objects)| format!("{} ({why})", ObjectReport::titles(objects))).collect();
        let reasons = if reasons.is_empty() { "there are no objects".into() } else { reasons.join("; ") };
        Some(format!("Nothing was checked: {reasons}."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(kind: &str, state: State) -> ObjectReport {
        let is_complete = kind == "Job" && state == State::Ready;
        ObjectReport { is_complete, message: "has no readiness".into(), ..ObjectReport::example(kind, "a", state) }
    }

    #[test]
    fn only_what_runs_pods_is_a_workload() {
        let objects = [
            object("Job", State::Ready),
            object("Deployment", State::Failed),
            object("DaemonSet", State::Ready),
            object("Namespace", State::Ready),
            object("ConfigMap", State::Superseded),
            object("Secret", State::Unchecked),
        ];
        let tally = Tally::of_objects(&objects);
        assert_eq!(
            [State::Failed, State::Superseded].map(|it| tally.share(it)),
            ["1/3 workloads", "1/2 other objects"]
        );
        assert_eq!(
            tally.counts(Some(State::Failed)),
            "1 workload ready, 1 job complete, 1 other object ready, 1 other object superseded, 1 object unchecked"
        );
    }

    #[test]
    fn a_pass_says_if_it_rests_on_little_or_nothing() {
        let limits = |objects: &[ObjectReport]| Tally::of_objects(objects).limits_of_pass();
        let settings = || object("ConfigMap", State::Unchecked);
        assert_eq!(limits(&[object("Deployment", State::Ready)]), None);
        assert_eq!(limits(&[object("Job", State::Ready), settings()]).unwrap(), "1 job complete, 1 object unchecked.");
        assert_eq!(
            limits(&[object("Namespace", State::Ready), settings()]).unwrap(),
            "No workload was checked: 1 object ready, 1 object unchecked."
        );
        assert_eq!(limits(&[settings()]).unwrap(), "Nothing was checked: configmap/a (has no readiness).");
    }
}
