//! Gives a run's verdict to the revisions that Helm has made for it.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use crate::{
    cluster::Cluster,
    commands::session::Session,
    engine::helm::HelmRun,
    history::{
        Record, ReleaseKey,
        helm::{ReleaseHistory, Status},
    },
    report::{ReleaseReport, Verdict},
};

/// The verdict may have come at the deadline.
const TO_JUDGE: Duration = Duration::from_secs(3);
/// Together with what any step may overstay, this is enough to stop Helm and mark its revision.
const TO_SETTLE: Duration = Duration::from_secs(2);

impl Session {
    /// Stops any Helm that still runs. The releases of a run pass or fail together, so that each one's last good
    /// revision has been seen to work with the others'.
    pub async fn settle_releases(&mut self, verdict: Verdict) {
        if self.helm_runs.is_empty() {
            return;
        }
        self.budget.leave_at_least(TO_SETTLE);
        let description = self.description_of(verdict);
        let settle = async |run: &mut HelmRun| match verdict {
            Verdict::Stable => run.pass().await,
            _ => run.fail(&description).await,
        };
        join_all(self.helm_runs.iter_mut().map(settle)).await;
        if verdict == Verdict::Interrupted {
            self.advise_helm_rollback();
        }
    }

    pub(super) fn advise_helm_rollback(&mut self) {
        let command = |run: &HelmRun| Some(run.stored.as_ref()?.release.command_to_roll_back(run.last_good()?));
        let commands: Vec<_> = self.helm_runs.iter().filter_map(command).collect();
        self.advise_commands(&commands);
    }

    fn advise_commands(&mut self, commands: &[String]) {
        self.advice = (!commands.is_empty()).then(|| format!("To go back: {}", commands.join(" && ")));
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

    /// For `status`: gives its verdict to the revisions that their own run has not waited for, if the account may.
    pub(in crate::commands) async fn judge_releases(&mut self, cluster: &Cluster, verdict: Verdict) {
        if !matches!(verdict, Verdict::Stable | Verdict::Failed | Verdict::DeadlineExceeded) {
            return;
        }
        let namespace = self.engine.as_ref().and_then(|engine| engine.record_namespace());
        let (Some(namespace), Some(run)) = (namespace, &self.run_id) else { return };
        let cluster = cluster.until(Instant::now() + TO_JUDGE);
        let Ok(mut record) = Record::read(&cluster, namespace, run).await else { return };
        // Helm has marked them as deployed, so a pass leaves nothing to mark.
        if verdict == Verdict::Stable || self.fail_all(&cluster, &record.notes.unjudged, verdict).await {
            let _ = record.note_judged(&cluster).await;
        }
    }

    /// Marks the revisions as failed, and advises how to go back. Says whether it could mark them all.
    async fn fail_all(&mut self, cluster: &Cluster, revisions: &[ReleaseKey], verdict: Verdict) -> bool {
        let (mut commands, mut has_marked_all) = (Vec::new(), true);
        for key @ ReleaseKey { release, .. } in revisions {
            match fail_later(cluster, key, &self.description_of(verdict)).await {
                Ok(command) => commands.extend(command),
                Err(cause) => {
                    let warning = format!("{release} is not marked as failed, so a rollback may return to it: {cause}");
                    cluster.events().warn(warning);
                    has_marked_all = false;
                }
            }
        }
        if !commands.is_empty() {
            self.advise_commands(&commands);
        }
        has_marked_all
    }

    pub(in crate::commands) fn release_reports(&self) -> Vec<ReleaseReport> {
        let report = |run: &HelmRun| {
            let stored = run.stored.as_ref()?;
            let (id, status) = (stored.release.clone(), stored.status.to_string());
            Some(ReleaseReport { id, revision: stored.number, status, rolled_back_to: run.plan.target() })
        };
        self.helm_runs.iter().filter_map(report).collect()
    }
}

/// Returns the command that goes back, if there is a revision to go back to.
async fn fail_later(
    cluster: &Cluster,
    ReleaseKey { release, revision }: &ReleaseKey,
    description: &str,
) -> Result<Option<String>, String> {
    let history = ReleaseHistory::read(cluster, &release.namespace, Some(&release.name))
        .await
        .map_err(|error| error.to_string())?;
    let listing = history.find(*revision).ok_or("Helm's history has no such revision; is HELM_DRIVER as it was?")?;
    history.set_status(cluster, listing, Status::Failed, Some(description)).await.map_err(|error| error.to_string())?;
    cluster.events().progress(format!("Revision {revision} of {release} is marked as failed."));
    Ok(history.newest_good_before(*revision).map(|good| release.command_to_roll_back(good.number)))
}
