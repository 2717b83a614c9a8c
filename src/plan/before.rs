//! An object that exists already: what of its manifest has to give way to it, and how the two then compare.

use serde_json::Value;

use super::{
    autoscalers::Autoscalers,
    compare,
    options::PlanOptions,
    placeholders::{self, Filled},
    takeover::{self, Spared},
};
use crate::model::{Concern, Finding, ObjectId, Packed, ReleaseId, app::AppId, fields, is_terminating, run_id, text};

/// The object as it is, and how the manifest compares with it.
pub struct Before {
    pub object: Packed,
    pub uid: String,
    pub terminating: bool,
    /// Whether it already has every value in the manifest.
    pub has_every_value: bool,
    /// Whether applying the manifest provably changes nothing but the run id.
    pub is_up_to_date: bool,
    pub spared: Spared,
    /// Whether Helm or `kubectl create` owns any of its fields.
    pub has_creator: bool,
    /// The release of Helm's that its annotations name.
    pub release: Option<Box<ReleaseId>>,
    /// Whether `takeover::preparation` has something to do.
    pub needs_preparation: bool,
    /// The manifest with the placeholders that are not sent, if there are any.
    pub with_placeholders: Option<Packed>,
}

impl Before {
    /// The other field managers that have written to it.
    pub fn other_writers(&self) -> Vec<String> {
        let live = self.object.unpack();
        let others = fields::entries(&live).iter().filter(|entry| fields::is_direct(entry) && !fields::is_ours(entry));
        others.map(|entry| text(entry, "/manager").into()).collect()
    }
}

/// What there is to say about the parts of a manifest that give way.
#[derive(Default)]
pub struct Notes {
    pub findings: Vec<Finding>,
    pub remarks: Vec<String>,
}

/// Takes out of the manifest what must stay as it is in the live object, and compares the two.
pub fn fit(
    object: Packed,
    manifest: &mut Value,
    autoscalers: &Autoscalers,
    options: &PlanOptions,
    notes: &mut Notes,
) -> Before {
    let (id, live) = (ObjectId::of(manifest), object.unpack());
    if !options.goes_back() {
        notes.findings.extend(other_app(&live, options.app.as_ref()));
    }
    let spared =
        Spared { count: autoscalers.govern(&id, manifest, &live), edits: options.goes_back(), adopts: options.adopt };
    if spared.count
        && let Some(count) = leave_replicas(manifest, &live)
    {
        notes.remarks.push(format!("An autoscaler targets {id}, so its replica count stays at {count}."));
    }
    if id.is_custom() {
        keep_first_run_id(manifest, &live);
    }
    let needs_preparation = takeover::preparation(&id, manifest, &live, spared).is_some();

    let filled = placeholders::find(&id, manifest, &live);
    let with_placeholders = (!filled.is_empty()).then(|| Packed::new(manifest));
    for field in &filled {
        field.remove_from(manifest);
        if field.is_guess {
            notes.findings.push(placeholder_doubt(field));
        } else {
            let (manager, path) = (&field.manager, field.field());
            notes.remarks.push(format!("\"{manager}\" has filled in {path} of {id}, so that stays as it is."));
        }
    }
    Before { with_placeholders, ..compared(object, &live, manifest, spared, needs_preparation) }
}

/// Helm sends the manifest as it is, and removes what it set before and no longer sets.
pub fn for_helm(object: Packed, manifest: &Value) -> Before {
    let (live, spared) = (object.unpack(), Spared { count: false, edits: true, adopts: true });
    let needs_preparation = takeover::preparation(&ObjectId::of(manifest), manifest, &live, spared).is_some();
    compared(object, &live, manifest, spared, needs_preparation)
}

fn compared(object: Packed, live: &Value, manifest: &Value, spared: Spared, needs_preparation: bool) -> Before {
    let has_every_value = compare::contains(live, manifest);
    let takes_nothing_away =
        || compare::drops_nothing(manifest, live) && !compare::narrows_what_others_own(manifest, live);
    Before {
        uid: text(live, "/metadata/uid").into(),
        terminating: is_terminating(live),
        has_every_value,
        is_up_to_date: has_every_value && !needs_preparation && takes_nothing_away(),
        spared,
        has_creator: fields::entries(live).iter().any(takeover::is_creator),
        release: ReleaseId::of(live).map(Box::new),
        needs_preparation,
        with_placeholders: None,
        object,
    }
}

/// Takes the replica count out of the manifest. Returns the live one if the manifest had another.
fn leave_replicas(manifest: &mut Value, live: &Value) -> Option<i64> {
    let asked = manifest.get_mut("spec")?.as_object_mut()?.remove("replicas")?;
    live["spec"]["replicas"].as_i64().filter(|count| asked != *count)
}

/// Operators copy labels to pods, so a new run id on a custom resource would restart them.
fn keep_first_run_id(manifest: &mut Value, live: &Value) {
    let Some(labels) = manifest["metadata"]["labels"].as_object_mut() else { return };
    match live["metadata"]["labels"].get(run_id::LABEL) {
        Some(first) => labels.insert(run_id::LABEL.into(), first.clone()),
        None => labels.remove(run_id::LABEL),
    };
}

fn placeholder_doubt(field: &Filled) -> Finding {
    let message = format!("\"{}\" has filled in {}, so that stays as it is", field.manager, field.field());
    Finding::doubt(Concern::PlaceholderKept, message, "remove it from the manifest, or empty it with kubectl")
}

/// The finding, if the live object belongs to an app that is not the run's.
fn other_app(live: &Value, own: Option<&AppId>) -> Option<Finding> {
    let owner = AppId::of(live).filter(|owner| Some(owner) != own)?;
    Some(match own {
        Some(_) => {
            let next_step = "rename it or, to move it to this app, allow this once";
            Finding::refusal(Concern::OtherApp, format!("belongs to {owner}"), next_step)
        }
        None => {
            let message = format!("belongs to {owner}, and a deploy without --app takes it out of that");
            Finding::doubt(Concern::OtherApp, message, format!("pass --app {} with all of its manifests", owner.name))
        }
    })
}
