//! Runs the releases and the other manifests, and then settles Helm's history or goes back.

use super::planning::Releases;
use crate::{
    commands::{
        planning::{Deploy, Planned},
        session::Session,
        stop::{Stop, judged, verdict_of},
        undoing::{self, FailedRun},
    },
    engine::{Engine, helm::Sequence},
    model::app::Judged,
    report::Verdict,
};

pub async fn run(
    session: &mut Session,
    deploy: &Deploy,
    planned: Planned,
    releases: Releases,
) -> Result<Verdict, Stop> {
    let Planned { cluster, plan: foreseen, hooks, .. } = planned;
    let Releases { plans, manifests, namespaces, .. } = releases;
    let rolls_back = deploy.rollback_on_failure || plans.iter().any(|plan| plan.line.rolls_back());
    let home = match plans.first().filter(|_| manifests.is_empty()) {
        Some(first) => first.history.namespace.clone(),
        None => namespaces.default.clone(),
    };
    session.console.set_home(&home);

    let mut sequence = Sequence {
        engine: session.engine.insert(Engine::new(cluster.clone(), deploy.waiting.gate_settings(&session.console))),
        roster: &mut session.roster,
        runs: &mut session.helm_runs,
        foreseen: &foreseen,
        namespaces: &namespaces,
        home: &home,
        rolls_back,
        applied: None,
    };
    let finish = sequence.run(plans, manifests).await;
    let applied = sequence.applied;
    let finish = hooks.run_after(session, &cluster, finish).await;

    let has_failed = judged(&finish) == Judged::Failed;
    let stop = finish.map_err(Stop::from).and_then(verdict_of).map_or_else(|stop| stop, Stop::from);
    session.settle_releases(stop.verdict).await;
    if !has_failed || !rolls_back {
        session.advise_helm_rollback();
        return stop.into();
    }
    let failed =
        FailedRun { cluster: &cluster, run: &deploy.options.run, plan: applied.as_ref(), app: None, leftovers: &[] };
    Err(undoing::undo(session, &deploy.waiting, failed, stop).await)
}
