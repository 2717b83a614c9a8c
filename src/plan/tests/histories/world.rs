//! A cluster in memory, which keeps beside each object the truth that the rule has to work out.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use crate::{
    model::{Identity, ObjectId, app::Listed, text},
    plan::{
        Change, forecast,
        removal::{Candidate, Dependent, Neighbour, Surroundings, Terms},
        takeover,
        tests::{object, owned, with},
    },
};

/// The objects that manifests are chosen from. The first five hold no data.
pub const NAMES: [&str; 9] = ["web", "settings", "login", "plain", "queue", "data", "cache", "database", "bucket"];

pub fn manifest(name: &str) -> Value {
    let reads = json!({"containers": [{"name": "app", "envFrom": [{"configMapRef": {"name": "settings"}}]}]});
    match name {
        "web" => with(object("apps/v1", "Deployment", name), json!({"spec": {"template": {"spec": reads}}})),
        "settings" | "plain" => with(object("v1", "ConfigMap", name), json!({"data": {"mode": "a"}})),
        "login" => with(object("v1", "Secret", name), json!({"data": {"key": "YQ=="}})),
        "data" => object("v1", "PersistentVolumeClaim", name),
        "cache" => {
            let spec = json!({"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}});
            with(object("apps/v1", "StatefulSet", name), json!({"spec": spec}))
        }
        "bucket" => {
            with(object("example.com/v1", "Gizmo", name), json!({"metadata": {"finalizers": ["example.com/bucket"]}}))
        }
        // The operator of "database" gives it a claim.
        _ => with(object("example.com/v1", "Gizmo", name), json!({"spec": {"size": 1}})),
    }
}

pub fn holds_data(name: &str) -> bool {
    !NAMES[..5].contains(&name)
}

pub struct Stored {
    pub live: Value,
    /// The app that applied it last, unless someone else has taken or remade it since.
    pub owner: Option<&'static str>,
    pub is_kept: bool,
}

#[derive(Default)]
pub struct World {
    pub objects: BTreeMap<String, Stored>,
    /// The ConfigMaps and Secrets that pods outside the apps use.
    pub used_by_strangers: Vec<&'static str>,
    uids: usize,
}

impl World {
    pub fn live(&self) -> Vec<Value> {
        self.objects.values().map(|stored| stored.live.clone()).collect()
    }

    pub fn new_uid(&mut self) -> String {
        self.uids += 1;
        format!("uid-{}", self.uids)
    }

    /// Returns the object's UID.
    pub fn apply(&mut self, change: &Change, owner: &'static str) -> String {
        let old = self.objects.remove(&change.id.name);
        let uid = old.as_ref().map_or_else(|| self.new_uid(), |old| text(&old.live, "/metadata/uid").into());
        let live = with(applied(change), json!({"metadata": {"uid": uid}}));
        let is_helms = !live["metadata"]["annotations"]["meta.helm.sh/release-name"].is_null();
        let stored =
            Stored { live, owner: Some(owner).filter(|_| !is_helms), is_kept: old.is_some_and(|old| old.is_kept) };
        self.objects.insert(change.id.name.clone(), stored);
        uid
    }

    pub fn candidate(&self, identity: &Identity, uid: Option<String>, keep: bool) -> Option<Candidate> {
        let live = &self.objects.get(&identity.name)?.live;
        let listed = Listed { uid, ..Listed::new(identity.clone(), keep) };
        (Identity::from(&ObjectId::of(live)) == *identity).then(|| Candidate::new(Arc::default(), live, Some(&listed)))
    }

    pub fn is_in_use(&self, name: &str) -> bool {
        self.used_by_strangers.contains(&name) || name == "settings" && self.objects.contains_key("web")
    }

    pub fn surroundings(&self, terms: &Terms) -> Surroundings {
        let pod = |used: &&str| {
            let volume = json!({"name": "v", "configMap": {"name": used}, "secret": {"secretName": used}});
            with(object("v1", "Pod", "stranger"), json!({"spec": {"volumes": [volume]}}))
        };
        let claim = self.objects.get("database").map(|database| {
            let owner = json!({"apiVersion": "example.com/v1", "uid": database.live["metadata"]["uid"]});
            with(
                object("v1", "PersistentVolumeClaim", "database-0"),
                json!({"metadata": {"uid": "claim", "ownerReferences": [owner]}}),
            )
        });
        let all: Vec<_> = self.live().into_iter().chain(self.used_by_strangers.iter().map(pod)).chain(claim).collect();
        Surroundings {
            neighbours: all.iter().filter_map(Neighbour::read).collect(),
            dependents: all.iter().map(|object| Dependent::read(object, terms)).collect(),
            ..Surroundings::default()
        }
    }
}

/// What the server makes of an apply, given that no other manager has a field of the manifest.
pub fn applied(change: &Change) -> Value {
    let manifest = change.manifest.unpack();
    let Some(before) = &change.before else { return owned(manifest.clone(), "rollcheck", &manifest) };
    let mut after = forecast::before_defaulting(change, before);
    after["metadata"]["managedFields"] = takeover::lasting_entries(&before.object.unpack()).cloned().collect();
    owned(after, "rollcheck", &manifest)
}
