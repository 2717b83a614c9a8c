//! Finds the pods that restoring their workload does not mend.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde_json::Value;

use crate::model::{
    Kind, ObjectId, Pods,
    app::BadConfig,
    has_condition, is_terminating, items, pod, text, timing,
    uses::{self, Delivery, Use},
};

/// The bad configuration with which one of the pod's containers started, before that was restored at `until`.
pub fn started_with_bad_config<'a>(pod: &Value, configs: &'a [BadConfig], until: Timestamp) -> Option<&'a BadConfig> {
    let is_task = timing::runs_once(pod) && pod::workload_of(pod).is_none_or(|owner| owner.is(Kind::Job));
    if is_terminating(pod) || pod::has_ended(pod) || is_task {
        return None;
    }
    let namespace = ObjectId::of(pod).namespace;
    let statuses = || items(pod, "/status/initContainerStatuses").iter().chain(items(pod, "/status/containerStatuses"));
    let has_started_with = |config: &BadConfig, status: &Value| {
        let is_in_window = last_start(status)
            .is_some_and(|start| is_within(start, &(config.since..=until)) && !was_just_before(start, pod, config));
        is_in_window && uses::of_container(&pod["spec"], text(status, "/name")).iter().any(|used| reads(used, config))
    };
    let mut beside_it = configs.iter().filter(|config| config.id.namespace == namespace);
    beside_it.find(|config| statuses().any(|status| has_started_with(config, status)))
}

/// Times are cut to the second, so they cannot order a start and a change that came close together.
fn was_just_before(start: Timestamp, pod: &Value, config: &BadConfig) -> bool {
    let version = text(pod, "/metadata/resourceVersion").parse::<u64>();
    start.as_second() <= config.since.as_second() + 1 && version.is_ok_and(|own| Some(own) < config.version)
}

fn last_start(status: &Value) -> Option<Timestamp> {
    let starts = ["/state/running/startedAt", "/state/terminated/startedAt", "/lastState/terminated/startedAt"];
    starts.iter().find_map(|pointer| text(status, pointer).parse().ok())
}

fn reads(used: &Use, config: &BadConfig) -> bool {
    let is_it = config.id.is(used.kind) && config.id.name == used.name;
    is_it && used.delivery != Delivery::Never && used.key.as_ref().is_none_or(|key| config.keys.contains(key))
}

/// A pod of the template that has been undone, which its controller will not replace.
#[derive(Clone, Copy, PartialEq)]
pub enum Outdated {
    Replaceable,
    /// It would come back the same.
    HeldByPartition,
}

/// The pod's `workload` has just been restored, and `window` is the time in which it had the failed release's template.
pub fn outdated(pod: &Value, workload: &Value, window: &RangeInclusive<Timestamp>) -> Option<Outdated> {
    // Until the controller has seen the change, it would make the same pod again.
    let is_observed = workload["status"]["observedGeneration"] == workload["metadata"]["generation"];
    if !is_observed || is_terminating(pod) {
        return None;
    }
    let is_new = text(pod, "/metadata/creationTimestamp").parse().is_ok_and(|created| is_within(created, window));
    let kind = ObjectId::of(workload).known_kind();
    if kind != Kind::StatefulSet {
        let keeps_pods = workload["spec"]["updateStrategy"]["type"] == "OnDelete" || kind.facts().pods == Pods::Kept;
        return (is_new && keeps_pods).then_some(Outdated::Replaceable);
    }
    if pod["metadata"]["labels"]["controller-revision-hash"] == workload["status"]["updateRevision"] {
        None
    } else if is_held_by_partition(pod, workload) {
        is_new.then_some(Outdated::HeldByPartition)
    } else {
        // The controller would wait for an unready one for ever.
        (is_new || !has_condition(pod, "Ready")).then_some(Outdated::Replaceable)
    }
}

/// Kubernetes cuts its times to the second.
fn is_within(time: Timestamp, window: &RangeInclusive<Timestamp>) -> bool {
    (window.start().as_second()..=window.end().as_second()).contains(&time.as_second())
}

/// Such a pod comes back with the set's current revision, so replacing it helps only if it has another.
fn is_held_by_partition(pod: &Value, set: &Value) -> bool {
    let ordinal = text(pod, "/metadata/name").rsplit('-').next().and_then(|ordinal| ordinal.parse::<i64>().ok());
    let position = ordinal.unwrap_or(0) - set["spec"]["ordinals"]["start"].as_i64().unwrap_or(0);
    let is_current = pod["metadata"]["labels"]["controller-revision-hash"] == set["status"]["currentRevision"];
    is_current && position < pod::partition_of(set)
}
