//! `rollcheck deploy`: make a plan, run it, and then prune or go back.

use super::{
    planning::{self, Deploy, Planned},
    releases,
    session::Session,
    stop::{Stop, judged, verdict_of},
    undoing::{self, FailedRun},
};
use crate::{
    cluster::Cluster,
    engine::{AppRun, Engine, Recording, RevisionSource},
    history::RunNotes,
    model::{DeletionState, Event, app::Judged},
    plan::Plan,
    report::Verdict,
};

pub async fn run(session: &mut Session, deploy: Deploy) -> Result<Verdict, Stop> {
    session.run_id = Some(deploy.options.run.clone());
    let mut planned = planning::plan(session, &deploy).await?;
    if session.is_refused() || !planned.plan.errors.is_empty() {
        return Err(planning::invalid(session, planned.plan.errors));
    }
    planned.plan.likely_stalls().for_each(|remark| planned.cluster.events().progress(remark));
    match planned.releases.take() {
        Some(releases) if deploy.options.preview => releases.print_documents(&planned.cluster),
        Some(releases) => return releases::run(session, &deploy, planned, releases).await,
        None => {}
    }
    let Planned { cluster, mut plan, record, app, leftovers, choice, hooks, .. } = planned;
    if plan.options.preview {
        announce(session, &cluster, &plan);
        show_dry_run(session, &plan);
        return Ok(Verdict::Stable);
    }

    if deploy.waiting.tail && plan.steps.iter().all(|step| !step.waits) {
        cluster.events().warn("--tail shows logs only while a rollout is waited for, so pass it to `status` instead");
    }
    let mut engine = Engine::new(cluster.clone(), deploy.waiting.gate_settings(&session.console));
    engine.wait_for_old_jobs(&plan).await?;
    let mut app = match app {
        Some(store) => {
            Some(AppRun::begin(&cluster, store, &mut plan, RevisionSource::Deploy { choice: &choice }).await?)
        }
        None => None,
    };
    engine.tenure = app.as_ref().map(AppRun::tenure).unwrap_or_default();
    let notes = RunNotes { revision: app.as_ref().map(AppRun::key), ..RunNotes::default() };
    session.note_revision(notes.revision.as_ref());
    announce(session, &cluster, &plan);
    let finish = session.engine.insert(engine).run(&plan, Some(Recording { record, notes }), &mut session.roster).await;
    let finish = hooks.run_after(session, &cluster, finish).await;

    let judged = judged(&finish);
    let result = finish.map_err(Stop::from).and_then(verdict_of);
    if let Some(app) = &mut app {
        app.conclude(&cluster, &plan, &session.roster, judged).await;
        session.advise_rollback(app.app());
    }
    match (result, app) {
        (result, app) if judged == Judged::Failed && deploy.rollback_on_failure => {
            let failed = FailedRun {
                cluster: &cluster,
                run: &deploy.options.run,
                plan: Some(&plan),
                app,
                leftovers: &leftovers.existing,
            };
            Err(undoing::undo(session, &deploy.waiting, failed, result.map_or_else(|stop| stop, Into::into)).await)
        }
        (Ok(Verdict::Stable), Some(app)) if deploy.prune => leftovers.prune(session, &cluster, &plan, app).await,
        (result, _) => result,
    }
}

pub(super) fn announce(session: &mut Session, cluster: &Cluster, plan: &Plan) {
    session.roster.announce(cluster, plan);
    session.adopt_common_namespace();
}

pub(super) fn show_dry_run(session: &Session, plan: &Plan) {
    for (index, step) in plan.steps.iter().enumerate() {
        plan.heading_of(index).into_iter().for_each(|heading| session.console.show(heading));
        for change in step.positions().into_iter().map(|position| &plan.changes[position]) {
            let action = change.operation.expected_action();
            session.console.show(Event::Applied { id: change.id.clone(), action, dry_run: true });
        }
    }
    show_deletions_due(session);
}

pub(super) fn show_deletions_due(session: &Session) {
    for deletion in
        session.roster.deletions.to_vec().into_iter().filter(|deletion| deletion.state == DeletionState::Due)
    {
        session.console.show(Event::Deleted { id: deletion.id, dry_run: true });
    }
}
