//! The diff as the `diff` member of the JSON report. Nothing is left out of it.

use serde_json::{Value, json};

use crate::{
    plan::{Difference, ObjectPreview, Preview, Step},
    report::clean::Cleaner,
};

pub fn to_json(preview: &Preview, cleaner: &Cleaner) -> Value {
    let objects: Vec<_> = preview.objects.iter().map(|preview| object(preview, cleaner)).collect();
    let step =
        |step: &Step| json!({"phase": step.phase, "wave": step.wave, "objects": step.positions(), "waits": step.waits});
    let steps: Vec<_> = preview.steps.iter().map(step).collect();
    json!({
        "changed": preview.changes_anything(),
        "objects": objects,
        "effects": preview.effects,
        "remarks": preview.remarks.iter().map(|remark| cleaner.line(remark)).collect::<Vec<_>>(),
        "steps": steps,
    })
}

fn object(preview: &ObjectPreview, cleaner: &Cleaner) -> Value {
    let mut object = json!(preview.id);
    object["origin"] = json!({"file": cleaner.line(&preview.origin.file), "line": preview.origin.line});
    object["operation"] = json!(preview.operation);
    object["valid"] = (!preview.is_invalid).into();
    object["fromServer"] = preview.is_from_server.into();
    object["fields"] = preview.differences.iter().map(|difference| field(difference, cleaner)).collect();
    object
}

fn field(Difference { parent, field, how, before, after }: &Difference, cleaner: &Cleaner) -> Value {
    let shown = |value: &Option<Value>| value.as_ref().map(|value| with_clean_keys(cleaner.value(value), cleaner));
    let path = cleaner.line(&parent.join(field).to_string());
    json!({"path": path, "change": how, "before": shown(before), "after": shown(after)})
}

fn with_clean_keys(value: Value, cleaner: &Cleaner) -> Value {
    match value {
        Value::Object(map) => {
            map.into_iter().map(|(key, value)| (cleaner.whole(&key), with_clean_keys(value, cleaner))).collect()
        }
        Value::Array(items) => items.into_iter().map(|item| with_clean_keys(item, cleaner)).collect(),
        other => other,
    }
}
