//! Counts a container's crashes, and describes the last one.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ContainerStateTerminated;

use super::{
    container::{Container, Role},
    exit,
    purpose::Purpose,
};
use crate::verdict::{
    memory::ContainerMemory,
    meta::created,
    problem::{Class, Problem},
    scene::Scene,
};

/// How many crashes count, and whether one has happened since the container was first seen.
///
/// `CrashLoopBackOff` is no guide: a container can stay `terminated` throughout its back-off.
pub fn count_crashes(scene: &mut Scene, container: &Container) -> (u32, bool) {
    let down = container.running_since().is_none() && container.ended().or(container.ended_before()).is_some();
    let total = container.status.restart_count.saturating_add(down.into());
    let in_run =
        |ended: &&ContainerStateTerminated| ended.finished_at.as_ref().is_some_and(|at| scene.during_run(at.0));
    let recent = container.ended().into_iter().chain(container.ended_before()).filter(in_run).count() as i32;
    let earlier = if scene.predates_run(created(&container.pod.metadata)) { total.saturating_sub(recent) } else { 0 };
    let earlier = container.starts_with_old_image(scene).unwrap_or(earlier);
    // An attempt that had all that the run brought has crashed, so the earlier crashes were no accident.
    let began_after_apply =
        |ended: &ContainerStateTerminated| attempt_of(ended).is_some_and(|at| scene.after_apply(at));
    let still_crashes = container.starts_with_old_image(scene).is_none()
        && container.ended().into_iter().chain(container.ended_before()).any(began_after_apply);
    let memory = scene.memory.containers.entry(container.key()).or_insert_with(|| ContainerMemory {
        earlier,
        first_seen: if scene.first_look { total } else { 0 },
        ..ContainerMemory::default()
    });
    memory.total = memory.total.max(total);
    memory.earlier = if still_crashes { 0 } else { memory.earlier };
    (memory.total.saturating_sub(memory.earlier).try_into().unwrap_or(0), memory.total > memory.first_seen)
}

pub fn crash_problem(
    scene: &Scene,
    container: &Container,
    ended: &ContainerStateTerminated,
    crashes: u32,
    purpose: Purpose,
) -> Problem {
    let attempt = attempt_of(ended).unwrap_or(scene.now);
    let down = container.running_since().is_none();
    let is_for_good = down && !container.restarts_on(ended.exit_code);
    let class = match purpose {
        Purpose::Job if container.role != Role::Sidecar => Class::Waiting,
        Purpose::Bare if is_for_good => Class::Fatal,
        // Its pod stays, and is never ready again.
        Purpose::Serve if is_for_good => Class::Final,
        _ => Class::Crash { exhausted: crashes > scene.policy.max_restarts, down, attempt },
    };
    let (code, what, hint) =
        exit::explain(scene, container, ended, attempt, container.status.restart_count > 0 && crashes != 1);
    let mut problem = Problem::new(code, class, format!("{} {what}", container.title()), hint);
    problem.exit_code = Some(ended.exit_code);
    problem.restarts = container.status.restart_count.try_into().unwrap_or(0);
    if start_of(ended).is_some() {
        problem.log = Some(container.log(container.status.restart_count.saturating_sub((!down).into())));
        // What the container wrote to its termination log stands in until its real log is read.
        problem.attach_logs(&ended.message.iter().flat_map(|text| text.lines()).map(Into::into).collect::<Vec<_>>());
    }
    problem
}

/// A container that could not be started has a start time of 1970.
fn start_of(ended: &ContainerStateTerminated) -> Option<Timestamp> {
    ended.started_at.as_ref().map(|time| time.0).filter(|time| *time > Timestamp::UNIX_EPOCH)
}

/// When the kubelet made the attempt that ended so.
fn attempt_of(ended: &ContainerStateTerminated) -> Option<Timestamp> {
    start_of(ended).or(ended.finished_at.as_ref().map(|time| time.0))
}
