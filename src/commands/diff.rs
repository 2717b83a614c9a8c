//! `rollcheck diff`: make a plan, and show it.

use super::{
    planning::{self, Deploy, Planned},
    session::Session,
    stop::Stop,
};
use crate::{
    plan::Preview,
    report::{Diff, Verdict},
};

pub struct Comparison {
    pub deploy: Deploy,
    /// Whether a change is to give an exit code of its own.
    pub exit_code: bool,
    pub full: bool,
}

pub async fn run(session: &mut Session, Comparison { deploy, exit_code, full }: Comparison) -> Result<Verdict, Stop> {
    let Planned { cluster, plan, releases, .. } = planning::plan(session, &deploy).await?;
    if !plan.errors.is_empty() && plan.changes.iter().all(|change| change.is_invalid) {
        return Err(planning::invalid(session, plan.errors));
    }
    session.roster.enlist_plan(&plan);
    session.adopt_common_namespace();
    let preview = Preview { deletions: session.roster.deletions.to_vec(), ..Preview::of(&plan) };
    let differs = preview.changes_anything();
    let (namespaces, context) = (session.roster.namespaces(), cluster.context().map(Into::into));
    let has_releases = releases.is_some();
    session.diff = Some(Diff { preview, errors: plan.errors.clone(), namespaces, context, has_releases, full });

    if session.is_refused() || !plan.errors.is_empty() {
        return Err(plan.errors.into());
    }
    Ok(if exit_code && differs { Verdict::Differs } else { Verdict::Stable })
}
