//! From manifests to a plan. This asks the cluster, and changes nothing.

use futures::future::try_join_all;
use serde_json::Value;

use super::{error::EngineError, follow_ups, rehearse, snapshot, surroundings, writer::wait_until_gone};
use crate::{
    cluster::{Cluster, Error},
    model::{InputError, Manifest, RunId},
    plan::{self, Change, Namespaces, Placed, Plan, PlanOptions},
};

pub async fn make_plan(
    cluster: &Cluster,
    manifests: Vec<Manifest>,
    namespaces: &Namespaces,
    options: &PlanOptions,
) -> Result<Plan, EngineError> {
    let (placed, misplaced) = place(cluster, manifests, namespaces).await?;
    let (mut plan, autoscalers) = draft(cluster, placed, options).await?;
    plan.errors.extend(misplaced);
    for (position, rehearsal) in rehearse::all(cluster, &plan).await? {
        plan.complete(position, rehearsal);
    }
    plan.link(surroundings::survey(cluster, &plan, &autoscalers).await?);
    if options.validate {
        follow_ups::rehearse(cluster, &plan).await?;
    }
    Ok(plan)
}

/// Returns the objects that have a place in the cluster's API, and what is wrong with the others.
pub async fn place(
    cluster: &Cluster,
    manifests: Vec<Manifest>,
    namespaces: &Namespaces,
) -> Result<(Vec<Placed>, Vec<InputError>), Error> {
    cluster.discover(manifests.iter().map(Manifest::api_version)).await?;
    let needed = plan::kinds_to_find(&manifests);
    try_join_all(needed.iter().map(|(api_version, kind)| cluster.await_kind(api_version, kind))).await?;
    let catalog = cluster.catalog();
    let is_any_unknown = needed.iter().any(|(api_version, kind)| catalog.find(api_version, kind).is_none());
    let everywhere = if is_any_unknown { cluster.all_kinds().await.unwrap_or_default() } else { Vec::new() };
    let new_suffix = || RunId::random().as_str()[..8].to_owned();
    Ok(plan::place(manifests, &catalog, &everywhere, namespaces, new_suffix))
}

/// An object that is being deleted cannot be applied, and may take others with it. So a deploy waits until it has gone,
/// and then looks again. Also returns the live autoscalers.
async fn draft(
    cluster: &Cluster,
    placed: Vec<Placed>,
    options: &PlanOptions,
) -> Result<(Plan, Vec<Value>), EngineError> {
    let is_terminating = |change: &&Change| change.before.as_ref().is_some_and(|before| before.terminating);
    loop {
        let mut snapshot = snapshot::take(cluster, &placed).await?;
        let plan = Plan::draft(&placed, &mut snapshot, options);
        let Some(change) = plan.changes.iter().find(is_terminating).filter(|_| !options.preview) else {
            return Ok((plan, snapshot.autoscalers));
        };
        cluster.events().progress(format!("Waiting for {} to finish being deleted...", change.id));
        if !wait_until_gone(cluster, change).await? {
            return Err(EngineError::AwaitDeletion(change.id.clone()));
        }
    }
}
