//! Keeps an app's inventory and revisions in step with a run.

use std::time::Duration;

use futures::future::join;
use tokio::time::Instant;

use super::{error::EngineError, removal::Deletions, roster::Roster, stages, writer::Writer};
use crate::{
    cluster::Cluster,
    history::{AppError, AppStore, PackedRelease, RevisionKey},
    model::{
        Kind,
        app::{App, Judged, Release, Revision, Rollback},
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
}

/// What a new revision is.
pub enum Purport<'a> {
    /// With the Skaffold modules and profiles, in words.
    Deploy {
        selection: &'a str,
    },
    Rollback(Rollback, Release),
}

impl AppRun {
    /// Adds the revision and widens the inventory. Nothing may be applied before this.
    pub async fn begin(
        cluster: &Cluster,
        mut store: AppStore,
        plan: &mut Plan,
        purport: Purport<'_>,
    ) -> Result<Self, EngineError> {
        create_home(cluster, plan, &store.id.namespace).await?;
        let objects = std::mem::take(&mut plan.release);
        let new_revision = |release| Revision::new(plan.options.run.to_string(), cluster.now(), release);
        let (mut revision, packed, selection) = match purport {
            Purport::Deploy { selection } => {
                let packed = PackedRelease::new(&store.id, &objects);
                (new_revision(packed.release.clone()), Some(packed), Some(selection))
            }
            Purport::Rollback(rollback, release) => {
                (Revision { rollback: Some(rollback), ..new_revision(release) }, None, None)
            }
        };
        revision.irreversible = irreversible_jobs(plan, |_| true);

        let earlier = store.app.revisions.clone();
        let claims: Vec<_> = plan.changes.iter().filter_map(Change::claim).collect();
        let add = |app: &mut App| {
            let number = app.add(&revision);
            app.widen(&claims, number, selection);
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
        Ok(Self { store, earlier, revision, tidied })
    }

    pub fn key(&self) -> RevisionKey {
        RevisionKey { app: self.store.id.name.clone(), number: self.revision.number }
    }

    pub fn app(&self) -> &App {
        &self.store.app
    }

    /// The revision that was the current one before this.
    pub fn previous(&self) -> Option<&Revision> {
        self.app().revision(self.revision.number - 1)
    }

    /// Fails if a later run has begun, or the app has been deleted.
    pub async fn check_not_overtaken(&self, cluster: &Cluster) -> Result<(), EngineError> {
        let app = AppStore::read(cluster, &self.store.id).await?.app;
        if app.is_at(&self.revision) { Ok(()) } else { Err(EngineError::overtaken(&app)) }
    }

    /// Notes the verdict, and what the run has applied and found gone.
    pub async fn conclude(&mut self, cluster: &Cluster, plan: &Plan, roster: &Roster, verdict: Judged) {
        let is_applied = |change: &Change| roster.member(&change.id).uid.is_some();
        let pin = |change: &Change| Some((change.claim()?, roster.member(&change.id).uid.clone()?));
        let applied: Vec<_> = plan.changes.iter().filter_map(pin).collect();
        let unstarted = irreversible_jobs(plan, |job| !is_applied(job));
        let (own, tidied) = (self.revision.clone(), std::mem::take(&mut self.tidied));
        let conclude = |app: &mut App| {
            app.pin(&own, &applied);
            app.discarded.retain(|name| !tidied.contains(name));
            if let Some(revision) = app.find(&own) {
                revision.is_applying = false;
                revision.irreversible.retain(|job| !unstarted.contains(job));
                revision.judge(verdict);
            }
        };
        self.save(cluster, &roster.deletions, conclude).await;
    }

    /// Strikes off what has been deleted since.
    pub async fn narrow(&mut self, cluster: &Cluster, deletions: &Deletions) {
        self.save(cluster, deletions, |_| {}).await;
    }

    /// Adds a revision that says that the previous release is back, or is meant to be.
    pub async fn note_undone(&mut self, cluster: &Cluster, deletions: &Deletions, rollback: Rollback, verdict: Judged) {
        let Some(previous) = self.previous().cloned() else { return self.narrow(cluster, deletions).await };
        // Only what the run changed has been restored, which makes no more of the earlier release than it was.
        let verdict = if verdict == Judged::Stable { previous.verdict } else { verdict };
        let revision = Revision {
            verdict,
            is_applying: false,
            rollback: Some(rollback),
            ..Revision::new(self.revision.run_id.clone(), cluster.now(), previous.release)
        };
        // This run has ended, and is all that has claimed what it created.
        let failed = self.revision.clone();
        self.earlier.push(Revision { is_applying: false, ..failed.clone() });
        let add = |app: &mut App| {
            if app.is_at(&failed) {
                app.add(&revision);
            }
        };
        self.save(cluster, deletions, add).await;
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
