//! Finds what Helm would delete, and what speaks against letting it go ahead.

use std::collections::HashSet;

use serde_json::Value;

use super::{objects, prospect::Prospect};
use crate::{
    cluster::Cluster,
    engine::{error::EngineError, removal},
    history::helm::HookPhase,
    model::{Concern, Finding, Identity, Manifest, annotations, is_terminating, timing},
    plan::removal::{Candidate, Purpose, Stay, Terms, holders, markers},
};

const HELM_KEEP: &str = "helm.sh/resource-policy";

impl Prospect {
    /// The live objects that the new revision lacks.
    pub async fn doomed(&self, cluster: &Cluster) -> Result<Vec<Candidate>, EngineError> {
        let (Some(from), Some(_), None) = (self.starting_point(), &self.revision, &self.left_alone) else {
            return Ok(Vec::new());
        };
        let namespace = &self.history.namespace;
        let old = objects::manifests_of(cluster, &self.history.open(cluster, from).await?, namespace)?;
        let new = objects::placed(cluster, self.manifests(cluster)?, namespace).await?;
        let staying: HashSet<_> = new.iter().map(|object| Identity::from(&object.id)).collect();
        let old = objects::placed(cluster, old, namespace).await?;
        let leaving: Vec<_> = old.iter().filter(|object| !staying.contains(&Identity::from(&object.id))).collect();
        let live = objects::read_live(cluster, &leaving).await?;

        let is_deleted = |live: &Value| live["metadata"]["annotations"][HELM_KEEP] != "keep" && !is_terminating(live);
        let found = leaving.iter().filter_map(|object| Some((object, live.get(&object.id)?.unpack())));
        Ok(found
            .filter(|(_, live)| is_deleted(live))
            .map(|(object, live)| Candidate::new(object.kind.clone(), &live, None))
            .collect())
    }

    /// Each message is a clause that names its object.
    pub async fn refusals(&self, cluster: &Cluster, doomed: &[Candidate]) -> Result<Vec<Finding>, EngineError> {
        let mut refusals = Vec::new();
        for candidate in doomed {
            let Some(why) = protection(cluster, candidate).await else { continue };
            let message = format!("Helm would delete {}, and {why}", candidate.id);
            let next_step = format!("to keep it, first: {} {HELM_KEEP}=keep", candidate.id.kubectl("annotate"));
            let refusal = Finding::refusal(Concern::DataLoss, message, next_step).about(&candidate.live.unpack());
            refusals.push(Finding { object: None, origin: self.release.origin.clone(), ..refusal });
        }
        if let Some((number, job)) = self.irreversible_job(cluster).await? {
            let message = format!(
                "revision {number} has started {job}, which is irreversible: the earlier release may not work with what it did"
            );
            refusals.push(Finding::refusal(
                Concern::Irreversible,
                message,
                "deploy a fix instead, or first undo what the Job did",
            ));
        }
        Ok(refusals)
    }

    /// One that a revision after the rollback's target has started, with that revision's number.
    async fn irreversible_job(&self, cluster: &Cluster) -> Result<Option<(u64, String)>, EngineError> {
        let (Some(target), Some(of_target)) = (self.target, &self.revision) else { return Ok(None) };
        let (namespace, old_objects) = (&self.history.namespace, self.manifests(cluster)?);
        for listing in self.history.revisions.iter().filter(|listing| listing.number > target) {
            let revision = self.history.open(cluster, listing).await?;
            let mut started = objects::manifests_of(cluster, &revision, namespace)?;
            started.retain(|job| is_irreversible(job) && old_objects.iter().all(|old| old.title() != job.title()));
            for hook in revision.hooks.iter().filter(|hook| hook.last_run.phase != HookPhase::NotRun) {
                // A rollback copies its target's hooks, with their last runs.
                if of_target.hooks.iter().all(|old| old.last_run.started_at != hook.last_run.started_at) {
                    started.extend(objects::manifests_of_hook(cluster, hook, namespace)?);
                }
            }
            if let Some(job) = started.iter().find(|job| is_irreversible(job)) {
                return Ok(Some((listing.number, job.title())));
            }
        }
        Ok(None)
    }
}

fn is_irreversible(job: &Manifest) -> bool {
    timing::runs_once(&job.object) && timing::annotation(&job.object, annotations::IRREVERSIBLE) == Some("true")
}

/// Why rollcheck would not delete it.
async fn protection(cluster: &Cluster, candidate: &Candidate) -> Option<String> {
    let live = candidate.live.unpack();
    let marked = markers::keep_marker(&live).map(|marker| Stay::Marked(format!("{marker}, which Helm passes over")));
    if let Some(stay) = holders::protection(&candidate.id, &live).or(marked) {
        return Some(stay.to_string());
    }
    if !candidate.id.is_custom() {
        return None;
    }
    // A custom resource is protected by what it owns too.
    let terms = Terms::new(Purpose::Delete, None, &[Concern::OtherApp]);
    match removal::plan(cluster, vec![candidate.clone()], terms, None).await {
        Ok((removal, _)) => {
            let mut stays = removal.staying().map(|(_, stay)| stay);
            stays
                .find(|stay| matches!(stay, Stay::Protected(_) | Stay::Unseen(_) | Stay::Holds(_)))
                .map(Stay::to_string)
        }
        Err(error) => Some(Stay::Unseen(error.to_string()).to_string()),
    }
}
