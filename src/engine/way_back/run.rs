//! Runs a way back: clears it, restores, gates, and then deletes what the earlier release did not have.

use super::{planning::WayBack, pods::Replacer, switches};
use crate::{
    engine::{
        ending::Finish,
        error::EngineError,
        recorder::Recording,
        removal::{self, Deletions},
        roster::{Handling, Roster},
        run::Engine,
    },
    history::{Record, RunNotes},
    model::{Activity, DeletionState},
    plan::{
        Plan,
        removal::{Candidate, Stay, Terms},
        way_back::{carries_traffic, is_serving, take_obstacles},
    },
    verdict::Conclusion,
};

impl Engine {
    /// This comes before the app's history is written, which a webhook or a quota of the bad release may not allow.
    pub async fn clear_way(&self, way_back: &mut WayBack, deletions: &mut Deletions) -> Result<(), EngineError> {
        way_back.newcomers.iter().for_each(|newcomer| deletions.note(&newcomer.id, DeletionState::Due, ""));
        let obstacles = take_obstacles(&mut way_back.newcomers, &way_back.plan);
        self.remove(obstacles, &way_back.terms, None, deletions).await
    }

    /// Enlists the objects in the roster, and notes there what it could not restore or delete.
    pub async fn go_back(
        &mut self,
        way_back: &mut WayBack,
        recording: Option<Recording>,
        roster: &mut Roster,
    ) -> Result<Finish, EngineError> {
        way_back.validate(&self.cluster).await?;
        let remarks = way_back.plan.changes.iter().flat_map(|change| &change.remarks);
        remarks.for_each(|remark| self.cluster.events().progress(remark));
        roster.enlist_plan(&way_back.plan);
        self.tenure.check(&self.cluster).await?;
        let finish = self.restore_and_prove(way_back, recording, roster).await?;

        let WayBack { plan, terms, newcomers, .. } = way_back;
        // What could not be restored goes on using what it does now, and not what its manifest names.
        for change in &mut plan.changes {
            change.is_invalid = roster.member(&change.id).handling == Handling::Left;
        }
        let is_back = is_stable(&finish) && !roster.unrestored.iter().any(|left| carries_traffic(&left.id));
        if is_back || !newcomers.iter().any(is_serving) {
            self.remove(std::mem::take(newcomers), terms, Some(plan), &mut roster.deletions).await?;
        } else {
            for newcomer in newcomers {
                let stay = newcomer.own_reason_to_stay(terms).unwrap_or(Stay::MayServe);
                roster.deletions.note_stay(&newcomer.id, &stay, terms);
            }
        }
        Ok(finish)
    }

    /// While a new workload serves, no traffic is moved to pods that do not.
    async fn restore_and_prove(
        &mut self,
        WayBack { plan, newcomers, bad_configs, since, .. }: &mut WayBack,
        recording: Option<Recording>,
        roster: &mut Roster,
    ) -> Result<Finish, EngineError> {
        let (cluster, notes) = (self.cluster.clone(), recording.as_ref().map(|recording| recording.notes.clone()));
        let mut held = if newcomers.iter().any(is_serving) { plan.switches() } else { Vec::new() };
        switches::look(&cluster, &mut held).await;
        held.retain(|switch| !switch.is_served());
        plan.put_off(&switches::positions(&held));
        self.run(plan, recording, roster).await?;

        let mut replacer = Replacer::new(&cluster, bad_configs, *since, roster);
        replacer.wait_for_controllers().await;
        let mut failure = None;
        if !held.is_empty() {
            failure = tokio::select! {
                () = switches::wait_until_served(&cluster, &mut held) => None,
                finish = self.gate(&mut replacer, roster) => Some(finish?).filter(|finish| !is_stable(finish)),
            };
            for unserved in held.extract_if(.., |switch| failure.is_some() && !switch.is_served()) {
                roster.note_left(&plan.changes[unserved.position].id, "it would lead to no ready pod".into());
            }
            plan.take_up(switches::positions(&held));
            self.tenure.check(&cluster).await?;
            self.run(plan, self.record_again(plan, notes).await, roster).await?;
        }
        let finish = match failure {
            Some(failure) => failure,
            None => self.prove(&mut replacer, roster).await?,
        };
        replacer.report_rest(roster).await;
        Ok(finish)
    }

    async fn record_again(&self, plan: &Plan, notes: Option<RunNotes>) -> Option<Recording> {
        let (namespace, notes) = self.record_namespace().zip(notes)?;
        Some(Recording { record: Record::read(&self.cluster, namespace, &plan.options.run).await, notes })
    }

    /// Gates the earlier release, until no pod that started with the bad configuration is left in it.
    async fn prove(&self, replacer: &mut Replacer<'_>, roster: &mut Roster) -> Result<Finish, EngineError> {
        loop {
            let finish = self.gate(replacer, roster).await?;
            self.tenure.check(&self.cluster).await?;
            if !is_stable(&finish) || !replacer.replace_next_serving(roster).await? {
                return Ok(finish);
            }
        }
    }

    async fn gate(&self, replacer: &mut Replacer<'_>, roster: &mut Roster) -> Result<Finish, EngineError> {
        roster.activity = Activity::Waiting;
        replacer.replace_broken().await;
        if roster.run.trackers().is_empty() {
            return Ok(Finish::Concluded(Conclusion::Stable));
        }
        tokio::select! {
            finish = self.watch(roster) => finish,
            never = replacer.keep_replacing_broken() => match never {},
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

fn is_stable(finish: &Finish) -> bool {
    matches!(finish, Finish::Concluded(Conclusion::Stable))
}
