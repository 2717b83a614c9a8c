//! Says what undoing a run comes to for each of its objects.

use serde_json::Value;

use super::restore;
use crate::{
    model::{
        Kind, ObjectId, Pods, Remedy, RunId, app::AppId, digest_of_our_fields, fields, is_terminating, run_id, text,
        timing,
    },
    plan::{Before, Change, Operation, Plan, compare, removal::Candidate},
};

/// How far a run got with one change.
#[derive(Clone, Copy)]
pub enum Deed<'a> {
    /// No request that could change the object was sent.
    None,
    /// It was applied early, or its apply failed or got no answer.
    Uncertain,
    /// The object had this UID and this digest of rollcheck's fields afterwards.
    Applied { uid: &'a str, digest: &'a str },
}

pub enum Undo {
    /// It is as it was, and part of the earlier release.
    AsItWas,
    /// There is nothing to do or to look at.
    Nothing,
    /// Apply this.
    Restore(Value),
    /// The run created it, so it is a candidate for deletion.
    Remove,
    /// It cannot be restored, for this reason.
    Leave(String),
}

impl Change {
    /// Whether it stays in the cluster as a part of the release, unlike a task and what only accompanies one.
    pub fn is_lasting(&self) -> bool {
        let is_task = self.id.known_kind().facts().pods == Pods::Once && timing::runs_once(&self.manifest.unpack());
        !is_task && self.clean_up.delete.is_never()
    }

    /// The object as it was, unless the run was to make a new one.
    fn existing(&self) -> Option<&Before> {
        self.before.as_ref().filter(|_| self.operation != Operation::Create)
    }

    pub fn remedy(&self) -> Remedy {
        if self.existing().is_some() { Remedy::Restore } else { Remedy::Remove }
    }

    /// What undoing it comes to, if that can be told without a look at the live object.
    pub fn undo_unseen(&self, deed: Deed) -> Option<Undo> {
        let is_definition = self.id.is(Kind::CustomResourceDefinition);
        match (self.existing(), deed) {
            _ if !self.is_lasting() => Some(Undo::Nothing),
            (Some(_), _) if is_definition => Some(Undo::Nothing),
            (None, Deed::None) => Some(Undo::Nothing),
            (Some(_), Deed::None) => Some(Undo::AsItWas),
            (Some(before), _) if before.is_up_to_date => Some(Undo::AsItWas),
            _ => None,
        }
    }
}

/// Whether there is an earlier release to go back to. `leftovers` are those of the run's app.
pub fn was_released_before(plan: &Plan, leftovers: &[Candidate]) -> bool {
    let of_run =
        plan.changes.iter().filter_map(|change| Some(&change.existing().filter(|_| change.is_lasting())?.object));
    of_run.chain(leftovers.iter().map(|leftover| &leftover.live)).any(|object| makes_a_release(&object.unpack()))
}

/// A task, a namespace or a definition does not.
pub fn makes_a_release(object: &Value) -> bool {
    let id = ObjectId::of(object);
    !timing::runs_once(object) && !id.is(Kind::Namespace) && !id.is(Kind::CustomResourceDefinition)
}

/// For a change that `undo_unseen` does not settle.
pub fn undo(change: &Change, deed: Deed, live: Option<&Value>, run: &RunId) -> Undo {
    let live = live.filter(|live| !is_terminating(live));
    let Some(before) = change.existing() else {
        return match live {
            Some(live) => undo_creation(change, deed, live, run),
            None => Undo::Nothing,
        };
    };
    let Some(live) = live else { return Undo::Leave("someone has deleted it since".into()) };
    let earlier = before.object.unpack();
    if !compare::was_changed(&earlier, live) && AppId::of(&earlier) == AppId::of(live) {
        return Undo::AsItWas;
    }
    if text(live, "/metadata/uid") != before.uid {
        return Undo::Leave("someone else has created it anew".into());
    }
    if matches!(deed, Deed::Uncertain) && last_write(live) == last_write(&earlier) && !has_label(live, run) {
        return Undo::AsItWas;
    }
    match change_by_others(change, deed, live, &earlier, run) {
        Some(reason) => Undo::Leave(reason),
        None => Undo::Restore(restore::manifest(&change.id, &earlier, &change.as_written(), live, before.spared)),
    }
}

fn undo_creation(change: &Change, deed: Deed, live: &Value, run: &RunId) -> Undo {
    let is_the_runs = match deed {
        Deed::Applied { uid, .. } => live["metadata"]["uid"] == uid,
        Deed::None | Deed::Uncertain => has_label(live, run),
    };
    if !is_the_runs {
        return Undo::Nothing;
    }
    change_by_others(change, deed, live, &Value::Null, run).map_or(Undo::Remove, Undo::Leave)
}

/// What someone else has done to the object since the run applied it, as a clause.
fn change_by_others(change: &Change, deed: Deed, live: &Value, earlier: &Value, run: &RunId) -> Option<String> {
    let label = |object: &'_ Value| object["metadata"]["labels"][run_id::LABEL].as_str().map(String::from);
    // A custom resource keeps the label of its first run, and so does an object that only got some keys early.
    let may_keep_label = change.id.is_custom() || matches!(deed, Deed::Uncertain);
    let has_kept_label = may_keep_label && label(live) == label(earlier);
    if let Some(later) = label(live).filter(|_| !has_label(live, run) && !has_kept_label) {
        return Some(format!("run {later} has applied it since"));
    }
    let Deed::Applied { digest, .. } = deed else { return None };
    (digest_of_our_fields(live) != digest).then(|| match last_other_writer(live) {
        Some(manager) => format!("someone else has changed it since, probably \"{manager}\""),
        None => "someone else has changed it since".into(),
    })
}

fn has_label(live: &Value, run: &RunId) -> bool {
    live["metadata"]["labels"][run_id::LABEL] == run.as_str()
}

/// rollcheck's own entries, without their fields, which others can take from them.
fn last_write(object: &Value) -> Vec<(&Value, &Value)> {
    let ours = fields::entries(object).iter().filter(|entry| entry["manager"] == fields::MANAGER);
    ours.map(|entry| (&entry["operation"], &entry["time"])).collect()
}

fn last_other_writer(live: &Value) -> Option<&str> {
    let others = fields::entries(live).iter().filter(|entry| fields::is_anothers(entry));
    others.max_by_key(|entry| text(entry, "/time")).map(|entry| text(entry, "/manager"))
}
