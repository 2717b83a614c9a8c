//! Runs a way back: clears it, restores, gates, and then deletes what the earlier release did not have.

use super::{planning::WayBack, replacer::Replacer, switches};
use crate::{
    engine::{
        ending::Finish,
        error::EngineError,
        helm::Undone,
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
        way_back::{Switch, carries_traffic, is_serving, take_gatekeepers, take_obstacles},
    },
    verdict::Conclusion,
};

impl Engine {
    /// Deletes the webhooks, admission policies and quotas that the bad release has brought. This comes before the
    /// app's history is written, which they may not allow.
    pub async fn clear_way(&self, way_back: &mut WayBack, deletions: &mut Deletions) -> Result<(), EngineError> {
        way_back.newcomers.iter().for_each(|newcomer| deletions.note(&newcomer.id, DeletionState::Due, ""));
        self.remove(take_gatekeepers(&mut way_back.newcomers), &way_back.terms, None, deletions).await
    }

    /// Enlists the objects in the roster, and notes there what it could not restore or delete.
    pub async fn go_back(
        &mut self,
        way_back: &mut WayBack,
        recording: Option<Recording>,
        roster: &mut Roster,
    ) -> Result<Finish, EngineError> {
        let obstacles = take_obstacles(&mut way_back.newcomers, &way_back.earlier_pods);
        self.remove(obstacles, &way_back.terms, None, &mut roster.deletions).await?;
        way_back.validate(&self.cluster).await?;
        let remarks = way_back.plan.changes.iter().flat_map(|change| &change.remarks);
        remarks.for_each(|remark| self.cluster.events().progress(remark));
        roster.enlist_plan(&way_back.plan);
        self.tenure.check(&self.cluster).await?;
        let finish = self.restore_and_prove(way_back, recording, roster).await?;
        self.remove_newcomers(way_back, &finish, roster).await?;
        Ok(finish)
    }

    /// If one of them serves and the earlier release is not known to, they all stay.
    async fn remove_newcomers(
        &self,
        WayBack { plan, terms, newcomers, .. }: &mut WayBack,
        finish: &Finish,
        roster: &mut Roster,
    ) -> Result<(), EngineError> {
        // What could not be restored goes on using what it does now, and not what its manifest names.
        for change in &mut plan.changes {
            change.is_invalid = roster.member(&change.id).handling == Handling::Left;
        }
        if is_back(finish, roster) || !newcomers.iter().any(is_serving) {
            return self.remove(std::mem::take(newcomers), terms, Some(plan), &mut roster.deletions).await;
        }
        for newcomer in newcomers {
            let stay = newcomer.own_reason_to_stay(terms).unwrap_or(Stay::MayServe);
            roster.deletions.note_stay(&newcomer.id, &stay, terms);
        }
        Ok(())
    }

    /// While a new workload serves, no traffic is moved to pods that do not.
    async fn restore_and_prove(
        &mut self,
        WayBack { plan, newcomers, bad_configs, since, .. }: &mut WayBack,
        recording: Option<Recording>,
        roster: &mut Roster,
    ) -> Result<Finish, EngineError> {
        let cluster = self.cluster.clone();
        let notes = recording.as_ref().map(|recording| recording.notes.clone());
        let held =
            if newcomers.iter().any(is_serving) { switches::hold_back(&cluster, plan).await } else { Vec::new() };
        self.run(plan, recording, roster).await?;

        let mut replacer = Replacer::start(&cluster, bad_configs, *since, roster).await;
        let finish = match self.move_traffic(held, plan, notes, &mut replacer, roster).await? {
            Some(failure) => failure,
            None => self.prove(&mut replacer, roster).await?,
        };
        replacer.report_rest(roster).await;
        Ok(finish)
    }

    /// Applies each of the `held` switches once its pods are ready, with the gate running beside that. Returns how the
    /// gate has ended, if it has found the earlier release anything but stable.
    async fn move_traffic(
        &mut self,
        mut held: Vec<Switch>,
        plan: &mut Plan,
        notes: Option<RunNotes>,
        replacer: &mut Replacer<'_>,
        roster: &mut Roster,
    ) -> Result<Option<Finish>, EngineError> {
        let cluster = self.cluster.clone();
        while !held.is_empty() {
            let finish = tokio::select! {
                () = switches::wait_until_one_is_served(&cluster, &mut held) => None,
                finish = self.gate(replacer, roster) => Some(finish?),
            };
            switches::look(&cluster, &mut held).await;
            let Some(finish) = finish else {
                let served: Vec<_> = held.extract_if(.., |switch| switch.is_served()).collect();
                self.apply_switches(&served, plan, notes.clone(), roster).await?;
                continue;
            };

            // A release that is back has the pods that it is meant to have, even if those are none.
            if !is_back(&finish, roster) {
                for unserved in held.extract_if(.., |switch| !switch.is_served()) {
                    roster.note_left(&plan.changes[unserved.position].id, "it would lead to no ready pod".into());
                }
            }
            self.apply_switches(&held, plan, notes, roster).await?;
            return Ok((!is_stable(&finish)).then_some(finish));
        }
        Ok(None)
    }

    async fn apply_switches(
        &mut self,
        due: &[Switch],
        plan: &mut Plan,
        notes: Option<RunNotes>,
        roster: &mut Roster,
    ) -> Result<(), EngineError> {
        if due.is_empty() {
            return Ok(());
        }
        self.tenure.check(&self.cluster).await?;
        let mut recording = None;
        if let Some((namespace, notes)) = self.record_namespace().zip(notes) {
            recording =
                Some(Recording { record: Record::read(&self.cluster, namespace, &plan.options.run).await, notes });
        }
        plan.take_up(switches::positions(due));
        self.run(plan, recording, roster).await.map(drop)
    }

    /// For objects that Helm has restored.
    pub async fn prove_restored(&mut self, undone: &Undone, roster: &mut Roster) -> Result<Finish, EngineError> {
        let cluster = self.cluster.clone();
        let mut replacer = Replacer::start(&cluster, &undone.bad_configs, undone.since, roster).await;
        let finish = self.prove(&mut replacer, roster).await?;
        replacer.report_rest(roster).await;
        Ok(finish)
    }

    /// Gates the earlier release, until no pod that started with the bad configuration is left in it.
    async fn prove(&mut self, replacer: &mut Replacer<'_>, roster: &mut Roster) -> Result<Finish, EngineError> {
        loop {
            let finish = self.gate(replacer, roster).await?;
            self.tenure.check(&self.cluster).await?;
            if !is_stable(&finish) || !replacer.replace_next_serving(roster).await? {
                return Ok(finish);
            }
        }
    }

    async fn gate(&mut self, replacer: &mut Replacer<'_>, roster: &mut Roster) -> Result<Finish, EngineError> {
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

/// Whether the earlier release is known to be what serves.
fn is_back(finish: &Finish, roster: &Roster) -> bool {
    is_stable(finish) && !roster.unrestored.iter().any(|left| carries_traffic(&left.id))
}
