//! What is true for the users of a workload: which of its pods fail, and which serve.

use super::{outcome::ObjectReport, style::plural};
use crate::{model::State, verdict::PodCounts};

/// Whether it should have pods, and none of them serves.
pub fn is_down(object: &ObjectReport) -> bool {
    pods_of(object).is_some_and(|pods| pods.serving + pods.old_serving == 0)
}

/// Nothing for an object that is ready, or is meant to have no pods.
fn pods_of(object: &ObjectReport) -> Option<PodCounts> {
    object.pods.filter(|_| matches!(object.state, State::Failed | State::Pending) && object.replicas != Some(0))
}

/// `The new pod fails; 2 old pods still serve.` Several workloads are counted together.
pub fn sentence(objects: &[&ObjectReport]) -> Option<String> {
    let workloads: Vec<_> = objects.iter().copied().filter(|object| pods_of(object).is_some()).collect();
    let pods = workloads.iter().filter_map(|workload| workload.pods).reduce(|all, pods| all + pods)?;
    let is_update = pods.old > 0 || workloads.iter().all(|workload| workload.old_replicas.is_some());
    let has_failed = workloads.iter().all(|workload| workload.state == State::Failed);
    let noun = if is_update { "new pod" } else { "pod" };

    // After "there is no pod", it would be odd to say that no pod serves.
    let outage = if pods.current == 0 && !is_update { Some("nothing serves".into()) } else { outage(&workloads) };
    let clauses = [what_is_unwell(pods, noun, has_failed), what_serves(pods, noun), outage];
    let mut sentence = clauses.into_iter().flatten().collect::<Vec<_>>().join("; ") + ".";
    sentence.get_mut(..1).map(str::make_ascii_uppercase);
    Some(sentence)
}

/// A clause on those of the objects that are down, if any is.
pub fn outage(objects: &[&ObjectReport]) -> Option<String> {
    let down: Vec<_> = objects.iter().copied().filter(|object| is_down(object)).collect();
    let is_any_flapping = down.iter().filter_map(|workload| workload.pods).any(|pods| pods.flapping > 0);
    let steadily = if is_any_flapping { " steadily" } else { "" };
    match down.len() {
        0 => None,
        count if count == objects.len() => Some(format!("no pod serves{steadily}")),
        _ => Some(format!("no pod of {} serves{steadily}", ObjectReport::titles(&down))),
    }
}

fn what_is_unwell(pods: PodCounts, noun: &str, has_failed: bool) -> Option<String> {
    let unwell = pods.current - pods.serving;
    let (count, [one, many]) = if has_failed && pods.troubled > 0 {
        (pods.troubled, ["fails", "fail"])
    } else if pods.flapping == unwell {
        // kubectl shows such a pod as ready at this moment.
        (unwell, ["does not stay ready", "do not stay ready"])
    } else {
        (unwell, ["is not ready", "are not ready"])
    };
    Some(match (count, pods.current) {
        (_, 0) => format!("there is no {noun}"),
        (0, _) => return None,
        (1, 1) => format!("the {noun} {one}"),
        (2, 2) => format!("both {noun}s {many}"),
        (_, all) if count == all => format!("all {all} {noun}s {many}"),
        (1, all) => format!("1 of the {all} {noun}s {one}"),
        (_, all) => format!("{count} of the {all} {noun}s {many}"),
    })
}

fn what_serves(pods: PodCounts, noun: &str) -> Option<String> {
    let verb = if pods.serving + pods.old_serving == 1 { "serves" } else { "serve" };
    Some(match (pods.serving, pods.old_serving) {
        (0, 0) => return None,
        (0, old) => format!("{} still {verb}", plural(old, "old pod")),
        (new, 0) => format!("{} {verb}", plural(new, noun)),
        (new, old) => format!("{} and {} {verb}", plural(new, noun), plural(old, "old pod")),
    })
}

/// For a pass. Such pods may still hold connections, take work from a queue or write to a database.
pub fn still_terminating(objects: &[ObjectReport]) -> Option<String> {
    let workloads: Vec<_> = objects.iter().filter(|object| object.terminating_pods > 0).collect();
    let count = workloads.iter().map(|workload| workload.terminating_pods).sum();
    let (titles, verb) = (ObjectReport::titles(&workloads), if count == 1 { "is" } else { "are" });
    (count > 0).then(|| format!("{} of {titles} {verb} still terminating", plural(count, "old pod")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workload(name: &str, state: State, [current, troubled, serving, old_serving]: [usize; 4]) -> ObjectReport {
        let pods = PodCounts { current, troubled, serving, old: old_serving, old_serving, flapping: 0 };
        ObjectReport { pods: Some(pods), replicas: Some(3), ..ObjectReport::example("Deployment", name, state) }
    }

    #[test]
    fn the_sentence_counts_what_fails_and_what_serves() {
        for (state, pods, expected) in [
            (State::Failed, [1, 1, 0, 2], "The new pod fails; 2 old pods still serve."),
            (State::Failed, [2, 1, 1, 1], "1 of the 2 new pods fails; 1 new pod and 1 old pod serve."),
            (State::Failed, [3, 1, 2, 0], "1 of the 3 pods fails; 2 pods serve."),
            (State::Failed, [3, 3, 0, 0], "All 3 pods fail; no pod serves."),
            (State::Failed, [0, 0, 0, 1], "There is no new pod; 1 old pod still serves."),
            (State::Failed, [0, 0, 0, 0], "There is no pod; nothing serves."),
            (State::Failed, [2, 0, 2, 0], "2 pods serve."),
            (State::Pending, [2, 1, 0, 3], "Both new pods are not ready; 3 old pods still serve."),
        ] {
            assert_eq!(sentence(&[&workload("web", state, pods)]).unwrap(), expected);
        }
    }

    #[test]
    fn a_workload_that_is_down_is_named_among_others_that_serve() {
        let (web, db) = (workload("web", State::Failed, [1, 1, 0, 2]), workload("db", State::Failed, [1, 1, 0, 0]));
        let expected = "Both new pods fail; 2 old pods still serve; no pod of deployment/db serves.";
        assert_eq!(sentence(&[&web, &db]).unwrap(), expected);
    }

    #[test]
    fn a_pod_that_is_ready_between_its_crashes_is_not_said_to_serve_or_to_be_down() {
        let mut web = workload("web", State::Failed, [1, 1, 0, 0]);
        web.pods.iter_mut().for_each(|pods| pods.flapping = 1);
        assert_eq!(sentence(&[&web]).unwrap(), "The pod fails; no pod serves steadily.");
        web.state = State::Pending;
        assert_eq!(sentence(&[&web]).unwrap(), "The pod does not stay ready; no pod serves steadily.");
    }
}
