//! Says what the probes of a running container find.

use std::time::Duration;

use jiff::Timestamp;

use super::container::{Container, Role};
use crate::verdict::{
    code::Code,
    problem::{Class, Problem},
    scene::Scene,
    status::count,
    time::ROUNDING,
};

pub const CHECK_LIVENESS: &str = "Check the probe's port and path. If the app is slow to start, add a startupProbe.";

/// How late a busy kubelet may write the event about a failed probe. One that passes leaves no event.
const EVENT_LAG: Duration = Duration::from_secs(5);

/// Why a container that has been running since then is not ready, if that can be told.
pub fn not_ready(scene: &Scene, container: &Container, since: Timestamp) -> Option<Problem> {
    let problem = if container.role == Role::Init {
        let message = format!("{} is still running", container.title());
        Problem::new(Code::Initializing, Class::Waiting, message, "Its log may say what it waits for.")
    } else if container.status.ready {
        return None;
    } else {
        unpassed_probe(scene, container, since)?
    };
    Some(Problem { log: Some(container.log(container.status.restart_count)), ..problem })
}

fn unpassed_probe(scene: &Scene, container: &Container, since: Timestamp) -> Option<Problem> {
    let is_starting = container.spec.startup_probe.is_some() && container.status.started != Some(true);
    let (code, probe, event_prefix, spec) = if is_starting {
        (Code::StartupProbeFailed, "startup", "Startup probe", &container.spec.startup_probe)
    } else {
        (Code::ReadinessProbeFailed, "readiness", "Readiness probe", &container.spec.readiness_probe)
    };
    let title = container.title();
    let hint = if spec.as_ref().is_some_and(|probe| probe.exec.is_some()) {
        "Run the probe's command in the container, with kubectl exec."
    } else {
        "Check the probe's port and path against what the app serves."
    };

    // The kubelet throttles repeated events, so after a restart the last one may be older than the last failure.
    let failure = container.last_event(scene, |event| event.message.starts_with(event_prefix));
    if let Some(event) = failure.filter(|event| event.at >= since || container.status.restart_count > 0) {
        let message = format!("{title} is not ready; its {probe} probe says: {}", probe_output(&event.message));
        return Some(Problem::new(code, Class::Waiting, message, hint));
    }
    let message = format!("{title} has not passed its {probe} probe yet");
    spec.is_some().then(|| Problem::new(Code::Initializing, Class::Waiting, message, hint))
}

/// A container that is ready and fails its liveness probe is about to be killed, unless the next probe passes.
pub fn failing_liveness(scene: &mut Scene, container: &Container) -> Option<Problem> {
    let (probe, since) = (container.spec.liveness_probe.as_ref()?, container.running_since()?);
    let failure =
        container.last_event(scene, |event| event.at >= since && event.message.starts_with("Liveness probe"))?;
    let killed =
        container.last_event(scene, |event| event.at > since && event.message.contains("failed liveness probe"));
    let next_probe = Duration::from_secs((count(probe.period_seconds) + count(probe.timeout_seconds)) as u64);
    if killed.is_none() && scene.has_lasted(scene.latest(failure.at), next_probe + ROUNDING + EVENT_LAG) {
        return None;
    }
    let message = format!("{} fails its liveness probe: {}", container.title(), probe_output(&failure.message));
    Some(Problem::new(Code::LivenessProbeFailed, Class::Waiting, message, CHECK_LIVENESS))
}

/// What a probe said, without the kubelet's `Readiness probe failed: `.
pub fn probe_output(event: &str) -> &str {
    let output = event.split_once(':').map_or(event, |(_, output)| output).trim();
    if output.is_empty() { "its command exits with an error" } else { output }
}
