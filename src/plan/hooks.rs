//! Decides what runs anew, and what is cleaned up once it has served.

use super::{
    change::{Change, Operation},
    draft::Plan,
    early, protected,
};
use crate::model::{CleanUp, Kind, Packed, has_condition, timing::DeletePolicy};

/// The `ttlSecondsAfterFinished` that a hook has until its logs and its outcome are kept. Time enough for a later job of
/// the pipeline to ask for them.
const HELD_TTL: i64 = 24 * 60 * 60;
/// For a hook that the account may not delete. Only its TTL makes room for its next run.
const BRIEFLY_HELD_TTL: i64 = 60;

impl Plan {
    pub(super) fn settle_hooks(&mut self) {
        for position in 0..self.changes.len() {
            let change = &self.changes[position];
            let runs_anew = change.slot.is_hook || self.options.replace_jobs && is_failed_job(change);
            let (delete, remarks) = (self.delete_policy_of(change), self.outdated_reads(change));
            let change = &mut self.changes[position];
            if runs_anew && change.operation != Operation::Create {
                change.operation = Operation::Replace;
            }
            change.clean_up = CleanUp { delete, ttl: None };
            change.hold_ttl(Some(HELD_TTL));
            change.remarks.extend(remarks);
        }
    }

    /// Makes an ordinary Job or Pod of one that was to run anew, since the account may not delete it.
    pub fn do_without_deleting(&mut self, position: usize) {
        let change = &mut self.changes[position];
        if let Some(before) = change.before.as_ref().filter(|_| change.operation == Operation::Replace) {
            change.operation = if before.is_up_to_date { Operation::Keep } else { Operation::Update };
        }
        let is_seen_to_run = change.before.is_none() && self.steps[change.step].waits;
        change.hold_ttl(is_seen_to_run.then_some(BRIEFLY_HELD_TTL));
        change.clean_up.delete = DeletePolicy::default();
    }

    fn delete_policy_of(&self, change: &Change) -> DeletePolicy {
        let asked_for = change.slot.has_phase.then(|| DeletePolicy::of(&change.manifest.unpack()));
        asked_for
            .filter(|policy| policy.is_never() || !protected::is_protected(change, &self.changes))
            .unwrap_or_default()
    }

    fn outdated_reads(&self, hook: &Change) -> Vec<String> {
        let configs = if hook.slot.is_hook { early::read_as_they_are(&self.changes, hook) } else { Vec::new() };
        let remark = |config: &Change| {
            let (hook, config, phase) = (hook.lasting_id(), &config.id, hook.slot.phase);
            format!("{hook} reads the old values of {config}. For the new ones, put that in phase {phase} too.")
        };
        configs.into_iter().map(remark).collect()
    }
}

impl Change {
    /// Gives a hook this TTL until the end of the run, if its own is shorter.
    fn hold_ttl(&mut self, seconds: Option<i64>) {
        let is_hook_job = self.slot.is_hook && self.id.is(Kind::Job);
        let own = is_hook_job.then(|| self.manifest.unpack()["spec"]["ttlSecondsAfterFinished"].as_i64()).flatten();
        self.clean_up.ttl = own.filter(|own| *own >= 0 && Some(*own) < seconds);
        self.held_ttl = self.clean_up.ttl.and(seconds);
    }

    /// The manifest to send in place of its own, if its TTL is held.
    pub fn with_held_ttl(&self) -> Option<Packed> {
        let (seconds, mut manifest) = (self.held_ttl?, self.manifest.unpack());
        manifest["spec"]["ttlSecondsAfterFinished"] = seconds.into();
        Some(Packed::new(&manifest))
    }
}

fn is_failed_job(change: &Change) -> bool {
    let live = change.before.as_ref().filter(|_| change.id.is(Kind::Job)).map(|before| before.object.unpack());
    live.is_some_and(|job| has_condition(&job, "Failed") || has_condition(&job, "FailureTarget"))
}
