//! Decides what runs anew and whether it may, and what is cleaned up once it has served.

use super::{
    change::{Change, Operation, Serves},
    draft::Plan,
    early,
    removal::markers::keep_marker,
    supplies::Supplies,
};
use crate::model::{
    Kind, Packed, has_condition,
    timing::{DeletePolicy, Phase, Timing},
};

/// The `ttlSecondsAfterFinished` that a hook has until its logs and its outcome are kept. Time enough for a later job of
/// the pipeline to ask for them.
const HELD_TTL: i64 = 24 * 60 * 60;
/// For a hook that the account may not delete. Only its TTL makes room for its next run.
const BRIEFLY_HELD_TTL: i64 = 60;

/// No delete policy deletes these, since data may go with them.
const HOLDERS_OF_DATA: [Kind; 5] = [
    Kind::Namespace,
    Kind::CustomResourceDefinition,
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
    Kind::StatefulSet,
];

impl Plan {
    pub(super) fn settle_hooks(&mut self) {
        self.note_supplies();
        for change in &mut self.changes {
            let runs_anew = change.slot.is_hook || self.options.replace_jobs && is_failed_job(change);
            if runs_anew && change.operation != Operation::Create {
                change.operation = Operation::Replace;
            }
            if change.slot.has_phase {
                change.settle_delete_policy();
            }
            change.hold_ttl(Some(HELD_TTL));
            if is_test_in_anothers_place(change) {
                let fault = "a Job or Pod of this name exists, and is no hook. Rename the test, or delete that";
                self.errors.push(change.error(fault));
            }
        }
    }

    /// Says whom each object serves, and remarks on what a hook reads before it has changed.
    fn note_supplies(&mut self) {
        if !self.changes.iter().any(|change| change.slot.has_phase) {
            return;
        }
        let supplies = Supplies::new(&self.changes);
        let of_app = supplies.of_workloads(|workload| !workload.slot.is_hook);
        let of_hooks = supplies.of_workloads(|workload| workload.slot.is_hook);
        let remarks: Vec<_> =
            self.changes.iter().map(|change| outdated_reads(change, &self.changes, &supplies)).collect();
        for ((position, change), remarks) in self.changes.iter_mut().enumerate().zip(remarks) {
            change.serves = match (of_app.contains(&position), of_hooks.contains(&position)) {
                (true, _) => Serves::App,
                (false, true) => Serves::OnlyHooks,
                (false, false) => Serves::NoneKnown,
            };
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
}

impl Change {
    fn settle_delete_policy(&mut self) {
        let policy = DeletePolicy::of(&self.manifest.unpack());
        // Helm spares none of its own hooks.
        match reason_to_keep(self).filter(|_| !policy.is_never() && !self.applied_by_helm) {
            Some(reason) => self.remarks.push(format!("{} stays despite its delete policy, since {reason}.", self.id)),
            None => self.clean_up.delete = policy,
        }
    }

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

/// Why it stays despite a delete policy, as the end of a sentence.
fn reason_to_keep(change: &Change) -> Option<&'static str> {
    if HOLDERS_OF_DATA.contains(&change.id.known_kind()) {
        Some("data could go with it")
    } else if is_marked_to_keep(change) {
        Some("it is marked to be kept")
    } else if change.serves == Serves::App {
        // Those pods would run on, and none could ever be replaced.
        Some("a workload that is no hook rests on it")
    } else {
        None
    }
}

fn is_marked_to_keep(change: &Change) -> bool {
    let mut states = [&change.manifest].into_iter().chain(change.before.as_ref().map(|before| &before.object));
    states.any(|object| keep_marker(&object.unpack()).is_some())
}

fn outdated_reads(hook: &Change, changes: &[Change], supplies: &Supplies) -> Vec<String> {
    let configs = if hook.slot.is_hook { early::read_as_they_are(changes, hook, supplies) } else { Vec::new() };
    let remark = |config: &Change| {
        let (hook, config, phase) = (hook.lasting_id(), &config.id, hook.slot.phase);
        format!("{hook} reads the old values of {config}. For the new ones, put that in phase {phase} too.")
    };
    configs.into_iter().map(remark).collect()
}

/// A Skaffold test is named like `smoke`, by someone who may not know that it becomes a Job of that name.
fn is_test_in_anothers_place(change: &Change) -> bool {
    let is_replaced_test = change.slot.phase == Phase::Verify && change.operation == Operation::Replace;
    is_replaced_test && change.before.as_ref().is_some_and(|before| Timing::of(&before.object.unpack()).is_none())
}

fn is_failed_job(change: &Change) -> bool {
    let live = change.before.as_ref().filter(|_| change.id.is(Kind::Job)).map(|before| before.object.unpack());
    live.is_some_and(|job| has_condition(&job, "Failed") || has_condition(&job, "FailureTarget"))
}
