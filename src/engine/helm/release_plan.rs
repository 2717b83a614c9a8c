//! What Helm would do to a release, and the questions that this answers. `planning.rs` makes it.

use super::objects;
use crate::{
    cluster::Cluster,
    engine::error::EngineError,
    history::helm::{HelmRevision, Listing, ReleaseHistory},
    manifests::helm::{CommandLine, Edit, Helm, Release, Verb},
    model::{Event, Manifest, Origin, ReleaseId},
    plan::{Placed, removal::Candidate},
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
    /// Helm is not run, and the release is only gated.
    Leave {
        /// A clause.
        why: &'static str,
        installed: HelmRevision,
        /// What an upgrade would store, if one may yet turn out to be needed.
        rendered: Option<HelmRevision>,
    },
}

impl ReleasePlan {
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

    /// A generated name is that of the dry run, and the real run gets another.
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

    /// The same as a list, which is empty if hooks are turned off.
    pub fn due_events(&self) -> Vec<String> {
        self.hook_events().map(Vec::from).unwrap_or_default()
    }

    /// The revision that Helm compares the new one with.
    pub fn starting_point(&self) -> Option<&Listing> {
        if self.line.verb == Verb::Rollback { self.history.last() } else { self.history.base() }
    }

    pub(super) fn may_have_post_hooks(&self) -> bool {
        let has_hook = |rendered: &HelmRevision, event: &str| rendered.hooks.iter().any(|hook| hook.is_for(event));
        self.hook_events().is_some_and(|[_, post]| self.rendered().is_none_or(|rendered| has_hook(rendered, &post)))
    }

    /// The new revision's objects, without its hooks.
    pub fn manifests(&self, cluster: &Cluster) -> Result<Vec<Manifest>, EngineError> {
        let of_revision = |rendered| objects::manifests_of(cluster, rendered, &self.history.namespace);
        Ok(self.rendered().map(of_revision).transpose()?.unwrap_or_default())
    }

    /// The same, each with its kind and its namespace.
    pub(super) async fn placed(&self, cluster: &Cluster) -> Result<Vec<Placed>, EngineError> {
        objects::placed(cluster, self.manifests(cluster)?, &self.history.namespace).await
    }

    /// The new revision's hooks for any of these events.
    pub fn hooks(&self, cluster: &Cluster, events: &[String]) -> Result<Vec<Manifest>, EngineError> {
        let of_revision = |rendered| objects::hooks_of(cluster, rendered, events, &self.history.namespace);
        Ok(self.rendered().map(of_revision).transpose()?.unwrap_or_default())
    }

    /// The hooks that Helm would run.
    pub fn due_hooks(&self, cluster: &Cluster) -> Result<Vec<Manifest>, EngineError> {
        self.hooks(cluster, &self.due_events())
    }

    /// The objects of a release that is left alone, with the hooks that an upgrade would run. Nothing for any other.
    pub fn left_alone(&self, cluster: &Cluster) -> Result<Option<Vec<Manifest>>, EngineError> {
        let Intent::Leave { installed, .. } = &self.intent else { return Ok(None) };
        let namespace = &self.history.namespace;
        let mut manifests = objects::manifests_of(cluster, installed, namespace)?;
        manifests.extend(objects::hooks_of(cluster, installed, &self.due_events(), namespace)?);
        Ok(Some(manifests))
    }

    /// The objects of `crds/`, which only an install creates, and only if they are missing.
    pub fn definitions(&self, cluster: &Cluster) -> Vec<Manifest> {
        let rendered = self.rendered().filter(|_| self.action() == Verb::Install && !self.line.is_set("skip-crds"));
        let read = |(name, text): (&str, String)| objects::read(cluster, Origin::whole(name), &text, "").ok();
        rendered.into_iter().flat_map(HelmRevision::definition_files).filter_map(read).flatten().collect()
    }
}
