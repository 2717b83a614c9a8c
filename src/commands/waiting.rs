//! Settles how long and how patiently to wait. Flags come before a Skaffold config.

use std::time::Duration;

use super::session::Session;
use crate::{
    engine::{GateSettings, Roster, Shown},
    manifests::Settings,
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

    pub(super) fn gate_settings(&self, session: &Session) -> GateSettings {
        let logs = match (self.tail, session.console.is_quiet()) {
            (true, _) => Shown::All,
            (false, false) => Shown::Hooks,
            (false, true) => Shown::Nobodys,
        };
        GateSettings { fail_fast: self.fail_fast, tick: session.console.tick(), logs }
    }
}
