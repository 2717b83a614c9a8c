//! Waits for the server to serve the kinds that a run defines.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Batch, Item, POLL_INTERVAL, resolve};
use crate::{
    cluster::Cluster,
    model::{items, text},
};

/// Most definitions are established at once, which is not worth a line.
const SILENCE: Duration = Duration::from_secs(2);

/// The object of the run that defines the item's kind.
pub fn of<'a>(item: &Item, all: &'a [Item]) -> Option<&'a Item> {
    all.iter().find(|other| item.defined_here && resolve::defined_by(&other.manifest).contains(&item.resource))
}

/// Waits for the definitions of these items, which have been applied.
pub async fn wait_until_established(batch: Batch<'_>, mut unserved: Vec<&Item>) -> Result<(), String> {
    unserved.sort_by_key(|item| &item.resource);
    unserved.dedup_by_key(|item| item.resource.clone());
    for item in unserved {
        let Some(definition) = of(item, batch.items) else { continue };
        let waited = wait_for(batch.cluster, definition).await;
        waited.map_err(|cause| format!("cannot apply {} ({}): {cause}", item.id, item.origin))?;
    }
    Ok(())
}

async fn wait_for(cluster: &Cluster, definition: &Item) -> Result<(), String> {
    let (id, mut announce_at) = (&definition.id, Some(Instant::now() + SILENCE));
    loop {
        let live = cluster.get(&definition.resource, id).await.map_err(|error| error.to_string())?;
        let live = live.ok_or_else(|| format!("someone has deleted {id}"))?;
        if condition(&live, "Established", "True").is_some() {
            return Ok(());
        }
        if let Some(clash) = condition(&live, "NamesAccepted", "False") {
            return Err(format!("the names in {id} are not accepted: {}", text(clash, "/message")));
        }
        if Instant::now() >= cluster.deadline {
            return Err(format!("{id} was not established by the deadline"));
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
