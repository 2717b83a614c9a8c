//! Finds the fields that only Helm or `kubectl create` set, and that the manifest lacks. A deploy leaves them live.

use serde_json::{Value, json};

use super::{change::Change, defaults, takeover};
use crate::model::{Concern, Finding, Pods, fields};

const MOST_NAMED: usize = 5;
/// The steps to labels and annotations that say who has made an object, and do nothing else.
const SIGNATURES: [&str; 4] = [
    "f:meta.helm.sh/release-name",
    "f:meta.helm.sh/release-namespace",
    "f:app.kubernetes.io/managed-by",
    "f:kubernetes.io/metadata.name",
];

/// The steps of a field set.
pub type FieldPath = Vec<String>;

/// It may include values that the server would put back, since a client that creates an object owns its defaults.
pub fn suspects(change: &Change) -> Vec<FieldPath> {
    let can_change = change.id.known_kind().facts().pods != Pods::Once;
    let Some(before) =
        change.before.as_ref().filter(|before| before.has_creator && !before.spared.adopts && can_change)
    else {
        return Vec::new();
    };
    let live = before.object.unpack();
    let (created, others) = fields::partition(takeover::lasting_entries(&live), takeover::is_creator);
    let mut found = Vec::new();
    let top = Spot { name: "", live: &live, wanted: &change.as_written(), created: &created, others: &others };
    collect(top, &mut Vec::new(), &mut found);
    found.retain(|path| !(before.spared.count && path == &["f:spec", "f:replicas"]));
    found
}

/// One place in an object. The manifest and the others' field set are null if they have nothing there.
#[derive(Clone, Copy)]
struct Spot<'a> {
    /// The name of the field, or of the list that the item is in.
    name: &'a str,
    live: &'a Value,
    wanted: &'a Value,
    created: &'a Value,
    others: &'a Value,
}

fn collect(spot: Spot, path: &mut FieldPath, found: &mut Vec<FieldPath>) {
    for (step, created) in spot.created.as_object().into_iter().flatten() {
        let Some(live) = fields::follow(spot.live, step).filter(|live| !is_blank(live)) else { continue };
        let field = step.strip_prefix("f:");
        if SIGNATURES.contains(&&**step) || field.is_some_and(|field| defaults::is_default(spot.name, field, live)) {
            continue;
        }
        let wanted = fields::follow(spot.wanted, step).unwrap_or(&Value::Null);
        let inner = Spot { name: field.unwrap_or(spot.name), live, wanted, created, others: &spot.others[step] };
        // An item of a list is named as a whole.
        let is_named_whole = field.is_none() || created == &json!({});
        path.push(step.clone());
        if !wanted.is_null() || !is_named_whole {
            collect(inner, path, found);
        } else if inner.others.is_null() {
            found.push(path.clone());
        }
        path.pop();
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || *value == json!({}) || *value == json!([])
}

pub fn steps(path: &FieldPath) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

/// It names no value, since the object may be a Secret.
pub fn doubt(paths: &[FieldPath]) -> Finding {
    let mut names: Vec<_> = paths.iter().take(MOST_NAMED).map(|path| fields::show(&steps(path))).collect();
    names.extend((paths.len() > MOST_NAMED).then(|| format!("and {} more", paths.len() - MOST_NAMED)));
    let message =
        format!("the manifest lacks what Helm or `kubectl create` set, which stays live: {}", names.join(", "));
    Finding::doubt(Concern::LeftOver, message, "add it to the manifest, or remove it with --adopt")
}
