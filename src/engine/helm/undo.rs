//! Finds the rollback that undoes a Helm's work, and says what rollbacks have undone.

use jiff::Timestamp;

use super::{helm_run::HelmRun, release_plan::ReleasePlan};
use crate::{cluster::Cluster, engine::error::EngineError, manifests::helm::Release, model::app::BadConfig};

/// What rollbacks have undone, for finding the pods that are left of it.
pub struct Undone {
    pub bad_configs: Vec<BadConfig>,
    pub since: Timestamp,
}

impl HelmRun {
    /// The revision that a rollback would return to.
    pub fn last_good(&self) -> Option<u64> {
        Some(self.plan.history.newest_good_before(self.stored.as_ref()?.number)?.number)
    }

    /// The rollback that undoes it, or else a clause on why there must be none. Nothing if there is nothing to go back
    /// to.
    pub async fn way_back(&self, cluster: &Cluster) -> Result<Option<ReleasePlan>, String> {
        let Some(ours) = &self.stored else { return Ok(None) };
        // A run beside this one may have found its own revision bad meanwhile.
        let mut history = self.plan.history.clone();
        history.name = Some(ours.release.name.clone());
        history.revisions = history.list(cluster, None).await.map_err(|error| error.to_string())?;
        if let Some(later) = history.last().filter(|last| last.number != ours.number) {
            return Err(format!("someone else has since made revision {} of {}", later.number, ours.release));
        }
        let Some(target) = history.newest_good_before(ours.number) else { return Ok(None) };

        let line = self.plan.line.rollback(&ours.release.name, target.number);
        let release = Release { first_time: line.clone(), later: line, input: Vec::new(), ..self.plan.release.clone() };
        let unknown = |error: EngineError| error.to_string();
        let way_back = ReleasePlan::of(cluster, &self.plan.helm, release).await.map_err(unknown)?;
        match way_back.harms(cluster).await.map_err(unknown)?.into_iter().next() {
            Some(finding) => Err(format!("{}; {}", finding.message, finding.next_step)),
            None => Ok(Some(way_back)),
        }
    }
}

impl Undone {
    /// Nothing if none of them is a rollback.
    pub fn by(runs: &[HelmRun]) -> Option<Self> {
        let first_undone = |run: &HelmRun| {
            let (history, target) = (&run.plan.history, run.plan.target()?);
            Some(history.after(target).next().or(history.last())?.created)
        };
        let since = runs.iter().filter_map(first_undone).min()?;
        Some(Self { bad_configs: runs.iter().flat_map(|run| run.bad_configs.clone()).collect(), since })
    }
}
