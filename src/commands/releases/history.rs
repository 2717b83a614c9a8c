//! Leaves Helm's history true to the verdict, and reads it for commands that deploy nothing.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    cluster::Cluster,
    commands::{session::Session, stop::Stop},
    engine::helm::stored_manifests,
    history::{
        Record, ReleaseKey,
        helm::{HistoryError, Listing, ReleaseHistory, Status},
    },
    manifests::helm::Release,
    model::Manifest,
    report::{ReleaseReport, Verdict},
};

/// The verdict may have come at the deadline.
const TO_JUDGE: Duration = Duration::from_secs(3);

impl Session {
    /// Stops any Helm that still runs. The releases of a run pass or fail together, so that each one's last good
    /// revision has been seen to work with the others'.
    pub async fn settle_releases(&mut self, verdict: Verdict) {
        if verdict == Verdict::Stable {
            return self.deliveries.iter_mut().for_each(|delivery| delivery.pass());
        }
        let description = self.description_of(verdict);
        for delivery in self.deliveries.iter_mut().rev() {
            delivery.fail(&description).await;
        }
        let commands = self.deliveries.iter().filter_map(|delivery| {
            Some(delivery.revision.as_ref()?.release.command_to_roll_back(delivery.last_good()?))
        });
        let commands: Vec<_> = commands.collect();
        if !commands.is_empty() && self.going_back.is_none() {
            self.advice = Some(format!("To go back: {}", commands.join(" && ")));
        }
    }

    /// For Helm's history.
    fn description_of(&self, verdict: Verdict) -> String {
        let why = match verdict {
            Verdict::Failed => "failed the gate",
            Verdict::DeadlineExceeded => "not ready by the deadline",
            Verdict::Superseded => "changed by someone else before the verdict",
            Verdict::Interrupted => "interrupted before the verdict",
            _ => "ended without a verdict",
        };
        format!("rollcheck run {}: {why}", self.run_id.as_ref().map_or("", |run| run.as_str()))
    }

    /// Gives the revisions that a run has not waited for the verdict of `status`, if the account may.
    pub(in crate::commands) async fn judge_releases(&self, cluster: &Cluster, verdict: Verdict) {
        let is_verdict = matches!(verdict, Verdict::Stable | Verdict::Failed | Verdict::DeadlineExceeded);
        let namespace = self.engine.as_ref().and_then(|engine| engine.record_namespace());
        let (Some(namespace), Some(run), true) = (namespace, &self.run_id, is_verdict) else { return };
        let cluster = cluster.until(Instant::now() + TO_JUDGE);
        let Ok(mut record) = Record::read(&cluster, namespace, run).await else { return };
        for key in record.notes.unjudged.iter().filter(|_| verdict != Verdict::Stable) {
            if let Err(error) = fail_later(&cluster, key, &self.description_of(verdict)).await {
                return cluster
                    .events()
                    .warn(format!("{} is not marked as failed, so a rollback may return to it: {error}", key.release));
            }
        }
        let _ = record.note_judged(&cluster).await;
    }

    pub(in crate::commands) fn release_reports(&self) -> Vec<ReleaseReport> {
        let revisions =
            self.deliveries.iter().filter_map(|delivery| Some((delivery.revision.as_ref()?, delivery.prospect.target)));
        let report = |(revision, target): (&Listing, _)| ReleaseReport {
            id: revision.release.clone(),
            revision: revision.number,
            status: revision.status.to_string(),
            rolled_back_to: target,
        };
        revisions.map(report).collect()
    }
}

async fn fail_later(
    cluster: &Cluster,
    ReleaseKey { release, revision }: &ReleaseKey,
    description: &str,
) -> Result<(), HistoryError> {
    let history = ReleaseHistory::read(cluster, &release.namespace, Some(&release.name)).await?;
    let Some(listing) = history.revisions.iter().find(|listing| listing.number == *revision) else { return Ok(()) };
    history.set_status(cluster, listing, Status::Failed, Some(description)).await?;
    cluster.events().progress(format!("Revision {revision} of {release} is marked as failed."));
    match history.newest_good_before(*revision).filter(|_| listing.status == Status::Deployed) {
        Some(earlier) => history.set_status(cluster, earlier, Status::Deployed, None).await,
        None => Ok(()),
    }
}

/// The objects of each release's latest revision.
pub async fn installed_manifests(cluster: &Cluster, releases: &[Release]) -> Result<Vec<Manifest>, Stop> {
    let mut manifests = Vec::new();
    for release in releases {
        let namespace = release.namespace.as_deref().unwrap_or(cluster.context_namespace());
        let history = ReleaseHistory::read(cluster, namespace, release.name()).await.map_err(Stop::cluster_error)?;
        let missing = || vec![release.error(format!("this release is not installed in namespace {namespace}"))];
        manifests.extend(stored_manifests(cluster, &history).await?.ok_or_else(missing)?);
    }
    Ok(manifests)
}
