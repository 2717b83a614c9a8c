//! From manifests to a plan. This asks the cluster, and changes nothing.

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::Value;

use super::{
    error::EngineError, follow_ups, installs, jobs, predecessors, rehearse, snapshot, surroundings,
    writer::wait_until_gone,
};
use crate::{
    cluster::{Cluster, Error},
    model::{ApiKind, InputError, Kind, Manifest, ObjectId, RunId, is_terminating, pod, timing::Occasion},
    plan::{self, Change, Namespaces, Operation, Past, Placed, Plan, PlanOptions, Schedule},
};

pub async fn make_plan(
    cluster: &Cluster,
    manifests: Vec<Manifest>,
    namespaces: &Namespaces,
    options: &PlanOptions,
) -> Result<Plan, EngineError> {
    let (placed, misplaced) = place(cluster, manifests, namespaces).await?;
    let past = match Past::matters_to(&placed, options) {
        true => installs::past(cluster, &placed, &namespaces.default).await?,
        false => Past::default(),
    };
    let Schedule { placed, skipped, errors: twins } = Schedule::of(placed, &past, options);
    let (mut plan, autoscalers) = draft(cluster, placed, options, &[]).await?;
    (plan.skipped, plan.is_install) = (skipped, past.occasion() == Occasion::Install);
    plan.errors.extend(misplaced.into_iter().chain(twins));
    if options.replace_jobs {
        replace_stuck_jobs(cluster, &mut plan).await?;
    }
    check_right_to_delete(cluster, &mut plan).await?;
    for (position, rehearsal) in rehearse::all(cluster, &plan).await? {
        plan.complete(position, rehearsal);
    }
    let doubts = predecessors::doubts(cluster, &plan).await?;
    plan.findings.extend(doubts);
    plan.link(surroundings::survey(cluster, &plan, &autoscalers).await?);
    if options.validate {
        follow_ups::rehearse(cluster, &plan).await?;
    }
    Ok(plan)
}

/// An unchanged Job that is at work is only gated, since it may be waiting for what this run brings.
async fn replace_stuck_jobs(cluster: &Cluster, plan: &mut Plan) -> Result<(), Error> {
    let should_be_running = |change: &&mut Change| {
        let is_unchanged_job = change.operation == Operation::Keep && change.id.is(Kind::Job);
        let live = change.before.as_ref().filter(|_| is_unchanged_job).map(|before| before.object.unpack());
        live.is_some_and(|job| !pod::has_ended(&job) && !pod::is_suspended(&job))
    };
    let replace_if_stuck = async |job: &mut Change| {
        if jobs::stays_idle(cluster, &job.kind, &job.id).await? {
            job.operation = Operation::Replace;
        }
        Ok(())
    };
    try_join_all(plan.changes.iter_mut().filter(should_be_running).map(replace_if_stuck)).await.map(drop)
}

/// What is to run anew, and may not be deleted, is applied as an ordinary Job or Pod.
async fn check_right_to_delete(cluster: &Cluster, plan: &mut Plan) -> Result<(), Error> {
    let needs_deleting = |change: &Change| {
        let runs_anew = change.operation == Operation::Replace || change.slot.is_hook && change.generate_name.is_none();
        runs_anew && !change.applied_by_helm
    };
    let positions: Vec<_> =
        (0..plan.changes.len()).filter(|&position| needs_deleting(&plan.changes[position])).collect();
    let answers =
        try_join_all(positions.iter().map(|&position| jobs::may_delete(cluster, &plan.changes[position]))).await?;
    for (position, _) in positions.into_iter().zip(answers).filter(|(_, may_delete)| !may_delete) {
        let Change { id, kind, .. } = &plan.changes[position];
        cluster.events().warn(format!(
            "{id} is applied as an ordinary {}, which runs only once: running it anew needs permission to delete {}",
            id.kind, kind.plural
        ));
        plan.do_without_deleting(position);
    }
    Ok(())
}

/// Whether neither the cluster nor the manifests have it. An account that may not look could not create it either.
pub async fn lacks_namespace(cluster: &Cluster, name: &str, manifests: &[Manifest]) -> Result<bool, Error> {
    if manifests.iter().any(|manifest| manifest.known_kind() == Kind::Namespace && manifest.name() == Some(name)) {
        return Ok(false);
    }
    let kind = ApiKind::of::<Namespace>();
    match cluster.get(&kind, &kind.id(None, name)).await {
        Err(error) if error.code() == Some(403) => Ok(false),
        // One that is being deleted is waited for, and then created anew.
        live => Ok(live?.is_none_or(|live| is_terminating(&live))),
    }
}

/// Returns the objects that have a place in the cluster's API, and what is wrong with the others.
pub async fn place(
    cluster: &Cluster,
    manifests: Vec<Manifest>,
    namespaces: &Namespaces,
) -> Result<(Vec<Placed>, Vec<InputError>), Error> {
    cluster.discover(manifests.iter().map(|manifest| (manifest.api_version(), manifest.kind()))).await?;
    let needed = plan::kinds_to_find(&manifests);
    try_join_all(needed.iter().map(|(api_version, kind)| cluster.await_kind(api_version, kind))).await?;
    let catalog = cluster.catalog();
    let is_any_unknown = needed.iter().any(|(api_version, kind)| catalog.find(api_version, kind).is_none());
    let everywhere = if is_any_unknown { cluster.all_kinds().await.unwrap_or_default() } else { Vec::new() };
    let new_suffix = || RunId::random().as_str()[..8].to_owned();
    Ok(plan::place(manifests, &catalog, &everywhere, namespaces, new_suffix))
}

/// An object that is being deleted cannot be applied, and may take others with it. So a deploy waits until it has gone,
/// and then looks again. Also returns the live autoscalers, but for those that are `going`.
pub(super) async fn draft(
    cluster: &Cluster,
    placed: Vec<Placed>,
    options: &PlanOptions,
    going: &[ObjectId],
) -> Result<(Plan, Vec<Value>), EngineError> {
    loop {
        let mut snapshot = snapshot::take(cluster, &placed).await?;
        snapshot.drop_autoscalers(going);
        let plan = Plan::draft(&placed, &mut snapshot, options);
        let mut existing = plan.changes.iter().filter_map(|change| Some((change, change.before.as_ref()?)));
        let Some((change, before)) = existing.find(|(_, before)| before.terminating && !options.preview) else {
            return Ok((plan, snapshot.autoscalers));
        };
        cluster.events().progress(format!("Waiting for {} to finish being deleted...", change.id));
        if !wait_until_gone(cluster, &change.kind, &change.id, &before.uid).await? {
            return Err(EngineError::AwaitDeletion(change.id.clone()));
        }
    }
}
