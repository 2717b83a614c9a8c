//! A Skaffold config's hooks, before anything is planned and after the release is stable.

use std::collections::BTreeSet;

use super::{planning::Deploy, session::Session};
use crate::{
    cluster::Cluster,
    engine::{EngineError, Finish, HookRunner},
    manifests::{HostHooks, Project},
    model::Activity,
};

#[derive(Default)]
pub struct BoundHooks {
    hooks: HostHooks,
    variables: Vec<(&'static str, String)>,
    /// As far as they are known before the cluster has been asked.
    namespaces: BTreeSet<String>,
}

impl BoundHooks {
    /// A preview has none.
    pub fn of(deploy: &Deploy, project: &Project, cluster: &Cluster, default_namespace: &str) -> Self {
        if deploy.options.preview {
            return Self::default();
        }
        let shown = |path: std::path::PathBuf| path.display().to_string();
        let variables = [
            ("SKAFFOLD_RUN_ID", Some(deploy.options.run.to_string())),
            ("SKAFFOLD_KUBE_CONTEXT", Some(cluster.context().unwrap_or_default().into())),
            ("SKAFFOLD_DEFAULT_REPO", Some(deploy.input.sources.default_repo.clone().unwrap_or_default())),
            ("SKAFFOLD_WORK_DIR", std::env::current_dir().ok().map(shown)),
            // So that a hook's kubectl finds that context.
            (
                "KUBECONFIG",
                deploy.input.connection.kubeconfig.as_ref().and_then(|path| std::path::absolute(path).ok()).map(shown),
            ),
        ];
        let of_manifests = project.manifests.iter().map(|manifest| manifest.namespace().unwrap_or(default_namespace));
        let of_releases = project.releases.iter().map(|release| release.namespace_in(cluster.context_namespace()));
        Self {
            hooks: project.settings.hooks.clone(),
            variables: variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            namespaces: of_manifests.chain(of_releases).map(Into::into).collect(),
        }
    }

    pub async fn run_before(&self, session: &Session, cluster: &Cluster) -> Result<(), EngineError> {
        self.runner(session).run(cluster, &self.hooks.before, "before").await
    }

    /// Takes how the run has ended. A hook that fails is a failure of the run.
    pub async fn run_after(
        &self,
        session: &mut Session,
        cluster: &Cluster,
        finish: Result<Finish, EngineError>,
    ) -> Result<Finish, EngineError> {
        if self.hooks.after.is_empty() || !finish.as_ref().is_ok_and(Finish::is_pass) {
            return finish;
        }
        let activity = std::mem::replace(&mut session.roster.activity, Activity::FollowingUp);
        self.runner(session).run(cluster, &self.hooks.after, "after").await?;
        session.roster.activity = activity;
        finish
    }

    fn runner(&self, session: &Session) -> HookRunner {
        let namespaces: BTreeSet<_> = self.namespaces.iter().cloned().chain(session.roster.namespaces()).collect();
        let mut variables = self.variables.clone();
        variables.push(("SKAFFOLD_NAMESPACES", Vec::from_iter(namespaces).join(",")));
        HookRunner { variables, is_quiet: session.console.is_quiet() }
    }
}
