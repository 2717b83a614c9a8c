//! `rollcheck status`: find what is asked about, then wait for it.

use super::{
    input::Input,
    selection::{Finder, Selection, incomplete},
    session::Session,
    stop::{Stop, verdict_of},
    waiting::Waiting,
};
use crate::{
    engine::Engine,
    manifests::Settings,
    model::{Manifest, Strictness},
    plan::Namespaces,
    report::Verdict,
};

pub struct Status {
    pub selection: Selection,
    pub input: Input,
    pub waiting: Waiting,
}

pub async fn run(session: &mut Session, status: Status) -> Result<Verdict, Stop> {
    if let Selection::Run(run) = &status.selection {
        session.run_id = Some(run.clone());
    }
    status.waiting.settle(session, &Settings::default());
    let (manifests, config) = match status.selection {
        Selection::Manifests => load(session, &status).await?,
        _ => Default::default(),
    };
    let (cluster, namespaces) = status.input.connect(session, &config).await?;
    let mut engine = Engine::new(cluster.clone(), status.waiting.gate_settings(session));

    let mut finder = Finder { cluster: &cluster, roster: &mut session.roster };
    match &status.selection {
        Selection::Run(run) => {
            if let Some(namespace) = finder.by_run(&namespaces, run).await? {
                engine.record_in(&namespace, run);
            }
        }
        Selection::Names(names) => finder.by_name(&namespaces.default, names).await?,
        Selection::Labels(selector) => finder.by_label(&namespaces.default, selector).await?,
        // A Helm release may have objects outside the namespace that it was installed to.
        Selection::Manifests => finder.by_manifest(&Namespaces { explicit: false, ..namespaces }, manifests).await?,
    }
    session.adopt_common_namespace();
    let verdict = verdict_of(session.engine.insert(engine).watch(&mut session.roster).await?)?;
    let has_withheld = session.roster.members().iter().any(|member| member.handling.is_unapplied());
    match &status.selection {
        Selection::Run(run) if verdict == Verdict::Stable && has_withheld => Err(incomplete(&mut session.roster, run)),
        _ => Ok(verdict),
    }
}

async fn load(session: &mut Session, status: &Status) -> Result<(Vec<Manifest>, Settings), Stop> {
    let project = status.input.load(session, &Strictness::default()).await?;
    if !project.rejected.is_empty() {
        return Err(project.rejected.into());
    }
    status.waiting.settle(session, &project.settings);
    Ok((project.manifests, project.settings))
}
