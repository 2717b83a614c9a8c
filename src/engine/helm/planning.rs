//! Finds out what Helm would do to a release. This changes nothing.

use tokio::{task::spawn_blocking, time::timeout_at};

use super::release_plan::{Intent, ReleasePlan};
use crate::{
    cluster::Cluster,
    engine::error::EngineError,
    history::helm::{HelmRevision, Listing, ReleaseHistory, Status},
    manifests::helm::{DryRunError, Helm, Release, Upgrades, Verb, release_without_values},
    model::Event,
};

impl ReleasePlan {
    pub async fn of(cluster: &Cluster, helm: &Helm, release: Release) -> Result<Self, EngineError> {
        let namespace = release.namespace_in(cluster.context_namespace());
        let history = ReleaseHistory::read(cluster, namespace, release.name()).await?;
        let line = if history.last().is_some() { release.later.clone() } else { release.first_time.clone() };
        let helm = helm.in_namespace(namespace);
        let mut plan = Self {
            release,
            helm,
            history,
            line,
            intent: Intent::Deploy(None),
            doomed: Vec::new(),
            edit: None,
            document: None,
        };
        plan.intent = match plan.line.verb {
            Verb::Rollback => plan.choose_target(cluster).await?,
            Verb::Install | Verb::Upgrade => plan.ask_helm(cluster).await?,
        };
        plan.doomed = plan.find_doomed(cluster).await?;
        Ok(plan)
    }

    async fn ask_helm(&mut self, cluster: &Cluster) -> Result<Intent, EngineError> {
        match (self.history.last().cloned(), self.release.upgrades) {
            (Some(last), _) if last.status.is_pending() => {
                Err(EngineError::HelmIsBusy { release: last.release, number: last.number, since: last.created })
            }
            (Some(last), Upgrades::Never) if last.status == Status::Deployed => {
                let installed = self.history.open(cluster, &last).await?;
                Ok(Intent::Leave { why: "its upgradeOnChange is false", installed, rendered: None })
            }
            (Some(last), Upgrades::IfAsked) if self.history.is_installed() => {
                self.ask_about_remote_chart(cluster, &last).await
            }
            _ => Ok(Intent::Deploy(self.dry_run(cluster).await?)),
        }
    }

    /// Skaffold upgrades a remote chart only when asked to. So does this, unless the config has changed its version or
    /// its values, or the last revision has failed.
    async fn ask_about_remote_chart(&mut self, cluster: &Cluster, last: &Listing) -> Result<Intent, EngineError> {
        let installed = self.history.open(cluster, last).await?;
        let Some(mut rendered) = self.dry_run(cluster).await? else { return Ok(Intent::Deploy(None)) };
        let (version, offered) = (installed.chart_version(), rendered.chart_version().to_owned());
        if version != offered && !self.line.names_version(&offered) {
            cluster.events().warn(format!(
                "{} stays at version {version} of its chart; for {offered}, set its version or upgradeOnChange",
                self.id()
            ));
            self.line.set("version", version);
            rendered = self.dry_run(cluster).await?.unwrap_or(rendered);
        }
        let is_as_installed = rendered.chart_version() == version && rendered.values() == installed.values();
        if is_as_installed && last.status == Status::Deployed {
            let why = "it has this chart and these values already";
            return Ok(Intent::Leave { why, installed, rendered: Some(rendered) });
        }
        Ok(Intent::Deploy(Some(rendered)))
    }

    /// Nothing if the chart has kinds that the cluster may yet get in this run.
    async fn dry_run(&mut self, cluster: &Cluster) -> Result<Option<HelmRevision>, EngineError> {
        let (release, helm, line) = (self.release.clone(), self.helm.clone(), self.line.clone());
        let fault = match call_helm(cluster, move || release.dry_run(&helm, &line)).await? {
            Ok(json) => match serde_json::from_str(&json) {
                Ok(rendered) => {
                    self.document = self.line.document_format().map(|format| Event::Document {
                        content: release_without_values(&json),
                        is_yaml: format == "yaml",
                    });
                    return Ok(Some(rendered));
                }
                Err(_) => "Helm's dry run does not print a release".into(),
            },
            // An install creates those of `crds/` first, and an earlier part of the run may bring others.
            Err(DryRunError::LacksKinds(_)) if self.action() == Verb::Install || self.release.chart.is_some() => {
                return Ok(None);
            }
            Err(DryRunError::LacksKinds(message) | DryRunError::Other(message)) => message,
        };
        Err(EngineError::of_helm_before_any_change(self.release.error(fault)))
    }

    /// Helm by itself would take the revision before the last, even if that has failed.
    async fn choose_target(&mut self, cluster: &Cluster) -> Result<Intent, EngineError> {
        let id = self.id();
        let fault = |message: String| EngineError::Input(vec![self.release.error(message)]);
        let see = format!("see: helm history {} -n {}", id.name, id.namespace);
        let last =
            self.history.last().ok_or_else(|| fault(format!("Helm has no {id} in namespace {}", id.namespace)))?;
        let target = match self.line.revision().map_err(fault)? {
            Some(number) => {
                self.history.find(number).ok_or_else(|| fault(format!("{id} has no revision {number}; {see}")))?
            }
            None => {
                let none = || fault(format!("{id} has no earlier revision that has not failed, so name one; {see}"));
                self.history.newest_good_before(last.number).ok_or_else(none)?
            }
        };
        if target.status == Status::Failed {
            cluster.events().warn(format!("revision {} of {id} had failed", target.number));
        }
        if last.status.is_pending() {
            let number = last.number;
            cluster.events().warn(format!(
                "revision {number} of {id} is pending: a Helm that is still at work on it will undo this rollback"
            ));
        }
        let intent = Intent::RollBack { to: target.number, stored: self.history.open(cluster, target).await? };
        self.line = self.line.clone().with_revision(target.number);
        Ok(intent)
    }
}

/// Makes a blocking call of Helm on another thread, and gives up at the deadline.
pub(super) async fn call_helm<T: Send + 'static>(
    cluster: &Cluster,
    call: impl FnOnce() -> T + Send + 'static,
) -> Result<T, EngineError> {
    let result = timeout_at(cluster.deadline, spawn_blocking(call)).await;
    let result = result.map_err(|_| EngineError::HelmInTime("had not rendered the chart"))?;
    result.map_err(|error| EngineError::RunHelm(error.into()))
}
