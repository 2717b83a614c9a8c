//! Says why an object that is being deleted has not gone.

use serde_json::Value;

use super::holders;
use crate::model::{Kind, ObjectId, items, text};

/// The conditions in which a namespace says what it still holds.
const TELLING: [&str; 3] =
    ["NamespaceFinalizersRemaining", "NamespaceDeletionDiscoveryFailure", "NamespaceContentRemaining"];

/// A clause.
pub fn what_blocks(live: &Value) -> String {
    let id = ObjectId::of(live);
    let finalizers: Vec<_> = holders::finalizers(live).collect();
    let holds = |kind: &&str| {
        let mut conditions = items(live, "/status/conditions").iter();
        conditions.find(|condition| condition["type"] == *kind && condition["status"] == "True")
    };
    match (&finalizers[..], TELLING.iter().find_map(holds)) {
        ([finalizer], _) => format!("its finalizer {finalizer} has not been cleared"),
        ([_, ..], _) => format!("its finalizers {} have not been cleared", finalizers.join(", ")),
        ([], Some(condition)) => text(condition, "/message").into(),
        ([], None) if id.is(Kind::Namespace) => "it is being emptied".into(),
        ([], None) if id.is(Kind::Pod) => "it is stopping".into(),
        ([], None) => "its pods, or whatever else it owns, have not gone".into(),
    }
}
