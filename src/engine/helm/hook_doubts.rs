//! Finds the hooks that Helm would treat otherwise than the chart's author is likely to expect.

use super::{objects, release_plan::ReleasePlan};
use crate::{
    cluster::Cluster,
    engine::error::EngineError,
    history::helm::{HelmHook, HookPhase},
    manifests::helm::Verb,
    model::{
        Concern, Finding, Manifest, ObjectId,
        timing::{self, DeletePolicy},
    },
};

impl ReleasePlan {
    /// Helm carries out `hook-succeeded` even for a hook that the release's workloads need.
    pub(super) fn needed_hooks(&self, cluster: &Cluster) -> Result<Vec<Finding>, EngineError> {
        let is_deleted =
            |hook: &Manifest| DeletePolicy::of(&hook.object).on_success && !timing::runs_once(&hook.object);
        let (deleted, staying): (Vec<_>, Vec<_>) = self.due_hooks(cluster)?.into_iter().partition(is_deleted);
        if deleted.is_empty() {
            return Ok(Vec::new());
        }
        let others = self.manifests(cluster)?;
        // A chart may have the same account both as a hook and as an ordinary object.
        let is_lost = |hook: &&Manifest| staying.iter().chain(&others).all(|other| other.title() != hook.title());
        let doubt = |hook: &Manifest| {
            let user = objects::user_of(&ObjectId::of(&hook.object), others.iter().map(|other| &other.object))?;
            let message = format!("{user} names {}, a hook that Helm deletes once it has succeeded", hook.title());
            Some(Finding::doubt(Concern::HelmHook, message, "take hook-succeeded out of its delete policy"))
        };
        Ok(deleted.iter().filter(is_lost).filter_map(doubt).collect())
    }

    /// After a failed install, Helm takes the retry for an upgrade.
    pub(super) async fn missed_install_hooks(&self, cluster: &Cluster) -> Result<Option<Finding>, EngineError> {
        let is_retry = self.action() == Verb::Upgrade && self.history.newest_good_before(u64::MAX).is_none();
        // Otherwise a good revision may have been dropped from the history.
        let is_history_whole = self.history.find(1).is_some();
        if !is_retry || !is_history_whole || self.hook_events().is_none() {
            return Ok(None);
        }
        let mut tried = Vec::new();
        for listing in self.history.last_failures() {
            tried.extend(self.history.open(cluster, listing).await?.hooks);
        }
        let is_only_for_install = |hook: &&HelmHook| {
            let is_so = |when| hook.is_for(&format!("{when}-install")) && !hook.is_for(&format!("{when}-upgrade"));
            ["pre", "post"].into_iter().any(is_so)
        };
        // A hook's name may be another in each revision.
        let has_succeeded = |hook: &HelmHook| {
            let is_named_anew = tried.iter().all(|old| old.name != hook.name);
            let is_same = |old: &HelmHook| if is_named_anew { old.path == hook.path } else { old.name == hook.name };
            tried.iter().any(|old| is_same(old) && old.last_run.phase == HookPhase::Succeeded)
        };
        let hooks = self.rendered().into_iter().flat_map(|rendered| &rendered.hooks);
        let missed = hooks.filter(is_only_for_install).filter(|hook| !has_succeeded(hook));
        let names: Vec<_> = missed.map(|hook| &*hook.name).collect();
        let message = format!(
            "the install of {} has failed before these hooks had succeeded, and an upgrade does not run them: {}",
            self.id(),
            names.join(", ")
        );
        let next_step = "to run them, use `rollcheck helm install --replace` in place of this upgrade";
        // By itself, Helm would have uninstalled the failed release, and the retry would have run them.
        let finding = if self.line.rolls_back() { Finding::refusal } else { Finding::doubt };
        Ok((!names.is_empty()).then(|| finding(Concern::HelmHook, message, next_step)))
    }
}
