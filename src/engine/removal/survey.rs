//! Makes a removal with the cluster's help. This changes nothing.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::try_join_all;
use kube::api::DeleteParams;

use super::{contents::Reader, neighbours};
use crate::{
    cluster::{Cluster, Error, Request},
    engine::error::EngineError,
    model::{ApiKind, Kind, ObjectId, Reason, items},
    plan::{
        Plan,
        removal::{Candidate, Removal, Stay, Surroundings, Terms},
    },
};

/// `run` is the plan beside which they are deleted. Also returns what it has read around them.
pub async fn plan(
    cluster: &Cluster,
    mut candidates: Vec<Candidate>,
    terms: Terms,
    run: Option<&Plan>,
) -> Result<(Removal, Surroundings), EngineError> {
    let (at_risk, spared): (Vec<_>, Vec<_>) =
        candidates.iter().partition(|candidate| candidate.own_reason_to_stay(&terms).is_none());
    let mut surroundings = Surroundings::default();
    if at_risk.is_empty() {
        return Ok((Removal::plan(candidates, &surroundings, terms), surroundings));
    }
    let forbidden =
        check_right_to_delete(cluster, at_risk.iter().map(|candidate| (&candidate.kind, &candidate.id))).await?;
    let changes = run.iter().flat_map(|run| &run.changes);
    let lasting: Vec<_> = changes.clone().filter(|change| !change.is_invalid && !change.slot.is_hook).collect();
    surroundings.neighbours = neighbours::read(cluster, &at_risk, terms.purpose, &lasting).await?;

    let mut reader = Reader { cluster, terms: &terms, surroundings: &mut surroundings };
    reader.read_owned(&at_risk).await?;
    // A definition that stays may have resources that need an operator which would go.
    let definitions = spared.iter().filter(|candidate| candidate.id.is(Kind::CustomResourceDefinition));
    for candidate in at_risk.iter().chain(definitions) {
        reader.read_held(candidate).await;
    }
    let at_hand = changes
        .filter_map(|change| Some(&change.before.as_ref()?.object))
        .chain(candidates.iter().map(|candidate| &candidate.live));
    for object in
        at_hand.map(|object| object.unpack()).filter(|object| !items(object, "/metadata/ownerReferences").is_empty())
    {
        reader.add(&object);
    }

    for candidate in &mut candidates {
        let shelf = (candidate.kind.clone(), candidate.id.namespace.clone());
        candidate.forbidden = forbidden.get(&shelf).map(|(_, words)| words.clone());
    }
    let removal = Removal::plan(candidates, &surroundings, terms);
    let unseen = |candidate: &Candidate| Some((candidate.id.clone(), surroundings.unseen.get(&candidate.id)?));
    if let Some((id, error)) = removal.going().find_map(unseen) {
        cluster.events().warn(format!("what {id} takes with it is not known in full: {error}"));
    }
    Ok((removal, surroundings))
}

/// Fails if the account may not delete something that is to go.
pub fn require_permission(removal: &Removal) -> Result<(), EngineError> {
    for (candidate, stay) in removal.staying() {
        if let Stay::Forbidden(words) = stay {
            return Err(EngineError::MayNotDelete { id: candidate.id.clone().into(), words: words.clone() });
        }
    }
    Ok(())
}

type Shelf = (Arc<ApiKind>, Option<String>);

/// Asks the server about one object of each kind and namespace. Returns that one and the server's words where it says no.
pub async fn check_right_to_delete<'a>(
    cluster: &Cluster,
    objects: impl Iterator<Item = (&'a Arc<ApiKind>, &'a ObjectId)>,
) -> Result<BTreeMap<Shelf, (ObjectId, String)>, Error> {
    let samples: BTreeMap<Shelf, _> = objects.map(|(kind, id)| ((kind.clone(), id.namespace.clone()), id)).collect();
    let ask = async |(shelf, id): (Shelf, &ObjectId)| {
        let request = Request::delete(&shelf.0, id, &DeleteParams::background().dry_run())?;
        // The permission is checked before the object is looked for, and its kind may be yet to come.
        match cluster
            .send_expecting(request, |error| error.any_code() == Some(404) || error.is(Reason::WebhookDown))
            .await
        {
            Err(error) if error.is(Reason::MissingPermission) => Ok(Some((shelf, (id.clone(), error.to_string())))),
            Err(error) if error.any_code().is_none() => Err(error),
            _ => Ok(None),
        }
    };
    Ok(try_join_all(samples.into_iter().map(ask)).await?.into_iter().flatten().collect())
}
