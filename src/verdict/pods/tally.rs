//! The counts of a workload's pods, and what they leave to wait for.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::status::is_terminating;
use crate::verdict::{readiness::Readiness, scene::Scene};

pub const PROVING: &str = "running; checking that it stays up";

#[derive(Default)]
pub struct Tally {
    /// Pods that are neither terminating nor finished.
    pub active: usize,
    pub ready: usize,
    /// Ready pods that have also stayed up for long enough.
    pub stable: usize,
    /// Pods that are not ready yet and show nothing wrong.
    pub starting: usize,
    pub newest: Option<Timestamp>,
    /// Set while the first run of a liveness probe is awaited.
    pub unprobed: Option<Readiness>,
}

impl Tally {
    /// What is still awaited of the pods once their controller is content. The controller's word is not
    /// enough: it does not know how long they have been up, and its status may arrive before they do.
    pub fn awaited(&self, scene: &Scene, desired: usize) -> Option<Readiness> {
        let wanted = desired.max(self.active);
        if scene.world.frozen && self.active == 0 && desired > 0 {
            // A dump may leave the pods out, which `inspect` has noted.
            None
        } else if self.ready < wanted {
            Some(Readiness::Pending(format!("{}/{wanted} replicas ready", self.ready)))
        } else if self.stable < wanted {
            Some(Readiness::Pending(PROVING.into()))
        } else {
            self.unprobed.clone()
        }
    }
}

/// Counts the pods that are on their way out. With `--wait-for-old-pods`, they are awaited.
pub fn lingering<'a>(scene: &mut Scene, pods: impl Iterator<Item = &'a Pod>) -> Option<Readiness> {
    let left = pods.filter(|pod| is_terminating(pod)).count();
    scene.found.terminating = left;
    (scene.policy.wait_for_old_pods && left > 0)
        .then(|| Readiness::Pending(format!("{left} old pods still terminating")))
}
