//! Reads the manifests, and connects to the cluster that flags and a Skaffold config choose.

use tokio::time::timeout_at;

use super::{charts, session::Session, stop::Stop};
use crate::{
    cluster::{Cluster, Connection},
    engine::Budget,
    manifests::{self, Project, Settings, Sources},
    model::{InputError, ObjectId, Strictness, duration},
    plan::Namespaces,
    verdict::Policy,
};

pub struct Input {
    pub sources: Sources,
    pub connection: Connection,
}

/// Reading can block for ever, on stdin or on another program.
pub async fn read<T: Send + 'static>(
    budget: &Budget,
    read: impl FnOnce() -> Result<T, Vec<InputError>> + Send + 'static,
) -> Result<T, Stop> {
    match timeout_at(budget.deadline(), tokio::task::spawn_blocking(read)).await {
        Ok(Ok(result)) => Ok(result?),
        Ok(Err(error)) => Err(Stop::bad_input(format!("cannot read the manifests: {error}"))),
        Err(_) => Err(Stop::bad_input(
            "the manifests were still being read at the deadline; does stdin, kustomize or helm hang?",
        )),
    }
}

impl Input {
    /// The project's findings and skipped objects go to the session.
    pub(super) async fn load(&self, session: &mut Session, strictness: &Strictness) -> Result<Project, Stop> {
        let sources = Sources {
            kube_context: self.connection.context_name(),
            context_is_explicit: self.connection.context.is_some(),
            ..self.sources.clone()
        };
        let mut gathered = read(&session.budget, move || manifests::gather(sources)).await?;
        charts::add_to(&mut gathered, session, self).await?;
        let mut project = gathered.finish()?;
        let all = project.manifests.iter().chain(project.skipped.iter().map(|skipped| &skipped.manifest));
        session.console.hide_secrets_in(all.map(|manifest| &manifest.object));
        session.skipped = std::mem::take(&mut project.skipped);
        session.raise(project.findings.drain(..).map(|finding| strictness.weigh(finding)).collect());
        project.warnings.drain(..).for_each(|warning| session.events().warn(warning));
        // `status` goes by the live objects' annotations.
        if !self.sources.already_applied {
            reject_bad_annotations(&mut project);
        }
        Ok(project)
    }

    /// The namespace that the flags or the Skaffold config ask for, else `fallback`.
    pub(super) fn namespaces(&self, config: &Settings, fallback: &str) -> Namespaces {
        let asked = self.sources.namespace.as_ref().or(config.default_namespace.as_ref());
        Namespaces {
            default: asked.map_or(fallback, String::as_str).into(),
            explicit: self.sources.namespace.is_some(),
        }
    }

    pub(super) async fn connect(&self, session: &Session, config: &Settings) -> Result<(Cluster, Namespaces), Stop> {
        let context = self.connection.context.clone().or(config.kube_context.clone());
        let target = Connection { context, ..self.connection.clone() }.resolve()?;
        let namespaces = self.namespaces(config, target.namespace());
        session.console.set_home(&namespaces.default);
        target.context.iter().for_each(|context| session.console.never_hide(context));
        let policy = session.roster.run.policy();
        let grace = if policy.tolerate_failures { duration::LONGEST } else { policy.grace };
        Ok((Cluster::open(target, session.budget.deadline(), grace, session.events()).await?, namespaces))
    }
}

fn reject_bad_annotations(project: &mut Project) {
    for manifest in &project.manifests {
        if let Err(fault) = Policy::check(&manifest.object) {
            project.rejected.push(manifest.origin.error(format!("{}: {fault}", ObjectId::of(&manifest.object))));
        }
    }
}
