//! Applies changes stage by stage, and tries again those that have to wait for others.

use std::{cell::Cell, time::Duration};

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::{
    apply::{Done, apply},
    definitions,
    error::{ApplyError, EngineError},
    writer::{POLL_INTERVAL, Writer},
};
use crate::{
    cluster::{CONCURRENCY, Error},
    plan::{Change, cure, rejections},
};

const BETWEEN_ROUNDS: Duration = Duration::from_secs(1);
/// How long the server may take to act on a new schema, account or quota, unless the grace period is longer.
const SETTLING: Duration = Duration::from_secs(15);

/// Why an object that was rejected is tried again once the rest are in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle {
    /// The server has yet to act on another object of the run. That takes a moment, or else was not the cause.
    Settling,
    /// These two have until the deadline.
    Definition,
    Webhook,
}

pub type Outcome = Result<Done, EngineError>;

struct PutOff<'a> {
    change: &'a Change,
    obstacle: Obstacle,
    error: Error,
}

/// How one attempt at a change ended.
enum Attempt<'a> {
    Over(&'a Change, Box<Outcome>),
    PutOff(PutOff<'a>),
}

/// Calls `done` with how each change has ended. Once that has returned a failure, nothing more is begun.
pub async fn apply_stages(
    writer: Writer<'_>,
    stages: &[Vec<usize>],
    mut done: impl FnMut(&Change, Outcome) -> Result<(), EngineError>,
) -> Result<(), EngineError> {
    let mut put_off = Vec::new();
    for stage in stages {
        let changes: Vec<_> = stage.iter().map(|&position| &writer.plan.changes[position]).collect();
        wait_for_definitions(writer, &changes, &put_off).await?;
        put_off.extend(apply_at_once(writer, changes, &mut done).await?);
    }
    apply_put_off(writer, put_off, &mut done).await
}

/// Waits until the server serves the kinds that the run has defined for these changes.
async fn wait_for_definitions(
    writer: Writer<'_>,
    changes: &[&Change],
    put_off: &[PutOff<'_>],
) -> Result<(), EngineError> {
    let mut awaited = Vec::new();
    for change in changes {
        let Some(definition) = writer.plan.definition_of(change) else { continue };
        let is_applied = !put_off.iter().any(|waiting| waiting.change.id == definition.id);
        if is_applied && !awaited.contains(&&definition.id) && !writer.cluster.serves(&change.kind) {
            definitions::wait_until_established(writer.cluster, definition)
                .await
                .map_err(|cause| failure(change, cause))?;
            awaited.push(&definition.id);
        }
    }
    Ok(())
}

/// Returns the changes that have to wait for others.
async fn apply_at_once<'a>(
    writer: Writer<'a>,
    changes: Vec<&'a Change>,
    done: &mut impl FnMut(&Change, Outcome) -> Result<(), EngineError>,
) -> Result<Vec<PutOff<'a>>, EngineError> {
    // Requests under way when one fails are let finish, so that the report knows what was applied.
    let may_begin = Cell::new(true);
    let begin = async |change| match may_begin.get() {
        true => attempt(writer, change).await,
        false => Attempt::Over(change, Err(EngineError::ApplyInTime).into()),
    };
    let mut attempts = stream::iter(changes).map(begin).buffer_unordered(CONCURRENCY);
    let (mut put_off, mut first_failure) = (Vec::new(), None);
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Attempt::Over(change, outcome) => first_failure = first_failure.or(done(change, *outcome).err()),
            Attempt::PutOff(waiting) => put_off.push(waiting),
        }
        may_begin.set(first_failure.is_none() && !writer.cluster.is_overdue());
    }
    first_failure.map_or(Ok(put_off), Err)
}

async fn attempt<'a>(writer: Writer<'_>, change: &'a Change) -> Attempt<'a> {
    let outcome = match apply(writer, change).await {
        Err(ApplyError::Send(error)) if let Some(obstacle) = obstacle_of(writer, change, &error) => {
            return Attempt::PutOff(PutOff { change, obstacle, error });
        }
        outcome => outcome.map_err(|cause| failure(change, cause)),
    };
    Attempt::Over(change, outcome.into())
}

fn obstacle_of(writer: Writer<'_>, change: &Change, error: &Error) -> Option<Obstacle> {
    if writer.awaits_webhook(change, error) {
        return Some(Obstacle::Webhook);
    }
    if writer.awaits_definition(change, error) {
        return Some(Obstacle::Definition);
    }
    let rejection = error.rejection()?;
    // The server may still be checking against the definition's old schema.
    let by_old_schema = change.definition.is_some() && rejection.blames_object();
    (by_old_schema || cure::find(rejection, change, writer.plan).is_some()).then_some(Obstacle::Settling)
}

/// Tries again and again, until all are applied or one has run out of time.
async fn apply_put_off<'a>(
    writer: Writer<'a>,
    mut put_off: Vec<PutOff<'a>>,
    done: &mut impl FnMut(&Change, Outcome) -> Result<(), EngineError>,
) -> Result<(), EngineError> {
    let cluster = writer.cluster;
    let (mut last_progress, mut is_announced) = (Instant::now(), false);
    loop {
        put_off.sort_by_key(|waiting| waiting.obstacle);
        let changes: Vec<_> = put_off.iter().map(|waiting| waiting.change).collect();
        let Some(&PutOff { change, obstacle, ref error }) = put_off.last() else { return Ok(()) };
        let has_settled = obstacle == Obstacle::Settling && last_progress.elapsed() >= SETTLING.max(cluster.grace());
        if has_settled || Instant::now() + BETWEEN_ROUNDS >= cluster.deadline {
            let give_up = |PutOff { change, error, .. }| done(change, Err(failure(change, error.into())));
            return put_off.into_iter().rev().try_for_each(give_up);
        }
        if obstacle == Obstacle::Webhook && !is_announced {
            cluster
                .events()
                .progress(format!("Waiting for a webhook of this run to start, to apply {}: {error}", change.id));
            is_announced = true;
        }
        sleep(if is_announced { BETWEEN_ROUNDS } else { POLL_INTERVAL }).await;

        let tried = changes.len();
        put_off = apply_at_once(writer, changes, done).await?;
        if put_off.len() < tried || obstacle != Obstacle::Settling {
            last_progress = Instant::now();
        }
    }
}

pub fn failure(change: &Change, cause: ApplyError) -> EngineError {
    let cause = match cause {
        ApplyError::Send(Error::Rejected(rejection)) => ApplyError::Rejected(rejections::explain(&rejection, change)),
        cause => cause,
    };
    EngineError::Apply { id: change.id.clone().into(), origin: change.origin.clone(), cause: cause.into() }
}
