//! `rollcheck status`: find what is asked about, then wait for it.

use super::{
    input::Input,
    releases, revisions,
    selection::{Finder, Selection, incomplete},
    session::Session,
    stop::{Stop, verdict_of},
    waiting::Waiting,
};
use crate::{
    engine::Engine,
    history::{AppStore, Record, RunNotes},
    manifests::{Settings, helm::Release},
    model::{Manifest, Strictness, app::AppId},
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
    let (mut manifests, releases, config) = match status.selection {
        Selection::Manifests => load(session, &status).await?,
        _ => Default::default(),
    };
    let (cluster, namespaces) = status.input.connect(session, &config).await?;
    manifests.extend(releases::installed_manifests(&cluster, &releases).await?);
    let mut engine = Engine::new(cluster.clone(), status.waiting.gate_settings(&session.console));

    let mut has_unjudged_releases = false;
    let mut finder = Finder { cluster: &cluster, roster: &mut session.roster };
    match &status.selection {
        Selection::Run(run) => {
            if let Some(Record { namespace, notes: RunNotes { revision, unjudged, .. }, .. }) =
                finder.by_run(&namespaces, run).await?
            {
                has_unjudged_releases = !unjudged.is_empty();
                engine.record_in(&namespace, run);
                session.note_revision(revision.as_ref());
                session.app = revision.map(|key| AppId { namespace, name: key.app });
            }
        }
        Selection::App(name) => {
            let id = session.app.insert(AppId { namespace: namespaces.default.clone(), name: name.clone() });
            let store = AppStore::read(&cluster, id).await?;
            session.revision = store.app.current().map(|revision| revision.number);
            session.run_id = revisions::find_current(&mut finder, &store).await?;
            session.run_id.iter().for_each(|run| engine.record_in(&namespaces.default, run));
        }
        Selection::Names(names) => finder.by_name(&namespaces.default, names).await?,
        Selection::Labels(selector) => finder.by_label(&namespaces.default, selector).await?,
        // A Helm release may have objects outside the namespace that it was installed to.
        Selection::Manifests => finder.by_manifest(&Namespaces { explicit: false, ..namespaces }, manifests).await?,
    }
    session.adopt_common_namespace();
    let verdict = verdict_of(session.engine.insert(engine).watch(&mut session.roster).await?)?;
    let has_withheld =
        session.roster.lacks_objects || session.roster.members().iter().any(|member| member.handling.is_unapplied());
    if let Some(run) = session.run_id.as_ref().filter(|_| verdict == Verdict::Stable && has_withheld) {
        return Err(incomplete(&mut session.roster, run));
    }
    if has_unjudged_releases {
        session.judge_releases(&cluster, verdict).await;
    }
    if let (Some(id), Some(number), Some(run)) = (&session.app, session.revision, &session.run_id)
        && let Some(app) = revisions::mark(&cluster, id, number, run, verdict).await
    {
        session.advise_rollback(&app);
    }
    Ok(verdict)
}

async fn load(session: &mut Session, status: &Status) -> Result<(Vec<Manifest>, Vec<Release>, Settings), Stop> {
    let project = status.input.load(session, &Strictness::default()).await?;
    if !project.rejected.is_empty() {
        return Err(project.rejected.into());
    }
    status.waiting.settle(session, &project.settings);
    Ok((project.manifests, project.releases, project.settings))
}
