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
        helm::{ReleasePlan, Stray, Undone},
        way_back::{self, WayBack},
    },
    history::Record,
    model::RunId,
    plan::{Plan, removal::Candidate, way_back::was_released_before},
    report::Verdict,
    verdict::Run,
};

const NO_EARLIER_RELEASE: &str = "there is no earlier release, so all that was applied is left to look into";

pub struct FailedRun<'a> {
    pub cluster: &'a Cluster,
    pub run: &'a RunId,
    /// Absent if only Helm has applied anything.
    pub plan: Option<&'a Plan>,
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
    let rollbacks = match decide(session, &cluster, &mut failed).await {
        Ok(rollbacks) => rollbacks,
        Err(reason) => {
            session.not_rolled_back = Some(reason);
            return failure;
        }
    };
    session.roster.expect_pods_to_go();
    session.wrap_up().await;
    let record_namespace = session.engine.take().and_then(|engine| engine.record_namespace().map(String::from));
    let report = session.show_diagnosis(failure.clone());

    let of_way_back = Roster::new(Run::new(Some(failed.run.to_string()), session.roster.run.policy().clone()));
    let of_failure = std::mem::replace(&mut session.roster, of_way_back);
    // The report names a revision only if one rollback of Helm's is all that is done.
    let to = match (&rollbacks[..], failed.plan) {
        ([only], None) => only.target(),
        _ => None,
    };
    session.going_back = Some(GoingBack { began: Instant::now(), failure: Some(report), to, ending: None });
    let noting = note_in_record(&cluster, record_namespace.as_deref(), failed.run);
    let (result, ()) = join(go_back(session, waiting, &cluster, &mut failed, rollbacks, &of_failure), noting).await;
    session.settle_releases(result.as_ref().map_or_else(|stop| stop.verdict, |verdict| *verdict)).await;
    let is_back = session.end_way_back(result).verdict == Verdict::Stable;
    if let Some(app) = &mut failed.app {
        app.end_undo(&cluster, &session.roster.deletions, is_back).await;
        session.advise_rollback(app.app());
    }
    failure
}

/// Returns Helm's rollbacks, the last release's first, and drops the plan if there is nothing to undo in it. Fails with a
/// clause on why nothing is undone.
async fn decide(session: &Session, cluster: &Cluster, failed: &mut FailedRun<'_>) -> Result<Vec<ReleasePlan>, String> {
    if let Some(job) = irreversible_job(failed, &session.roster) {
        return Err(format!(
            "{job} has started, and is irreversible: the earlier release may not work with what it did"
        ));
    }
    let (mut rollbacks, mut left) = (Vec::new(), Vec::new());
    for run in session.helm_runs.iter().rev() {
        match run.way_back(cluster).await? {
            Some(rollback) => rollbacks.push(rollback),
            None => left.extend(run.stored.as_ref().map(|stored| stored.release.clone())),
        }
    }
    let nothing_to_undo = match failed.plan {
        Some(plan) => reason_to_leave(plan, failed.leftovers, &session.roster),
        None => Some(NO_EARLIER_RELEASE),
    };
    if let Some(reason) = nothing_to_undo {
        if rollbacks.is_empty() {
            return Err(reason.into());
        }
        failed.plan = None;
    }
    for release in left {
        cluster.events().warn(format!("{release} has no earlier revision to go back to, and stays"));
    }
    if let Some(app) = &failed.app {
        app.tenure().check(cluster).await.map_err(|error| error.to_string())?;
    }
    Ok(rollbacks)
}

/// One that this run has started, or any revision since the app's last stable one.
fn irreversible_job(failed: &FailedRun<'_>, roster: &Roster) -> Option<String> {
    let of_run = failed.plan.and_then(|plan| way_back::started_irreversible_job(plan, roster)).map(ToString::to_string);
    of_run.or_else(|| {
        let app = failed.app.as_ref()?.app();
        Some(app.irreversible_after(app.newest_stable()?.number)?.1.to_owned())
    })
}

fn reason_to_leave(plan: &Plan, leftovers: &[Candidate], roster: &Roster) -> Option<&'static str> {
    if !was_released_before(plan, leftovers) {
        return Some(NO_EARLIER_RELEASE);
    }
    // As when a pipeline is cancelled midway and retried.
    let has_changed =
        plan.changes.iter().any(|change| change.is_lasting() && change.may_change()) || roster.has_restarted_any();
    (!has_changed).then_some("the cluster had this very release before the run, Jobs aside")
}

/// Helm's releases come first, so that one gate can then prove them together with the other manifests.
async fn go_back(
    session: &mut Session,
    waiting: &Waiting,
    cluster: &Cluster,
    failed: &mut FailedRun<'_>,
    rollbacks: Vec<ReleasePlan>,
    of_failure: &Roster,
) -> Result<Verdict, Stop> {
    cluster.events().progress("Rolling back...");
    let mut engine = Engine::new(cluster.clone(), waiting.gate_settings_for_way_back(&session.console));
    if !rollbacks.is_empty() {
        engine.expect_releases(None);
    }
    let engine = session.engine.insert(engine);
    let first_rollback = session.helm_runs.len();
    for rollback in rollbacks {
        session.roster.unrestored.extend(rollback.strays(cluster).await.into_iter().map(Stray::unrestored));
        let finish = engine.run_helm(rollback, true, &mut session.helm_runs, &mut session.roster).await?;
        if !finish.is_pass() {
            return verdict_of(finish);
        }
    }
    let undone = Undone::by(&session.helm_runs[first_rollback..])
        .unwrap_or(Undone { bad_configs: Vec::new(), since: cluster.now() });
    let Some(plan) = failed.plan else { return verdict_of(engine.prove_restored(&undone, &mut session.roster).await?) };

    let mut way_back = WayBack::from_failed_run(cluster, plan, of_failure).await?;
    way_back.watch_too(failed.leftovers);
    way_back.bad_configs.extend(undone.bad_configs);
    way_back.since = way_back.since.min(undone.since);
    engine.tenure = failed.app.as_ref().map(AppRun::tenure).unwrap_or_default();
    engine.clear_way(&mut way_back, &mut session.roster.deletions).await?;
    if let Some(app) = &mut failed.app {
        app.begin_undo(cluster, way_back.bad_configs.clone()).await;
        engine.tenure = app.tenure();
    }
    verdict_of(engine.go_back(&mut way_back, None, &mut session.roster).await?)
}

/// So that `status --run-id` does not take the restored release for this run's, nor blame someone else.
async fn note_in_record(cluster: &Cluster, namespace: Option<&str>, run: &RunId) {
    let Some(namespace) = namespace else { return };
    let noting = async { Record::read(cluster, namespace, run).await?.note_rolled_back(cluster).await };
    if let Err(error) = noting.await {
        cluster.events().warn(format!("the run record does not say that the run was rolled back: {error}"));
    }
}
