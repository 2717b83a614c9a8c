//! `rollcheck deploy`: make a plan, and run it.

use super::{
    planning::{self, Deploy, Planned},
    session::Session,
    stop::{Stop, verdict_of},
};
use crate::{cluster::Cluster, engine::Engine, model::Event, plan::Plan, report::Verdict};

pub async fn run(session: &mut Session, deploy: Deploy) -> Result<Verdict, Stop> {
    session.run_id = Some(deploy.options.run.clone());
    let Planned { cluster, plan, record } = planning::plan(session, &deploy).await?;
    if session.is_refused() || !plan.errors.is_empty() {
        return Err(planning::invalid(session, plan.errors));
    }
    plan.changes.iter().flat_map(|change| &change.remarks).for_each(|remark| cluster.events().progress(remark));
    plan.likely_stalls().for_each(|remark| cluster.events().progress(remark));
    if plan.options.preview {
        announce(session, &cluster, &plan);
        show_dry_run(session, &plan);
        return Ok(Verdict::Stable);
    }

    if deploy.waiting.tail && plan.steps.iter().all(|step| !step.waits) {
        cluster.events().warn("--tail shows logs only while a rollout is waited for, so pass it to `status` instead");
    }
    let engine = Engine::new(cluster.clone(), deploy.waiting.gate_settings(session));
    engine.wait_for_old_jobs(&plan).await?;
    announce(session, &cluster, &plan);
    verdict_of(session.engine.insert(engine).run(&plan, record, &mut session.roster).await?)
}

fn announce(session: &mut Session, cluster: &Cluster, plan: &Plan) {
    session.roster.enlist_plan(plan);
    session.adopt_common_namespace();
    session.console.show(Event::Applying {
        run: plan.options.run.clone(),
        objects: plan.changes.len(),
        namespaces: session.roster.namespaces(),
        context: cluster.context().map(Into::into),
        dry_run: plan.options.preview,
    });
}

fn show_dry_run(session: &Session, plan: &Plan) {
    for (index, step) in plan.steps.iter().enumerate() {
        plan.heading_of(index).into_iter().for_each(|heading| session.console.show(heading));
        for change in step.positions().into_iter().map(|position| &plan.changes[position]) {
            let action = change.operation.expected_action();
            session.console.show(Event::Applied { id: change.id.clone(), action, dry_run: true });
        }
    }
}
