//! Says what no deploy deletes.

use std::collections::HashSet;

use super::change::Change;
use crate::model::{Kind, timing::annotation, uses};

/// Data may go with these.
const HOLDERS_OF_DATA: [Kind; 5] = [
    Kind::Namespace,
    Kind::CustomResourceDefinition,
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
    Kind::StatefulSet,
];

pub fn is_protected(change: &Change, all: &[Change]) -> bool {
    HOLDERS_OF_DATA.contains(&change.id.known_kind()) || is_marked_to_keep(change) || is_in_lasting_use(change, all)
}

fn is_marked_to_keep(change: &Change) -> bool {
    let mut states = [&change.manifest].into_iter().chain(change.before.as_ref().map(|before| &before.object));
    states.any(|object| annotation(&object.unpack(), "helm.sh/resource-policy") == Some("keep"))
}

/// Whether a workload without a phase needs it. That one's pods would run on, and none could ever be replaced.
fn is_in_lasting_use(change: &Change, all: &[Change]) -> bool {
    if change.slot.is_hook {
        return false;
    }
    let is_in_reach = |other: &&Change| change.id.namespace.is_none() || other.id.namespace == change.id.namespace;
    let lasting = all.iter().filter(|other| !other.slot.has_phase).filter(is_in_reach);
    let used: HashSet<_> = lasting.flat_map(|workload| uses::all_objects(&workload.pod_spec())).collect();
    used.contains(&(change.id.known_kind(), change.id.name.clone()))
}
