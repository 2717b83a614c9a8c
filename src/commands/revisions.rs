//! What `status` does for an app: finds its current revision, and gives an unjudged one its verdict.

use super::{apps, selection::Finder, stop::Stop};
use crate::{
    cluster::Cluster,
    engine::warn_of_unmarked,
    history::{AppStore, Record},
    model::{
        Manifest, Origin, RunId,
        app::{App, AppId, Judged},
    },
    plan::Namespaces,
    report::Verdict,
};

/// Tracks the current revision's objects. Returns its run, if that has a record to go by.
pub async fn find_current(finder: &mut Finder<'_>, store: &AppStore) -> Result<Option<RunId>, Stop> {
    let (revision, namespace) = (apps::current(store)?, &store.id.namespace);
    let is_automatic = revision.rollback.as_ref().is_some_and(|rollback| rollback.is_automatic);
    if let Some(run) = revision.run_id.parse::<RunId>().ok().filter(|_| !is_automatic) {
        let record = Record::read(finder.cluster, namespace, &run).await?;
        if record.notes.revision.as_ref().is_some_and(|key| key.app == store.id.name && key.number == revision.number) {
            finder.roster.run.set_id(run.to_string());
            finder.by_record(record, &run).await?;
            return Ok(Some(run));
        }
    }
    // Its objects may be healthy just because it was never applied, so they alone cannot prove it.
    let title = format!("revision {} of {}", revision.number, store.id);
    match revision.verdict {
        Judged::Failed => return Err(Stop::failed(format!("{title} has failed"))),
        Judged::Unjudged if !is_automatic => {
            return Err(Stop::cluster_error(format!(
                "{title} has no run record: its deploy was stopped, has only just begun, or is over a week old"
            )));
        }
        Judged::Stable | Judged::Unjudged => {}
    }
    let objects = store.read_release(finder.cluster, revision).await?;
    objects.iter().for_each(|object| finder.cluster.events().saw(object));
    let origin = Origin::whole(format!("revision {}", revision.number));
    let manifests = objects.into_iter().map(|object| Manifest { origin: origin.clone(), object }).collect();
    finder.by_manifest(&Namespaces { default: namespace.clone(), explicit: false }, manifests).await?;
    Ok(None)
}

/// Returns the app as it then is. A deadline says only that this command had too little time.
pub async fn mark(cluster: &Cluster, id: &AppId, number: u64, verdict: Verdict) -> Option<App> {
    let verdict = match verdict {
        Verdict::Stable => Judged::Stable,
        Verdict::Failed => Judged::Failed,
        _ => return None,
    };
    let marking = async {
        let mut store = AppStore::read(cluster, id).await?;
        if let Some(own) = store.app.revision(number).filter(|revision| revision.verdict == Judged::Unjudged).cloned() {
            store
                .update(cluster, |app| app.find(&own).into_iter().for_each(|revision| revision.judge(verdict)))
                .await?;
        }
        Ok(store.app)
    };
    marking.await.inspect_err(|error| warn_of_unmarked(cluster, number, error)).ok()
}
