//! Applies validated objects, concurrently, in an order that works.

use std::{cell::Cell, time::Duration};

use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    Batch, Item, Options, POLL_INTERVAL, cure, definitions, jobs,
    live::{self, Live},
    refusal, takeover,
};
use crate::{
    cluster::{CONCURRENCY, Cluster, Error, Reply, Request},
    model::{
        Action, Applied, Kind, Stage, Template,
        fields::{self},
    },
};

const BETWEEN_ROUNDS: Duration = Duration::from_secs(1);
/// How long the server may take to act on a new schema, account or quota, unless the grace period is longer.
const SETTLING: Duration = Duration::from_secs(15);

impl Item {
    fn stage(&self) -> Stage {
        self.id.known_kind().facts().stage
    }
}

pub struct Done {
    pub index: usize,
    pub action: Action,
    pub applied: Applied,
    pub reply: Value,
}

/// Why an object that was refused is tried again once the rest are in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Awaits {
    /// The server has yet to act on another object of the run. That takes a moment, or else was not the cause.
    Settling,
    /// These two have until the deadline.
    Definition,
    Webhook,
}

struct PutOff {
    index: usize,
    awaits: Awaits,
    error: Error,
}

/// Applies the items that `wanted` picks, and calls `done` for each that succeeds. After a failure nothing more is begun.
pub async fn execute(
    cluster: &Cluster,
    items: &[Item],
    wanted: impl Fn(&Item) -> bool,
    options: &Options,
    mut done: impl FnMut(Done),
) -> Result<(), String> {
    let batch = Batch { cluster, items, options };
    let mut order: Vec<_> = (0..items.len()).filter(|&index| wanted(&items[index])).collect();
    order.sort_by_key(|&index| items[index].stage());
    let mut put_off: Vec<PutOff> = Vec::new();
    for stage in order.chunk_by(|&a, &b| items[a].stage() == items[b].stage()) {
        let is_put_off = |item: &Item| put_off.iter().any(|waiting| items[waiting.index].id == item.id);
        let has_definition = |item: &&Item| definitions::of(item, items).is_some_and(|found| !is_put_off(found));
        let instances = stage.iter().map(|&index| &items[index]).filter(|item| !cluster.serves(&item.resource));
        definitions::wait_until_established(batch, instances.filter(has_definition).collect()).await?;
        put_off.extend(apply_all(batch, stage.to_vec(), &mut done).await?);
    }
    apply_put_off(batch, put_off, &mut done).await
}

/// Tries again and again, until all are applied or one has run out of time.
async fn apply_put_off(batch: Batch<'_>, mut put_off: Vec<PutOff>, done: &mut impl FnMut(Done)) -> Result<(), String> {
    let cluster = batch.cluster;
    let (mut last_progress, mut announced) = (Instant::now(), false);
    while let Some(longest) = put_off.iter().max_by_key(|waiting| waiting.awaits) {
        let item = &batch.items[longest.index];
        let has_settled =
            longest.awaits == Awaits::Settling && last_progress.elapsed() >= SETTLING.max(cluster.grace());
        if has_settled || Instant::now() + BETWEEN_ROUNDS >= cluster.deadline {
            return Err(failure(item, &longest.error));
        }
        if longest.awaits == Awaits::Webhook && !std::mem::replace(&mut announced, true) {
            cluster.events().progress(format!(
                "Waiting for a webhook of this run to start, to apply {}: {}",
                item.id, longest.error
            ));
        }
        sleep(if announced { BETWEEN_ROUNDS } else { POLL_INTERVAL }).await;
        let still_put_off = apply_all(batch, put_off.iter().map(|waiting| waiting.index).collect(), done).await?;
        if still_put_off.len() < put_off.len() || longest.awaits != Awaits::Settling {
            last_progress = Instant::now();
        }
        put_off = still_put_off;
    }
    Ok(())
}

/// Applies these at once, and returns those that have to wait for others.
async fn apply_all(batch: Batch<'_>, indexes: Vec<usize>, done: &mut impl FnMut(Done)) -> Result<Vec<PutOff>, String> {
    let (stop, mut first_failure, mut put_off) = (&Cell::new(false), None, Vec::new());
    let attempt = |index| async move { (index, if stop.get() { None } else { Some(apply(batch, index).await) }) };
    let mut results = stream::iter(indexes).map(attempt).buffer_unordered(CONCURRENCY);
    while let Some((index, result)) = results.next().await {
        let item = &batch.items[index];
        let failed = match result {
            Some(Ok(applied)) => {
                done(applied);
                None
            }
            Some(Err(error)) => match awaits(batch, item, &error) {
                Some(awaits) => {
                    put_off.push(PutOff { index, awaits, error });
                    None
                }
                None => Some(failure(item, &error)),
            },
            None => Some("the deadline came while objects were still being applied".into()),
        };
        first_failure = first_failure.or(failed);
        stop.set(first_failure.is_some() || Instant::now() >= batch.cluster.deadline);
    }
    first_failure.map_or(Ok(put_off), Err)
}

fn awaits(batch: Batch<'_>, item: &Item, error: &Error) -> Option<Awaits> {
    if batch.awaits_webhook(item, error) {
        return Some(Awaits::Webhook);
    }
    if batch.awaits_definition(item, error) {
        return Some(Awaits::Definition);
    }
    let status = error.rejection()?;
    // The server may still be checking against the definition's old schema.
    let by_old_schema = item.defined_here && status.blames_object();
    (by_old_schema || cure::find(status, item, batch.items).is_some()).then_some(Awaits::Settling)
}

fn failure(item: &Item, error: &Error) -> String {
    let cause = error.rejection().map_or_else(|| error.to_string(), |status| refusal::explain(status, item).join("; "));
    format!("cannot apply {} ({}): {cause}", item.id, item.origin)
}

async fn apply(batch: Batch<'_>, index: usize) -> Result<Done, Error> {
    let (item, options) = (&batch.items[index], batch.options);
    if item.replace {
        // Validation has waited for it, but what has been applied since may have let it start.
        jobs::delete(batch, item, Duration::ZERO).await?;
    } else if let Some(live) = item.live.as_ref().filter(|live| live.needs_preparation) {
        prepare(batch, item, live).await?;
    }
    let reply = if options.validate {
        batch.send(item, item.apply_request(item.force || options.force_conflicts, false)?).await?
    } else {
        apply_unvalidated(batch, item).await?
    };
    let (date, reply): (_, Value) = (reply.date, reply.json()?);
    let before = item.live.as_ref().filter(|live| reply["metadata"]["uid"] == live.uid);
    let action = match before {
        None => Action::Created,
        Some(live) if live.fingerprint == live::fingerprint(&reply) => Action::Unchanged,
        Some(_) => Action::Configured,
    };
    // A gateway may put its own time in the Date header, so a new stamp on the object is preferred.
    let stamp = fields::applied_at(&reply).filter(|stamp| before.is_none_or(|live| live.applied_at != Some(*stamp)));
    let at = stamp.unwrap_or(date);
    let nothing = Template::default();
    let applied = Applied::new(
        &item.manifest,
        before.map_or(&nothing, |live| &live.template),
        &reply,
        at,
        action != Action::Unchanged,
    );
    Ok(Done { index, action, applied, reply })
}

/// Learns from the server's refusals what a dry run would have shown: the fields to take, and a Job to replace.
async fn apply_unvalidated(batch: Batch<'_>, item: &Item) -> Result<Reply, Error> {
    let mut result = batch.send(item, item.apply_request(false, false)?).await;
    if let Err(Error::Rejected(status)) = &result
        && let Some(conflicts) = refusal::conflicts(status, batch.options.force_conflicts)
        && conflicts.faults.is_empty()
    {
        conflicts.warnings.iter().for_each(|warning| batch.cluster.events().warn(format!("{}: {warning}", item.id)));
        result = batch.send(item, item.apply_request(true, false)?).await;
    }
    if let Err(Error::Rejected(status)) = &result
        && batch.options.replace_jobs
        && item.id.is(Kind::Job)
        && status.is_only_immutable()
    {
        jobs::delete(batch, item, jobs::IDLE_FOR).await?;
        result = batch.send(item, item.apply_request(true, false)?).await;
    }
    result
}

async fn prepare(batch: Batch<'_>, item: &Item, live: &Live) -> Result<(), Error> {
    let (cluster, written) = (batch.cluster, live.with_placeholders.as_ref().unwrap_or(&item.manifest));
    // The patch holds the version that was read, so sending it again would not help.
    let is_outdated = |error: &Error| error.code() == Some(409);
    let mut conflicts = 0;
    loop {
        let current = cluster.get(&item.resource, &item.id).await?;
        let Some(patch) =
            current.and_then(|current| takeover::preparation(&item.id, written, &current, live.autoscaled))
        else {
            return Ok(());
        };
        let request = Request::patch(
            &item.resource,
            &item.id,
            &kube::api::Patch::Json(serde_json::from_value(patch)?),
            crate::cluster::Mode::Real,
        )?
        .metadata_only();
        match cluster.send_expecting(request, |error| is_outdated(error) || batch.awaits_webhook(item, error)).await {
            Err(error) if is_outdated(&error) => cluster.pause_after(error, conflicts).await?,
            result => return result.map(drop),
        }
        conflicts += 1;
    }
}
