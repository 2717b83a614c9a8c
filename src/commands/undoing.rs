//! `--rollback-on-failure`: say why the run failed, and then undo it.

use futures::future::join;
use tokio::time::Instant;

use super::{
    session::{GoingBack, Session},
    stop::{Stop, verdict_of},
    waiting::Waiting,
};
use crate::{
    cluster::Cluster,
    engine::{
        AppRun, Engine, Roster,
        way_back::{self, WayBack},
    },
    history::Record,
    plan::{Plan, removal::Candidate, way_back::was_released_before},
    report::Verdict,
    verdict::Run,
};

pub struct FailedRun<'a> {
    pub cluster: &'a Cluster,
    pub plan: &'a Plan,
    pub app: Option<AppRun>,
    /// What the app has beyond the run's objects.
    pub leftovers: &'a [Candidate],
}

/// With an app, a missing permission ends the run. Without one it only leaves a rollback incomplete.
pub async fn check_permissions(cluster: &Cluster, plan: &Plan, leftovers: &[Candidate]) -> Result<(), Stop> {
    if !was_released_before(plan, leftovers) {
        return Ok(());
    }
    let Some((what, words)) = way_back::check_right_to_undo(cluster, plan).await? else { return Ok(()) };
    let message = format!("--rollback-on-failure could not delete {what}: {words}");
    if plan.options.app.is_some() {
        return Err(Stop::cluster_error(message));
    }
    cluster.events().warn(message);
    Ok(())
}

/// Returns the failure, which stays the command's verdict whatever comes of going back.
pub async fn undo(session: &mut Session, waiting: &Waiting, mut failed: FailedRun<'_>, failure: Stop) -> Stop {
    session.budget.renew();
    let cluster = failed.cluster.until(session.budget.deadline());
    if let Some(reason) = reason_not_to(&cluster, &failed, &session.roster).await {
        session.not_rolled_back = Some(reason);
        return failure;
    }
    session.roster.expect_pods_to_go();
    session.wrap_up().await;
    let record_namespace = session.engine.take().and_then(|engine| engine.record_namespace().map(String::from));
    let report = session.show_diagnosis(failure.clone());

    let of_way_back =
        Roster::new(Run::new(Some(failed.plan.options.run.to_string()), session.roster.run.policy().clone()));
    let of_failure = std::mem::replace(&mut session.roster, of_way_back);
    session.going_back = Some(GoingBack { began: Instant::now(), failure: Some(report), to: None, ending: None });
    let noting = note_in_record(&cluster, record_namespace.as_deref(), failed.plan);
    let (result, ()) = join(go_back(session, waiting, &cluster, &mut failed, &of_failure), noting).await;
    let is_back = session.end_way_back(result).verdict == Verdict::Stable;
    if let Some(app) = &mut failed.app {
        app.end_undo(&cluster, &session.roster.deletions, is_back).await;
        session.advise_rollback(app.app());
    }
    failure
}

/// As a clause.
async fn reason_not_to(cluster: &Cluster, failed: &FailedRun<'_>, roster: &Roster) -> Option<String> {
    let FailedRun { plan, app, leftovers, .. } = failed;
    let of_run = way_back::started_irreversible_job(plan, roster).map(ToString::to_string);
    let since_stable = || {
        let app = app.as_ref()?.app();
        Some(app.irreversible_after(app.newest_stable()?.number)?.1.to_owned())
    };
    if let Some(job) = of_run.or_else(since_stable) {
        return Some(format!(
            "{job} has started, and is irreversible: the earlier release may not work with what it did"
        ));
    }
    if !was_released_before(plan, leftovers) {
        return Some("there is no earlier release, so all that was applied is left to look into".into());
    }
    // As when a pipeline is cancelled midway and retried.
    if !plan.changes.iter().any(|change| change.is_lasting() && change.may_change()) && !roster.has_restarted_any() {
        return Some("the cluster had this very release before the run, Jobs aside".into());
    }
    app.as_ref()?.tenure().check(cluster).await.err().map(|error| error.to_string())
}

async fn go_back(
    session: &mut Session,
    waiting: &Waiting,
    cluster: &Cluster,
    failed: &mut FailedRun<'_>,
    of_failure: &Roster,
) -> Result<Verdict, Stop> {
    cluster.events().progress("Rolling back...");
    let mut way_back = WayBack::from_failed_run(cluster, failed.plan, of_failure).await?;
    way_back.watch_too(failed.leftovers);
    let engine =
        session.engine.insert(Engine::new(cluster.clone(), waiting.gate_settings_for_way_back(&session.console)));
    engine.tenure = failed.app.as_ref().map(AppRun::tenure).unwrap_or_default();
    engine.clear_way(&mut way_back, &mut session.roster.deletions).await?;
    if let Some(app) = &mut failed.app {
        app.begin_undo(cluster, way_back.bad_configs.clone()).await;
        engine.tenure = app.tenure();
    }
    verdict_of(engine.go_back(&mut way_back, None, &mut session.roster).await?)
}

/// So that `status --run-id` does not take the restored release for this run's, nor blame someone else.
async fn note_in_record(cluster: &Cluster, namespace: Option<&str>, plan: &Plan) {
    let Some(namespace) = namespace else { return };
    let noting = async { Record::read(cluster, namespace, &plan.options.run).await?.note_rolled_back(cluster).await };
    if let Err(error) = noting.await {
        cluster.events().warn(format!("the run record does not say that the run was rolled back: {error}"));
    }
}
