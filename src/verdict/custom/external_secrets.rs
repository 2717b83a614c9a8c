//! External Secrets' secrets and stores.

use super::{reading::Reading, resource::CustomResource};
use crate::{
    model::{duration, text},
    verdict::{
        condition::{current, generation},
        readiness::UNSEEN,
        scene::Scene,
    },
};

/// The generation that was synced is the first part of `syncedResourceVersion`.
pub fn read(_: &mut Scene, CustomResource { object, .. }: &CustomResource) -> Option<Reading> {
    current(object, "Ready", "True")?;
    let synced: i64 = text(object, "/status/syncedResourceVersion").split('-').next()?.parse().ok()?;
    let is_never_due = duration::parse(text(object, "/spec/refreshInterval")).is_ok_and(|every| every.is_zero());
    let syncs_again = match text(object, "/spec/refreshPolicy") {
        "CreatedOnce" => false,
        "OnChange" => true,
        _ => !is_never_due || object["kind"] == "PushSecret",
    };
    (syncs_again && Some(synced) < generation(&object["metadata"]["generation"]))
        .then(|| Reading::Waiting(UNSEEN.into()))
}
