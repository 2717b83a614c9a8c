//! Settles how long and how patiently to wait. Flags come before a Skaffold config.

use std::time::Duration;

use super::session::Session;
use crate::{
    engine::{GateSettings, Roster, Shown},
    manifests::Settings,
    report::Console,
    verdict::{Policy, Run},
};

/// The waiting flags. What is unset here may still come from a Skaffold config.
pub struct Waiting {
    pub deadline: Option<Duration>,
    pub tolerate_failures: Option<bool>,
    pub fail_fast: bool,
    pub tail: bool,
    pub policy: Policy,
}

impl Waiting {
    /// Sets the session's budget, and the policy that it judges by. This comes before any object is enlisted.
    pub(super) fn settle(&self, session: &mut Session, config: &Settings) {
        if let Some(deadline) = self.deadline.or(config.deadline) {
            session.budget.set(deadline);
        }
        let tolerate_failures = self.tolerate_failures.or(config.tolerate_failures).unwrap_or(false);
        let policy = Policy { tolerate_failures, ..self.policy.clone() };
        session.roster = Roster::new(Run::new(session.run_id.as_ref().map(ToString::to_string), policy));
    }

    pub(super) fn gate_settings(&self, console: &Console) -> GateSettings {
        let logs = match (self.tail, console.is_quiet()) {
            (true, _) => Shown::All,
            (false, false) => Shown::Hooks,
            (false, true) => Shown::Nobodys,
        };
        GateSettings { fail_fast: self.fail_fast, tick: console.tick(), logs }
    }

    /// One workload that cannot come back is no reason to stop proving the others.
    pub(super) fn gate_settings_for_way_back(&self, console: &Console) -> GateSettings {
        GateSettings { fail_fast: false, ..self.gate_settings(console) }
    }
}
