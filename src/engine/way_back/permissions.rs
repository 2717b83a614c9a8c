//! Finds out beforehand whether the account could undo a run.

use k8s_openapi::api::core::v1::Pod;

use crate::{
    cluster::{Cluster, Error},
    engine::removal,
    model::{ApiKind, Kind, ObjectId},
    plan::{
        Change, Operation, Plan,
        removal::{Candidate, Purpose, Terms},
    },
};

/// The first thing that undoing this run could have to delete and may not, with the server's words.
pub async fn check_right_to_undo(cluster: &Cluster, run: &Plan) -> Result<Option<(String, String)>, Error> {
    let terms = Terms::new(Purpose::GoBack, run.options.app.clone(), &[]);
    let would_go = |change: &&Change| {
        let as_created = || Candidate::new(change.kind.clone(), &change.manifest.unpack(), None);
        change.operation == Operation::Create && as_created().own_reason_to_stay(&terms).is_none()
    };
    let created = run.changes.iter().filter(would_go).map(|change| (&change.kind, &change.id));

    let pod_kind = ApiKind::of::<Pod>();
    let changed_sets = run.changes.iter().filter(|change| change.id.is(Kind::StatefulSet) && change.gets_new_values());
    let with_pods = changed_sets.map(|change| &change.id).chain(run.readers.iter().map(|reader| &reader.workload));
    let pods: Vec<_> = with_pods.map(|id| pod_kind.id(id.namespace.as_deref(), "any")).collect();

    let forbidden =
        removal::check_right_to_delete(cluster, created.chain(pods.iter().map(|pod| (&pod_kind, pod)))).await?;
    let name = |id: ObjectId| if pods.contains(&id) { "a broken pod".into() } else { id.to_string() };
    Ok(forbidden.into_values().next().map(|(id, words)| (name(id), words)))
}
