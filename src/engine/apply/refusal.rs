//! Reads the server's reasons for refusing an object.

use super::{Item, takeover};
use crate::model::{Conflict, Kind, Reason, Rejection, text};

/// Whether admission objects to the request being a dry run, rather than to the object.
pub fn denies_dry_runs(status: &Rejection, item: &Item) -> bool {
    let mentions_one = |text: &str| ["dry run", "dry-run", "dryrun", "dry_run"].iter().any(|word| text.contains(word));
    // The denial may quote a name such as billing-dryrun.
    let names = [&item.id.name].into_iter().chain(&item.id.namespace).filter(|name| mentions_one(name));
    let denial = names.fold(status.denial().to_lowercase(), |text, name| text.replace(name, ""));
    mentions_one(&denial) || status.reason == Reason::NoDryRuns
}

/// What to say about the fields in a manifest that other managers own.
#[derive(Default)]
pub struct Conflicts {
    pub warnings: Vec<String>,
    pub faults: Vec<String>,
}

/// Nothing if the refusal is not about such fields.
pub fn conflicts(status: &Rejection, may_take: bool) -> Option<Conflicts> {
    let mut conflicts = None;
    for Conflict { field, manager } in status.conflicts() {
        let found: &mut Conflicts = conflicts.get_or_insert_default();
        if takeover::is_predecessor(manager) {
            continue;
        }
        if may_take {
            found.warnings.push(format!("taking over {field} from \"{manager}\""));
        } else {
            found.faults.push(format!(
                "{field} is managed by \"{manager}\"; remove it from the manifest, or take it with --force-conflicts"
            ));
        }
    }
    conflicts
}

/// The refusal in words that say what to change, one fault each.
pub fn explain(status: &Rejection, item: &Item) -> Vec<String> {
    let immutable = status.immutable_fields();
    let faults = if !immutable.is_empty() {
        let allowed = status
            .causes
            .iter()
            .find_map(|cause| cause.message.split_once("for fields other than ")?.1.split_once(" are forbidden"));
        let but = allowed.map(|(fields, _)| format!(", except for {fields}")).unwrap_or_default();
        vec![unchangeable(item, &format!("{}{but}", immutable.join(", ")))]
    } else if let Some(conflicts) = conflicts(status, false).filter(|conflicts| !conflicts.faults.is_empty()) {
        conflicts.faults
    } else if status.reason == Reason::MistypedField {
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
    } else if status.reason == Reason::MissingNamespace {
        vec![format!(
            "namespace {} does not exist; create it, or add it to the manifests",
            text(&item.manifest, "/metadata/namespace")
        )]
    } else if status.code == 422
        && status.causes.iter().all(|cause| !cause.field.is_empty())
        && !status.causes.is_empty()
    {
        status.causes.iter().map(|cause| format!("{}: {}", cause.field, cause.message)).collect()
    } else {
        vec![status.to_string()]
    };
    faults.into_iter().map(|fault| if item.id.is(Kind::Secret) { without_values(&fault) } else { fault }).collect()
}

pub fn unchangeable(item: &Item, fields: &str) -> String {
    let way_out = if item.id.is(Kind::Job) {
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
