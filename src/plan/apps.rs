//! What belonging to an app means for a plan.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{
    Direction,
    change::Change,
    draft::Plan,
    placement::Placed,
    removal::{Purpose, Terms, markers},
};
use crate::model::{
    Identity, Kind, Manifest, ObjectId, Origin, Packed, Skipped,
    annotations::{APP, CREATED_FOR},
    app::{Addition, App, AppId, Found, Listed},
    timing::{self, DeletePolicy, Timing},
};

/// The manifest that `--create-namespace` adds to a run.
pub fn namespace_manifest(name: &str, app: Option<&AppId>) -> Manifest {
    let mut object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let mark = app.map(|app| app.mark_for(&ObjectId::of(&object))).unwrap_or_default();
    object["metadata"]["annotations"][CREATED_FOR] = mark.into();
    Manifest { origin: Origin::whole("--create-namespace"), object }
}

/// Such a namespace is in no inventory and no revision, since the next deploy's manifests will not have it.
fn is_made_by_flag(id: &ObjectId, origin: &Origin) -> bool {
    id.is(Kind::Namespace) && *origin == namespace_manifest(&id.name, None).origin
}

/// Gives the manifest the mark of the run's app, in place of any that it was saved from a cluster with.
pub(super) fn mark(manifest: &mut Value, placed: &Placed, app: Option<&AppId>) {
    if is_made_by_flag(&placed.id, &placed.origin) {
        return;
    }
    if let Some(Value::Object(annotations)) = manifest["metadata"].get_mut("annotations") {
        annotations.retain(|key, _| key != APP && key != CREATED_FOR);
    }
    if let Some(app) = app {
        manifest["metadata"]["annotations"][APP] = app.mark_for(&placed.id).into();
    }
}

/// What a revision holds: the objects that a rollback would apply.
pub fn release_of(placed: &[Placed]) -> Vec<Packed> {
    let is_restorable = |object: &&Placed| {
        let manifest = object.manifest.unpack();
        let comes_and_goes = Timing::of(&manifest).is_some_and(|timing| {
            timing.depends_on_occasion() || !timing.is_ever_deployed() || !DeletePolicy::of(&manifest).is_never()
        });
        let is_new_each_time = timing::runs_once(&manifest) || object.generate_name.is_some();
        !comes_and_goes && !is_new_each_time && !is_made_by_flag(&object.id, &object.origin)
    };
    let mut objects: Vec<_> = placed.iter().filter(is_restorable).collect();
    // Moving an object to another file makes no other release.
    objects.sort_by_key(|object| object.id.identity());
    objects.into_iter().map(|object| object.manifest.clone()).collect()
}

impl Change {
    /// Nothing if it is no object of the app's.
    pub fn addition(&self) -> Option<Addition> {
        let manifest = self.manifest.unpack();
        let keep = markers::keep_marker(&manifest).is_some();
        let found = match &self.before {
            None => Found::Nothing,
            Some(before) if AppId::of(&before.object.unpack()) == AppId::of(&manifest) => Found::TheApps,
            Some(_) => Found::Anothers,
        };
        (!is_made_by_flag(&self.id, &self.origin)).then(|| Addition { identity: Identity::from(&self.id), keep, found })
    }
}

impl Plan {
    /// What the inventory lists and the manifests do not have. `skipped` objects are in the manifests still.
    pub fn leftovers<'a>(&self, app: &'a App, skipped: &[Skipped]) -> Vec<&'a Listed> {
        let of_run: HashSet<_> = self.changes.iter().map(|change| change.id.identity()).collect();
        let skipped: Vec<_> = skipped.iter().map(|skipped| ObjectId::of(&skipped.manifest.object)).collect();
        let mut skipped_in = HashMap::<_, Vec<_>>::new();
        for (group, kind, namespace, name) in skipped.iter().map(ObjectId::identity) {
            skipped_in.entry((group, kind, name)).or_default().push(namespace);
        }
        let is_in_manifests = |identity: &Identity| {
            let (group, kind, namespace, name) =
                (&*identity.group, &*identity.kind, identity.namespace.as_deref(), &*identity.name);
            // A skipped manifest may not have been given its namespace, or one that its kind does not have.
            let may_be_it = |written: &Option<&str>| written.is_none() || namespace.is_none() || *written == namespace;
            let is_skipped = skipped_in.get(&(group, kind, name)).is_some_and(|all| all.iter().any(may_be_it));
            is_skipped || of_run.contains(&(group, kind, namespace, name))
        };
        app.inventory.iter().filter(|listed| !is_in_manifests(&listed.identity)).collect()
    }

    /// The terms on which something is deleted beside this plan's objects.
    pub fn terms(&self, purpose: Purpose) -> Terms {
        let existing = self.changes.iter().filter_map(|change| change.before.as_ref());
        Terms {
            of_run: self.changes.iter().map(|change| change.id.clone()).collect(),
            takes_allowances: self.options.direction != Direction::Undo,
            uids_of_run: existing.map(|before| before.uid.clone()).collect(),
            ..Terms::new(purpose, self.options.app.clone(), &self.options.strictness.allowed)
        }
    }
}
