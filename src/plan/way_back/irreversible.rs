//! Finds the Jobs past which there is no going back.

use crate::{
    model::{Pods, annotations, fields, pod::is_suspended, text, timing},
    plan::{Change, Operation, Plan},
};

/// Whether the run starts it, and it does what going back could not undo.
pub fn is_irreversible(change: &Change) -> bool {
    if !is_marked_irreversible(change) {
        return false;
    }
    let manifest = change.manifest.unpack();

    let was_waiting = change.before.as_ref().is_some_and(|before| is_suspended(&before.object.unpack()));
    let is_new = matches!(change.operation, Operation::Create | Operation::Replace);
    (is_new || was_waiting) && !is_suspended(&manifest)
}

/// Whether an earlier run started this irreversible Job, and never came to the steps after it.
pub fn was_started_for_this_release(job: &Change, plan: &Plan) -> bool {
    let Some(before) = job.before.as_ref().filter(|_| job.operation == Operation::Keep && is_marked_irreversible(job))
    else {
        return false;
    };
    let last_apply = |change: &Change| {
        let live = change.before.as_ref()?.object.unpack();
        fields::entries(&live)
            .iter()
            .filter(|entry| fields::is_direct(entry))
            .map(|entry| text(entry, "/time").to_owned())
            .max()
    };
    let of_later_steps =
        plan.changes.iter().filter(|change| change.step > job.step && change.is_lasting()).filter_map(last_apply).max();
    // Kubernetes writes all its times alike, so they compare as text.
    of_later_steps.is_some_and(|applied| *applied < *text(&before.object.unpack(), "/metadata/creationTimestamp"))
}

fn is_marked_irreversible(change: &Change) -> bool {
    change.id.known_kind().facts().pods == Pods::Once
        && timing::annotation(&change.manifest.unpack(), annotations::IRREVERSIBLE) == Some("true")
}
