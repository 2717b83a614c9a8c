//! Decides whether an app's own namespace goes with it.

use k8s_openapi::api::core::v1::Namespace;

use super::{contents, deletions::Deletions, survey};
use crate::{
    cluster::Cluster,
    engine::error::EngineError,
    model::{
        ApiKind, Concern, DeletionState, Identity,
        app::{AppId, Listed},
        is_terminating,
    },
    plan::removal::{Candidate, Removal, Stay, Terms},
};

/// For when the rest of the app has gone, or is due to. Nothing if the namespace is not the app's.
///
/// It goes by the namespace's mark, even if it is not `listed`: the inventory is inside it, and so is younger than it and
/// does not outlast it.
pub async fn plan_home(
    cluster: &Cluster,
    listed: Option<&Listed>,
    mut terms: Terms,
    deletions: &mut Deletions,
) -> Result<Option<Removal>, EngineError> {
    let Some(app) = terms.app.clone() else { return Ok(None) };
    let kind = ApiKind::of::<Namespace>();
    let id = kind.id(None, &app.namespace);
    let live = match cluster.get(&kind, &id).await {
        // An account that is confined to the namespace did not create it.
        Err(error) if error.code() == Some(403) && listed.is_none() => return Ok(None),
        live => live?.unwrap_or_default(),
    };
    let was_made_for_it = AppId::that_created(&live).as_ref() == Some(&app);
    if !was_made_for_it && AppId::of(&live).as_ref() != Some(&app) {
        deletions.note_absent(&Identity::from(&id));
        return Ok(None);
    }

    let rest = deletions.to_vec();
    let mut stay = None;
    if was_made_for_it && !terms.allows(Concern::DataLoss, &live) && !is_terminating(&live) {
        let due = rest.iter().filter(|deletion| deletion.state == DeletionState::Due);
        let going: Vec<_> = due.map(|deletion| Identity::from(&deletion.id)).collect();
        stay = match contents::first_occupant(cluster, &app, &going).await {
            Ok(occupant) => occupant.map(|occupant| Stay::Protected(format!("it still holds {occupant}"))),
            Err(error) => Some(Stay::Protected(format!("whether it is empty cannot be told ({error})"))),
        };
        terms.allowed.push(Concern::DataLoss);
    }
    // Whatever stays, wherever it is, has to remain in the inventory.
    let is_still_listed = |id| !deletions.struck().contains(&Identity::from(id));
    let kept = rest.iter().find(|deletion| deletion.state == DeletionState::Kept && is_still_listed(&deletion.id));
    let stay = kept.map(|kept| Stay::ListsKept(kept.id.clone())).or(stay).filter(|_| !is_terminating(&live));

    let (uid, keep) = listed.map(|listed| (listed.uid.clone(), listed.keep)).unwrap_or_default();
    let candidate = Candidate::new(kind, &live, uid, keep);
    Ok(Some(match stay {
        Some(stay) => Removal::keeping(candidate, stay, terms),
        None => survey::plan(cluster, vec![candidate], terms, None).await?.0,
    }))
}
