//! Finds out what Helm would do to a release. This changes nothing.

use tokio::{task::spawn_blocking, time::timeout_at};

use super::objects;
use crate::{
    cluster::Cluster,
    engine::error::EngineError,
    history::helm::{HelmRevision, Listing, ReleaseHistory, Status},
    manifests::helm::{CommandLine, DryRunError, Edit, Helm, Release, Upgrades, Verb},
    model::{Manifest, Origin, ReleaseId},
};

pub struct Prospect {
    pub release: Release,
    pub helm: Helm,
    pub history: ReleaseHistory,
    /// The command that fits the history.
    pub line: CommandLine,
    /// What Helm would store. Absent if its dry run cannot tell.
    pub revision: Option<HelmRevision>,
    /// For a rollback.
    pub target: Option<u64>,
    /// Why a deployed release is left as it is, as a clause.
    pub left_alone: Option<String>,
    /// What a post-renderer has to do to its objects.
    pub edit: Option<Edit>,
}

/// For a call of Helm that blocks.
pub(super) async fn unblocked<T: Send + 'static>(
    cluster: &Cluster,
    call: impl FnOnce() -> T + Send + 'static,
) -> Result<T, EngineError> {
    let result = timeout_at(cluster.deadline, spawn_blocking(call)).await;
    let result = result.map_err(|_| EngineError::HelmInTime("had not rendered the chart"))?;
    result.map_err(|error| EngineError::RunHelm(error.into()))
}

impl Prospect {
    pub async fn of(cluster: &Cluster, helm: &Helm, release: Release) -> Result<Self, EngineError> {
        let namespace = release.namespace.as_deref().unwrap_or(cluster.context_namespace());
        let history = ReleaseHistory::read(cluster, namespace, release.name()).await?;
        let line = if history.last().is_some() { release.later.clone() } else { release.first_time.clone() };
        let helm = helm.in_namespace(namespace);
        let mut prospect =
            Self { release, helm, history, line, revision: None, target: None, left_alone: None, edit: None };
        match prospect.line.verb {
            Verb::Rollback => prospect.choose_target(cluster).await?,
            Verb::Install | Verb::Upgrade => prospect.ask_helm(cluster).await?,
        }
        Ok(prospect)
    }

    /// A name that Helm generates is another each time.
    pub fn id(&self) -> ReleaseId {
        let name = self.release.name().or(self.revision.as_ref().map(|revision| &*revision.name));
        ReleaseId { name: name.unwrap_or("(generated)").into(), namespace: self.history.namespace.clone() }
    }

    /// What Helm does, which for `upgrade --install` depends on the history.
    pub fn action(&self) -> Verb {
        if self.line.verb == Verb::Upgrade && !self.history.is_installed() { Verb::Install } else { self.line.verb }
    }

    /// The events whose hooks run before and after the other objects. Nothing if hooks are turned off.
    pub fn events(&self) -> Option<[String; 2]> {
        (!self.line.is_set("no-hooks")).then(|| ["pre", "post"].map(|when| format!("{when}-{}", self.action())))
    }

    /// The revision that Helm compares the new one with.
    pub fn starting_point(&self) -> Option<&Listing> {
        if self.line.verb == Verb::Rollback { self.history.last() } else { self.history.base() }
    }

    pub(super) fn may_have_post_hooks(&self) -> bool {
        let has_hook = |revision: &HelmRevision, event: &str| revision.hooks.iter().any(|hook| hook.is_for(event));
        self.events().is_some_and(|[_, post]| self.revision.as_ref().is_none_or(|revision| has_hook(revision, &post)))
    }

    /// Those that are no hooks.
    pub fn manifests(&self, cluster: &Cluster) -> Result<Vec<Manifest>, EngineError> {
        let of_revision = |revision| objects::manifests_of(cluster, revision, &self.history.namespace);
        Ok(self.revision.as_ref().map(of_revision).transpose()?.unwrap_or_default())
    }

    /// Those that Helm would run.
    pub fn hooks(&self, cluster: &Cluster) -> Result<Vec<Manifest>, EngineError> {
        let (mut manifests, events) = (Vec::new(), self.events());
        for hook in self.revision.iter().flat_map(|revision| &revision.hooks) {
            if events.iter().flatten().any(|event| hook.is_for(event)) {
                manifests.extend(objects::manifests_of_hook(cluster, hook, &self.history.namespace)?);
            }
        }
        Ok(manifests)
    }

    /// Those of `crds/`, which only an install creates, and only if they are missing.
    pub fn definitions(&self, cluster: &Cluster) -> Vec<Manifest> {
        let revision =
            self.revision.iter().filter(|_| self.action() == Verb::Install && !self.line.is_set("skip-crds"));
        let read = |(name, text): (&str, String)| objects::read(cluster, Origin::whole(name), &text, "").ok();
        revision.flat_map(HelmRevision::definition_files).filter_map(read).flatten().collect()
    }

    async fn ask_helm(&mut self, cluster: &Cluster) -> Result<(), EngineError> {
        if let Some(last) = self.history.last().filter(|last| last.status.is_pending()) {
            return Err(EngineError::HelmIsBusy {
                release: last.release.clone(),
                number: last.number,
                since: last.created,
            });
        }
        let deployed = self.history.last().filter(|last| last.status == Status::Deployed).cloned();
        if deployed.is_some() && self.release.upgrades == Upgrades::Never {
            self.left_alone = Some("its upgradeOnChange is false".into());
            return Ok(());
        }
        self.revision = self.dry_run(cluster).await?;
        if let (Some(deployed), Some(new), Upgrades::IfAsked) = (deployed, &self.revision, self.release.upgrades) {
            let old = self.history.open(cluster, &deployed).await?;
            self.left_alone = reason_to_leave_remote_chart(&old, new, self.line.value("version"));
        }
        Ok(())
    }

    async fn dry_run(&self, cluster: &Cluster) -> Result<Option<HelmRevision>, EngineError> {
        let (release, helm, line) = (self.release.clone(), self.helm.clone(), self.line.clone());
        let fault = match unblocked(cluster, move || release.dry_run(&helm, &line)).await? {
            Ok(json) => match serde_json::from_str(&json) {
                Ok(revision) => return Ok(Some(revision)),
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
    async fn choose_target(&mut self, cluster: &Cluster) -> Result<(), EngineError> {
        let id = self.id();
        let fault = |message: String| EngineError::Input(vec![self.release.error(message)]);
        let see = format!("see: helm history {} -n {}", id.name, id.namespace);
        let last =
            self.history.last().ok_or_else(|| fault(format!("Helm has no {id} in namespace {}", id.namespace)))?;
        let target = match self.line.revision().map_err(fault)? {
            Some(number) => {
                let named = self.history.revisions.iter().find(|revision| revision.number == number);
                named.ok_or_else(|| fault(format!("{id} has no revision {number}; {see}")))?
            }
            None => {
                let none = || fault(format!("{id} has no earlier revision that has not failed, so name one; {see}"));
                self.history.newest_good_before(last.number).ok_or_else(none)?
            }
        };
        if target.status == Status::Failed {
            cluster.events().warn(format!("revision {} of {id} had failed", target.number));
        }
        self.revision = Some(self.history.open(cluster, target).await?);
        self.target = Some(target.number);
        self.line = self.line.clone().with_revision(target.number);
        Ok(())
    }
}

/// Skaffold never upgrades a remote chart unasked. That is kept, unless it would pass over a change of the config.
fn reason_to_leave_remote_chart(old: &HelmRevision, new: &HelmRevision, wanted: Option<&str>) -> Option<String> {
    let values = |revision: &HelmRevision| revision.config.as_object().cloned().unwrap_or_default();
    let (installed, offered) = (old.chart_version(), new.chart_version());
    let is_pinned = wanted.is_some_and(|wanted| wanted.trim_start_matches('v') == offered.trim_start_matches('v'));
    match (installed == offered, values(old) == values(new)) {
        (true, true) => Some("it has this chart and these values already".into()),
        (false, _) if !is_pinned => Some(format!(
            "that would take its chart from {installed} to {offered}. To deploy it, or new values, set its version or \
             upgradeOnChange"
        )),
        _ => None,
    }
}
