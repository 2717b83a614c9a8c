//! Each object of a plan, with the fields that change.

use serde_json::{Map, Value, json};

use super::{
    defaults,
    difference::{self, Difference, How, PathStep},
    effects::{self, Effect},
};
use crate::{
    model::{Kind, ObjectId, Origin},
    plan::{
        change::{Change, Operation},
        compare::essence,
        draft::Plan,
        order::Step,
    },
};

const OLD_VALUE: &str = "(hidden)";
const NEW_VALUE: &str = "(hidden, new)";

pub struct Preview {
    /// In the order of the plan.
    pub objects: Vec<ObjectPreview>,
    pub effects: Vec<Effect>,
    /// Sentences about what stays as it is, whatever the manifests say.
    pub remarks: Vec<String>,
    pub steps: Vec<Step>,
}

pub struct ObjectPreview {
    /// With the prefix for a name, if each deploy generates another.
    pub id: ObjectId,
    pub origin: Origin,
    pub operation: Operation,
    /// Whether the server has said what the object would be.
    pub is_from_server: bool,
    pub differences: Vec<Difference>,
}

impl Preview {
    pub fn of(plan: &Plan) -> Self {
        Self {
            objects: plan.changes.iter().map(ObjectPreview::of).collect(),
            effects: effects::of(&plan.changes),
            remarks: plan.changes.iter().flat_map(|change| change.remarks.clone()).collect(),
            steps: plan.steps.clone(),
        }
    }

    pub fn changes_anything(&self) -> bool {
        self.objects.iter().any(|object| object.operation != Operation::Keep)
    }
}

impl ObjectPreview {
    fn of(change: &Change) -> Self {
        let is_from_server = !change.may_change() || change.after.as_ref().is_some_and(|after| after.is_from_server);
        let differences = match change.operation {
            Operation::Keep => Vec::new(),
            Operation::Create => of_creation(change),
            Operation::Update | Operation::Replace => of_update(change, is_from_server),
        };
        let (id, origin) = (change.lasting_id(), change.origin.clone());
        Self { id, origin, operation: change.operation, is_from_server, differences }
    }
}

fn of_creation(change: &Change) -> Vec<Difference> {
    let written = only_as_in(change.expected(), &change.manifest.unpack());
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

fn of_update(change: &Change, is_from_server: bool) -> Vec<Difference> {
    let before = change.before.as_ref().map(|before| before.object.unpack()).unwrap_or_default();
    let mut differences = compare(change, before, change.expected());
    if change.id.is_custom() {
        return differences;
    }
    differences.retain(|difference| !is_deprecated_twin(difference));
    if !is_from_server {
        differences.retain(|difference| !is_default_that_comes_back(difference));
    }
    for Difference { field, how, before, after, .. } in &mut differences {
        if matches!(how, How::Added | How::Removed) {
            before.iter_mut().chain(after).for_each(|block| remove_defaults(field, block));
        }
    }
    differences
}

/// A block of nothing but defaults keeps them, or it would show as empty.
fn remove_defaults(field: &PathStep, block: &mut Value) {
    let mut plain = block.clone();
    defaults::remove_from(field.name(), &mut plain);
    if plain != json!({}) {
        *block = plain;
    }
}

/// The server keeps a pod's `serviceAccount` equal to its `serviceAccountName`.
fn is_deprecated_twin(difference: &Difference) -> bool {
    difference.field.name() == "serviceAccount" && difference.parent.0.last().is_some_and(|step| step.name() == "spec")
}

fn is_default_that_comes_back(Difference { parent, field, before, after, .. }: &Difference) -> bool {
    let parent = parent.0.last().map_or("", PathStep::name);
    after.is_none() && before.as_ref().is_some_and(|value| defaults::comes_back(parent, field.name(), value))
}

fn compare(change: &Change, before: Value, after: Value) -> Vec<Difference> {
    let (mut before, mut after) = (essence(before), essence(after));
    if change.id.is(Kind::Secret) {
        hide_values(&mut before, &mut after);
    }
    difference::between(&before, &after)
}

/// Puts words in place of a Secret's values, which differ where the values do.
fn hide_values(before: &mut Value, after: &mut Value) {
    for map in ["/data", "/stringData", "/metadata/annotations"] {
        // Tools keep whole copies of a Secret in its annotations. Only a short word is no such thing.
        let is_harmless = |value: &Value| map == "/metadata/annotations" && is_short_word(value);
        let old = before.pointer(map).cloned().unwrap_or_default();
        for (key, value) in members(after, map).filter(|(_, value)| !is_harmless(value)) {
            *value = if old.get(key) == Some(value) { OLD_VALUE } else { NEW_VALUE }.into();
        }
        for (_, value) in members(before, map).filter(|(_, value)| !is_harmless(value)) {
            *value = OLD_VALUE.into();
        }
    }
}

fn members<'a>(object: &'a mut Value, map: &str) -> impl Iterator<Item = (&'a String, &'a mut Value)> {
    object.pointer_mut(map).and_then(Value::as_object_mut).into_iter().flatten()
}

/// Shorter than any hash, which would let a value be guessed.
fn is_short_word(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.len() < 32 && !text.contains(['{', ':', '=', '\n']))
}
