//! `rollcheck status`: find what is asked about, then wait for it or glance at it.

use super::{
    input::Input,
    releases, revisions,
    selection::{Finder, Selection, incomplete},
    session::Session,
    stop::{Stop, verdict_of},
    waiting::Waiting,
};
use crate::{
    cluster::Cluster,
    engine::Engine,
    history::{AppStore, Record},
    manifests::{Settings, helm::Release},
    model::{Manifest, Strictness, app::AppId},
    plan::Namespaces,
    report::Verdict,
};

pub struct Status {
    pub selection: Selection,
    pub input: Input,
    pub waiting: Waiting,
    /// If not, it judges the objects as they are now.
    pub waits: bool,
}

/// The record of the run that is asked about, as far as a verdict has to be written back.
struct RecordedRun {
    namespace: String,
    has_unjudged_releases: bool,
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
    let recorded = find(session, &status, &cluster, namespaces, manifests).await?;
    session.adopt_common_namespace();

    let engine = session.engine.insert(Engine::new(cluster.clone(), status.waiting.gate_settings(&session.console)));
    if !status.waits {
        // A glance proves less than a wait, so nothing is recorded.
        let verdict = verdict_of(engine.glance(&mut session.roster).await?)?;
        return unless_incomplete(session, verdict);
    }
    if let (Some(recorded), Some(run)) = (&recorded, &session.run_id) {
        engine.record_in(&recorded.namespace, run);
    }
    let verdict = verdict_of(engine.watch(&mut session.roster).await?)?;
    unless_incomplete(session, verdict)?;
    if recorded.is_some_and(|recorded| recorded.has_unjudged_releases) {
        session.judge_releases(&cluster, verdict).await;
    }
    if let (Some(id), Some(number), Some(run)) = (&session.app, session.revision, &session.run_id)
        && let Some(app) = revisions::mark(&cluster, id, number, run, verdict).await
    {
        session.advise_rollback(&app);
    }
    Ok(verdict)
}

/// Puts the selected objects on the session's roster.
async fn find(
    session: &mut Session,
    status: &Status,
    cluster: &Cluster,
    namespaces: Namespaces,
    manifests: Vec<Manifest>,
) -> Result<Option<RecordedRun>, Stop> {
    let mut finder = Finder { cluster, roster: &mut session.roster, waits: status.waits };
    match &status.selection {
        Selection::Run(run) => {
            let Some(Record { namespace, notes, .. }) = finder.by_run(&namespaces, run).await? else { return Ok(None) };
            session.note_revision(notes.revision.as_ref());
            session.app = notes.revision.map(|key| AppId { namespace: namespace.clone(), name: key.app });
            return Ok(Some(RecordedRun { namespace, has_unjudged_releases: !notes.unjudged.is_empty() }));
        }
        Selection::App(name) => {
            let id = session.app.insert(AppId { namespace: namespaces.default.clone(), name: name.clone() });
            let store = AppStore::read(cluster, id).await?;
            session.revision = store.app.current().map(|revision| revision.number);
            session.run_id = revisions::find_current(&mut finder, &store).await?;
            let recorded = RecordedRun { namespace: namespaces.default, has_unjudged_releases: false };
            return Ok(session.run_id.is_some().then_some(recorded));
        }
        Selection::Names(names) => finder.by_name(&namespaces.default, names).await?,
        Selection::Labels(selector, reach) => finder.by_label(reach.namespace(&namespaces), selector).await?,
        Selection::Workloads(reach) => finder.all_workloads(reach.namespace(&namespaces)).await?,
        // A Helm release may have objects outside the namespace that it was installed to.
        Selection::Manifests => finder.by_manifest(&Namespaces::defaulting_to(&namespaces.default), manifests).await?,
    }
    Ok(None)
}

/// A run does not pass on the strength of the part that was applied.
fn unless_incomplete(session: &mut Session, verdict: Verdict) -> Result<Verdict, Stop> {
    match &session.run_id {
        Some(run) if verdict == Verdict::Stable && session.roster.is_incomplete() => {
            Err(incomplete(&mut session.roster, run))
        }
        _ => Ok(verdict),
    }
}

async fn load(session: &mut Session, status: &Status) -> Result<(Vec<Manifest>, Vec<Release>, Settings), Stop> {
    let project = status.input.load(session, &Strictness::default()).await?;
    if !project.rejected.is_empty() {
        return Err(project.rejected.into());
    }
    status.waiting.settle(session, &project.settings);
    Ok((project.manifests, project.releases, project.settings))
}
