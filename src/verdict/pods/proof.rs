//! Being ready for an instant proves little. This decides when a container, and its pod, have lasted.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::{
    container::Container,
    status::{is_ready, transition},
};
use crate::{
    model::duration,
    verdict::{
        code::Code,
        meta::created,
        problem::{Class, Problem},
        questions::{Answer, Question},
        scene::Scene,
        time::{ROUNDING, after},
    },
};

/// How long every container must have been up.
const PROVING_TIME: Duration = Duration::from_secs(5);
/// One that crashed within this time of its start must also outlive that instance.
const SHORT_LIFE: Duration = Duration::from_secs(60);
const RECENT_CRASH: Duration = Duration::from_secs(600);
/// How far a pod's status is allowed to lag behind its node. An older proof is not put to the node.
const LONGEST_LAG: Duration = Duration::from_secs(30);
/// How many of a workload's containers are put to their nodes. The others have had longer to show a crash.
const MOST_ASKED: usize = 4;

pub enum Proof {
    Given { up_since: Timestamp },
    Lacking,
}

/// How long the container must have been up.
pub fn time_for(scene: &Scene, container: &Container) -> Duration {
    let usual = scene.policy.stable_for.unwrap_or(PROVING_TIME);
    let is_first_with_new_image = container.starts_with_old_image(scene) == Some(container.status.restart_count);
    if usual.is_zero() || is_first_with_new_image {
        return usual;
    }
    match container.last_life() {
        Some(life) if life <= SHORT_LIFE => usual.max(life + ROUNDING * 2),
        _ => usual,
    }
}

/// Whether the container has been up, and has served, for long enough.
pub fn check(scene: &mut Scene, container: &Container) -> Proof {
    let Some(up_since) = up_since(scene, container) else { return Proof::Lacking };
    if !container.is_serving() {
        return Proof::Lacking;
    }
    let time_up = time_for(scene, container);
    // An app that is slow to start has used up that time before it serves at all.
    let time_serving = if scene.policy.stable_for.is_none() { PROVING_TIME } else { Duration::ZERO };
    let serving_since = serving_since(scene, container, up_since);
    if !scene.has_held(up_since, time_up) || !scene.has_held(serving_since, time_serving) {
        return Proof::Lacking;
    }
    if scene.world.sight.is_glance && is_in_slow_crash_loop(scene, container, up_since) {
        return Proof::Lacking;
    }
    mention_slow_crash(scene, container, up_since);
    if !time_up.is_zero() {
        let given_at = after(up_since, time_up).max(after(serving_since, time_serving));
        put_to_node_if_fresh(scene, container, given_at);
    }
    Proof::Given { up_since }
}

/// Leaves a proof for `confirm_with_nodes` if it is so recent that the pod's status may lag behind a crash.
fn put_to_node_if_fresh(scene: &mut Scene, container: &Container, given_at: Timestamp) {
    let given_at = scene.world.sight.last_outage.map_or(given_at, |outage| given_at.max(outage));
    let has_node = container.pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
    if has_node && scene.was_shortly_before_first_look(given_at, LONGEST_LAG) {
        scene.found.just_proved.push((given_at, container.log(container.status.restart_count)));
    }
}

/// Since when the running instance is known to have been up.
fn up_since(scene: &mut Scene, container: &Container) -> Option<Timestamp> {
    let started = container.running_since()?.max(created(&container.pod.metadata));
    let seen = scene.known_since(after(started, ROUNDING));
    let memory = scene.memory.containers.get_mut(&container.key())?;
    memory.up.take_if(|(instance, _)| *instance != container.status.restart_count);
    Some(memory.up.get_or_insert((container.status.restart_count, seen)).1)
}

/// When this instance of the container first passed its probe.
fn serving_since(scene: &mut Scene, container: &Container, up_since: Timestamp) -> Timestamp {
    let stamp = transition(container.pod, "Ready").filter(|_| is_ready(container.pod));
    let known_since = scene.known_since(stamp.map_or(up_since, |stamp| after(stamp, ROUNDING))).max(up_since);
    let memory = scene.memory.containers.entry(container.key()).or_default();
    memory.serving_since.take_if(|since| *since < up_since);
    *memory.serving_since.get_or_insert(known_since)
}

/// A gate cannot wait minutes for the next crash, but a glance can call the container pending.
fn is_in_slow_crash_loop(scene: &Scene, container: &Container, up_since: Timestamp) -> bool {
    let short_life = container.last_life().filter(|life| *life <= RECENT_CRASH);
    container.status.restart_count > 1
        && short_life.is_some_and(|life| scene.now < after(up_since, life + PROVING_TIME))
}

/// Warns of a crash that took longer to come than can be waited for.
fn mention_slow_crash(scene: &mut Scene, container: &Container, up_since: Timestamp) {
    let Some(life) = container.last_life().filter(|life| *life > SHORT_LIFE) else { return };
    let is_recent = scene.was_shortly_before_first_look(up_since, RECENT_CRASH);
    let has_outlived_it = after(up_since, life) <= scene.now;
    let has_new_image = container.starts_with_old_image(scene).is_some();
    if is_recent && !has_outlived_it && !has_new_image {
        let (title, life) = (container.title(), duration::show(life));
        scene.note(format!("{title} was restarted lately, after running for {life}, and has not run that long again"));
    }
}

/// A busy kubelet reports a crash many seconds late, so the newest proofs are checked with the nodes themselves.
pub fn confirm_with_nodes(scene: &mut Scene) -> bool {
    let mut proved = std::mem::take(&mut scene.found.just_proved);
    proved.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
    let mut confirmed = true;
    for (_, source) in proved.into_iter().take(MOST_ASKED) {
        let (container, pod) = (source.container.clone(), source.pod.clone());
        match scene.ask(Question::IsRunning(source.clone())) {
            None => confirmed = false,
            // Some proxies and virtual nodes cannot say anything else, so this holds only for a while.
            Some((Answer::Stopped, at)) if !scene.has_lasted(*at, LONGEST_LAG) => {
                let message =
                    format!("container {container} seems to have stopped, which its pod's status does not show yet");
                let problem = Problem::new(Code::CrashLoop, Class::Waiting, message, "Its node may be overloaded.");
                scene.found.problems.push(Problem { pods: vec![pod], log: Some(source), ..problem });
                confirmed = false;
            }
            Some((Answer::Silence, _)) => {
                scene.note(format!("the node of {pod} does not answer, so its status may be old"))
            }
            Some(_) => {}
        }
    }
    confirmed
}

/// Under `--stable-for`, whether the pod has been ready throughout.
pub fn has_stayed_ready(scene: &mut Scene, pod: &Pod) -> bool {
    let Some(span) = scene.policy.stable_for else { return is_ready(pod) };
    let stamp = transition(pod, "Ready");
    let known_since = scene.known_since(stamp.map_or(scene.now, |stamp| after(stamp, ROUNDING)));
    let memory = scene.memory.readiness.entry(pod.metadata.uid.clone().unwrap_or_default()).or_default();
    // Another stamp shows a lapse that came and went between two looks.
    let lapsed = memory.latest.take_if(|(known, _)| !is_ready(pod) || *known != stamp).is_some();
    memory.lapses += usize::from(lapsed);
    if !is_ready(pod) {
        return false;
    }
    let (since, lapses) = (memory.latest.get_or_insert((stamp, known_since)).1, memory.lapses);
    let has_stayed = scene.has_held(since, span);
    if !has_stayed && lapses > 0 {
        let times = if lapses == 1 { "once".into() } else { format!("{lapses} times") };
        let message = format!("pod has lost its readiness {times}, and must keep it for {}", duration::show(span));
        scene.report(
            Code::ReadinessProbeFailed,
            Class::Waiting,
            message,
            "Check why its readiness probe fails at times.",
        );
    }
    has_stayed
}
