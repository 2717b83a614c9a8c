//! Helm's releases, charts as templates, and moving from one to the other.

mod arguments;
mod gating;
mod leaving;
mod skaffold;
mod templates;

use serde_json::Value;

use crate::support::{Sandbox, objects::*};

fn settings(mode: &str) -> Value {
    config_map("settings").with("/data/mode", mode)
}

fn mode(sandbox: &Sandbox) -> Value {
    sandbox.get("configmap/settings")["data"]["mode"].take()
}

/// A hook that fails, and with it the release.
fn failing_hook() -> Value {
    helm_hook(named("check", job(container(CRASH))), "post-install,post-upgrade")
}
