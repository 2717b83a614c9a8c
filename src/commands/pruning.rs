//! What has left an app's manifests: listed by every deploy, and deleted by one with `--prune`.

use super::{session::Session, stop::Stop};
use crate::{
    cluster::Cluster,
    engine::{
        AppRun, EngineError,
        removal::{self, Deletions, find},
    },
    history::Record,
    model::{
        Activity, DeletionState,
        app::{App, Choice, Listed},
    },
    plan::{
        Plan,
        removal::{Candidate, Purpose, Stay},
    },
    report::Verdict,
};

#[derive(Default)]
pub struct Leftovers {
    listed: Vec<Listed>,
    /// Those that are still there, and still the app's.
    pub existing: Vec<Candidate>,
}

impl Leftovers {
    /// Notes each for the report. Unless they are to be pruned, one that cannot be read does not stop a release.
    pub async fn find(
        session: &mut Session,
        cluster: &Cluster,
        plan: &Plan,
        app: &App,
        prunes: bool,
    ) -> Result<Self, Stop> {
        let (listed, deletions) = (plan.leftovers(app, &session.skipped), &mut session.roster.deletions);
        let found = match find::listed(cluster, &listed, deletions).await {
            Err(error) if !prunes => {
                cluster.events().warn(format!("what has left the manifests cannot be listed: {error}"));
                Vec::new()
            }
            found => found?,
        };
        let (mut existing, terms) = (Vec::new(), plan.terms(Purpose::Prune));
        for candidate in found {
            match candidate.own_reason_to_stay(&terms).filter(Stay::leaves_inventory) {
                Some(stay) => deletions.note_stay(&candidate.id, &stay, &terms),
                None => {
                    deletions.note(&candidate.id, DeletionState::Leftover, "");
                    existing.push(candidate);
                }
            }
        }
        Ok(Self { listed: listed.into_iter().cloned().collect(), existing })
    }

    /// Finds out before anything is applied what pruning would delete, and what speaks against that.
    pub async fn foresee_pruning(
        &self,
        session: &mut Session,
        cluster: &Cluster,
        plan: &Plan,
        app: &App,
        choice: &Choice,
    ) -> Result<(), Stop> {
        let (removal, surroundings) =
            removal::plan(cluster, self.existing.clone(), plan.terms(Purpose::Prune), Some(plan)).await?;
        removal::require_permission(&removal)?;
        session.roster.deletions.expect(&removal);
        let findings =
            removal.mass_deletion(&app.inventory, choice).into_iter().chain(removal.broken_links(&surroundings));
        session.raise(findings.map(|finding| plan.options.strictness.weigh(finding)).collect());
        Ok(())
    }

    /// For a run that is stable. The rollout took time, so everything is read and judged again.
    pub async fn prune(
        &self,
        session: &mut Session,
        cluster: &Cluster,
        plan: &Plan,
        mut app: AppRun,
    ) -> Result<Verdict, Stop> {
        if self.existing.is_empty() {
            return Ok(Verdict::Stable);
        }
        let roster = &mut session.roster;
        roster.activity = Activity::Pruning;
        let mut terms = plan.terms(Purpose::Prune);
        terms.uids_of_run.extend(roster.members().iter().filter_map(|member| member.uid.clone()));
        let pruning = async {
            let candidates = find::listed(cluster, &Vec::from_iter(&self.listed), &mut roster.deletions).await?;
            let (removal, _) = removal::plan(cluster, candidates, terms, Some(plan)).await?;
            removal::carry_out(cluster, &removal, &mut roster.deletions, &app.tenure()).await?;
            removal::require_permission(&removal)
        };
        let result = pruning.await;
        app.narrow(cluster, &roster.deletions).await;
        forget_in_record(cluster, plan, &roster.deletions).await;
        match result {
            // The later run has its own idea of what the app is.
            Err(error @ EngineError::Overtaken { .. }) => {
                cluster.events().warn(format!("nothing more is pruned, since {error}"))
            }
            result => result?,
        }
        Ok(Verdict::Stable)
    }
}

/// With a run id that was used before, `status` would miss what has been pruned.
async fn forget_in_record(cluster: &Cluster, plan: &Plan, deletions: &Deletions) {
    let Some(app) = &plan.options.app else { return };
    let forgetting = async {
        Record::read(cluster, &app.namespace, &plan.options.run).await?.forget(cluster, deletions.struck()).await
    };
    if let Err(error) = forgetting.await {
        cluster.events().warn(format!("the run record may still list what was pruned: {error}"));
    }
}
