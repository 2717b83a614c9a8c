//! Finds what Helm would delete, and what speaks against letting it go ahead.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    objects,
    release_plan::{Intent, ReleasePlan},
    strays::Stray,
};
use crate::{
    cluster::Cluster,
    engine::{error::EngineError, removal},
    history::helm::HelmRevision,
    manifests::helm::Verb,
    model::{Concern, Finding, Identity, Kind, Manifest, ObjectId, annotations, is_terminating, timing},
    plan::{
        Placed,
        removal::{Candidate, Purpose, Stay, Terms, holders, markers},
    },
};

pub(super) const HELM_KEEP: &str = "helm.sh/resource-policy";

impl ReleasePlan {
    pub(super) async fn find_doomed(&self, cluster: &Cluster) -> Result<Vec<Candidate>, EngineError> {
        // An install deletes nothing, even if it replaces a failed one.
        let may_delete = self.rendered().is_some() && !self.is_left_alone() && self.action() != Verb::Install;
        let Some(from) = self.starting_point().filter(|_| may_delete) else { return Ok(Vec::new()) };
        let new = self.placed(cluster).await?;
        let staying: HashSet<_> = new.iter().map(|object| Identity::from(&object.id)).collect();
        let mut leaving = objects::read_placed(cluster, &self.history, from).await?;
        leaving.retain(|object| !staying.contains(&Identity::from(&object.id)));
        let is_deleted = |live: &Value| live["metadata"]["annotations"][HELM_KEEP] != "keep";
        candidates(cluster, &leaving, is_deleted).await
    }

    pub async fn findings(&self, cluster: &Cluster) -> Result<Vec<Finding>, EngineError> {
        if self.is_left_alone() {
            return Ok(Vec::new());
        }
        let mut findings = self.harms(cluster).await?;
        findings.extend(self.strays(cluster).await.into_iter().map(Stray::doubt));
        findings.extend(self.needed_hooks(cluster)?);
        findings.extend(self.missed_install_hooks(cluster).await?);
        Ok(findings.into_iter().map(|finding| Finding { origin: self.release.origin.clone(), ..finding }).collect())
    }

    /// The findings about what could not be taken back. Each message is a clause that names its object.
    pub(super) async fn harms(&self, cluster: &Cluster) -> Result<Vec<Finding>, EngineError> {
        let mut findings = Vec::new();
        for candidate in &self.doomed {
            let to_keep = format!("to keep it, first: {} {HELM_KEEP}=keep", candidate.id.kubectl("annotate"));
            findings.extend(data_loss(cluster, candidate, "", to_keep).await);
        }
        for candidate in self.replaced_hooks(cluster).await? {
            let to_keep = "to keep it, make it an ordinary object of the chart, or pass --no-hooks".into();
            findings.extend(data_loss(cluster, &candidate, " to run it again as a hook", to_keep).await);
        }
        findings.extend(self.irreversible_job(cluster).await?);
        Ok(findings)
    }

    /// The live hooks that may hold data, and that Helm would delete in order to create them again.
    async fn replaced_hooks(&self, cluster: &Cluster) -> Result<Vec<Candidate>, EngineError> {
        let hooks = self.due_hooks(cluster)?.into_iter().filter(is_replaced_and_may_hold_data).collect();
        candidates(cluster, &objects::placed(cluster, hooks, &self.history.namespace).await?, |_| true).await
    }

    /// A refusal, if a revision after the rollback's target has started an irreversible Job.
    async fn irreversible_job(&self, cluster: &Cluster) -> Result<Option<Finding>, EngineError> {
        let Intent::RollBack { to, stored: target } = &self.intent else { return Ok(None) };
        let of_target: HashSet<_> = self.manifests(cluster)?.iter().map(Manifest::title).collect();
        for listing in self.history.after(*to) {
            let later = self.history.open(cluster, listing).await?;
            let mut started = objects::manifests_of(cluster, &later, &self.history.namespace)?;
            started.retain(|object| !of_target.contains(&object.title()));
            started.extend(self.hooks_started_since(cluster, target, &later)?);
            if let Some(job) = started.iter().find(|job| is_irreversible(job)) {
                let message = format!(
                    "revision {} has started {}, which is irreversible: the earlier release may not work with what it did",
                    listing.number,
                    job.title()
                );
                let next_step = "deploy a fix instead, or first undo what the Job did";
                return Ok(Some(Finding::refusal(Concern::Irreversible, message, next_step)));
            }
        }
        Ok(None)
    }

    fn hooks_started_since(
        &self,
        cluster: &Cluster,
        target: &HelmRevision,
        later: &HelmRevision,
    ) -> Result<Vec<Manifest>, EngineError> {
        let mut manifests = Vec::new();
        for hook in later.hooks.iter().filter(|hook| hook.has_started()) {
            // An earlier rollback has copied its target's hooks, with their last runs.
            let is_copy = target.hooks.iter().any(|old| old.last_run.started_at == hook.last_run.started_at);
            if !is_copy {
                manifests.extend(objects::manifests_of_hook(cluster, hook, &self.history.namespace)?);
            }
        }
        Ok(manifests)
    }
}

/// Helm deletes a hook before it creates it again, unless its policy says otherwise or it is a definition.
fn is_replaced_and_may_hold_data(hook: &Manifest) -> bool {
    let (kind, policy) = (hook.known_kind(), timing::annotation(&hook.object, "helm.sh/hook-delete-policy"));
    let is_replaced =
        kind != Kind::CustomResourceDefinition && policy.is_none_or(|policy| policy.contains("before-hook-creation"));
    let may_hold_data =
        kind == Kind::Custom || holders::protection(&ObjectId::of(&hook.object), &hook.object).is_some();
    is_replaced && may_hold_data
}

/// Those that exist, and are not being deleted already.
async fn candidates(
    cluster: &Cluster,
    objects: &[Placed],
    is_wanted: impl Fn(&Value) -> bool,
) -> Result<Vec<Candidate>, EngineError> {
    let live = objects::read_live(cluster, objects).await?;
    let found = objects.iter().filter_map(|object| Some((object, live.get(&object.id)?.unpack())));
    let wanted = found.filter(|(_, live)| is_wanted(live) && !is_terminating(live));
    Ok(wanted.map(|(object, live)| Candidate::new(object.kind.clone(), &live, None)).collect())
}

fn is_irreversible(job: &Manifest) -> bool {
    timing::runs_once(&job.object) && timing::annotation(&job.object, annotations::IRREVERSIBLE) == Some("true")
}

async fn data_loss(cluster: &Cluster, candidate: &Candidate, purpose: &str, next_step: String) -> Option<Finding> {
    let message = format!("Helm would delete {}{purpose}, and {}", candidate.id, protection(cluster, candidate).await?);
    let refusal = Finding::refusal(Concern::DataLoss, message, next_step).about(&candidate.live.unpack());
    Some(Finding { object: None, ..refusal })
}

/// Why rollcheck would not delete it.
pub(super) async fn protection(cluster: &Cluster, candidate: &Candidate) -> Option<Stay> {
    let live = candidate.live.unpack();
    let marked = markers::keep_marker(&live).map(|marker| Stay::Marked(format!("{marker}, which Helm passes over")));
    let by_itself = holders::protection(&candidate.id, &live).or(marked);
    if by_itself.is_some() || !candidate.id.is_custom() {
        return by_itself;
    }
    // A custom resource is protected by what it owns too.
    let terms = Terms::new(Purpose::Delete, None, &[Concern::OtherApp]);
    match removal::plan(cluster, vec![candidate.clone()], terms, None).await {
        Ok((removal, _)) => {
            let mut stays = removal.staying().map(|(_, stay)| stay.clone());
            stays.find(|stay| matches!(stay, Stay::Protected(_) | Stay::Unseen(_) | Stay::Holds(_)))
        }
        Err(error) => Some(Stay::Unseen(error.to_string())),
    }
}
