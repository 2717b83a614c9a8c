//! `rollcheck rollback`: bring an app's earlier revision back, as a new one.

use futures::future::try_join;
use tokio::time::Instant;

use super::{
    apps::{self, Target},
    deploy, planning,
    session::{GoingBack, Session},
    stop::{Stop, judged, verdict_of},
    waiting::Waiting,
};
use crate::{
    cluster::Cluster,
    engine::{AppRun, Engine, Recording, RevisionSource, Tenure, removal, way_back::WayBack},
    history::{AppError, AppStore, Record, RunNotes},
    manifests::Settings,
    model::{
        Concern, Finding,
        app::{Judged, NoTarget, Revision, Rollback},
    },
    plan::PlanOptions,
    report::Verdict,
};

pub struct RollbackTo {
    pub target: Target,
    /// The number of the revision, if the user has chosen one.
    pub number: Option<u64>,
    pub waiting: Waiting,
    pub options: PlanOptions,
}

pub async fn run(session: &mut Session, command: RollbackTo) -> Result<Verdict, Stop> {
    let RollbackTo { target, number, waiting, options } = command;
    session.run_id = Some(options.run.clone());
    session.is_dry_run = options.preview;
    waiting.settle(session, &Settings::default());
    let (cluster, store) = apps::open(session, &target).await?;
    let current = apps::current(&store)?.clone();
    let (mut rollback, holder) = store.app.next_rollback(number).map_err(|why| no_target(&store, why))?;
    check_irreversible(session, &store, &rollback, &options);
    if session.is_refused() {
        return Err(planning::invalid(session, Vec::new()));
    }
    let checking = async { Ok(store.check_permissions(&cluster).await?) };
    let (objects, ()) = try_join(read_objects(&cluster, &store, holder), checking).await?;
    session.console.hide_secrets_in(objects.iter());
    cluster.events().progress(heading(&store, &rollback));

    let (options, release) = (PlanOptions { app: Some(store.id.clone()), ..options }, holder.release.clone());
    let mut way_back =
        WayBack::to_revision(&cluster, &store.app, &rollback, objects, &options, &mut session.roster.deletions).await?;
    session.going_back = Some(GoingBack { began: Instant::now(), failure: None, to: Some(rollback.to), ending: None });
    if options.preview {
        let result = preview(session, &cluster, way_back).await;
        return session.end_way_back(result).into();
    }

    let mut engine = Engine::new(cluster.clone(), waiting.gate_settings_for_way_back(&session.console));
    engine.tenure = Tenure::Revision(store.id.clone(), current.into());
    engine.clear_way(&mut way_back, &mut session.roster.deletions).await?;

    rollback.bad_configs = way_back.bad_configs.clone();
    let record = Record::read(&cluster, &store.id.namespace, &options.run).await;
    let source = RevisionSource::Rollback { rollback, release, given_back: &way_back.given_back };
    let mut app = AppRun::begin(&cluster, store, &mut way_back.plan, source).await?;
    let notes = RunNotes { revision: Some(app.key()), ..RunNotes::default() };
    session.note_revision(notes.revision.as_ref());
    let engine = session.engine.insert(engine);
    engine.tenure = app.tenure();
    let finish = engine.go_back(&mut way_back, Some(Recording { record, notes }), &mut session.roster).await;

    let by_gate = judged(&finish);
    let ending = session.end_way_back(finish.map_err(Stop::from).and_then(verdict_of));
    let verdict = if ending.verdict == Verdict::Incomplete { Judged::Failed } else { by_gate };
    app.conclude(&cluster, &way_back.plan, &session.roster, verdict).await;
    ending.into()
}

async fn preview(session: &mut Session, cluster: &Cluster, mut way_back: WayBack) -> Result<Verdict, Stop> {
    way_back.validate(cluster).await?;
    let WayBack { plan, newcomers, terms, .. } = way_back;
    let (removal, _) = removal::plan(cluster, newcomers, terms, Some(&plan)).await?;
    session.roster.deletions.expect(&removal);
    deploy::announce(session, cluster, &plan);
    deploy::show_dry_run(session, &plan);
    Ok(Verdict::Stable)
}

async fn read_objects(cluster: &Cluster, store: &AppStore, holder: &Revision) -> Result<Vec<serde_json::Value>, Stop> {
    store.read_release(cluster, holder).await.map_err(|error| match error {
        AppError::DamagedRevision { .. } | AppError::MissingRevision { .. } => Stop::cluster_error(format!(
            "{error}. Nothing was changed; choose another with --to, from: {}",
            store.id.command("history")
        )),
        error => error.into(),
    })
}

fn no_target(store: &AppStore, why: NoTarget) -> Stop {
    let what = match why {
        NoTarget::NoSuchRevision(number) => format!("--to: {} has no revision {number}", store.id),
        NoTarget::NoneStable => format!(
            "{} has no stable revision that differs from the current one and was not rolled back from, so --to has to name one",
            store.id
        ),
    };
    Stop::bad_input(format!("{what}; see: {}", store.id.command("history")))
}

fn check_irreversible(session: &mut Session, store: &AppStore, rollback: &Rollback, options: &PlanOptions) {
    let Some((number, job)) = store.app.irreversible_after(rollback.to) else { return };
    let message = format!(
        "revision {number} has started {job}, which is irreversible, so revision {} may no longer work",
        rollback.to
    );
    let finding =
        Finding::refusal(Concern::Irreversible, message, "deploy a fix instead, or first undo what the Job did");
    session.raise(vec![options.strictness.weigh(finding)]);
}

fn heading(store: &AppStore, rollback: &Rollback) -> String {
    let (app, to, current) = (&store.id, rollback.to, store.app.current());
    let caution = match store.app.revision(to).map(|target| target.verdict) {
        Some(Judged::Failed) => ", which had failed",
        Some(Judged::Unjudged) => ", which was never judged",
        Some(Judged::Stable) | None => "",
    };
    let last_rollback = current.and_then(|current| current.rollback.as_ref());
    if last_rollback.is_some_and(|last| last.to == to) {
        return format!("Repeating the rollback of {app} to revision {to}{caution} (--to goes further)...");
    }
    let from = current.map_or(0, |current| current.number);
    format!("Rolling {app} back from revision {from} to {to}{caution}...")
}
