//! Leaves Helm's history true to the verdict.

use std::time::Duration;

use tokio::time::Instant;

use super::helm_run::HelmRun;
use crate::{
    cluster::Cluster,
    history::helm::{HistoryError, Listing, Status},
};

/// This has a moment of its own, even after the deadline. With Helm's time to stop, it fits between a runner's two signals.
const TO_MARK: Duration = Duration::from_secs(5);

impl HelmRun {
    /// Helm has marked its revision as deployed already. It has also marked the one that it started from as superseded,
    /// even if that had failed, which is put right here.
    pub async fn pass(&mut self) {
        if self.is_settled {
            return;
        }
        self.stored.iter_mut().for_each(|stored| stored.status = Status::Deployed);
        let cluster = self.cluster.until(Instant::now() + TO_MARK);
        if let Some(failed) = self.plan.starting_point().filter(|from| from.status == Status::Failed)
            && let Err(error) = self.mark_earlier(&cluster, failed, Status::Failed).await
        {
            let number = failed.number;
            cluster.events().warn(format!("Helm's history no longer says that revision {number} has failed: {error}"));
        }
        self.is_settled = true;
    }

    /// Stops Helm, and marks its revision as failed.
    pub async fn fail(&mut self, description: &str) {
        if self.is_settled {
            return;
        }
        self.process.stop().await;
        let cluster = self.cluster.until(Instant::now() + TO_MARK);
        if let Err(error) = self.mark_failed(&cluster, description).await {
            cluster.events().warn(format!(
                "the last revision of {} is not marked as failed, so it may be pending, or a rollback may return to it: {error}",
                self.plan.id()
            ));
        }
        self.is_settled = true;
    }

    async fn mark_failed(&mut self, cluster: &Cluster, description: &str) -> Result<(), HistoryError> {
        let Some(ours) = self.find_revision(cluster).await? else { return Ok(()) };
        // If Helm has failed by itself, its words say why.
        let description = Some(description).filter(|_| ours.status != Status::Failed || self.process.was_stopped);
        self.plan.history.set_status(cluster, &ours, Status::Failed, description).await?;
        cluster.events().progress(format!("Revision {} of {} is marked as failed.", ours.number, ours.release));
        self.stored = Some(Listing { status: Status::Failed, ..ours.clone() });

        let Some(from) = self.plan.starting_point() else { return Ok(()) };
        let has_applied = self.has_applied || ours.status == Status::Deployed;
        let due = match from.status {
            // An upgrade starts from the deployed revision if there is one. It would then leave all that this one has
            // added, and Helm 3 even the field that makes the pods crash.
            Status::Deployed if has_applied => Status::Superseded,
            Status::Failed => Status::Failed,
            _ => return Ok(()),
        };
        self.mark_earlier(cluster, from, due).await
    }

    /// Helm may have dropped that revision from its history by now.
    async fn mark_earlier(&self, cluster: &Cluster, earlier: &Listing, status: Status) -> Result<(), HistoryError> {
        match self.plan.history.set_status(cluster, earlier, status, None).await {
            Err(HistoryError::Missing(_)) => Ok(()),
            result => result,
        }
    }
}
