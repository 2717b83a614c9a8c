//! Finds the hooks that Helm would treat otherwise than the chart's author is likely to expect.

use std::collections::HashSet;

use super::{objects::Users, release_plan::ReleasePlan};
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
        let users = Users::among_manifests(&others);
        // A chart may have the same account both as a hook and as an ordinary object.
        let lasting: HashSet<_> = staying.iter().chain(&others).map(Manifest::title).collect();
        let doubt = |hook: &Manifest| {
            let user = users.of(&ObjectId::of(&hook.object))?;
            let message = format!("{user} names {}, a hook that Helm deletes once it has succeeded", hook.title());
            Some(Finding::doubt(Concern::HelmHook, message, "take hook-succeeded out of its delete policy"))
        };
        Ok(deleted.iter().filter(|hook| !lasting.contains(&hook.title())).filter_map(doubt).collect())
    }

    /// After a failed install, Helm takes the retry for an upgrade.
    pub(super) async fn missed_install_hooks(&self, cluster: &Cluster) -> Result<Option<Finding>, EngineError> {
        if !self.retries_install() || self.hook_events().is_none() {
            return Ok(None);
        }
        let mut tried = Vec::new();
        for listing in self.history.last_failures() {
            tried.extend(self.history.open(cluster, listing).await?.hooks);
        }
        let hooks = self.rendered().into_iter().flat_map(|rendered| &rendered.hooks);
        let missed = hooks.filter(|hook| is_only_for_install(hook) && !has_succeeded(hook, &tried));
        let names: Vec<_> = missed.map(|hook| &*hook.name).collect();
        if names.is_empty() {
            return Ok(None);
        }
        let message = format!(
            "the install of {} has failed before these hooks had succeeded, and an upgrade does not run them: {}",
            self.id(),
            names.join(", ")
        );
        let next_step = "to run them, use `rollcheck helm install --replace` in place of this upgrade";
        // By itself, Helm would have uninstalled the failed release, and the retry would have run them.
        let finding = if self.line.rolls_back() { Finding::refusal } else { Finding::doubt };
        Ok(Some(finding(Concern::HelmHook, message, next_step)))
    }

    /// Whether this is an upgrade of a release that is known never to have had a good revision.
    fn retries_install(&self) -> bool {
        // Otherwise a good revision may have been dropped from the history.
        let is_history_whole = self.history.find(1).is_some();
        self.action() == Verb::Upgrade && is_history_whole && self.history.newest_good().is_none()
    }
}

fn is_only_for_install(hook: &HelmHook) -> bool {
    let is_left_out = |of_install, of_upgrade| hook.is_for(of_install) && !hook.is_for(of_upgrade);
    is_left_out("pre-install", "pre-upgrade") || is_left_out("post-install", "post-upgrade")
}

/// Whether it has succeeded as one of the `tried` hooks. One that has another name in each revision goes by its
/// template.
fn has_succeeded(hook: &HelmHook, tried: &[HelmHook]) -> bool {
    let is_named_anew = tried.iter().all(|old| old.name != hook.name);
    let is_same = |old: &HelmHook| if is_named_anew { old.path == hook.path } else { old.name == hook.name };
    tried.iter().any(|old| is_same(old) && old.last_run.phase == HookPhase::Succeeded)
}
