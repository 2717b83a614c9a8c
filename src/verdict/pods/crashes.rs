//! Counts a container's crashes, and describes the last one.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ContainerStateTerminated;

use super::{
    container::{Container, Role},
    exit, proof,
    purpose::Purpose,
};
use crate::verdict::{
    memory::ContainerMemory,
    meta::created,
    problem::{Class, Problem},
    scene::Scene,
    time::{ROUNDING, after},
};

#[derive(Clone, Copy)]
pub struct Crashes {
    /// How many count against the allowed restarts.
    pub count: u32,
    /// Whether one has happened since the first look.
    any_witnessed: bool,
}

/// What has followed a container's last crash.
#[derive(Clone, Copy, PartialEq)]
pub enum Sequel {
    /// It has not been started again.
    Down,
    /// It runs again, which does not save it if it has used up its restarts.
    Retrying,
    /// It runs again, and this attempt gets its chance however many came before.
    Excused,
}

/// Brings the memory of the container's crashes up to date, and counts them.
pub fn record(scene: &mut Scene, container: &Container) -> Crashes {
    let total = total_in_status(container);
    let at_first_sight = ContainerMemory {
        earlier: from_before_run(scene, container, total),
        first_seen: if scene.is_first_look { total } else { 0 },
        ..ContainerMemory::default()
    };
    let still_crashes = has_crashed_with_this_run(scene, container);

    let memory = scene.memory.containers.entry(container.key()).or_insert(at_first_sight);
    memory.total = memory.total.max(total);
    // The run has not mended it, so the earlier crashes were no accident and count too.
    if still_crashes {
        memory.earlier = 0;
    }
    let count = memory.total.saturating_sub(memory.earlier).try_into().unwrap_or(0);
    Crashes { count, any_witnessed: memory.total > memory.first_seen }
}

/// Each restart followed a crash, and a container that is down has had one more.
///
/// `CrashLoopBackOff` is no guide: a container can stay `terminated` throughout its back-off.
fn total_in_status(container: &Container) -> i32 {
    let is_down = !container.is_running() && container.last_ending().is_some();
    container.status.restart_count.saturating_add(is_down.into())
}

/// How many of the `total` crashes are not this run's doing.
fn from_before_run(scene: &Scene, container: &Container, total: i32) -> i32 {
    if let Some(starts) = container.starts_with_old_image(scene) {
        return starts;
    }
    if !scene.predates_run(created(&container.pod.metadata)) {
        return 0;
    }
    let times = container.endings().filter_map(|ended| ended.finished_at.as_ref());
    let during_run = times.filter(|time| scene.during_run(time.0)).count();
    total.saturating_sub(during_run as i32)
}

/// Whether an attempt that began after the apply, and so had all that the run brought, has crashed. With a new image
/// the earlier crashes were another program's, so this does not apply.
fn has_crashed_with_this_run(scene: &Scene, container: &Container) -> bool {
    let mut attempts = container.endings().filter_map(attempt_of);
    container.starts_with_old_image(scene).is_none() && attempts.any(|began| scene.after_apply(began))
}

/// The last ending, if it counts as a crash or explains why the container is down. One of an old image does neither.
pub fn last_to_report<'a>(
    scene: &Scene,
    container: &Container<'a>,
    crashes: Crashes,
) -> Option<&'a ContainerStateTerminated> {
    let explains_being_down = !container.is_running() && container.starts_with_old_image(scene).is_none();
    container.last_ending().filter(|_| crashes.count > 0 || explains_being_down)
}

pub fn sequel(scene: &Scene, container: &Container, crashes: Crashes) -> Sequel {
    let Some(started) = container.running_since() else { return Sequel::Down };
    // By its own timestamp it has recovered, as it may have while the cluster was out of sight.
    let proved_at = after(scene.latest(started), proof::time_for(scene, container) + ROUNDING);
    let has_recovered = container.is_serving() && proved_at <= scene.now;
    let predates_first_look = !crashes.any_witnessed;
    if has_recovered || predates_first_look { Sequel::Excused } else { Sequel::Retrying }
}

pub fn problem(
    scene: &Scene,
    container: &Container,
    ended: &ContainerStateTerminated,
    crashes: Crashes,
    sequel: Sequel,
    purpose: Purpose,
) -> Problem {
    let attempt = attempt_of(ended).unwrap_or(scene.now);
    let down = sequel == Sequel::Down;
    let is_for_good = down && !container.restarts_on(ended.exit_code);
    let exhausted = crashes.count > scene.policy.max_restarts && sequel != Sequel::Excused;
    let class = match purpose {
        // The Job's own backoffLimit decides when it has failed.
        Purpose::Job if container.role != Role::Sidecar => Class::Waiting,
        Purpose::Bare if is_for_good => Class::Fatal,
        // Its pod stays, and is never ready again.
        Purpose::Serve if is_for_good => Class::Final,
        _ => Class::Crash { exhausted, down, attempt },
    };

    let restarts = container.status.restart_count;
    let repeatedly = restarts > 0 && crashes.count != 1;
    let (code, what, hint) = exit::explain(scene, container, ended, attempt, repeatedly);
    let mut problem = Problem::new(code, class, format!("{} {what}", container.title()), hint);
    if container.is_serving() && matches!(class, Class::Crash { exhausted: false, .. }) {
        problem.message += "; checking that it now stays up";
    }
    problem.exit_code = Some(ended.exit_code);
    problem.restarts = restarts.try_into().unwrap_or(0);
    if start_of(ended).is_some() {
        let crashed_instance = if down { restarts } else { restarts.saturating_sub(1) };
        problem.log = Some(container.log(crashed_instance));
        // What the container wrote to its termination log stands in until its real log is read.
        let last_words: Vec<_> = ended.message.iter().flat_map(|message| message.lines()).map(Into::into).collect();
        problem.attach_logs(&last_words);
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
