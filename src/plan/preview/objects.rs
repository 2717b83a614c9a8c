//! Each object of a plan, with the fields that change.

use serde_json::{Map, Value, json};

use super::{
    difference::{self, Difference, How},
    effects::{self, Consequence, Effect},
    masks,
};
use crate::{
    model::{Deletion, DeletionState, Kind, ObjectId, Origin},
    plan::{
        change::{Change, Operation},
        compare::essence,
        defaults,
        draft::Plan,
        forecast,
        order::Step,
    },
};

/// A dry run makes these up for a Service.
const ASSIGNED: [&str; 4] = ["nodePort", "healthCheckNodePort", "clusterIP", "clusterIPs"];
const LABELS_OF_A_JOB: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];

pub struct Preview {
    /// In the order of the plan.
    pub objects: Vec<ObjectPreview>,
    pub effects: Vec<Effect>,
    /// Sentences about what stays as it is whatever the manifests say, and about the order.
    pub remarks: Vec<String>,
    pub steps: Vec<Step>,
    /// What has left the app's manifests.
    pub deletions: Vec<Deletion>,
}

pub struct ObjectPreview {
    /// With the prefix for a name, if each deploy generates another.
    pub id: ObjectId,
    pub origin: Origin,
    pub operation: Operation,
    /// Nothing is said of an invalid object's fields: a misspelt one may hold a Secret's values.
    pub is_invalid: bool,
    /// Whether the server has said what the object would be.
    pub is_from_server: bool,
    pub differences: Vec<Difference>,
    /// Whether each deploy does the same to it: a hook that is as it was, or that never outlasts its run.
    pub is_routine: bool,
}

impl Preview {
    pub fn of(plan: &Plan) -> Self {
        Self {
            objects: plan.changes.iter().map(ObjectPreview::of).collect(),
            effects: effects::of(plan),
            remarks: plan
                .changes
                .iter()
                .flat_map(|change| change.remarks.clone())
                .chain(applied_early(plan))
                .chain(plan.likely_stalls())
                .collect(),
            steps: plan.steps.clone(),
            deletions: Vec::new(),
        }
    }

    pub fn changes_anything(&self) -> bool {
        // A restart that an earlier run still owes changes none of the run's fields.
        let restarts = self.effects.iter().any(|effect| effect.consequence == Consequence::Restarts);
        let changes = |object: &ObjectPreview| object.operation != Operation::Keep && !object.is_routine;
        restarts || self.objects.iter().any(changes) || self.pruned().count() > 0
    }

    pub fn pruned(&self) -> impl Iterator<Item = &ObjectId> {
        self.deletions.iter().filter(|deletion| deletion.state == DeletionState::Due).map(|deletion| &deletion.id)
    }
}

fn applied_early(plan: &Plan) -> impl Iterator<Item = String> {
    plan.steps.iter().flat_map(|step| &step.early).map(|early| {
        let (title, hook) = (early.title(&plan.changes[early.position]), plan.changes[early.hook].lasting_id());
        format!("Applied early, for {hook}: {title}")
    })
}

impl ObjectPreview {
    fn of(change: &Change) -> Self {
        let is_from_server = change.after.is_some();
        let differences = match change.operation {
            _ if change.is_invalid => Vec::new(),
            Operation::Keep => Vec::new(),
            Operation::Create => of_creation(change),
            Operation::Update | Operation::Replace => of_update(change),
        };
        let is_routine = match change.operation {
            Operation::Replace => change.slot.is_hook && differences.is_empty(),
            Operation::Create => change.slot.has_phase && never_lasts(change),
            Operation::Update | Operation::Keep => false,
        };
        let (id, origin) = (change.lasting_id(), change.origin.clone());
        Self {
            id,
            origin,
            operation: change.operation,
            is_invalid: change.is_invalid,
            is_from_server,
            differences,
            is_routine,
        }
    }
}

/// Whether the next deploy would not find it either.
fn never_lasts(change: &Change) -> bool {
    let expires = !change.manifest.unpack()["spec"]["ttlSecondsAfterFinished"].is_null();
    change.clean_up.delete.on_success || change.slot.is_hook && (expires || change.generate_name.is_some())
}

fn of_creation(change: &Change) -> Vec<Difference> {
    let written = only_as_in(forecast::expected(change), &change.manifest.unpack());
    compare(change, json!({}), written)
}

/// The stored value without the members that the server has added to the manifest's.
fn only_as_in(stored: Value, manifest: &Value) -> Value {
    match (stored, manifest) {
        (Value::Object(stored), Value::Object(manifest)) => {
            let member = |(name, value): (String, Value)| Some((name.clone(), only_as_in(value, manifest.get(&name)?)));
            stored.into_iter().filter_map(member).collect::<Map<_, _>>().into()
        }
        (Value::Array(stored), Value::Array(manifest)) if stored.len() == manifest.len() => {
            stored.into_iter().zip(manifest).map(|(value, written)| only_as_in(value, written)).collect()
        }
        (stored, _) => stored,
    }
}

fn of_update(change: &Change) -> Vec<Difference> {
    let before = change.before.as_ref().map(|before| before.object.unpack()).unwrap_or_default();
    let mut differences = compare(change, before, forecast::expected(change));
    masks::hide_what_moves_into_a_secret(&mut differences);
    let manifest = change.manifest.unpack();
    let plain = |difference| without_noise(difference, change.id.known_kind(), &manifest);
    differences.into_iter().filter_map(plain).collect()
}

/// Leaves out what the server adds by itself. Nothing if that is all there is to the difference.
fn without_noise(mut difference: Difference, kind: Kind, manifest: &Value) -> Option<Difference> {
    let (path, name) = (difference.parent.join(&difference.field), difference.field.name());
    let is_default =
        |value: &Value| kind != Kind::Custom && defaults::is_default(difference.parent.last_name(), name, value);
    match (difference.how, path.find_in(manifest)) {
        // The server has no defaults for labels and annotations, so one that the manifest lacks is a webhook's.
        (How::Added, _) if matches!(name, "metadata" | "labels" | "annotations") => {}
        (How::Added, Some(written)) => difference.after = difference.after.map(|block| only_as_in(block, written)),
        (How::Added, None) if difference.after.as_ref().is_some_and(is_default) => return None,
        (How::Added | How::Changed, None) if kind == Kind::Service && ASSIGNED.contains(&name) => {
            difference.after = Some("(assigned by the server)".into());
        }
        (How::Removed, _) if kind != Kind::Custom => {
            difference.before.iter_mut().for_each(|block| remove_defaults(path.last_name(), block));
        }
        _ => {}
    }
    Some(difference)
}

/// A block of nothing but defaults keeps them, or it would show as empty.
fn remove_defaults(name: &str, block: &mut Value) {
    let written = defaults::without(name, block);
    if written != json!({}) {
        *block = written;
    }
}

fn compare(change: &Change, before: Value, after: Value) -> Vec<Difference> {
    let kind = change.id.known_kind();
    let [mut before, mut after] = [before, after].map(|object| essence(without_echoes(object, kind)));
    masks::apply(kind, &mut before, &mut after);
    difference::between(&before, &after)
}

/// Drops what the server only derives from other fields, or from the object's UID.
fn without_echoes(mut object: Value, kind: Kind) -> Value {
    let mut remove = |map: &str, key: &str| {
        object.pointer_mut(map).and_then(Value::as_object_mut).map(|map| map.remove(key));
    };
    if let Some(template) = kind.facts().template {
        // It is kept equal to `serviceAccountName`.
        remove(&format!("{template}/spec"), "serviceAccount");
    }
    if kind == Kind::Job {
        for map in ["/metadata/labels", "/spec/selector/matchLabels", "/spec/template/metadata/labels"] {
            LABELS_OF_A_JOB.iter().for_each(|label| remove(map, label));
        }
    }
    object
}
