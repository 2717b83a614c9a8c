//! Waits for the server to serve a kind that a run defines.

use tokio::time::sleep;

use super::{error::ApplyError, notice::Notice, writer::POLL_INTERVAL};
use crate::{
    cluster::Cluster,
    model::{find_condition, has_condition, text},
    plan::Change,
};

pub async fn wait_until_established(cluster: &Cluster, definition: &Change) -> Result<(), ApplyError> {
    let (id, mut notice) = (&definition.id, Notice::if_slow());
    loop {
        let live = cluster.get(&definition.kind, id).await?.ok_or_else(|| ApplyError::DefinitionDeleted(id.clone()))?;
        if has_condition(&live, "Established") {
            return Ok(());
        }
        if let Some(clash) = find_condition(&live, "NamesAccepted", "False") {
            let why = text(clash, "/message").into();
            return Err(ApplyError::DefinitionClashes { definition: id.clone().into(), why });
        }
        if cluster.is_overdue() {
            return Err(ApplyError::DefinitionLate(id.clone()));
        }
        notice.give(cluster, format!("Waiting for {id} to be established..."));
        sleep(POLL_INTERVAL).await;
    }
}
