//! Says what no deploy deletes.

use super::change::Change;
use crate::model::{Kind, timing::annotation};

/// Data may go with these.
const HOLDERS_OF_DATA: [Kind; 5] = [
    Kind::Namespace,
    Kind::CustomResourceDefinition,
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
    Kind::StatefulSet,
];

/// The pods of the app would run on without what they rest on, and none could ever be replaced.
pub fn is_protected(change: &Change) -> bool {
    HOLDERS_OF_DATA.contains(&change.id.known_kind()) || is_marked_to_keep(change) || change.is_shared_with_app
}

fn is_marked_to_keep(change: &Change) -> bool {
    let mut states = [&change.manifest].into_iter().chain(change.before.as_ref().map(|before| &before.object));
    states.any(|object| annotation(&object.unpack(), "helm.sh/resource-policy") == Some("keep"))
}
