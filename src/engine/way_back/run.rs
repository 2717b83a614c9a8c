//! Runs a way back: clears it, restores, gates, and then deletes what the earlier release did not have.

use super::{planning::WayBack, pods::Replacer};
use crate::{
    cluster::Cluster,
    engine::{
        ending::Finish,
        error::EngineError,
        recorder::Recording,
        removal::{self, Deletions},
        roster::Roster,
        run::Engine,
    },
    model::{Activity, DeletionState},
    plan::{
        Plan,
        removal::{Candidate, Stay, Terms},
        way_back::{is_obstacle, is_serving},
    },
    verdict::Conclusion,
};

impl Engine {
    /// Enlists the objects in the roster, and notes there what it could not restore or delete. `may_delete` is asked
    /// before each deletion.
    pub async fn go_back(
        &mut self,
        way_back: &mut WayBack,
        recording: Option<Recording>,
        roster: &mut Roster,
        may_delete: impl AsyncFn() -> Result<(), EngineError>,
    ) -> Result<Finish, EngineError> {
        let cluster = self.cluster.clone();
        way_back.newcomers.iter().for_each(|newcomer| roster.deletions.note(&newcomer.id, DeletionState::Due, ""));
        let (obstacles, newcomers): (Vec<_>, Vec<_>) =
            std::mem::take(&mut way_back.newcomers).into_iter().partition(is_obstacle);
        remove(&cluster, obstacles, &way_back.terms, None, &mut roster.deletions, &may_delete).await;

        way_back.validate(&cluster).await?;
        let WayBack { plan, terms, bad_configs, .. } = &*way_back;
        plan.changes.iter().flat_map(|change| &change.remarks).for_each(|remark| cluster.events().progress(remark));
        roster.enlist_plan(plan);
        self.run(plan, recording, roster).await?;
        let finish = self.prove(Replacer::new(&cluster, bad_configs, roster), roster).await?;

        if matches!(finish, Finish::Concluded(Conclusion::Stable)) || !newcomers.iter().any(is_serving) {
            remove(&cluster, newcomers, terms, Some(plan), &mut roster.deletions, &may_delete).await;
        } else {
            for newcomer in &newcomers {
                roster.deletions.note_stay(&newcomer.id, &newcomer.own_reason_to_stay(terms).unwrap_or(Stay::MayServe));
            }
        }
        Ok(finish)
    }

    /// Gates the earlier release, until no pod that started with the bad configuration is left in it.
    async fn prove(&self, mut replacer: Replacer<'_>, roster: &mut Roster) -> Result<Finish, EngineError> {
        let stable = || Finish::Concluded(Conclusion::Stable);
        roster.activity = Activity::Waiting;
        loop {
            replacer.replace_broken().await;
            let finish = if roster.run.trackers().is_empty() {
                stable()
            } else {
                tokio::select! {
                    finish = self.watch(roster) => finish?,
                    never = replacer.keep_replacing_broken() => match never {},
                }
            };
            let is_stable = matches!(finish, Finish::Concluded(Conclusion::Stable));
            if !is_stable || !replacer.replace_next_serving(roster).await? {
                replacer.report_rest(roster).await;
                return Ok(finish);
            }
        }
    }
}

/// What cannot be deleted stays noted as such, which makes the rollback incomplete and stops nothing else.
async fn remove(
    cluster: &Cluster,
    candidates: Vec<Candidate>,
    terms: &Terms,
    plan: Option<&Plan>,
    deletions: &mut Deletions,
    may_delete: impl AsyncFn() -> Result<(), EngineError>,
) {
    let removing = async {
        let (removal, _) = removal::plan(cluster, candidates, terms.clone(), plan).await?;
        removal::carry_out(cluster, &removal, deletions, may_delete).await
    };
    if let Err(error) = removing.await {
        cluster.events().warn(error.to_string());
    }
}
