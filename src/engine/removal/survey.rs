//! Makes a removal with the cluster's help. This changes nothing.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::try_join_all;
use kube::api::DeleteParams;

use super::{contents::Reader, neighbours};
use crate::{
    cluster::{Cluster, Error, Request},
    engine::error::EngineError,
    model::{ApiKind, Kind, ObjectId, Reason},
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
    if at_risk.is_empty() {
        let surroundings = Surroundings::default();
        return Ok((Removal::plan(candidates, &surroundings, terms), surroundings));
    }
    let forbidden =
        check_right_to_delete(cluster, at_risk.iter().map(|candidate| (&candidate.kind, &candidate.id))).await?;
    let changes = run.map_or(&[][..], |run| &run.changes);
    let lasting: Vec<_> = changes.iter().filter(|change| !change.is_invalid && !change.slot.is_hook).collect();
    let neighbours = neighbours::read(cluster, &at_risk, terms.purpose, &lasting).await?;
    let mut surroundings = Surroundings { neighbours, ..Surroundings::default() };

    let mut reader = Reader { cluster, terms: &terms, surroundings: &mut surroundings };
    reader.read_owned(&at_risk).await?;
    // A definition that stays may have resources that need an operator which would go.
    let definitions = spared.iter().filter(|candidate| candidate.id.is(Kind::CustomResourceDefinition));
    for candidate in at_risk.iter().chain(definitions) {
        reader.read_held(candidate).await;
    }
    reader.add_if_owned(changes.iter().filter_map(|change| Some(&change.before.as_ref()?.object)));
    reader.add_if_owned(candidates.iter().map(|candidate| &candidate.live));

    for candidate in &mut candidates {
        let scope = (candidate.kind.clone(), candidate.id.namespace.clone());
        candidate.forbidden = forbidden.get(&scope).map(|(_, words)| words.clone());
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

/// A kind in a namespace, which is what a permission is usually given for.
type Scope = (Arc<ApiKind>, Option<String>);

/// Asks the server about one object of each kind and namespace. Returns that one and the server's words where it says no.
pub async fn check_right_to_delete<'a>(
    cluster: &Cluster,
    objects: impl Iterator<Item = (&'a Arc<ApiKind>, &'a ObjectId)>,
) -> Result<BTreeMap<Scope, (ObjectId, String)>, Error> {
    let samples: BTreeMap<Scope, _> = objects.map(|(kind, id)| ((kind.clone(), id.namespace.clone()), id)).collect();
    let ask = async |(scope, id): (Scope, &ObjectId)| {
        let request = Request::delete(&scope.0, id, &DeleteParams::background().dry_run())?;
        // The permission is checked before the object is looked for, and its kind may be yet to come.
        let is_expected = |error: &Error| error.any_code() == Some(404) || error.is(Reason::WebhookDown);
        match cluster.send_expecting(request, is_expected).await {
            Err(error) if error.is(Reason::MissingPermission) => Ok(Some((scope, (id.clone(), error.to_string())))),
            Err(error) if error.any_code().is_none() => Err(error),
            _ => Ok(None),
        }
    };
    Ok(try_join_all(samples.into_iter().map(ask)).await?.into_iter().flatten().collect())
}
