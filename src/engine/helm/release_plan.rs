//! Finds out what Helm would do to a release. This changes nothing.

use tokio::{task::spawn_blocking, time::timeout_at};

use super::objects;
use crate::{
    cluster::Cluster,
    engine::error::EngineError,
    history::helm::{HelmRevision, Listing, ReleaseHistory, Status},
    manifests::helm::{CommandLine, DryRunError, Edit, Helm, Release, Upgrades, Verb, release_without_values},
    model::{Event, Manifest, Origin, ReleaseId},
    plan::removal::Candidate,
};

pub struct ReleasePlan {
    pub release: Release,
    pub helm: Helm,
    pub history: ReleaseHistory,
    /// The command that fits the history.
    pub line: CommandLine,
    pub intent: Intent,
    /// The live objects that Helm would delete, since the new revision lacks them.
    pub doomed: Vec<Candidate>,
    /// What a post-renderer has to do to its objects.
    pub edit: Option<Edit>,
    /// What Helm's dry run has printed, if the command asks for a document.
    pub document: Option<Event>,
}

pub enum Intent {
    /// With what Helm would store, unless its dry run cannot tell.
    Deploy(Option<HelmRevision>),
    RollBack {
        to: u64,
        stored: HelmRevision,
    },
    /// A deployed release is only gated. `why` is a clause.
    Leave {
        why: String,
        rendered: Option<HelmRevision>,
    },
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

    /// Has the post-renderer do this, which is a reason to upgrade a remote chart too.
    pub fn post_render(&mut self, edit: Edit) {
        self.edit = Some(edit);
        self.upgrade_after_all();
    }

    /// For a remote chart that has the same version and values, and differs in another way.
    pub fn upgrade_after_all(&mut self) {
        if let Intent::Leave { rendered: rendered @ Some(_), .. } = &mut self.intent {
            self.intent = Intent::Deploy(rendered.take());
        }
    }

    /// What the chart comes to, as far as that is known.
    pub fn rendered(&self) -> Option<&HelmRevision> {
        match &self.intent {
            Intent::Deploy(rendered) | Intent::Leave { rendered, .. } => rendered.as_ref(),
            Intent::RollBack { stored, .. } => Some(stored),
        }
    }

    /// The revision that a rollback brings back.
    pub fn target(&self) -> Option<u64> {
        if let Intent::RollBack { to, .. } = self.intent { Some(to) } else { None }
    }

    pub fn is_left_alone(&self) -> bool {
        matches!(self.intent, Intent::Leave { .. })
    }

    /// A name that Helm generates is another each time.
    pub fn id(&self) -> ReleaseId {
        let name = self.release.name().or(self.rendered().map(|rendered| &*rendered.name));
        ReleaseId { name: name.unwrap_or("(generated)").into(), namespace: self.history.namespace.clone() }
    }

    /// What Helm does, which for `upgrade --install` depends on the history.
    pub fn action(&self) -> Verb {
        if self.line.verb == Verb::Upgrade && !self.history.is_installed() { Verb::Install } else { self.line.verb }
    }

    /// The events whose hooks run before and after the other objects. Nothing if hooks are turned off.
    pub fn hook_events(&self) -> Option<[String; 2]> {
        (!self.line.is_set("no-hooks")).then(|| ["pre", "post"].map(|when| format!("{when}-{}", self.action())))
    }

    /// The revision that Helm compares the new one with.
    pub fn starting_point(&self) -> Option<&Listing> {
        if self.line.verb == Verb::Rollback { self.history.last() } else { self.history.base() }
    }

    pub(super) fn may_have_post_hooks(&self) -> bool {
        let has_hook = |rendered: &HelmRevision, event: &str| rendered.hooks.iter().any(|hook| hook.is_for(event));
        self.hook_events().is_some_and(|[_, post]| self.rendered().is_none_or(|rendered| has_hook(rendered, &post)))
    }

    /// Those that are no hooks.
    pub fn manifests(&self, cluster: &Cluster) -> Result<Vec<Manifest>, EngineError> {
        let of_revision = |rendered| objects::manifests_of(cluster, rendered, &self.history.namespace);
        Ok(self.rendered().map(of_revision).transpose()?.unwrap_or_default())
    }

    /// Those for any of these events.
    pub fn hooks(&self, cluster: &Cluster, events: &[String]) -> Result<Vec<Manifest>, EngineError> {
        let of_revision = |rendered| objects::hooks_of(cluster, rendered, events, &self.history.namespace);
        Ok(self.rendered().map(of_revision).transpose()?.unwrap_or_default())
    }

    /// Those that Helm would run.
    pub fn due_hooks(&self, cluster: &Cluster) -> Result<Vec<Manifest>, EngineError> {
        self.hook_events().map_or(Ok(Vec::new()), |events| self.hooks(cluster, &events))
    }

    /// The objects of a release that is left alone, with the hooks that an upgrade would run.
    pub async fn left_alone(&self, cluster: &Cluster) -> Result<Option<Vec<Manifest>>, EngineError> {
        let Some(last) = self.history.last().filter(|_| self.is_left_alone()) else { return Ok(None) };
        let (installed, namespace) = (self.history.open(cluster, last).await?, &self.history.namespace);
        let mut manifests = objects::manifests_of(cluster, &installed, namespace)?;
        let events = Vec::from_iter(self.hook_events().into_iter().flatten());
        manifests.extend(objects::hooks_of(cluster, &installed, &events, namespace)?);
        Ok(Some(manifests))
    }

    /// Those of `crds/`, which only an install creates, and only if they are missing.
    pub fn definitions(&self, cluster: &Cluster) -> Vec<Manifest> {
        let rendered = self.rendered().filter(|_| self.action() == Verb::Install && !self.line.is_set("skip-crds"));
        let read = |(name, text): (&str, String)| objects::read(cluster, Origin::whole(name), &text, "").ok();
        rendered.into_iter().flat_map(HelmRevision::definition_files).filter_map(read).flatten().collect()
    }

    async fn ask_helm(&mut self, cluster: &Cluster) -> Result<Intent, EngineError> {
        if let Some(last) = self.history.last().filter(|last| last.status.is_pending()) {
            return Err(EngineError::HelmIsBusy {
                release: last.release.clone(),
                number: last.number,
                since: last.created,
            });
        }
        let deployed = self.history.last().filter(|last| last.status == Status::Deployed);
        match (self.release.upgrades, deployed, self.history.last().cloned()) {
            (Upgrades::Never, Some(_), _) => {
                Ok(Intent::Leave { why: "its upgradeOnChange is false".into(), rendered: None })
            }
            (Upgrades::IfAsked, _, Some(last)) if self.history.is_installed() => {
                self.ask_about_remote_chart(cluster, &last).await
            }
            _ => Ok(Intent::Deploy(self.dry_run(cluster).await?)),
        }
    }

    /// Skaffold never upgrades a remote chart unasked. That is kept, unless it would pass over a change of the config.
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
        Ok(match is_as_installed && last.status == Status::Deployed {
            true => {
                Intent::Leave { why: "it has this chart and these values already".into(), rendered: Some(rendered) }
            }
            false => Intent::Deploy(Some(rendered)),
        })
    }

    async fn dry_run(&mut self, cluster: &Cluster) -> Result<Option<HelmRevision>, EngineError> {
        let (release, helm, line) = (self.release.clone(), self.helm.clone(), self.line.clone());
        let fault = match unblocked(cluster, move || release.dry_run(&helm, &line)).await? {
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
