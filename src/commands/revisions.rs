//! What `status` does for an app: finds its current revision, and gives an unjudged one its verdict.

use super::{apps, selection::Finder, stop::Stop};
use crate::{
    cluster::Cluster,
    engine::warn_of_unmarked,
    history::{AppStore, Record, RevisionKey},
    model::{
        Manifest, Origin, RunId,
        app::{App, AppId, Judged, Revision},
    },
    plan::Namespaces,
    report::Verdict,
};

/// Tracks the current revision's objects. Returns its run, if that has a record to go by.
pub async fn find_current(finder: &mut Finder<'_>, store: &AppStore) -> Result<Option<RunId>, Stop> {
    let (revision, namespace) = (apps::current(store)?, &store.id.namespace);
    if let Some(run) = run_to_go_by(revision) {
        let record = Record::read(finder.cluster, namespace, &run).await?;
        if record.notes.revision == Some(RevisionKey { app: store.id.name.clone(), number: revision.number }) {
            finder.roster.run.set_id(run.to_string());
            finder.by_record(record, &run).await?;
            return Ok(Some(run));
        }
    }
    require_stable(revision, &store.id)?;
    let objects = store.read_release(finder.cluster, revision).await?;
    objects.iter().for_each(|object| finder.cluster.events().saw(object));
    let origin = Origin::whole(format!("revision {}", revision.number));
    let manifests = objects.into_iter().map(|object| Manifest { origin: origin.clone(), object }).collect();
    finder.by_manifest(&Namespaces::defaulting_to(namespace), manifests).await?;
    Ok(None)
}

/// The run whose record can prove the revision. A rollback's record does not know of the pods that it had to replace,
/// nor of what it had to delete, and an automatic one has only the failed run's.
fn run_to_go_by(revision: &Revision) -> Option<RunId> {
    match &revision.rollback {
        Some(rollback) if rollback.is_automatic || revision.verdict != Judged::Stable => None,
        _ => revision.run_id.parse().ok(),
    }
}

/// Without a record, a revision's objects cannot prove it: they may be healthy just because it was never applied.
fn require_stable(revision: &Revision, app: &AppId) -> Result<(), Stop> {
    let title = format!("revision {} of {app}", revision.number);
    match (revision.verdict, &revision.rollback) {
        (Judged::Stable, _) => Ok(()),
        (Judged::Failed, _) => Err(Stop::failed(format!("{title} has failed; see: {}", app.command("history")))),
        (Judged::Unjudged, Some(_)) => Err(Stop::cluster_error(format!(
            "{title} is a rollback that has not been proved; unless it is still at work, run: {}",
            app.command("rollback")
        ))),
        (Judged::Unjudged, None) => Err(Stop::cluster_error(format!(
            "{title} has no run record: its deploy was stopped, has only just begun, or is over a week old"
        ))),
    }
}

/// Gives the run's revision its verdict if it has none, and returns the app as it then is. A missed deadline is no
/// verdict, since it says only that this command had too little time.
pub async fn mark(cluster: &Cluster, id: &AppId, number: u64, run: &RunId, verdict: Verdict) -> Option<App> {
    let verdict = match verdict {
        Verdict::Stable => Judged::Stable,
        Verdict::Failed => Judged::Failed,
        _ => Judged::Unjudged,
    };
    let awaits_it = |revision: &Revision| {
        let is_the_runs = revision.number == number && revision.run_id == run.as_str() && revision.rollback.is_none();
        is_the_runs && revision.verdict == Judged::Unjudged
    };
    let mark = |app: &mut App| {
        app.revisions.iter_mut().filter(|revision| awaits_it(revision)).for_each(|revision| revision.verdict = verdict)
    };
    let marking = async {
        let mut store = AppStore::read(cluster, id).await?;
        if verdict != Judged::Unjudged && store.app.revisions.iter().any(awaits_it) {
            store.update(cluster, mark).await?;
        }
        Ok(store.app)
    };
    marking.await.inspect_err(|error| warn_of_unmarked(cluster, number, error)).ok()
}
