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
    let Planned { cluster, plan, .. } = planning::plan(session, &deploy).await?;
    session.roster.enlist_plan(&plan);
    session.adopt_common_namespace();
    let preview = Preview::of(&plan);
    let verdict = if session.is_refused() {
        Verdict::BadInput
    } else if exit_code && preview.changes_anything() {
        Verdict::Differs
    } else {
        Verdict::Stable
    };
    let context = cluster.context().map(Into::into);
    session.diff = Some(Diff { preview, namespaces: session.roster.namespaces(), context, full });
    Ok(verdict)
}
