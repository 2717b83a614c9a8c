//! Reads a pod as something that a crashing container may be waiting for.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::{
    container::Container,
    status::{is_active, is_ready, transition},
};
use crate::verdict::{
    meta::{created, name},
    supplier::{Supplier, Supply},
    time::after,
};

/// A pod that is still not ready after this long is stuck.
const LONGEST_START: Duration = Duration::from_secs(600);

/// Nothing if it has crashed, or cannot start.
pub fn as_supplier(pod: &Pod, now: Timestamp) -> Option<Supplier> {
    if !is_active(pod) || Container::all(pod).any(|container| is_troubled(&container)) {
        return None;
    }
    let supply = match is_ready(pod) {
        true => Supply::UpSince(transition(pod, "Ready")?),
        false if now < after(created(&pod.metadata), LONGEST_START) => Supply::Starting,
        false => return None,
    };
    Some(Supplier { title: format!("pod/{}", name(&pod.metadata)), supply })
}

fn is_troubled(container: &Container) -> bool {
    let has_ended = container.ended().is_some_and(|ended| ended.exit_code != 0);
    container.status.restart_count > 0 || has_ended || container.is_blocked()
}
