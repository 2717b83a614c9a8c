//! Judges one container: how often it has crashed, and how long it has been up.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self as core, ContainerStateTerminated, ContainerStatus, Pod};

use super::{Purpose, exit, probes, proof, pull::PullMemory, start};
use crate::{
    model::LogSource,
    verdict::{
        evidence::{ROUNDING, after},
        problem::{Class, Code, Problem},
        scene::Scene,
        world::{Event, created, name},
    },
};

#[derive(Default)]
pub struct ContainerMemory {
    /// Crashes from before this run, which do not count.
    earlier: i32,
    /// Crashes, counted or not, that had happened when the container was first seen.
    first_seen: i32,
    /// The most crashes seen: a status can lose one while the next instance is being created.
    total: i32,
    /// The running instance, and since when it is known to have been up.
    up: Option<(i32, Timestamp)>,
    /// When the running instance first passed its probe.
    pub(super) serving_since: Option<Timestamp>,
    pub(super) pulls: PullMemory,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Main,
    Init,
    Sidecar,
}

#[derive(PartialEq)]
pub enum Health {
    Good,
    NotYet,
}

pub struct Container<'a> {
    pub pod: &'a Pod,
    pub spec: &'a core::Container,
    pub status: &'a ContainerStatus,
    pub role: Role,
}

/// The container's own policy, else its pod's.
pub fn restart_policy<'a>(pod: &'a Pod, container: &'a core::Container) -> &'a str {
    let of_pod = || pod.spec.as_ref()?.restart_policy.as_deref();
    container.restart_policy.as_deref().or_else(of_pod).unwrap_or("Always")
}

impl<'a> Container<'a> {
    /// Every container that has a status. One without belongs to a pod that is not ready.
    pub fn all(pod: &'a Pod) -> impl Iterator<Item = Self> {
        let spec = pod.spec.iter();
        let init = spec.clone().flat_map(|spec| spec.init_containers.iter().flatten()).map(|container| {
            (container, if container.restart_policy.as_deref() == Some("Always") { Role::Sidecar } else { Role::Init })
        });
        let main = spec.flat_map(|spec| &spec.containers).map(|container| (container, Role::Main));
        init.chain(main).filter_map(move |(spec, role)| {
            let status = pod.status.as_ref()?;
            let mut statuses = status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
            Some(Self { pod, spec, role, status: statuses.find(|status| status.name == spec.name)? })
        })
    }

    /// `container app`, `init container setup`.
    pub fn title(&self) -> String {
        let role = match self.role {
            Role::Main => "container",
            Role::Init => "init container",
            Role::Sidecar => "sidecar container",
        };
        format!("{role} {}", self.spec.name)
    }

    pub fn key(&self) -> (String, String) {
        (self.pod.metadata.uid.clone().unwrap_or_default(), self.spec.name.clone())
    }

    pub fn image(&self) -> &'a str {
        self.spec.image.as_deref().unwrap_or_default()
    }

    pub fn events<'w>(&self, scene: &Scene<'w>) -> impl Iterator<Item = &'w Event> {
        let about_it = |event: &&Event| event.container.as_ref().is_none_or(|name| *name == self.spec.name);
        scene.world.events_about(&self.pod.metadata).filter(about_it)
    }

    pub fn last_event<'w>(&self, scene: &Scene<'w>, test: impl Fn(&Event) -> bool) -> Option<&'w Event> {
        self.events(scene).filter(|event| test(event)).max_by_key(|event| event.at)
    }

    pub fn log(&self, instance: i32) -> LogSource {
        LogSource {
            namespace: self.pod.metadata.namespace.clone().unwrap_or_default(),
            pod: name(&self.pod.metadata).into(),
            container: self.spec.name.clone(),
            instance,
            previous: instance < self.status.restart_count,
        }
    }

    pub fn running_since(&self) -> Option<Timestamp> {
        let running = self.status.state.as_ref()?.running.as_ref()?;
        Some(running.started_at.as_ref().map_or(created(&self.pod.metadata), |time| time.0))
    }

    fn ended(&self) -> Option<&'a ContainerStateTerminated> {
        self.status.state.as_ref()?.terminated.as_ref()
    }

    fn ended_before(&self) -> Option<&'a ContainerStateTerminated> {
        self.status.last_state.as_ref()?.terminated.as_ref()
    }

    /// Whether the kubelet starts it again after it exits with this code.
    fn restarts_on(&self, code: i32) -> bool {
        let matches = |codes: &core::ContainerRestartRuleOnExitCodes| {
            codes.values.iter().flatten().any(|listed| *listed == code) == (codes.operator == "In")
        };
        let by_rule =
            self.spec.restart_policy_rules.iter().flatten().filter_map(|rule| rule.exit_codes.as_ref()).any(matches);
        let policy = restart_policy(self.pod, self.spec);
        by_rule || policy == "Always" || policy == "OnFailure" && code != 0
    }

    /// If this run gave a Pod's container a new image, how often it had been started with an old one.
    pub fn starts_with_old_image(&self, scene: &Scene) -> Option<i32> {
        scene.applied?.new_images.get(&self.spec.name).copied()
    }

    /// How long the instance before this one ran.
    pub fn last_life(&self) -> Option<Duration> {
        let ended = self.ended_before()?;
        Some(ended.finished_at.as_ref()?.0.duration_since(ended.started_at.as_ref()?.0).unsigned_abs())
    }

    /// Whether the container has ended in the way that it was meant to.
    fn is_done(&self, purpose: Purpose) -> bool {
        let Some(ended) = self.ended() else { return false };
        let is_over =
            |container: Container| container.ended().is_some_and(|ended| !container.restarts_on(ended.exit_code));
        match self.role {
            Role::Init => ended.exit_code == 0,
            Role::Main => ended.exit_code == 0 && !self.restarts_on(0) && purpose != Purpose::Serve,
            // The kubelet stops sidecars once the work is over.
            Role::Sidecar => {
                let mut work = Self::all(self.pod).filter(|other| other.role == Role::Main);
                super::phase(self.pod) == "Failed" || work.all(is_over)
            }
        }
    }

    pub fn inspect(&self, scene: &mut Scene, purpose: Purpose) -> Health {
        if self.is_done(purpose) {
            return Health::Good;
        }
        let named = |problem| Problem { container: Some(self.spec.name.clone()), ..problem };
        let old_starts = self.starts_with_old_image(scene);
        if self.running_since().is_some() && Some(self.status.restart_count) < old_starts {
            let message = format!("{} still runs its old image", self.title());
            scene.found.problems.push(named(Problem::new(Code::Initializing, Class::Waiting, message, "")));
            return Health::NotYet;
        }
        let (crashes, witnessed) = self.count_crashes(scene);
        let proving_time = proof::time_for(scene, self);
        let up_since = self.up_since(scene);
        let serving = self.role != Role::Init && self.status.ready;
        if serving && up_since.is_some_and(|since| proof::is_given(scene, self, since)) {
            if scene.world.frozen
                && crashes > scene.policy.max_restarts
                && up_since.is_some_and(|since| after(since, proving_time) > scene.now)
            {
                scene.note(format!(
                    "{} has crashed {crashes} times, and the dump does not show that it now stays up",
                    self.title()
                ));
            }
            let Some(problem) = probes::failing_liveness(scene, self) else { return Health::Good };
            scene.found.problems.push(named(problem));
            return Health::NotYet;
        }

        let running = self.running_since();
        // By its own timestamp it has recovered, as it may have while the cluster was out of sight.
        let recovered =
            serving && running.is_some_and(|since| after(scene.latest(since), proving_time + ROUNDING) <= scene.now);
        // An attempt that was already under way at the first look gets its chance.
        let excused = running.is_some() && (recovered || !witnessed);
        let crash =
            self.ended().or(self.ended_before()).filter(|_| crashes > 0 || running.is_none() && old_starts.is_none());
        let problems = match (start::container_problem(scene, self), crash) {
            // It cannot even be started now, which matters more than how it last ended.
            (Some(blocked), _) if blocked.class != Class::Waiting => vec![blocked],
            (other, Some(ended)) => {
                let mut problem = self.crash_problem(scene, ended, crashes, purpose);
                if let Class::Crash { exhausted, .. } = &mut problem.class {
                    *exhausted &= !excused;
                    problem.message += if serving && !*exhausted { "; checking that it now stays up" } else { "" };
                }
                [problem].into_iter().chain(other.filter(|other| excused && !other.is_routine())).collect()
            }
            (other, None) => other.into_iter().collect(),
        };
        scene.found.problems.extend(problems.into_iter().map(named));
        Health::NotYet
    }

    /// How many crashes count, and whether one has happened since the container was first seen.
    ///
    /// `CrashLoopBackOff` is no guide: a container can stay `terminated` throughout its back-off.
    fn count_crashes(&self, scene: &mut Scene) -> (u32, bool) {
        let down = self.running_since().is_none() && self.ended().or(self.ended_before()).is_some();
        let total = self.status.restart_count.saturating_add(down.into());
        let in_run =
            |ended: &&ContainerStateTerminated| ended.finished_at.as_ref().is_some_and(|at| scene.during_run(at.0));
        let recent = self.ended().into_iter().chain(self.ended_before()).filter(in_run).count() as i32;
        let earlier = if scene.predates_run(created(&self.pod.metadata)) { total.saturating_sub(recent) } else { 0 };
        let earlier = self.starts_with_old_image(scene).unwrap_or(earlier);
        // An attempt that had all that the run brought has crashed, so the earlier crashes were no accident.
        let began_after_apply =
            |ended: &ContainerStateTerminated| attempt_of(ended).is_some_and(|at| scene.after_apply(at));
        let still_crashes = self.starts_with_old_image(scene).is_none()
            && self.ended().into_iter().chain(self.ended_before()).any(began_after_apply);
        let memory = scene.memory.containers.entry(self.key()).or_insert_with(|| ContainerMemory {
            earlier,
            first_seen: if scene.first_look { total } else { 0 },
            ..ContainerMemory::default()
        });
        memory.total = memory.total.max(total);
        memory.earlier = if still_crashes { 0 } else { memory.earlier };
        (memory.total.saturating_sub(memory.earlier).try_into().unwrap_or(0), memory.total > memory.first_seen)
    }

    /// Since when the running instance is known to have been up.
    fn up_since(&self, scene: &mut Scene) -> Option<Timestamp> {
        let started = self.running_since()?.max(created(&self.pod.metadata));
        let seen = scene.known_since(after(started, ROUNDING));
        let memory = scene.memory.containers.get_mut(&self.key())?;
        memory.up.take_if(|(instance, _)| *instance != self.status.restart_count);
        Some(memory.up.get_or_insert((self.status.restart_count, seen)).1)
    }

    fn crash_problem(
        &self,
        scene: &Scene,
        ended: &ContainerStateTerminated,
        crashes: u32,
        purpose: Purpose,
    ) -> Problem {
        let attempt = attempt_of(ended).unwrap_or(scene.now);
        let down = self.running_since().is_none();
        let is_for_good = down && !self.restarts_on(ended.exit_code);
        let class = match purpose {
            Purpose::Job if self.role != Role::Sidecar => Class::Waiting,
            Purpose::Bare if is_for_good => Class::Fatal,
            // Its pod stays, and is never ready again.
            Purpose::Serve if is_for_good => Class::Final,
            _ => Class::Crash { exhausted: crashes > scene.policy.max_restarts, down, attempt },
        };
        let (code, what, hint) =
            exit::explain(scene, self, ended, attempt, self.status.restart_count > 0 && crashes != 1);
        let mut problem = Problem::new(code, class, format!("{} {what}", self.title()), hint);
        problem.exit_code = Some(ended.exit_code);
        problem.restarts = self.status.restart_count.try_into().unwrap_or(0);
        if start_of(ended).is_some() {
            problem.log = Some(self.log(self.status.restart_count.saturating_sub((!down).into())));
            // What the container wrote to its termination log stands in until its real log is read.
            problem
                .attach_logs(&ended.message.iter().flat_map(|text| text.lines()).map(Into::into).collect::<Vec<_>>());
        }
        problem
    }
}

/// A container that could not be started has a start time of 1970.
fn start_of(ended: &ContainerStateTerminated) -> Option<Timestamp> {
    ended.started_at.as_ref().map(|time| time.0).filter(|time| *time > Timestamp::UNIX_EPOCH)
}

/// When the kubelet made the attempt that ended so.
fn attempt_of(ended: &ContainerStateTerminated) -> Option<Timestamp> {
    start_of(ended).or(ended.finished_at.as_ref().map(|time| time.0))
}
