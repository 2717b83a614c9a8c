//! Keeps an app's inventory and revisions in step with a run.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use futures::future::join;
use tokio::time::Instant;

use super::{
    error::EngineError,
    removal::Deletions,
    roster::{Handling, Member, Roster},
    stages,
    tenure::Tenure,
    writer::Writer,
};
use crate::{
    cluster::Cluster,
    history::{AppError, AppStore, PackedRelease, RevisionKey},
    model::{
        Identity, Kind,
        app::{App, BadConfig, Choice, Judged, Revision, Rollback, StoredRelease},
    },
    plan::{Change, Operation, Plan, way_back},
};

/// The app gets this long to take in how a run has ended, even at the deadline.
const LAST_WRITE: Duration = Duration::from_secs(3);

pub struct AppRun {
    store: AppStore,
    /// The revisions as the run found them, before it looked at any object.
    earlier: Vec<Revision>,
    pub revision: Revision,
    /// The Secrets of dropped revisions that it has deleted.
    tidied: Vec<String>,
    /// For each object that it has changed, the revision that did so before.
    changed_before: HashMap<Identity, Option<u64>>,
}

/// What makes a new revision.
pub enum RevisionSource<'a> {
    Deploy { choice: &'a Choice },
    Rollback { rollback: Rollback, release: StoredRelease, given_back: &'a HashSet<Identity> },
}

impl AppRun {
    /// Adds the revision and widens the inventory. Nothing may be applied before this.
    pub async fn begin(
        cluster: &Cluster,
        mut store: AppStore,
        plan: &mut Plan,
        source: RevisionSource<'_>,
    ) -> Result<Self, EngineError> {
        create_home(cluster, plan, &store.id.namespace).await?;
        let objects = std::mem::take(&mut plan.release);
        let new_revision = |release| Revision::new(plan.options.run.to_string(), cluster.now(), release);
        let (mut revision, packed, choice, given_back) = match source {
            RevisionSource::Deploy { choice } => {
                let packed = PackedRelease::new(&store.id, &objects);
                (new_revision(packed.release.clone()), Some(packed), Some(choice), &HashSet::new())
            }
            RevisionSource::Rollback { rollback, release, given_back } => {
                (Revision { rollback: Some(rollback), ..new_revision(release) }, None, None, given_back)
            }
        };
        revision.irreversible = irreversible_jobs(plan, |_| true);

        let earlier = store.app.revisions.clone();
        let additions: Vec<_> = plan.changes.iter().filter_map(Change::addition).collect();
        let add = |app: &mut App| {
            let number = app.add(&revision);
            app.widen(&additions, number, choice);
            app.listed_among(given_back).for_each(|listed| listed.given_back = true);
            number
        };
        revision.number = store.update(cluster, add).await?;
        let writing = async {
            match &packed {
                Some(packed) => store.write_release(cluster, packed).await,
                None => Ok(()),
            }
        };
        let (written, tidied) = join(writing, store.delete_discarded(cluster)).await;
        written?;
        Ok(Self { store, earlier, revision, tidied, changed_before: HashMap::new() })
    }

    pub fn key(&self) -> RevisionKey {
        RevisionKey { app: self.store.id.name.clone(), number: self.revision.number }
    }

    pub fn app(&self) -> &App {
        &self.store.app
    }

    pub fn tenure(&self) -> Tenure {
        Tenure::Revision(self.store.id.clone(), self.revision.clone().into())
    }

    /// The revision that was the current one before this.
    pub fn previous(&self) -> Option<&Revision> {
        self.app().revision(self.revision.number - 1)
    }

    /// Notes the verdict, and what the run has applied and found gone.
    pub async fn conclude(&mut self, cluster: &Cluster, plan: &Plan, roster: &Roster, verdict: Judged) {
        let pin = |change: &Change| Some((change.addition()?, roster.find(&change.id)?.uid.clone()?));
        let applied: Vec<_> = plan.changes.iter().filter_map(pin).collect();
        let unstarted =
            irreversible_jobs(plan, |job| roster.find(&job.id).is_some_and(|job| job.handling == Handling::Withheld));
        let changed = with_new_body(roster);
        let as_before = self.store.app.listed_among(&changed).map(|listed| (listed.identity.clone(), listed.changed));
        self.changed_before = as_before.collect();
        let (own, tidied) = (self.revision.clone(), std::mem::take(&mut self.tidied));
        let conclude = |app: &mut App| {
            app.pin(&own, &applied);
            app.listed_among(&changed).for_each(|listed| listed.changed = listed.changed.max(Some(own.number)));
            app.discarded.retain(|name| !tidied.contains(name));
            if let Some(revision) = app.find(&own) {
                revision.is_applying = false;
                revision.irreversible.retain(|job| !unstarted.contains(job));
                // The run has seen more than a `status` beside it could.
                if verdict != Judged::Unjudged {
                    revision.verdict = verdict;
                }
            }
        };
        self.save(cluster, &roster.deletions, conclude).await;
    }

    /// Strikes off what has been deleted since.
    pub async fn narrow(&mut self, cluster: &Cluster, deletions: &Deletions) {
        self.save(cluster, deletions, |_| {}).await;
    }

    /// For a run that has failed: adds a revision with the previous release, which is the run's own from then on. If it is
    /// killed on the way back, `rollback` goes on from there.
    pub async fn begin_undo(&mut self, cluster: &Cluster, bad_configs: Vec<BadConfig>) {
        let failed = Revision { is_applying: false, ..self.revision.clone() };
        // It has ended, so what it has created can be struck off.
        self.earlier.push(failed.clone());
        let Some(previous) = self.previous().cloned() else { return };
        let rollback = Some(Rollback { to: previous.number, since: failed.at, is_automatic: true, bad_configs });
        let revision = Revision { rollback, ..Revision::new(failed.run_id.clone(), cluster.now(), previous.release) };
        let add = |app: &mut App| {
            // A webhook or a quota of the bad release, which has gone by now, may have kept this from being written.
            end_revision(app, &failed, Judged::Failed);
            (app.is_at(&failed) || app.is_at(&revision)).then(|| app.add(&revision))
        };
        match self.store.update(&cluster.until(Instant::now() + LAST_WRITE), add).await {
            Ok(Some(number)) => self.revision = Revision { number, ..revision },
            // It has been overtaken, which its tenure will show.
            Ok(None) => {}
            Err(error) => cluster.events().warn(format!("the rollback is not recorded: {error}")),
        }
    }

    /// A way back that has succeeded gets the verdict of the revision that it went back to. It has restored only what
    /// the run changed, and so proves no more than that one did.
    pub async fn end_undo(&mut self, cluster: &Cluster, deletions: &Deletions, is_back: bool) {
        let own = self.revision.clone();
        let restored = own.rollback.as_ref().and_then(|rollback| self.app().revision(rollback.to));
        let verdict = restored.filter(|_| is_back).map_or(Judged::Failed, |restored| restored.verdict);
        let undone = if is_back { std::mem::take(&mut self.changed_before) } else { HashMap::new() };
        let end = |app: &mut App| {
            end_revision(app, &own, verdict);
            for listed in app.inventory.iter_mut().filter(|listed| listed.changed <= Some(own.number)) {
                listed.changed = undone.get(&listed.identity).copied().unwrap_or(listed.changed);
            }
        };
        self.save(cluster, deletions, end).await;
    }

    /// The inventory already lists all that it must, so a failure here loses nothing.
    async fn save(&mut self, cluster: &Cluster, deletions: &Deletions, change: impl Fn(&mut App)) {
        let cluster = cluster.until(Instant::now() + LAST_WRITE);
        let change = |app: &mut App| {
            change(app);
            app.narrow(deletions.struck(), &self.earlier);
        };
        if let Err(error) = self.store.update(&cluster, change).await {
            warn_of_unmarked(&cluster, self.revision.number, &error);
        }
    }
}

pub fn warn_of_unmarked(cluster: &Cluster, number: u64, error: &AppError) {
    cluster.events().warn(format!("how revision {number} has ended is not recorded: {error}"));
}

fn end_revision(app: &mut App, own: &Revision, verdict: Judged) {
    if let Some(revision) = app.find(own) {
        revision.verdict = verdict;
        revision.is_applying = false;
    }
}

/// The objects of which the run has changed more than the metadata.
fn with_new_body(roster: &Roster) -> HashSet<Identity> {
    let has_new_body = |member: &&Member| matches!(member.handling, Handling::Applied { has_new_body: true, .. });
    roster.members().iter().filter(has_new_body).map(|member| Identity::from(&member.id)).collect()
}

fn irreversible_jobs(plan: &Plan, counts: impl Fn(&Change) -> bool) -> Vec<String> {
    let jobs = plan.changes.iter().filter(|change| way_back::is_irreversible(change) && counts(change));
    jobs.map(|job| job.id.to_string()).collect()
}

/// The history needs its namespace, if the run is to create that.
async fn create_home(cluster: &Cluster, plan: &Plan, namespace: &str) -> Result<(), EngineError> {
    let is_new_home = |change: &Change| {
        change.id.is(Kind::Namespace) && change.id.name == namespace && change.operation == Operation::Create
    };
    let stage = Vec::from_iter(plan.changes.iter().position(is_new_home));
    stages::apply_stages(Writer { cluster, plan }, &[stage], |_, result| result.map(drop)).await
}
