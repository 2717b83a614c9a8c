//! `rollcheck explain`: judge objects that were saved from a cluster.

use std::path::PathBuf;

use super::{
    input,
    session::Session,
    stop::{Stop, verdict_of},
};
use crate::{
    engine::Roster,
    manifests,
    report::Verdict,
    verdict::{self, Policy},
};

pub async fn run(session: &mut Session, paths: Vec<PathBuf>, policy: Policy) -> Result<Verdict, Stop> {
    let dump = input::read(&session.budget, move || manifests::read_dump(&paths)).await?;
    let (origins, objects): (Vec<_>, Vec<_>) = dump.into_iter().map(|saved| (saved.origin, saved.object)).unzip();
    session.console.hide_secrets_in(objects.iter());

    let unreadable = |(position, message): (usize, String)| vec![origins[position].error(message)];
    let (run, positions) = verdict::judge_dump(objects, policy).map_err(unreadable)?;
    if positions.is_empty() {
        return Err(Stop::bad_input("the dump holds nothing to judge, only events or pods that are being deleted"));
    }
    session.roster = Roster::of_judged(run, |tracker| origins[positions[tracker]].clone());
    session.adopt_common_namespace();
    verdict_of(session.roster.run.conclusion().into())
}
