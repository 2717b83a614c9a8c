//! Waits for the first run of a new liveness probe. Until then a pod is ready, though the probe may be about to kill it.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{self as core, Pod, Probe},
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::{container::Container, status::transition};
use crate::{
    model::duration,
    verdict::{
        needs::{Extra, ExtraFor},
        readiness::Readiness,
        scene::Scene,
        status::count,
        time::{ROUNDING, after},
        world::Related,
    },
};

/// A first run that can come later than this after the container's start is not waited for.
const LATEST_FIRST_RUN: Duration = Duration::from_secs(60);
/// The time for the event about a failure to be written.
const REPORTING: Duration = Duration::from_secs(1);
/// A container that its probe has condemned stays ready while it is given the usual time to stop.
const STOPPING: Duration = Duration::from_secs(30);

struct FirstRun {
    container: String,
    /// By when it is due, from the container's start.
    due_in: Duration,
    /// By when a failure would be known.
    over_at: Timestamp,
    /// How long after that a failing probe can leave the pod looking healthy.
    until_restart: Duration,
}

/// What is left to wait for, if a probe has not yet run in any of these pods. One that cannot be waited for gets a note.
pub fn await_first_runs(scene: &mut Scene, pods: &[&Pod]) -> Option<Readiness> {
    if scene.world.frozen {
        return None;
    }
    let mut soonest: BTreeMap<&str, FirstRun> = BTreeMap::new();
    for container in pods.iter().flat_map(|pod| Container::all(pod)) {
        let Some(run) = first_run(scene, &container) else { continue };
        if soonest.get(&*container.spec.name).is_none_or(|other| run.over_at < other.over_at) {
            soonest.insert(&container.spec.name, run);
        }
    }
    let mut awaited = None;
    for run in soonest.values() {
        if !scene.was_shortly_before_first_look(run.over_at, run.until_restart) {
            continue;
        }
        if let Some(why) = why_untested(scene, run) {
            scene.note(format!("the liveness probe of {} is untested, since {why}", run.container));
            continue;
        }
        let namespace = scene.id.namespace.clone();
        scene.found.extras.push(Extra {
            kind: Related::Event,
            namespace,
            labels: String::new(),
            purpose: ExtraFor::Probes,
        });
        if !scene.has_passed(run.over_at - REPORTING, REPORTING) {
            awaited = Some(format!("ready; waiting for the first run of the liveness probe of {}", run.container));
        }
    }
    awaited.map(Readiness::Pending)
}

fn why_untested(scene: &Scene, run: &FirstRun) -> Option<String> {
    let due = || format!("its first run may come {} after the start", duration::show(run.due_in));
    if scene.world.without_events {
        Some("only events would show it to fail".into())
    } else if run.over_at <= scene.now {
        None
    } else if scene.policy.stable_for.is_some() {
        Some(format!("{}, and --stable-for is shorter", due()))
    } else if run.due_in > LATEST_FIRST_RUN {
        Some(format!("{}; --stable-for can wait for that", due()))
    } else {
        scene
            .world
            .sight
            .deadline
            .filter(|deadline| *deadline <= run.over_at)
            .map(|_| "the deadline comes first".into())
    }
}

/// Nothing unless the container serves, and has a new liveness probe that tests something of its own.
fn first_run(scene: &Scene, container: &Container) -> Option<FirstRun> {
    let (spec, probe) = (container.spec, container.spec.liveness_probe.as_ref()?);
    let is_new = scene.applied.is_none_or(|applied| applied.awaits.probes.contains(&spec.name));
    let has_passed_as_another =
        spec.readiness_probe.iter().chain(&spec.startup_probe).any(|other| proves(other, probe, spec));
    if !is_new || has_passed_as_another || !container.is_serving() {
        return None;
    }
    let seconds = |field: Option<i32>, usual: i32| Duration::from_secs(count(field.or(Some(usual))) as u64);
    let (started, period) = (container.running_since()?, seconds(probe.period_seconds, 10));

    // The kubelet's timer runs from when it got the pod, so the first run is anywhere in the period after the delay.
    let startup_passed = transition(container.pod, "ContainersReady").filter(|_| spec.startup_probe.is_some());
    let may_begin = startup_passed.into_iter().fold(after(started, seconds(probe.initial_delay_seconds, 0)), Ord::max);
    let due = after(may_begin, period);
    Some(FirstRun {
        container: container.title(),
        due_in: due.duration_since(started).unsigned_abs(),
        over_at: after(scene.latest(due), ROUNDING + seconds(probe.timeout_seconds, 1) + REPORTING),
        until_restart: period.saturating_mul(count(probe.failure_threshold.or(Some(3))) as u32) + STOPPING,
    })
}

/// Whether a probe that has passed shows that another would: they do the same, or that one only connects.
fn proves(passed: &Probe, other: &Probe, container: &core::Container) -> bool {
    let number = |port: &IntOrString| match port {
        IntOrString::Int(number) => Some(*number),
        IntOrString::String(name) => container
            .ports
            .iter()
            .flatten()
            .find(|port| port.name.as_ref() == Some(name))
            .map(|port| port.container_port),
    };
    let port_of = |probe: &Probe| {
        let named =
            probe.http_get.as_ref().map(|get| &get.port).or(probe.tcp_socket.as_ref().map(|socket| &socket.port));
        named.and_then(number).or(probe.grpc.as_ref().map(|grpc| grpc.port))
    };
    let request = |probe: &Probe| {
        let get = probe.http_get.clone().map(|get| core::HTTPGetAction { port: IntOrString::default(), ..get });
        (get, probe.exec.clone(), probe.grpc.clone())
    };
    port_of(passed) == port_of(other) && (other.tcp_socket.is_some() || request(passed) == request(other))
}
