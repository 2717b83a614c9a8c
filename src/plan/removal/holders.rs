//! Finds the objects with which data could go.

use std::collections::HashMap;

use serde_json::Value;

use super::{stay::Stay, surroundings::Owned};
use crate::model::{Kind, ObjectId, items};

/// The garbage collector's own, which stand for nothing outside the cluster.
const ROUTINE_FINALIZERS: [&str; 2] = ["foregroundDeletion", "orphan"];

/// Why deleting the object could lose data, whatever it owns.
pub fn protection(id: &ObjectId, live: &Value) -> Option<Stay> {
    let why = match id.known_kind() {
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

pub fn finalizers(live: &Value) -> impl Iterator<Item = &str> {
    let all = items(live, "/metadata/finalizers").iter().filter_map(Value::as_str);
    all.filter(|finalizer| !ROUTINE_FINALIZERS.contains(finalizer))
}

/// Which objects the garbage collector would take a holder of data with.
#[derive(Default)]
pub struct Holdings<'a> {
    /// A holder, by the UID of each of its owners at any depth.
    by_owner: HashMap<&'a str, &'a ObjectId>,
    /// A holder that has a custom owner which could not be read.
    untraced: Option<&'a ObjectId>,
}

impl<'a> Holdings<'a> {
    pub fn of(owned: &'a [Owned]) -> Self {
        let by_uid: HashMap<_, _> = owned.iter().map(|object| (&*object.uid, object)).collect();
        let mut holdings = Self::default();
        for holder in owned.iter().filter(|object| object.holds_data) {
            let mut owners = Vec::from_iter(&holder.owners);
            while let Some(owner) = owners.pop() {
                let is_new = holdings.by_owner.insert(&owner.uid, &holder.id).is_none();
                match by_uid.get(&*owner.uid) {
                    Some(known) if is_new => owners.extend(&known.owners),
                    None if owner.is_custom => holdings.untraced = Some(&holder.id),
                    _ => {}
                }
            }
        }
        holdings
    }

    pub fn protection(&self, uid: &str) -> Option<Stay> {
        let owned = self.by_owner.get(uid).map(|holder| format!("it owns {holder}"));
        let unknown = || self.untraced.map(|holder| format!("it may own {holder}, whose owners cannot be read"));
        owned.or_else(unknown).map(Stay::Protected)
    }
}
