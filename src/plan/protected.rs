//! Says what no hook's delete policy deletes.

use super::{
    change::{Change, Serves},
    removal::markers::keep_marker,
};
use crate::model::Kind;

/// Data may go with these.
const HOLDERS_OF_DATA: [Kind; 5] = [
    Kind::Namespace,
    Kind::CustomResourceDefinition,
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
    Kind::StatefulSet,
];

/// Why it stays, as the end of a sentence.
pub fn reason_to_keep(change: &Change) -> Option<&'static str> {
    if HOLDERS_OF_DATA.contains(&change.id.known_kind()) {
        Some("data could go with it")
    } else if is_marked_to_keep(change) {
        Some("it is marked to be kept")
    } else if change.serves == Serves::App {
        // Those pods would run on, and none could ever be replaced.
        Some("a workload that is no hook rests on it")
    } else {
        None
    }
}

fn is_marked_to_keep(change: &Change) -> bool {
    let mut states = [&change.manifest].into_iter().chain(change.before.as_ref().map(|before| &before.object));
    states.any(|object| keep_marker(&object.unpack()).is_some())
}
