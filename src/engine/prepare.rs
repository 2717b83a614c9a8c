//! Rewrites who owns an object's fields, so that the apply which follows removes what it should.

use kube::api::Patch;

use super::writer::Writer;
use crate::{
    cluster::{Error, Mode, Request},
    plan::{Before, Change, takeover},
};

pub async fn prepare(writer: Writer<'_>, change: &Change, before: &Before) -> Result<(), Error> {
    let (cluster, written) = (writer.cluster, change.as_written());
    // The patch holds the version that was read, so sending it again would not help.
    let is_outdated = |error: &Error| error.code() == Some(409);
    let mut conflicts = 0;
    loop {
        let Some(live) = cluster.get(&change.kind, &change.id).await? else { return Ok(()) };
        let Some(preparation) = takeover::preparation(&change.id, &written, &live, before.spared) else {
            return Ok(());
        };
        let patch = Patch::Json(serde_json::from_value(preparation.patch(&live))?);
        let request = Request::patch(&change.kind, &change.id, &patch, Mode::Real)?.metadata_only();
        match cluster.send_expecting(request, |error| is_outdated(error) || writer.awaits_webhook(change, error)).await
        {
            Err(error) if is_outdated(&error) => cluster.pause_after(error, conflicts).await?,
            result => return result.map(drop),
        }
        conflicts += 1;
    }
}
