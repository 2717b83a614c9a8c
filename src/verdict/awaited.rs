//! What others have yet to do to a workload that is ready as it stands: Reloader's restart, and an autoscaler's step.

use std::time::Duration;

use serde_json::Value;

use super::{readiness::Readiness, scene::Scene};
use crate::model::{Applied, duration, template_fingerprint};

const RELOADER_PATIENCE: Duration = Duration::from_secs(10);

/// What these waits need of an object of any kind.
#[derive(Default)]
pub struct Outline {
    replicas: Option<i64>,
    /// Whether it still has the pod template that Reloader is expected to change.
    is_unreloaded: bool,
}

impl Outline {
    pub fn read(object: &Value, applied: Option<&Applied>) -> Self {
        let reload_from = applied.and_then(|applied| applied.awaits.reload_from.as_ref());
        let is_unreloaded = reload_from.is_some_and(|from| *from == template_fingerprint(object));
        Self { replicas: object["spec"]["replicas"].as_i64(), is_unreloaded }
    }

    pub fn awaited(&self, scene: &mut Scene) -> Option<Readiness> {
        self.reload(scene).or_else(|| self.scaling(scene)).map(Readiness::Pending)
    }

    fn reload(&self, scene: &mut Scene) -> Option<String> {
        if !self.is_unreloaded {
            return None;
        }
        if !scene.has_passed(scene.waiting_since(), RELOADER_PATIENCE) {
            return Some("waiting for Reloader to restart it".into());
        }
        scene.note(format!(
            "Reloader has not restarted it in {}, so its new configuration is untested; check that Reloader runs, or \
             pass --restart-on-config-change",
            duration::show(RELOADER_PATIENCE)
        ));
        None
    }

    /// An autoscaler leaves a workload at zero alone.
    fn scaling(&self, scene: &mut Scene) -> Option<String> {
        let from_outside = scene.applied.and_then(|applied| applied.awaits.replicas);
        let minimum = scene.world.peers.minimum(scene.id).or(from_outside)?;
        let replicas = self.replicas.filter(|replicas| (1..minimum).contains(replicas))?;
        scene.found.looks_around = true;
        Some(format!("waiting for its autoscaler to raise it from {replicas} to its minimum of {minimum} replicas"))
    }
}
