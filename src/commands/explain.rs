//! `rollcheck explain`: judge objects that were saved from a cluster.

use std::path::PathBuf;

use super::{Session, Stop, input, session::Member, verdict_of};
use crate::{
    manifests,
    model::InputError,
    report::{Activity, Verdict},
    verdict::{self, Policy},
};

pub async fn run(session: &mut Session, paths: Vec<PathBuf>, policy: Policy) -> Result<Verdict, Stop> {
    let dump = input::read(session, move || manifests::read_dump(&paths)).await?;
    let (origins, objects): (Vec<_>, Vec<_>) = dump.into_iter().map(|saved| (saved.origin, saved.object)).unzip();
    session.console.hide_secrets_in(objects.iter());

    let unreadable =
        |(position, message): (usize, _)| vec![InputError { origin: Some(origins[position].clone()), message }];
    let (run, positions) = verdict::judge_dump(objects, policy).map_err(unreadable)?;
    if positions.is_empty() {
        return Err(Stop::bad_input(
            "the dump holds nothing to judge, only events or pods that are being deleted".into(),
        ));
    }
    session.members = positions
        .into_iter()
        .map(|position| Member { origin: Some(origins[position].clone()), ..Member::default() })
        .collect();
    (session.run, session.activity) = (run, Activity::Explaining);
    session.adopt_common_namespace();
    verdict_of(session.run.conclusion())
}
