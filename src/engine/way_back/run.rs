//! Runs a way back: clears it, restores, gates, and then deletes what the earlier release did not have.

use super::{planning::WayBack, pods::Replacer};
use crate::{
    engine::{
        ending::Finish,
        error::EngineError,
        recorder::Recording,
        removal::{self, Deletions},
        roster::{Handling, Roster},
        run::Engine,
    },
    model::{Activity, DeletionState},
    plan::{
        Plan,
        removal::{Candidate, Stay, Terms},
        way_back::{carries_traffic, is_obstacle, is_serving},
    },
    verdict::Conclusion,
};

impl Engine {
    /// Enlists the objects in the roster, and notes there what it could not restore or delete.
    pub async fn go_back(
        &mut self,
        way_back: &mut WayBack,
        recording: Option<Recording>,
        roster: &mut Roster,
    ) -> Result<Finish, EngineError> {
        let cluster = self.cluster.clone();
        way_back.newcomers.iter().for_each(|newcomer| roster.deletions.note(&newcomer.id, DeletionState::Due, ""));
        let (obstacles, newcomers): (Vec<_>, Vec<_>) =
            std::mem::take(&mut way_back.newcomers).into_iter().partition(is_obstacle);
        self.remove(obstacles, &way_back.terms, None, &mut roster.deletions).await?;

        way_back.validate(&cluster).await?;
        let WayBack { plan, terms, bad_configs, since, .. } = way_back;
        plan.changes.iter().flat_map(|change| &change.remarks).for_each(|remark| cluster.events().progress(remark));
        roster.enlist_plan(plan);
        self.tenure.check(&cluster).await?;
        self.run(plan, recording, roster).await?;
        let finish = self.prove(Replacer::new(&cluster, bad_configs, *since, roster), roster).await?;

        // What could not be restored goes on using what it does now, and not what its manifest names.
        plan.changes
            .iter_mut()
            .for_each(|change| change.is_invalid = roster.member(&change.id).handling == Handling::Left);
        let is_back = matches!(finish, Finish::Concluded(Conclusion::Stable))
            && !roster.unrestored.iter().any(|left| carries_traffic(&left.id));
        if is_back || !newcomers.iter().any(is_serving) {
            self.remove(newcomers, terms, Some(plan), &mut roster.deletions).await?;
        } else {
            for newcomer in &newcomers {
                roster.deletions.note_stay(
                    &newcomer.id,
                    &newcomer.own_reason_to_stay(terms).unwrap_or(Stay::MayServe),
                    terms.purpose,
                );
            }
        }
        Ok(finish)
    }

    /// Gates the earlier release, until no pod that started with the bad configuration is left in it.
    async fn prove(&self, mut replacer: Replacer<'_>, roster: &mut Roster) -> Result<Finish, EngineError> {
        let stable = || Finish::Concluded(Conclusion::Stable);
        roster.activity = Activity::Waiting;
        replacer.wait_for_controllers().await;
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
            self.tenure.check(&self.cluster).await?;
            if !is_stable || !replacer.replace_next_serving(roster).await? {
                replacer.report_rest(roster).await;
                return Ok(finish);
            }
        }
    }

    /// What cannot be deleted stays noted as such, which makes the rollback incomplete and stops nothing else.
    async fn remove(
        &self,
        candidates: Vec<Candidate>,
        terms: &Terms,
        plan: Option<&Plan>,
        deletions: &mut Deletions,
    ) -> Result<(), EngineError> {
        let removing = async {
            let (removal, _) = removal::plan(&self.cluster, candidates, terms.clone(), plan).await?;
            removal::carry_out(&self.cluster, &removal, deletions, &self.tenure).await
        };
        match removing.await {
            Err(error @ (EngineError::Overtaken { .. } | EngineError::AppDeleted)) => return Err(error),
            Err(error) => self.cluster.events().warn(error.to_string()),
            Ok(()) => {}
        }
        Ok(())
    }
}
