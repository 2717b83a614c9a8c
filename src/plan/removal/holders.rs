//! Finds the objects with which data could go.

use serde_json::Value;

use super::stay::Stay;
use crate::model::{Kind, ObjectId, app::AppId, items};

/// The garbage collector's own, which stand for nothing outside the cluster.
const ROUTINE_FINALIZERS: [&str; 2] = ["foregroundDeletion", "orphan"];

/// Why deleting the object could lose data, whatever it owns.
pub fn protection(id: &ObjectId, live: &Value) -> Option<Stay> {
    let why = match id.known_kind() {
        // What it holds decides.
        Kind::Namespace if AppId::that_created(live).is_some() => return None,
        Kind::Namespace => "all that is in it would go too".into(),
        Kind::CustomResourceDefinition => "every resource of its kind would go too".into(),
        Kind::PersistentVolumeClaim | Kind::PersistentVolume => "it may hold data".into(),
        Kind::StatefulSet if live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete" => {
            "it deletes its claims with it".into()
        }
        Kind::Custom => format!("its finalizer {} may delete data", finalizers(live).next()?),
        _ => return None,
    };
    Some(Stay::Protected(why))
}

/// Whether it is a custom resource with finalizers, which only its operator clears.
pub fn needs_operator(id: &ObjectId, live: &Value) -> bool {
    id.is_custom() && finalizers(live).next().is_some()
}

pub fn finalizers(live: &Value) -> impl Iterator<Item = &str> {
    let all = items(live, "/metadata/finalizers").iter().filter_map(Value::as_str);
    all.filter(|finalizer| !ROUTINE_FINALIZERS.contains(finalizer))
}
