//! Orders deletions: as the objects were applied, but backwards.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{candidate::Terms, decide::Departure};
use crate::model::{
    Stage,
    timing::{self, Occasion, Phase, Timing},
};

/// What overrides the phases and waves.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// Their operator has to be there still.
    WithFinalizers,
    Ordinary,
    /// Pods need these until they have gone.
    Used,
    /// Namespaces and definitions take others with them.
    Foundations,
    /// It takes the inventory with it.
    AppNamespace,
}

pub fn groups(departures: &[Departure], terms: &Terms) -> Vec<Vec<usize>> {
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (position, departure) in departures.iter().enumerate().filter(|(_, departure)| departure.stay.is_none()) {
        groups.entry(rank(departure, terms)).or_default().push(position);
    }
    groups.into_values().collect()
}

fn rank(
    Departure { candidate, is_still_used, needs_operator, .. }: &Departure,
    terms: &Terms,
) -> (Turn, Reverse<(Phase, i64, Stage)>) {
    let (live, stage) = (candidate.live.unpack(), candidate.id.known_kind().facts().stage);
    let turn = match stage {
        _ if terms.is_app_namespace(&candidate.id) => Turn::AppNamespace,
        _ if *needs_operator => Turn::WithFinalizers,
        Stage::Foundations => Turn::Foundations,
        _ if *is_still_used => Turn::Used,
        _ => Turn::Ordinary,
    };
    let first_phase = |timing: Timing| {
        [Occasion::Install, Occasion::Upgrade].into_iter().flat_map(|occasion| timing.phases(occasion)).min()
    };
    let phase = Timing::of(&live).and_then(first_phase).unwrap_or_default();
    (turn, Reverse((phase, timing::wave_of(&live), stage)))
}
