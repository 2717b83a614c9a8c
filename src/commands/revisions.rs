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
    let title = format!("revision {} of {}", revision.number, store.id);
    // A rollback's record does not know of the pods that it had to replace, nor of what it had to delete.
    let by_record =
        revision.rollback.as_ref().is_none_or(|rollback| !rollback.is_automatic && revision.verdict == Judged::Stable);
    if let Some(run) = revision.run_id.parse::<RunId>().ok().filter(|_| by_record) {
        let record = Record::read(finder.cluster, namespace, &run).await?;
        if record.notes.revision == Some(RevisionKey { app: store.id.name.clone(), number: revision.number }) {
            finder.roster.run.set_id(run.to_string());
            finder.by_record(record, &run).await?;
            return Ok(Some(run));
        }
    }
    // Its objects may be healthy just because it was never applied, so they alone cannot prove it.
    match (revision.verdict, &revision.rollback) {
        (Judged::Stable, _) => {}
        (Judged::Failed, _) => {
            return Err(Stop::failed(format!("{title} has failed; see: {}", store.id.command("history"))));
        }
        (Judged::Unjudged, Some(_)) => {
            let command = store.id.command("rollback");
            return Err(Stop::cluster_error(format!(
                "{title} is a rollback that has not been proved; unless it is still at work, run: {command}"
            )));
        }
        (Judged::Unjudged, None) => {
            return Err(Stop::cluster_error(format!(
                "{title} has no run record: its deploy was stopped, has only just begun, or is over a week old"
            )));
        }
    }
    let objects = store.read_release(finder.cluster, revision).await?;
    objects.iter().for_each(|object| finder.cluster.events().saw(object));
    let origin = Origin::whole(format!("revision {}", revision.number));
    let manifests = objects.into_iter().map(|object| Manifest { origin: origin.clone(), object }).collect();
    finder.by_manifest(&Namespaces { default: namespace.clone(), explicit: false }, manifests).await?;
    Ok(None)
}

/// Returns the app as it then is. A deadline says only that this command had too little time.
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
