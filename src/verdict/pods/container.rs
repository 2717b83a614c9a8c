//! Judges one container: how often it has crashed, and how long it has been up.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self as core, ContainerStateTerminated, ContainerStatus, Pod};

use super::{Purpose, exit, probes, start};
use crate::verdict::{
    problem::{Class, Code, LogSource, Problem},
    scene::{ROUNDING, Scene, after},
    world::{Event, created, name},
};

/// How long a container must stay up when it has no probe to vouch for it, or has crashed.
const PROVING_TIME: Duration = Duration::from_secs(5);
/// One that crashed within this time of its start must also outlive that instance.
const SHORT_LIFE: Duration = Duration::from_secs(60);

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
    /// A back-off message can hide the error that led to it.
    pub(super) pull_error: Option<String>,
    /// Whether a pull has been seen to back off, and then to fail anew.
    pub(super) backed_off: bool,
    pub(super) pulled_anew: bool,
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

    pub fn last_event<'w>(&self, scene: &Scene<'w>, test: impl Fn(&Event) -> bool) -> Option<&'w Event> {
        let about_it = |event: &Event| event.container.as_ref().is_none_or(|name| *name == self.spec.name);
        scene.world.last_event(&self.pod.metadata, |event| about_it(event) && test(event))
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

    fn restart_policy(&self) -> &str {
        self.pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref()).unwrap_or("Always")
    }

    /// If this run gave a Pod's container a new image, how often it had been started with an old one.
    pub fn starts_with_old_image(&self, scene: &Scene) -> Option<i32> {
        scene.applied?.new_images.get(&self.spec.name).copied()
    }

    /// How long the last instance ran, if that was not long.
    fn short_life(&self) -> Option<Duration> {
        let ended = self.ended_before()?;
        let life = ended.finished_at.as_ref()?.0.duration_since(ended.started_at.as_ref()?.0).unsigned_abs();
        (life <= SHORT_LIFE).then_some(life)
    }

    /// Whether the container has ended in the way that it was meant to.
    fn is_done(&self) -> bool {
        let Some(ended) = self.ended() else { return false };
        let one_off = self.restart_policy() != "Always";
        match self.role {
            Role::Init => ended.exit_code == 0,
            Role::Main => ended.exit_code == 0 && one_off,
            // The kubelet stops sidecars once the work is over.
            Role::Sidecar => {
                let finished = |other: Container| other.role != Role::Main || other.ended().is_some();
                one_off && (super::phase(self.pod) == "Failed" || Self::all(self.pod).all(finished))
            }
        }
    }

    pub fn inspect(&self, scene: &mut Scene, purpose: Purpose) -> Health {
        if self.is_done() {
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
        let proving_time = scene.policy.stable_for.unwrap_or_else(|| self.proving_time(crashes));
        let up_since = self.up_since(scene);
        let serving = self.role != Role::Init && self.status.ready;
        if serving && up_since.is_some_and(|since| scene.has_lasted(since, proving_time)) {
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
        let recovered = serving && running.is_some_and(|since| after(since, proving_time + ROUNDING) <= scene.now);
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
                }
                [problem].into_iter().chain(other.filter(|other| excused && !other.is_routine())).collect()
            }
            (other, None) => other.into_iter().collect(),
        };
        scene.found.problems.extend(problems.into_iter().map(named));
        Health::NotYet
    }

    fn proving_time(&self, crashes: u32) -> Duration {
        match crashes {
            0 if self.spec.readiness_probe.is_some() || self.spec.startup_probe.is_some() => Duration::ZERO,
            0 => PROVING_TIME,
            _ => self.short_life().map_or(PROVING_TIME, |life| PROVING_TIME.max(life + ROUNDING * 2)),
        }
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
        let memory = scene.memory.containers.entry(self.key()).or_insert_with(|| ContainerMemory {
            earlier,
            first_seen: if scene.first_look { total } else { 0 },
            ..ContainerMemory::default()
        });
        memory.total = memory.total.max(total);
        (memory.total.saturating_sub(memory.earlier).try_into().unwrap_or(0), memory.total > memory.first_seen)
    }

    /// An instance that starts while it is being watched is timed from when it is seen, which holds
    /// whatever its node's clock says and allows for a crash taking as long to be reported as a start.
    fn up_since(&self, scene: &mut Scene) -> Option<Timestamp> {
        let started = self.running_since()?.max(created(&self.pod.metadata));
        let seen = if scene.first_look { after(started, ROUNDING).min(scene.now) } else { scene.now };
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
        // A container that could not be started has a start time of 1970.
        let started = ended.started_at.as_ref().filter(|time| time.0 > Timestamp::UNIX_EPOCH);
        let attempt = started.or(ended.finished_at.as_ref()).map_or(scene.now, |time| time.0);
        let down = self.running_since().is_none();
        let class = match purpose {
            _ if self.role == Role::Sidecar => None,
            Purpose::Job => Some(Class::Waiting),
            Purpose::Bare if self.restart_policy() == "Never" => Some(Class::Fatal),
            Purpose::Bare | Purpose::Serve => None,
        };
        let class = class.unwrap_or(Class::Crash { exhausted: crashes > scene.policy.max_restarts, down, attempt });
        let (code, what, hint) =
            exit::explain(scene, self, ended, attempt, self.status.restart_count > 0 && crashes != 1);
        let mut problem = Problem::new(code, class, format!("{} {what}", self.title()), hint);
        problem.exit_code = Some(ended.exit_code);
        problem.restarts = self.status.restart_count.try_into().unwrap_or(0);
        if started.is_some() {
            problem.log = Some(self.log(self.status.restart_count.saturating_sub((!down).into())));
            // What the container wrote to its termination log stands in until its real log is read.
            problem
                .attach_logs(&ended.message.iter().flat_map(|text| text.lines()).map(Into::into).collect::<Vec<_>>());
        }
        problem
    }
}
