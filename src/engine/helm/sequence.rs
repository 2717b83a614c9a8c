//! Runs Helm for each release and applies the other manifests, in their order, and then gates them all together.
//!
//! No part waits for the one before unless it asks to, since an app may be listed before the database that it needs.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;

use super::{
    helm_run::HelmRun,
    objects,
    release_plan::{Intent, ReleasePlan},
    undo::Undone,
};
use crate::{
    engine::{
        ending::Finish,
        endpoints,
        error::EngineError,
        follow_ups,
        planning::make_plan,
        recorder::Recording,
        roster::{Handling, Member, Roster},
        run::Engine,
    },
    history::{
        self, Record, ReleaseKey, RunNotes, Underway,
        helm::{HelmRevision, Listing},
    },
    model::{Activity, Applied, Event, Finding, Manifest, Pods, timing::Timing},
    plan::{Namespaces, Placed, Plan, PlanOptions},
};

pub struct Sequence<'a> {
    pub engine: &'a mut Engine,
    pub roster: &'a mut Roster,
    pub runs: &'a mut Vec<HelmRun>,
    /// The plan of all the objects, which is not run.
    pub foreseen: &'a Plan,
    pub namespaces: &'a Namespaces,
    /// Where the record goes.
    pub home: &'a str,
    /// Whether the run goes back on failure.
    pub rolls_back: bool,
    /// The plan of the other manifests, once it has begun.
    pub applied: Option<Plan>,
}

enum Part {
    Release(Box<ReleasePlan>),
    Manifests(Vec<Manifest>),
    FollowUps,
    Gate,
    Tests(Vec<Manifest>),
    /// The record no longer says that more is to come.
    Complete,
}

impl Sequence<'_> {
    pub async fn run(&mut self, releases: Vec<ReleasePlan>, manifests: Vec<Manifest>) -> Result<Finish, EngineError> {
        let (cluster, home, run) = (self.engine.cluster.clone(), self.home, &self.foreseen.options.run);
        self.engine.expect_releases(Some((home, run)));
        let parts = in_order(releases, manifests, self.foreseen.options.wait != Some(false));
        tokio::select! {
            finish = self.run_parts(parts) => finish,
            never = history::keep_pulse(&cluster, home, run) => match never {},
        }
    }

    async fn run_parts(&mut self, parts: Vec<Part>) -> Result<Finish, EngineError> {
        let (began, mut finish, mut parts) = (self.engine.cluster.now(), Finish::Applied, parts.into_iter());
        while let Some(part) = parts.next() {
            let outcome = match part {
                Part::Release(plan) => self.release(*plan).await,
                Part::Manifests(manifests) => self.apply(manifests).await,
                Part::FollowUps => self.follow_up(began).await,
                Part::Gate => self.gate().await,
                Part::Tests(tests) => self.test(tests).await,
                Part::Complete => Ok(self.complete().await),
            };
            if !outcome.as_ref().is_ok_and(Finish::is_pass) {
                self.tell_of_rest(parts);
                return outcome.map_err(|error| if self.has_changed_any() { error.midway() } else { error });
            }
            finish = outcome?;
        }
        Ok(finish)
    }

    fn has_changed_any(&self) -> bool {
        self.applied.is_some() || self.runs.iter().any(|run| run.stored.is_some())
    }

    async fn release(&mut self, mut plan: ReleasePlan) -> Result<Finish, EngineError> {
        if matches!(plan.intent, Intent::Deploy(None)) && self.has_changed_any() {
            plan = self.look_again(plan).await?;
        }
        if let Intent::Leave { installed, .. } = &plan.intent {
            return self.take_as_it_is(installed, &plan.history.namespace).await;
        }
        self.announce(&plan);
        // `rollcheck helm` has only one release, which is gated at the end anyway.
        let is_from_config = plan.release.origin.is_some();
        let is_awaited = is_from_config && !plan.line.wait_flags(plan.line.rolls_back()).is_empty();
        let finish = self.engine.run_helm(plan, self.rolls_back, self.runs, self.roster).await?;
        if is_awaited && finish.is_pass() { self.gate().await } else { Ok(finish) }
    }

    /// For a release whose kinds an earlier part has only now defined.
    async fn look_again(&self, earlier: ReleasePlan) -> Result<ReleasePlan, EngineError> {
        let cluster = &self.engine.cluster;
        let mut plan = ReleasePlan::of(cluster, &earlier.helm, earlier.release).await?;
        earlier.edit.into_iter().for_each(|edit| plan.post_render(edit));
        let weighed =
            plan.findings(cluster).await?.into_iter().map(|finding| self.foreseen.options.strictness.weigh(finding));
        let refusals: Vec<_> = weighed.filter(Finding::is_refusal).map(|refusal| refusal.to_error()).collect();
        if refusals.is_empty() { Ok(plan) } else { Err(EngineError::Input(refusals)) }
    }

    fn announce(&self, plan: &ReleasePlan) {
        let release = plan.release.name().map_or("a new release".into(), |_| plan.id().to_string());
        let deed = match plan.target() {
            Some(target) => format!("rolls {release} back to revision {target}"),
            None => format!("{}s {release}", plan.action()),
        };
        let (run, namespace, cluster) =
            (self.foreseen.options.run.clone(), plan.history.namespace.clone(), &self.engine.cluster);
        cluster.events().send(Event::Releasing { run, deed, namespace, context: cluster.context().map(Into::into) });
    }

    /// Has the gate judge a release that is left alone. An object that has gone fails it, unless that is a Job or a
    /// Pod.
    async fn take_as_it_is(&mut self, installed: &HelmRevision, namespace: &str) -> Result<Finish, EngineError> {
        let cluster = &self.engine.cluster.clone();
        let placed = objects::placed_of(cluster, installed, namespace).await?;
        let live = objects::read_live(cluster, &placed).await?;
        for Placed { id, kind, manifest, .. } in placed {
            match live.get(&id).map(|live| live.unpack()) {
                Some(live) => self.roster.follow(&id, &kind, Applied::nothing(&live, cluster.now()), live),
                None if id.known_kind().facts().pods == Pods::Once => continue,
                None => {
                    self.roster.enlist(Member::new(id.clone(), kind, None, Handling::Found));
                    self.roster.track(&id, Some(Applied::nothing(&manifest.unpack(), cluster.now())));
                    self.roster.note_gone_unseen(&id);
                }
            }
            self.engine.add_to_record(id);
        }
        Ok(Finish::Applied)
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
        endpoints::wait_for_old_pods_to_leave(&self.engine.cluster, self.roster).await?;
        self.run_plan(&plan).await
    }

    /// The manifests are planned anew, since Helm may have changed what they meet. The doubts about them have been
    /// raised.
    async fn plan(&self, manifests: Vec<Manifest>) -> Result<Plan, EngineError> {
        let options = PlanOptions { wait: Some(false), of_helm: BTreeSet::new(), ..self.foreseen.options.clone() };
        let namespaces = Namespaces::defaulting_to(&self.namespaces.default);
        let plan = make_plan(&self.engine.cluster, manifests, &namespaces, &options).await?;
        // Only the plan of all the objects can judge links, since a later release may bring their ends.
        let refusals = plan.findings.iter().filter(|finding| finding.is_refusal() && !finding.concern.is_about_link());
        let errors: Vec<_> = plan.errors.iter().cloned().chain(refusals.map(Finding::to_error)).collect();
        if errors.is_empty() { Ok(plan) } else { Err(EngineError::Input(errors)) }
    }

    async fn run_plan(&mut self, plan: &Plan) -> Result<Finish, EngineError> {
        let has_changed_any = self.has_changed_any();
        self.roster.announce(&self.engine.cluster, plan);
        let record = Record::read(&self.engine.cluster, self.home, &plan.options.run).await;
        let notes = RunNotes { underway: Some(Underway::Working), ..RunNotes::default() };
        let finish = self.engine.run(plan, Some(Recording { record, notes }), self.roster).await;
        self.roster.is_old_version_untouched &= !has_changed_any;
        finish
    }

    /// Carries out the follow-ups for Helm's objects. Those for the other manifests have run with their own plan.
    async fn follow_up(&mut self, began: Timestamp) -> Result<Finish, EngineError> {
        let own: HashSet<_> =
            self.foreseen.changes.iter().filter(|change| !change.applied_by_helm).map(|change| &change.id).collect();
        let due = self.foreseen.follow_ups.iter().filter(|follow_up| !own.contains(&follow_up.id));
        follow_ups::carry_out(&self.engine.cluster, due.clone(), began, self.roster).await?;
        for follow_up in due.filter(|follow_up| self.roster.applied(&follow_up.id).is_some()) {
            self.engine.add_to_record(follow_up.id.clone());
        }
        Ok(Finish::Applied)
    }

    async fn complete(&mut self) -> Finish {
        let stored = self.runs.iter().filter_map(|run| run.stored.as_ref());
        // A run that does not wait leaves the verdict on its revisions to `status`.
        let unjudged = stored.filter(|_| self.foreseen.options.wait == Some(false));
        let key = |listing: &Listing| ReleaseKey { release: listing.release.clone(), revision: listing.number };
        self.engine.complete_record(self.roster, unjudged.map(key).collect()).await;
        self.roster.activity = Activity::Applying;
        Finish::Applied
    }

    async fn gate(&mut self) -> Result<Finish, EngineError> {
        match Undone::by(self.runs) {
            Some(undone) => self.engine.prove_restored(&undone, self.roster).await,
            None if self.roster.run.trackers().is_empty() => Ok(Finish::Applied),
            None => self.engine.watch(self.roster).await,
        }
    }

    fn tell_of_rest(&self, parts: impl Iterator<Item = Part>) {
        let name = |part| match part {
            Part::Release(plan) => Some(plan.id().to_string()),
            Part::Manifests(_) => Some("the other manifests".into()),
            Part::Tests(_) => Some("the tests".into()),
            Part::FollowUps | Part::Gate | Part::Complete => None,
        };
        let names: Vec<_> = parts.filter_map(name).collect();
        if !names.is_empty() {
            self.engine.cluster.events().progress(format!("Not deployed: {}.", names.join(", ")));
        }
    }
}

fn in_order(releases: Vec<ReleasePlan>, manifests: Vec<Manifest>, waits: bool) -> Vec<Part> {
    let is_test = |manifest: &Manifest| Timing::of(&manifest.object).is_some_and(|timing| !timing.is_ever_deployed());
    let (tests, manifests): (Vec<_>, Vec<_>) = manifests.into_iter().partition(is_test);
    let (later, earlier): (Vec<_>, Vec<_>) = releases.into_iter().partition(|plan| plan.release.follows_manifests);
    let parts_of = |releases: Vec<ReleasePlan>| releases.into_iter().map(|plan| Part::Release(plan.into()));

    let mut parts = Vec::from_iter(parts_of(earlier));
    parts.extend((!manifests.is_empty()).then_some(Part::Manifests(manifests)));
    parts.extend(parts_of(later));
    parts.push(Part::FollowUps);
    if !tests.is_empty() {
        parts.extend([Part::Gate, Part::Tests(tests)]);
    }
    parts.push(Part::Complete);
    parts.extend(waits.then_some(Part::Gate));
    parts
}
