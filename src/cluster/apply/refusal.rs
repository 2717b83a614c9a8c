//! Reads the server's reasons for refusing an object.

use super::Item;
use crate::{cluster::error::Status, object::text};

/// Whether the manifest is at fault, rather than the cluster or the user's permissions.
pub fn blames_manifest(status: &Status) -> bool {
    status.is_mistyped_field()
        || matches!(status.code, 400 | 403..=405 | 409 | 413 | 415 | 422) && !status.lacks_permission()
}

/// Whether the refusal will end once another object of this run is in place.
pub fn awaits_other_object(status: &Status, item: &Item, all: &[Item]) -> bool {
    let message = status.message.to_lowercase();
    let absent = ["not found", "was found", "does not exist"].iter().any(|phrase| message.contains(phrase));
    all.iter().filter(|other| other.id != item.id).any(|other| {
        let (kind, name) = (other.id.kind.to_lowercase(), &other.id.name);
        let namespace = other.id.namespace.as_deref().unwrap_or_default();
        if needs_webhook(status) {
            return other.id.is("Service")
                && (message.contains(&format!("//{name}.{namespace}.svc"))
                    || message.contains(&format!("service \"{name}\"")));
        }
        // A new namespace gets its default service account a moment after it is created.
        let new_account = other.id.is("Namespace") && message.contains(&format!("service account {name}/default"));
        let named = message.contains(&format!("\"{name}\"")) || message.contains(&format!("name {name} "));
        let is_its_namespace = other.id.namespace == item.id.namespace;
        let refused_by_it = match other.id.built_in_kind() {
            Some("ResourceQuota") => is_its_namespace && message.contains(&format!("quota: {name}")),
            Some("LimitRange") => is_its_namespace && message.contains(" usage per "),
            Some("Namespace") => item.id.namespace.as_ref() == Some(name) && message.contains("violates podsecurity"),
            _ => false,
        };
        absent && other.live.is_none() && (new_account || named && message.contains(&kind))
            || status.code == 403 && refused_by_it && other.live.as_ref().is_none_or(|live| !live.matches)
    })
}

/// Whether an admission or conversion webhook has to answer before the object can be applied.
pub fn needs_webhook(status: &Status) -> bool {
    status.is_webhook_down() || status.message.contains("conversion webhook")
}

pub fn is_missing_namespace(status: &Status) -> bool {
    status.code == 404 && status.details.kind == "namespaces"
}

/// The fields whose change the server refuses on an existing object.
pub fn immutable_fields(status: &Status) -> Vec<&str> {
    let phrases = [
        "immutable",
        "updates to statefulset spec",
        "pod updates may not change",
        "may not change once set",
        "cannot change roleRef",
    ];
    let causes =
        status.details.causes.iter().filter(|cause| phrases.iter().any(|phrase| cause.message.contains(phrase)));
    causes.map(|cause| &*cause.field).collect()
}

/// Each field that another manager owns, with that manager's name.
pub fn conflicts(status: &Status) -> Vec<(&str, &str)> {
    let causes =
        status.details.causes.iter().filter(|cause| status.code == 409 && cause.message.starts_with("conflict with"));
    causes
        .map(|cause| (cause.field.trim_start_matches('.'), cause.message.split('"').nth(1).unwrap_or_default()))
        .collect()
}

/// The refusal in words that say what to change, one fault each.
pub fn explain(status: &Status, item: &Item) -> Vec<String> {
    let immutable = immutable_fields(status);
    let faults = if !immutable.is_empty() {
        let allowed = status
            .details
            .causes
            .iter()
            .find_map(|cause| cause.message.split_once("for fields other than ")?.1.split_once(" are forbidden"));
        let but = allowed.map(|(fields, _)| format!(", except for {fields}")).unwrap_or_default();
        vec![unchangeable(item, &format!("{}{but}", immutable.join(", ")))]
    } else if status.is_mistyped_field() {
        // What comes first only repeats the object's name and kind.
        let faults = status.message.rsplit_once("Kind=").and_then(|(_, rest)| rest.split_once(": "));
        let faults = faults.map_or(&*status.message, |(_, faults)| faults);
        faults
            .trim_start_matches("errors:")
            .lines()
            .map(str::trim)
            .filter(|fault| !fault.is_empty())
            .map(mistyped)
            .collect()
    } else if is_missing_namespace(status) {
        vec![format!(
            "namespace {} does not exist; create it, or add it to the manifests",
            text(&item.manifest, "/metadata/namespace")
        )]
    } else if status.code == 422
        && status.details.causes.iter().all(|cause| !cause.field.is_empty())
        && !status.details.causes.is_empty()
    {
        status.details.causes.iter().map(|cause| format!("{}: {}", cause.field, cause.message)).collect()
    } else {
        vec![status.to_string()]
    };
    faults.into_iter().map(|fault| if item.id.is("Secret") { without_values(&fault) } else { fault }).collect()
}

pub fn unchangeable(item: &Item, fields: &str) -> String {
    let way_out = if item.id.is("Job") {
        "pass --replace-jobs to delete the Job and run it anew"
    } else {
        "give it a new name, or delete it first"
    };
    format!("{fields} cannot be changed once the object exists. Nothing was deleted: undo the change, or {way_out}")
}

fn mistyped(fault: &str) -> String {
    if fault.contains("quantit") && !fault.starts_with('.') {
        return "a quantity, such as one under resources, is malformed; write it like 500m, 512Mi or 2G".into();
    }
    let fault = fault.trim_start_matches('.').replace("field not declared in schema", "unknown field");
    // What follows is a dump of Go's own types.
    fault.split(", got &").next().unwrap_or_default().into()
}

/// The server may quote a Secret's value, or a piece of it that no search for the whole would find.
fn without_values(fault: &str) -> String {
    let quoted_from =
        ["Invalid value: ", ", got ", "invalid character"].iter().filter_map(|mark| fault.find(mark)).min();
    match quoted_from.filter(|_| !fault.starts_with("metadata.")) {
        Some(position) => format!("{}: invalid value (not shown)", fault[..position].trim_end_matches([' ', ':'])),
        None => fault.into(),
    }
}
