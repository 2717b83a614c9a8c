//! Says what the server's rejection of an object means for its manifest.

use super::{
    change::{Change, Operation},
    cure,
    draft::Plan,
    takeover,
};
use crate::model::{Concern, Conflict, Finding, Kind, Reason, Rejection};

const WORDS_FOR_DRY_RUN: [&str; 4] = ["dry run", "dry-run", "dryrun", "dry_run"];

/// What the rejection of a dry run comes to.
pub enum Meaning<'a> {
    /// The server judged by a schema that this definition replaces.
    OldSchema(&'a Change),
    /// The run creates the namespace, so the server did not get as far as validating.
    NamespaceToCome,
    /// Another object of the run ends it.
    Passing,
    /// Admission will be asked again when the object is applied, unless the finding is a refusal.
    Deferred(Finding),
    Invalid(Vec<String>),
    /// The cluster or a permission is at fault.
    NotTheManifest,
}

pub fn weigh<'a>(rejection: &Rejection, change: &Change, plan: &'a Plan) -> Meaning<'a> {
    let is_denial = rejection.reason == Reason::Denied;
    // The webhook may be what the failed release broke.
    if plan.options.goes_back() && rejection.reason == Reason::WebhookDown {
        return Meaning::Passing;
    }
    if let Some(definition) = plan
        .definition_of(change)
        .filter(|definition| definition.may_change() && plan.comes_in_time(definition, change))
        && rejection.reason != Reason::MissingPermission
    {
        return Meaning::OldSchema(definition);
    }
    if rejection.reason == Reason::MissingNamespace && plan.changes.iter().any(|other| other.is_namespace_of(change)) {
        return Meaning::NamespaceToCome;
    }
    if denies_dry_runs(rejection, change) {
        return Meaning::Deferred(dry_runs_denied(rejection));
    }
    match cure::find(rejection, change, plan) {
        Some(cure) if is_denial => Meaning::Deferred(denied_for_now(rejection, cure)),
        Some(_) => Meaning::Passing,
        None if plan.options.goes_back() => Meaning::Invalid(explain_leaving(rejection, change)),
        None if !rejection.blames_object() => Meaning::NotTheManifest,
        None if is_denial => Meaning::Deferred(denied(rejection, change)),
        None => Meaning::Invalid(explain(rejection, change)),
    }
}

/// Whether admission objects to the request being a dry run, rather than to the object.
fn denies_dry_runs(rejection: &Rejection, change: &Change) -> bool {
    let speaks_of_one = |text: &str| WORDS_FOR_DRY_RUN.iter().any(|word| text.contains(word));
    let mut denial = rejection.denial().to_lowercase();
    // The denial may quote a name such as billing-dryrun.
    for name in [&change.id.name].into_iter().chain(&change.id.namespace).filter(|name| speaks_of_one(name)) {
        denial = denial.replace(name, "");
    }
    rejection.reason == Reason::NoDryRuns || speaks_of_one(&denial)
}

fn dry_runs_denied(rejection: &Rejection) -> Finding {
    let (judge, words) = (rejection.judge(), rejection.denial());
    let message = format!("{judge} denies dry runs, so what it admits is checked only as it is applied{words}");
    Finding::doubt(Concern::NotValidated, message, "if it denies the object too, expect a half-applied run")
}

/// For a denial that applying `cure` may end.
fn denied_for_now(rejection: &Rejection, cure: &Change) -> Finding {
    let message = format!("is checked only as it is applied, because {} may change this answer: {rejection}", cure.id);
    Finding::doubt(Concern::NotValidated, message, "to be sure, deploy that object first")
}

fn denied(rejection: &Rejection, change: &Change) -> Finding {
    let next_step = "change the manifest or, if it objects only to the dry run, allow this or pass --validate=false";
    Finding::refusal(Concern::DryRunDenied, explain(rejection, change).join("; "), next_step)
}

/// One for each field in the manifest that another manager owns.
pub fn takeovers(rejection: &Rejection, change: &Change, force_conflicts: bool) -> Vec<Finding> {
    let finding = |Conflict { field, manager }| {
        if change.applied_by_helm {
            let next_step = "give Helm 4 --force-conflicts, or it fails midway";
            Finding::doubt(Concern::FieldTakeover, format!("{field} is managed by \"{manager}\""), next_step)
        } else if force_conflicts {
            let next_step = "remove it from the manifest if that manager should keep it";
            Finding::doubt(Concern::FieldTakeover, format!("taking over {field} from \"{manager}\""), next_step)
        } else {
            let next_step = "remove it from the manifest, or take it with --force-conflicts";
            Finding::refusal(Concern::FieldTakeover, format!("{field} is managed by \"{manager}\""), next_step)
        }
    };
    let adopts = change.before.as_ref().is_some_and(|before| before.spared.adopts);
    let is_meant = |manager| takeover::is_predecessor(manager) || adopts && takeover::is_creating_manager(manager);
    rejection.conflicts().filter(|conflict| !is_meant(conflict.manager)).map(finding).collect()
}

/// The rejection in words that say what to change, one fault each.
pub fn explain(rejection: &Rejection, change: &Change) -> Vec<String> {
    let conflicts = takeovers(rejection, change, false);
    let faults = match rejection.reason {
        Reason::Immutable => vec![unchangeable(change, &immutable_part(rejection))],
        Reason::FieldConflict if !conflicts.is_empty() => conflicts.iter().map(Finding::words).collect(),
        Reason::MistypedField => mistyped_fields(&rejection.message),
        Reason::MissingNamespace => {
            let namespace = change.id.namespace.as_deref().unwrap_or_default();
            vec![format!("namespace {namespace} does not exist; pass --create-namespace, or add it to the manifests")]
        }
        _ if names_each_field(rejection) => {
            rejection.causes.iter().map(|cause| format!("{}: {}", cause.field, cause.message)).collect()
        }
        _ => vec![rejection.to_string()],
    };
    if change.id.is(Kind::Secret) { faults.iter().map(|fault| without_values(fault)).collect() } else { faults }
}

/// The same for an object that going back has to leave, where there is no manifest to change.
pub fn explain_leaving(rejection: &Rejection, change: &Change) -> Vec<String> {
    match rejection.reason {
        Reason::Immutable => vec![format!("{} cannot be changed back", immutable_part(rejection))],
        _ => explain(rejection, change),
    }
}

pub fn unchangeable(change: &Change, fields: &str) -> String {
    if change.slot.is_hook && matches!(change.operation, Operation::Create | Operation::Replace) {
        return "another deploy has just created it, with other content; deploy again once that has ended".into();
    }
    let way_out = if change.slot.is_hook {
        "let the account delete it, as a hook needs"
    } else if change.id.is(Kind::Job) {
        "pass --replace-jobs to delete the Job and run it anew"
    } else {
        "give it a new name, or delete it first"
    };
    format!("{fields} cannot be changed once the object exists. Nothing was deleted: undo the change, or {way_out}")
}

fn names_each_field(rejection: &Rejection) -> bool {
    let causes = &rejection.causes;
    rejection.code == 422 && !causes.is_empty() && causes.iter().all(|cause| !cause.field.is_empty())
}

fn immutable_part(rejection: &Rejection) -> String {
    let fields = rejection.immutable_fields().join(", ");
    // For a StatefulSet, the server lists instead what may change.
    let exceptions =
        rejection.causes.iter().find_map(|cause| between(&cause.message, "for fields other than ", " are forbidden"));
    match exceptions {
        Some(exceptions) => format!("{fields}, except for {exceptions}"),
        None => fields,
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(start)?;
    Some(rest.split_once(end)?.0)
}

/// The message reads `failed to ... (shop/web; apps/v1, Kind=Deployment): FAULT`, or has `errors:` and a fault a line.
fn mistyped_fields(message: &str) -> Vec<String> {
    let after_the_name = message.rsplit_once("Kind=").and_then(|(_, rest)| rest.split_once(": "));
    let faults = after_the_name.map_or(message, |(_, faults)| faults).trim_start_matches("errors:");
    faults.lines().map(str::trim).filter(|fault| !fault.is_empty()).map(reword).collect()
}

fn reword(fault: &str) -> String {
    // A fault begins with its field's path, unless the server does not know that.
    if fault.contains("quantit") && !fault.starts_with('.') {
        return "a quantity, such as one under resources, is malformed; write it like 500m, 512Mi or 2G".into();
    }
    let without_go_types = fault.split_once(", got &").map_or(fault, |(words, _)| words);
    without_go_types.trim_start_matches('.').replace("field not declared in schema", "unknown field")
}

/// The server may quote a Secret's value, or a piece of it that no search for the whole would find.
fn without_values(fault: &str) -> String {
    const BEFORE_A_QUOTE: [&str; 3] = ["Invalid value: ", ", got ", "invalid character"];
    let quote_begins = BEFORE_A_QUOTE.iter().filter_map(|mark| fault.find(mark)).min();
    match quote_begins {
        Some(position) if !fault.starts_with("metadata.") => {
            format!("{}: invalid value (not shown)", fault[..position].trim_end_matches([' ', ':']))
        }
        _ => fault.into(),
    }
}
