//! Applies one change of a plan that goes back.

use serde_json::Value;

use super::{
    error::ApplyError,
    prepare::prepare,
    writer::{Writer, apply_request},
};
use crate::{
    cluster::{Mode, Reply, Request},
    model::{Packed, digest_of_our_fields, run_id},
    plan::{self, Before, Change},
};

pub async fn apply(writer: Writer<'_>, change: &Change, before: &Before) -> Result<Reply, ApplyError> {
    let reply = apply_if_untouched(writer, change, before).await?;
    // The server makes null of a map from which an apply takes the last key, even if the manifest has it empty.
    if change.id.is_custom() && !plan::contains(&reply.json()?, &change.manifest.unpack()) {
        return Ok(writer.send(change, apply_request(change, true, Mode::Real)?).await?);
    }
    Ok(reply)
}

/// Applies the change unless someone has touched the object since the plan was made, and so that nobody can in between.
async fn apply_if_untouched(writer: Writer<'_>, change: &Change, before: &Before) -> Result<Reply, ApplyError> {
    let Change { kind, id, .. } = change;
    let state_of = |object: &Value| (object["metadata"]["labels"][run_id::LABEL].clone(), digest_of_our_fields(object));
    let read_if_still_as = async |planned: &_| {
        let live = writer.cluster.get(kind, id).await?;
        live.filter(|live| state_of(live) == *planned).ok_or(ApplyError::ChangedSince)
    };
    let mut planned = state_of(&before.object.unpack());
    let mut live = read_if_still_as(&planned).await?;
    if before.needs_preparation {
        // That writes to the object, and this must not be taken for someone else's change.
        prepare(writer, change, before).await?;
        live = writer.cluster.get(kind, id).await?.ok_or(ApplyError::ChangedSince)?;
        planned = state_of(&live);
    }
    let (mut manifest, mut conflicts) = (change.manifest.unpack(), 0);
    loop {
        manifest["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].take();
        match writer.send(change, Request::apply(kind, id, &Packed::new(&manifest), true, Mode::Real)?).await {
            Err(error) if error.code() == Some(409) => writer.cluster.pause_after(error, conflicts).await?,
            reply => return Ok(reply?),
        }
        conflicts += 1;
        live = read_if_still_as(&planned).await?;
    }
}
