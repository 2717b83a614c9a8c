//! Reads one container of a pod: its spec, its status and its events.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self as core, ContainerStateTerminated, ContainerStatus, Pod};

use super::{purpose::Purpose, status::phase};
use crate::{
    model::LogSource,
    verdict::{
        meta::{created, name, namespace},
        scene::Scene,
        world::KubeEvent,
    },
};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Main,
    Init,
    Sidecar,
}

pub struct Container<'a> {
    pub pod: &'a Pod,
    pub spec: &'a core::Container,
    pub status: &'a ContainerStatus,
    pub role: Role,
}

/// Whether the name is that of a helper which runs beside the work, and for ever.
pub fn is_proxy(container: &str) -> bool {
    matches!(container, "vault-agent" | "daprd")
        || container.split('-').any(|word| word.ends_with("proxy") || word == "envoy")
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

    pub fn events<'w>(&self, scene: &Scene<'w>) -> impl Iterator<Item = &'w KubeEvent> {
        let about_it = |event: &&KubeEvent| event.container.as_ref().is_none_or(|name| *name == self.spec.name);
        scene.world.events_about(&self.pod.metadata).filter(about_it)
    }

    pub fn last_event<'w>(&self, scene: &Scene<'w>, test: impl Fn(&KubeEvent) -> bool) -> Option<&'w KubeEvent> {
        self.events(scene).filter(|event| test(event)).max_by_key(|event| event.at)
    }

    pub fn log(&self, instance: i32) -> LogSource {
        LogSource {
            namespace: namespace(&self.pod.metadata).into(),
            pod: name(&self.pod.metadata).into(),
            pod_uid: self.pod.metadata.uid.clone().unwrap_or_default(),
            container: self.spec.name.clone(),
            instance,
            previous: instance < self.status.restart_count,
        }
    }

    pub fn running_since(&self) -> Option<Timestamp> {
        let running = self.status.state.as_ref()?.running.as_ref()?;
        Some(running.started_at.as_ref().map_or(created(&self.pod.metadata), |time| time.0))
    }

    pub fn ended(&self) -> Option<&'a ContainerStateTerminated> {
        self.status.state.as_ref()?.terminated.as_ref()
    }

    pub fn ended_before(&self) -> Option<&'a ContainerStateTerminated> {
        self.status.last_state.as_ref()?.terminated.as_ref()
    }

    /// How it ended most recently, whether or not it has been started again.
    pub fn last_ending(&self) -> Option<&'a ContainerStateTerminated> {
        self.ended().or(self.ended_before())
    }

    /// The status holds at most two endings.
    pub fn endings(&self) -> impl Iterator<Item = &'a ContainerStateTerminated> {
        self.ended().into_iter().chain(self.ended_before())
    }

    pub fn is_running(&self) -> bool {
        self.running_since().is_some()
    }

    /// Whether it waits for anything but its turn to be created.
    pub fn is_blocked(&self) -> bool {
        let reason = self.status.state.as_ref().and_then(|state| state.waiting.as_ref()?.reason.as_deref());
        reason.is_some_and(|reason| !matches!(reason, "ContainerCreating" | "PodInitializing"))
    }

    /// An init container serves nothing, whatever its status says.
    pub fn is_serving(&self) -> bool {
        self.role != Role::Init && self.status.ready
    }

    /// Whether the kubelet starts it again after it exits with this code.
    pub fn restarts_on(&self, code: i32) -> bool {
        let matches = |codes: &core::ContainerRestartRuleOnExitCodes| {
            codes.values.iter().flatten().any(|listed| *listed == code) == (codes.operator == "In")
        };
        let by_rule =
            self.spec.restart_policy_rules.iter().flatten().filter_map(|rule| rule.exit_codes.as_ref()).any(matches);
        let by_policy = match restart_policy(self.pod, self.spec) {
            "Always" => true,
            "OnFailure" => code != 0,
            _ => false,
        };
        by_rule || by_policy
    }

    /// If this run gave a Pod's container a new image, how often it had been started with an old one.
    pub fn starts_with_old_image(&self, scene: &Scene) -> Option<i32> {
        scene.applied?.new_images.get(&self.spec.name).copied()
    }

    /// Whether the kubelet has yet to replace the instance from before this run changed the image.
    pub fn runs_old_image(&self, scene: &Scene) -> bool {
        self.is_running() && self.starts_with_old_image(scene).is_some_and(|starts| self.status.restart_count < starts)
    }

    /// How long the instance before this one ran.
    pub fn last_life(&self) -> Option<Duration> {
        let ended = self.ended_before()?;
        Some(ended.finished_at.as_ref()?.0.duration_since(ended.started_at.as_ref()?.0).unsigned_abs())
    }

    /// Whether the container has ended in the way that it was meant to.
    pub fn is_done(&self, purpose: Purpose) -> bool {
        let Some(ended) = self.ended() else { return false };
        let is_over =
            |container: Container| container.ended().is_some_and(|ended| !container.restarts_on(ended.exit_code));
        match self.role {
            Role::Init => ended.exit_code == 0,
            Role::Main => ended.exit_code == 0 && !self.restarts_on(0) && purpose != Purpose::Serve,
            // The kubelet stops sidecars once the work is over.
            Role::Sidecar => {
                let mut work = Self::all(self.pod).filter(|other| other.role == Role::Main);
                phase(self.pod) == "Failed" || work.all(is_over)
            }
        }
    }
}
