//! Decides what runs anew, and what is deleted once it has served.

use serde_json::Value;

use super::{
    advances,
    change::{Change, Operation},
    draft::Plan,
};
use crate::model::{
    CleanUp, Kind, Packed, items,
    timing::{DeletePolicy, Phase, annotation},
};

/// The `ttlSecondsAfterFinished` that a hook has until its logs and its outcome are kept. Time enough for a later job of
/// the pipeline to ask for them.
const HELD_TTL: i64 = 24 * 60 * 60;
/// No delete policy reaches these, since data may go with them.
const HOLDERS_OF_DATA: [Kind; 5] = [
    Kind::Namespace,
    Kind::CustomResourceDefinition,
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
    Kind::StatefulSet,
];

impl Plan {
    pub(super) fn settle_hooks(&mut self) {
        for position in 0..self.changes.len() {
            let change = &self.changes[position];
            let runs_anew = change.slot.is_hook || self.options.replace_jobs && is_failed_job(change);
            let (clean_up, remarks) = (self.clean_up_of(change), self.outdated_reads(change));
            let change = &mut self.changes[position];
            if runs_anew && change.operation != Operation::Create {
                change.operation = Operation::Replace;
            }
            change.clean_up = clean_up;
            change.remarks.extend(remarks);
        }
    }

    /// The step after which an install is finished. Tests are no part of it.
    pub fn last_step_of_release(&self) -> usize {
        self.steps.iter().rposition(|step| step.phase < Phase::Verify).unwrap_or(0)
    }

    /// Whether a workload of the release exists, and the steps up to this one change none and nothing that one reads.
    pub fn spares_old_version(&self, step: usize) -> bool {
        let is_old = |change: &&Change| change.before.is_some() && !change.slot.is_hook;
        let (begun, withheld): (Vec<_>, Vec<_>) =
            self.changes.iter().filter(is_old).partition(|change| change.step <= step);
        let only_serves_hooks =
            |change: &Change| change.slot.has_phase && self.readers.iter().all(|reader| reader.config != change.id);
        let is_spared = |change: &&Change| {
            !change.may_change() || only_serves_hooks(change) && !change.id.known_kind().is_workload()
        };
        let may_have_pods = |change: &&Change| change.id.known_kind().is_workload() || change.id.is_custom();
        begun.iter().all(is_spared) && withheld.iter().any(may_have_pods)
    }

    fn clean_up_of(&self, change: &Change) -> CleanUp {
        if !change.slot.has_phase {
            return CleanUp::default();
        }
        let manifest = change.manifest.unpack();
        let is_spared = HOLDERS_OF_DATA.contains(&change.id.known_kind())
            || annotation(&manifest, "helm.sh/resource-policy") == Some("keep")
            || self.is_needed_by_a_lasting_workload(change);
        let ttl = manifest["spec"]["ttlSecondsAfterFinished"].as_i64().filter(|_| change.id.is(Kind::Job));
        CleanUp {
            delete: if is_spared { DeletePolicy::default() } else { DeletePolicy::of(&manifest) },
            ttl: ttl.filter(|ttl| (0..HELD_TTL).contains(ttl)),
        }
    }

    /// Its pods would run on, and none could ever be replaced.
    fn is_needed_by_a_lasting_workload(&self, change: &Change) -> bool {
        let is_lasting = |other: &&Change| !other.slot.has_phase && other.id.known_kind().facts().template.is_some();
        let mut lasting =
            self.changes.iter().filter(is_lasting).filter(|other| other.id.namespace == change.id.namespace);
        !change.slot.is_hook && lasting.any(|workload| workload.names(&change.id))
    }

    fn outdated_reads(&self, hook: &Change) -> Vec<String> {
        let configs = if hook.slot.is_hook { advances::read_as_they_are(&self.changes, hook) } else { Vec::new() };
        let remark = |config: &Change| {
            let (hook, config, phase) = (hook.lasting_id(), &config.id, hook.slot.phase);
            format!("{hook} reads the old values of {config}. For the new ones, put that in phase {phase} too.")
        };
        configs.into_iter().map(remark).collect()
    }
}

impl Change {
    /// What is sent when its turn comes.
    pub fn with_held_ttl(&self) -> Option<Packed> {
        self.clean_up.ttl?;
        let mut manifest = self.manifest.unpack();
        manifest["spec"]["ttlSecondsAfterFinished"] = HELD_TTL.into();
        Some(Packed::new(&manifest))
    }

    /// For a Job or a Pod that the account may not delete. `is_awaited` says whether the run sees it end.
    pub(super) fn do_without_deleting(&mut self, is_awaited: bool) {
        if self.operation == Operation::Replace {
            let is_up_to_date = self.before.as_ref().is_some_and(|before| before.is_up_to_date);
            self.operation = if is_up_to_date { Operation::Keep } else { Operation::Update };
        }
        // Only its TTL makes room for the next run, so that must not stay long.
        if self.before.is_some() || !is_awaited {
            self.clean_up.ttl = None;
        }
        self.clean_up.delete = DeletePolicy::default();
    }
}

fn is_failed_job(change: &Change) -> bool {
    let Some(before) = change.before.as_ref().filter(|_| change.id.is(Kind::Job)) else { return false };
    let is_failure = |condition: &Value| {
        matches!(condition["type"].as_str(), Some("Failed" | "FailureTarget")) && condition["status"] == "True"
    };
    items(&before.object.unpack(), "/status/conditions").iter().any(is_failure)
}
