use std::sync::LazyLock;

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use super::replay::{Sequence, Step, sequence};
use crate::verdict::Conclusion;

const HEALTHY: [&str; 5] =
    ["healthy", "no-probe", "old-pods-die-badly", "restarted-midway", "stateful-set-parallel-fix"];
const BROKEN: [&str; 7] = [
    "crash-loop",
    "ready-then-crashes",
    "exits-zero",
    "one-bad-replica",
    "paused",
    "stateful-set-blocked",
    "change-reverted",
];

static SEQUENCES: LazyLock<Vec<Sequence>> =
    LazyLock::new(|| HEALTHY.iter().chain(&BROKEN).map(|name| sequence(name)).collect());

fn config() -> Config {
    Config {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    }
}

#[derive(Clone, Copy, Debug)]
enum Stranger {
    Terminating,
    OldRevision,
    Unowned,
}

/// A pod that is ready or has crashed often, with the labels of the sequence's own, that must not count.
fn stranger(into: &Sequence, kind: Stranger, ready: bool, at: f64, number: usize) -> Vec<Step> {
    let last = |from: &Sequence, kind: &str| {
        from.steps.iter().rfind(|step| step.object["kind"] == kind).map(|step| step.object.clone())
    };
    let mut pod = last(into, "Pod").unwrap();
    pod["status"] = last(&SEQUENCES[if ready { 0 } else { HEALTHY.len() }], "Pod").unwrap()["status"].take();
    pod["metadata"]["uid"] = format!("stranger-{number}").into();
    pod["metadata"]["name"] = format!("stranger-{}", 90 + number).into();
    let mut objects = Vec::new();
    match (kind, last(into, "ReplicaSet")) {
        (Stranger::Unowned, _) => pod["metadata"]["ownerReferences"] = json!([]),
        (Stranger::OldRevision, Some(mut set)) => {
            set["metadata"]["uid"] = "old-set".into();
            set["spec"]["template"]["spec"]["containers"][0]["image"] = "old".into();
            pod["metadata"]["ownerReferences"][0]["uid"] = "old-set".into();
            objects.push(set);
        }
        // A StatefulSet's old pod is rightly waited for until it terminates.
        (Stranger::Terminating | Stranger::OldRevision, _) => {
            pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into()
        }
    }
    objects.into_iter().chain([pod]).map(|object| Step { at, r#type: "ADDED".into(), object }).collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn terminating_old_and_unowned_pods_never_change_a_verdict(
        index in 0..SEQUENCES.len(),
        strangers in prop::collection::vec((select(&[Stranger::Terminating, Stranger::OldRevision, Stranger::Unowned][..]), any::<bool>(), -1.0..8.0), 1..4),
    ) {
        let plain = SEQUENCES[index].clone().with(|sequence| sequence.overtime = 60.0);
        let mut crowded = plain.clone();
        for (number, (kind, ready, at)) in strangers.into_iter().enumerate() {
            crowded.steps.extend(stranger(&plain, kind, ready, at, number));
        }
        crowded.steps.sort_by(|a, b| a.at.total_cmp(&b.at));
        let (plain, crowded) = (plain.play(), crowded.play());
        prop_assert_eq!((plain.conclusion, plain.at), (crowded.conclusion, crowded.at));
    }

    #[test]
    fn no_order_of_delivery_turns_a_broken_rollout_into_a_pass(index in HEALTHY.len()..SEQUENCES.len(), lags in prop::array::uniform4(0.0..40.0)) {
        let mut late = SEQUENCES[index].clone();
        // Each watch keeps its own order, and falls behind the others by its own amount.
        for step in late.steps.iter_mut().filter(|step| step.r#type != "APPLIED" && step.at >= 0.0) {
            let watch = ["Pod", "ReplicaSet", "Event"].iter().position(|kind| step.object["kind"] == *kind);
            step.at += lags[watch.unwrap_or(3)];
        }
        late.steps.sort_by(|a, b| a.at.total_cmp(&b.at));
        prop_assert_ne!(late.play().conclusion, Some(Conclusion::Stable));
    }

    #[test]
    fn a_stale_observed_generation_is_never_ready(index in 0..HEALTHY.len(), behind in 1..3i64) {
        let mut stale = SEQUENCES[index].clone().with(|sequence| sequence.overtime = 600.0);
        for step in stale.steps.iter_mut().filter(|step| step.object["kind"] == "Deployment" || step.object["kind"] == "StatefulSet") {
            step.object["status"]["observedGeneration"] = (step.object["metadata"]["generation"].as_i64().unwrap() - behind).into();
        }
        prop_assert_eq!(stale.play().conclusion, None);
    }
}
