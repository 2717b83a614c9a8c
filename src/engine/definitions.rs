//! Waits for the server to serve a kind that a run defines.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{error::ApplyError, writer::POLL_INTERVAL};
use crate::{
    cluster::Cluster,
    model::{items, text},
    plan::Change,
};

/// Most definitions are established at once, which is not worth a line.
const SILENCE: Duration = Duration::from_secs(2);

pub async fn wait_until_established(cluster: &Cluster, definition: &Change) -> Result<(), ApplyError> {
    let (id, mut announce_at) = (&definition.id, Some(Instant::now() + SILENCE));
    loop {
        let live = cluster.get(&definition.kind, id).await?.ok_or_else(|| ApplyError::DefinitionDeleted(id.clone()))?;
        if condition(&live, "Established", "True").is_some() {
            return Ok(());
        }
        if let Some(clash) = condition(&live, "NamesAccepted", "False") {
            let why = text(clash, "/message").into();
            return Err(ApplyError::DefinitionClashes { definition: id.clone().into(), why });
        }
        if cluster.is_overdue() {
            return Err(ApplyError::DefinitionLate(id.clone()));
        }
        if announce_at.take_if(|time| *time <= Instant::now()).is_some() {
            cluster.events().progress(format!("Waiting for {id} to be established..."));
        }
        sleep(POLL_INTERVAL).await;
    }
}

fn condition<'a>(definition: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    items(definition, "/status/conditions").iter().find(|found| found["type"] == kind && found["status"] == status)
}
