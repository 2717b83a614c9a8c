//! What has left an app's manifests: listed by every deploy, and deleted by one with `--prune`.

use super::{session::Session, stop::Stop};
use crate::{
    cluster::Cluster,
    engine::{AppRun, EngineError, removal},
    history::Record,
    model::{
        Activity, DeletionState,
        app::{App, Listed},
    },
    plan::{
        Plan,
        removal::{Candidate, Purpose},
    },
    report::Verdict,
};

#[derive(Default)]
pub struct Leftovers {
    listed: Vec<Listed>,
    /// Those that are still there, and still the app's.
    pub existing: Vec<Candidate>,
}

/// Notes the leftovers for the report. One that cannot be read does not stand in the way of a release.
pub async fn list(session: &mut Session, cluster: &Cluster, plan: &Plan, app: &App) -> Leftovers {
    let (listed, deletions) = (plan.leftovers(app, &session.skipped), &mut session.roster.deletions);
    let found = removal::find_listed(cluster, &listed, deletions).await;
    let warn = |error: &_| cluster.events().warn(format!("what has left the manifests cannot be listed: {error}"));
    let (mut existing, terms) = (found.inspect_err(warn).unwrap_or_default(), plan.terms(Purpose::Prune));
    existing.retain(|candidate| {
        let stay = candidate.own_reason_to_stay(&terms).filter(|stay| stay.is_anothers());
        match &stay {
            Some(stay) => deletions.note_stay(&candidate.id, stay),
            None => deletions.note(&candidate.id, DeletionState::Leftover, ""),
        }
        stay.is_none()
    });
    Leftovers { listed: Vec::new(), existing }
}

/// Finds out before anything is applied what pruning would delete, and what speaks against that.
pub async fn foresee(
    session: &mut Session,
    cluster: &Cluster,
    plan: &Plan,
    app: &App,
    selection: &str,
) -> Result<Leftovers, Stop> {
    let listed = plan.leftovers(app, &session.skipped);
    let candidates = removal::find_listed(cluster, &listed, &mut session.roster.deletions).await?;
    let (removal, surroundings) = removal::plan(cluster, candidates, plan.terms(Purpose::Prune), Some(plan)).await?;
    removal::require_permission(&removal)?;
    session.roster.deletions.expect(&removal);

    let findings =
        removal.mass_deletion(&app.inventory, selection).into_iter().chain(removal.broken_links(&surroundings));
    session.raise(findings.map(|finding| plan.options.strictness.weigh(finding)).collect());
    let own = removal
        .departures
        .into_iter()
        .filter(|departure| !departure.stay.as_ref().is_some_and(|stay| stay.is_anothers()));
    Ok(Leftovers {
        listed: listed.into_iter().cloned().collect(),
        existing: own.map(|departure| departure.candidate).collect(),
    })
}

/// For a run that is stable. The rollout took time, so everything is read and judged again.
pub async fn prune(
    session: &mut Session,
    cluster: &Cluster,
    plan: &Plan,
    mut app: AppRun,
    leftovers: &Leftovers,
) -> Result<Verdict, Stop> {
    if leftovers.listed.is_empty() {
        return Ok(Verdict::Stable);
    }
    let roster = &mut session.roster;
    roster.activity = Activity::Pruning;
    let mut terms = plan.terms(Purpose::Prune);
    terms.uids_of_run.extend(roster.members().iter().filter_map(|member| member.uid.clone()));
    let pruning = async {
        app.check_not_overtaken(cluster).await?;
        let candidates =
            removal::find_listed(cluster, &Vec::from_iter(&leftovers.listed), &mut roster.deletions).await?;
        let (removal, _) = removal::plan(cluster, candidates, terms, Some(plan)).await?;
        removal::carry_out(cluster, &removal, &mut roster.deletions, async || app.check_not_overtaken(cluster).await)
            .await?;
        removal::require_permission(&removal)
    };
    let result = pruning.await;
    app.narrow(cluster, &session.roster.deletions).await;
    forget_in_record(session, cluster, plan).await;
    match result {
        // The later run has its own idea of what the app is.
        Err(EngineError::Overtaken(why)) => cluster.events().warn(format!("nothing more is pruned, since {why}")),
        result => result?,
    }
    Ok(Verdict::Stable)
}

/// With a run id that was used before, `status` would miss what has been pruned.
async fn forget_in_record(session: &Session, cluster: &Cluster, plan: &Plan) {
    let Some(app) = &plan.options.app else { return };
    let forgetting = async {
        let mut record = Record::read(cluster, &app.namespace, &plan.options.run).await?;
        record.forget(cluster, session.roster.deletions.struck()).await
    };
    if let Err(error) = forgetting.await {
        cluster.events().warn(format!("the run record may still list what was pruned: {error}"));
    }
}
