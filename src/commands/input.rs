//! Reads the manifests, and settles what flags and a Skaffold config both have a say in.

use tokio::time::timeout_at;

use super::{Patience, Session, Stop};
use crate::{
    cluster::{Cluster, Connection},
    engine::apply::Namespaces,
    manifests::{self, Project, Settings, Sources},
    model::{Event, InputError, ObjectId, duration},
    verdict::{Policy, Run},
};

pub struct Input {
    pub sources: Sources,
    pub connection: Connection,
}

/// Reading can block for ever, on stdin or on another program.
pub async fn read<T: Send + 'static>(
    session: &Session,
    read: impl FnOnce() -> Result<T, Vec<InputError>> + Send + 'static,
) -> Result<T, Stop> {
    match timeout_at(session.deadline.instant(), tokio::task::spawn_blocking(read)).await {
        Ok(Ok(result)) => Ok(result?),
        Ok(Err(error)) => Err(Stop::bad_input(format!("cannot read the manifests: {error}"))),
        Err(_) => Err(Stop::bad_input(
            "the manifests were still being read at the deadline; does stdin, kustomize or helm hang?".into(),
        )),
    }
}

impl Input {
    /// Objects with a bad `rollcheck.dev/` annotation join the project's rejected ones.
    pub async fn load(&self, session: &mut Session) -> Result<Project, Stop> {
        let sources = Sources {
            kube_context: self.connection.context_name(),
            context_is_explicit: self.connection.context.is_some(),
            kubeconfig: self.connection.kubeconfig.clone(),
            ..self.sources.clone()
        };
        let mut project = read(session, move || manifests::load(&sources)).await?;
        let all = project.manifests.iter().chain(project.skipped.iter().map(|skipped| &skipped.manifest));
        session.console.hide_secrets_in(all.map(|manifest| &manifest.object));
        session.skipped = std::mem::take(&mut project.skipped);
        project.findings.iter().for_each(|finding| session.console.show(Event::Warning(finding.to_string())));
        // `status` goes by the live objects' annotations.
        let to_apply = project.manifests.iter().filter(|_| !self.sources.already_applied);
        project.rejected.extend(to_apply.filter_map(|manifest| {
            let message = format!("{}: {}", ObjectId::of(&manifest.object), Policy::check(&manifest.object).err()?);
            Some(InputError { origin: Some(manifest.origin.clone()), message })
        }));
        Ok(project)
    }

    /// The namespace that the flags or the Skaffold config ask for, else `fallback`.
    pub fn namespaces(&self, config: &Settings, fallback: &str) -> Namespaces {
        let asked = self.sources.namespace.as_ref().or(config.default_namespace.as_ref());
        Namespaces {
            default: asked.map_or(fallback, String::as_str).into(),
            explicit: self.sources.namespace.is_some(),
        }
    }

    pub async fn connect(&self, session: &mut Session, config: &Settings) -> Result<(Cluster, Namespaces), Stop> {
        let context = self.connection.context.clone().or(config.kube_context.clone());
        let target = Connection { context, ..self.connection.clone() }.resolve()?;
        let namespaces = self.namespaces(config, target.namespace());
        session.console.set_home(&namespaces.default);
        target.context.iter().for_each(|context| session.console.never_hide(context));
        let console = session.console.clone();
        let notify = crate::model::Events::to(move |event| console.show(event));
        let policy = session.run.policy();
        let grace = if policy.tolerate_failures { duration::LONGEST } else { policy.grace };
        let cluster = Cluster::open(target, session.deadline.instant(), grace, notify).await?;
        session.cluster = Some(cluster.clone());
        Ok((cluster, namespaces))
    }
}

impl Patience {
    /// Sets the session's deadline and policy. Flags come before the Skaffold config.
    pub fn settle(&self, session: &mut Session, config: &Settings) {
        if let Some(deadline) = self.deadline.or(config.deadline) {
            session.deadline.set(deadline);
        }
        let tolerate_failures = self.tolerate_failures.or(config.tolerate_failures).unwrap_or(false);
        session.run = Run::new(
            session.run_id.as_ref().map(ToString::to_string),
            Policy { tolerate_failures, ..self.policy.clone() },
        );
    }
}
