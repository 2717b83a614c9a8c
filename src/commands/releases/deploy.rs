//! Runs Helm for each release and applies the other manifests, in their order, and then gates them all together.
//!
//! No part waits for the one before unless it asks to, since an app may be listed before the database that it needs.

use std::collections::HashSet;

use super::foresight::{Foresight, Part};
use crate::{
    cluster::Cluster,
    commands::{
        deploy::enlist,
        planning::{self, Deploy, Planned},
        session::Session,
        stop::{Stop, judged, verdict_of},
        undoing::{self, FailedRun},
    },
    engine::{
        self, Engine, EngineError, Finish, Recording, Roster,
        helm::{Delivery, Prospect},
    },
    history::{self, Record, ReleaseKey, RunNotes, Underway, helm::Listing},
    manifests::helm::Verb,
    model::{Activity, DeletionState, Finding, Manifest, app::Judged, timing::Timing},
    plan::{Namespaces, Plan, PlanOptions},
    report::{Verdict, place},
};

pub async fn run(
    session: &mut Session,
    deploy: &Deploy,
    planned: Planned,
    foresight: Foresight,
) -> Result<Verdict, Stop> {
    let Planned { cluster, plan: foreseen, hooks, .. } = planned;
    let rolls_back = deploy.rollback_on_failure || foresight.rolls_back();
    let Foresight { parts, manifests, namespaces, .. } = foresight;
    let home = match parts.first().filter(|_| manifests.is_empty()) {
        Some(first) => first.prospect.history.namespace.clone(),
        None => namespaces.default.clone(),
    };
    session.console.set_home(&home);
    let engine = session.engine.insert(Engine::new(cluster.clone(), deploy.waiting.gate_settings(&session.console)));
    engine.expect_releases(Some((&home, &deploy.options.run)));

    let mut tour = Tour {
        engine,
        roster: &mut session.roster,
        deliveries: &mut session.deliveries,
        deploy,
        cluster: &cluster,
        foreseen: &foreseen,
        namespaces,
        home: &home,
        rolls_back,
        applied: None,
    };
    let finish = tokio::select! {
        finish = tour.take(parts, manifests) => finish,
        never = history::keep_pulse(&cluster, &home, &deploy.options.run) => match never {},
    };
    let applied = tour.applied;
    let finish = hooks.run_after(session, &cluster, finish).await;

    let has_failed = judged(&finish) == Judged::Failed;
    let stop = finish.map_err(Stop::from).and_then(verdict_of).map_or_else(|stop| stop, Stop::from);
    session.settle_releases(stop.verdict).await;
    if !has_failed || !rolls_back {
        return stop.into();
    }
    let failed =
        FailedRun { cluster: &cluster, run: &deploy.options.run, plan: applied.as_ref(), app: None, leftovers: &[] };
    Err(undoing::undo(session, &deploy.waiting, failed, stop).await)
}

struct Tour<'a> {
    engine: &'a mut Engine,
    roster: &'a mut Roster,
    deliveries: &'a mut Vec<Delivery>,
    deploy: &'a Deploy,
    cluster: &'a Cluster,
    /// The plan of all the objects, which is not run.
    foreseen: &'a Plan,
    namespaces: Namespaces,
    /// Where the record goes.
    home: &'a str,
    rolls_back: bool,
    /// The plan of the other manifests, once it has begun.
    applied: Option<Plan>,
}

/// The tour's stations, in order.
enum Leg {
    Release(Box<Part>),
    Manifests(Vec<Manifest>),
    FollowUps,
    Gate,
    Tests(Vec<Manifest>),
    /// The record no longer says that more is to come.
    Complete,
}

impl Tour<'_> {
    async fn take(&mut self, parts: Vec<Part>, manifests: Vec<Manifest>) -> Result<Finish, EngineError> {
        let is_rollback = parts.iter().any(|part| part.prospect.line.verb == Verb::Rollback);
        let (began, mut finish) = (self.cluster.now(), Finish::Applied);
        let mut legs = legs(parts, manifests, self.foreseen.options.wait != Some(false)).into_iter();
        while let Some(leg) = legs.next() {
            let outcome = match leg {
                Leg::Release(part) => self.release(*part).await,
                Leg::Manifests(manifests) => self.apply(manifests).await,
                Leg::Tests(tests) => self.test(tests).await,
                Leg::FollowUps => self.follow_up(began).await,
                Leg::Gate => self.gate(is_rollback).await,
                Leg::Complete => self.complete().await,
            };
            if !outcome.as_ref().is_ok_and(Finish::is_pass) {
                self.tell_of_rest(legs);
                return outcome.map_err(|error| if self.has_changed_any() { error.midway() } else { error });
            }
            finish = outcome?;
        }
        Ok(finish)
    }

    fn has_changed_any(&self) -> bool {
        self.applied.is_some() || self.deliveries.iter().any(|delivery| delivery.revision.is_some())
    }

    async fn release(&mut self, Part { mut prospect, doomed }: Part) -> Result<Finish, EngineError> {
        if prospect.revision.is_none() && prospect.left_alone.is_none() && self.has_changed_any() {
            prospect = self.look_again(prospect).await?;
        }
        if prospect.left_alone.is_some() {
            return self.engine.take_as_it_is(&prospect, self.roster).await.map(|()| Finish::Applied);
        }
        self.cluster.events().progress(self.heading(&prospect));
        let is_awaited =
            prospect.release.origin.is_some() && !prospect.line.wait_flags(prospect.line.rolls_back()).is_empty();
        let finish = self.engine.deliver(prospect, self.rolls_back, self.deliveries, self.roster).await?;
        if !finish.is_pass() {
            return Ok(finish);
        }
        doomed.iter().for_each(|id| self.roster.deletions.note(id, DeletionState::Deleted, ""));
        if is_awaited { self.gate(false).await } else { Ok(finish) }
    }

    /// For a release whose kinds an earlier part has only now defined.
    async fn look_again(&self, earlier: Prospect) -> Result<Prospect, EngineError> {
        let prospect =
            Prospect { edit: earlier.edit, ..Prospect::of(self.cluster, &earlier.helm, earlier.release).await? };
        let found = prospect.refusals(self.cluster, &prospect.doomed(self.cluster).await?).await?;
        let weighed = found.into_iter().map(|finding| self.deploy.options.strictness.weigh(finding));
        let refusals: Vec<_> = weighed.filter(Finding::is_refusal).map(|refusal| refusal.to_error()).collect();
        if refusals.is_empty() { Ok(prospect) } else { Err(EngineError::Input(refusals)) }
    }

    fn heading(&self, prospect: &Prospect) -> String {
        let release = prospect.release.name().map_or("a new release".into(), |_| prospect.id().to_string());
        let deed = match (prospect.action(), prospect.target) {
            (_, Some(target)) => format!("rolls {release} back to revision {target}"),
            (action, None) => format!("{action}s {release}"),
        };
        let place = place(std::slice::from_ref(&prospect.history.namespace), self.cluster.context());
        format!("Run {}: Helm {deed} in {place}", self.deploy.options.run)
    }

    /// They are planned anew, since Helm may have changed what they meet. What was doubted has been said.
    async fn plan(&self, mut manifests: Vec<Manifest>) -> Result<Plan, EngineError> {
        let options = PlanOptions { wait: Some(false), of_helm: Default::default(), ..self.foreseen.options.clone() };
        planning::add_namespace(self.deploy, self.cluster, &self.namespaces, None, &mut manifests).await?;
        let plan = engine::make_plan(self.cluster, manifests, &self.namespaces, &options).await?;
        if plan.errors.is_empty() { Ok(plan) } else { Err(EngineError::Input(plan.errors)) }
    }

    async fn apply(&mut self, manifests: Vec<Manifest>) -> Result<Finish, EngineError> {
        let plan = self.plan(manifests).await?;
        self.engine.wait_for_old_jobs(&plan).await?;
        let finish = self.run_plan(&plan).await;
        self.applied = Some(plan);
        finish
    }

    async fn test(&mut self, tests: Vec<Manifest>) -> Result<Finish, EngineError> {
        let plan = self.plan(tests).await?;
        engine::wait_for_old_pods_to_leave(self.cluster, self.roster).await?;
        self.run_plan(&plan).await
    }

    async fn run_plan(&mut self, plan: &Plan) -> Result<Finish, EngineError> {
        let has_changed_any = self.has_changed_any();
        enlist(self.roster, self.cluster, plan);
        let record = Record::read(self.cluster, self.home, &plan.options.run).await;
        let notes = RunNotes { underway: Some(Underway::Working), ..RunNotes::default() };
        let finish = self.engine.run(plan, Some(Recording { record, notes }), self.roster).await;
        self.roster.is_old_version_untouched &= !has_changed_any;
        finish
    }

    /// Those that are about rollcheck's own objects have come with their plan.
    async fn follow_up(&mut self, began: jiff::Timestamp) -> Result<Finish, EngineError> {
        let own_changes = self.foreseen.changes.iter().filter(|change| !change.is_helms).map(|change| &change.id);
        let done: HashSet<_> = own_changes.collect();
        let due: Vec<_> = self.foreseen.follow_ups.iter().filter(|follow_up| !done.contains(&follow_up.id)).collect();
        self.engine.follow_up(&due, began, self.roster).await.map(|()| Finish::Applied)
    }

    async fn complete(&mut self) -> Result<Finish, EngineError> {
        let revisions = self.deliveries.iter().filter_map(|delivery| delivery.revision.as_ref());
        let unjudged = revisions.filter(|_| self.foreseen.options.wait == Some(false));
        let key = |listing: &Listing| ReleaseKey { release: listing.release.clone(), revision: listing.number };
        self.engine.complete_record(self.roster, unjudged.map(key).collect()).await;
        self.roster.activity = Activity::Applying;
        Ok(Finish::Applied)
    }

    async fn gate(&mut self, is_rollback: bool) -> Result<Finish, EngineError> {
        let undone = self.deliveries.last().and_then(Delivery::undone).filter(|_| is_rollback);
        match undone {
            Some((bad_configs, since)) => self.engine.prove_restored(&bad_configs, since, self.roster).await,
            None if self.roster.run.trackers().is_empty() => Ok(Finish::Applied),
            None => self.engine.watch(self.roster).await,
        }
    }

    fn tell_of_rest(&self, legs: impl Iterator<Item = Leg>) {
        let name = |leg| match leg {
            Leg::Release(part) => Some(part.prospect.id().to_string()),
            Leg::Manifests(_) => Some("the other manifests".into()),
            Leg::Tests(_) => Some("the tests".into()),
            Leg::FollowUps | Leg::Gate | Leg::Complete => None,
        };
        let names: Vec<_> = legs.filter_map(name).collect();
        if !names.is_empty() {
            self.cluster.events().progress(format!("Not deployed: {}.", names.join(", ")));
        }
    }
}

fn legs(parts: Vec<Part>, manifests: Vec<Manifest>, waits: bool) -> Vec<Leg> {
    let is_test = |manifest: &Manifest| Timing::of(&manifest.object).is_some_and(|timing| !timing.is_ever_deployed());
    let (tests, manifests): (Vec<_>, Vec<_>) = manifests.into_iter().partition(is_test);
    let (later, earlier): (Vec<_>, Vec<_>) =
        parts.into_iter().partition(|part| part.prospect.release.follows_manifests);
    let releases = |parts: Vec<Part>| parts.into_iter().map(|part| Leg::Release(part.into()));

    let mut legs = Vec::from_iter(releases(earlier));
    legs.extend((!manifests.is_empty()).then_some(Leg::Manifests(manifests)));
    legs.extend(releases(later));
    legs.push(Leg::FollowUps);
    if !tests.is_empty() {
        legs.extend([Leg::Gate, Leg::Tests(tests)]);
    }
    legs.push(Leg::Complete);
    legs.extend(waits.then_some(Leg::Gate));
    legs
}
