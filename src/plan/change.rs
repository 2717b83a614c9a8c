//! What is to happen to one object.

use std::{collections::HashSet, fmt::Display, sync::Arc};

use serde::Serialize;
use serde_json::Value;

use super::{before::Before, compare, slot::Slot, takeover};
use crate::model::{
    Action, ApiKind, CleanUp, Finding, InputError, Kind, ObjectId, Origin, Packed, Rejection, fields, text,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    Create,
    Update,
    /// It is deleted, and created anew.
    Replace,
    /// It only gets the new run id.
    Keep,
}

impl Operation {
    pub fn expected_action(self) -> Action {
        match self {
            Self::Create | Self::Replace => Action::Created,
            Self::Update => Action::Configured,
            Self::Keep => Action::Unchanged,
        }
    }
}

/// Which of the run's pods rest on an object.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Serves {
    #[default]
    NoneKnown,
    OnlyHooks,
    App,
}

pub struct Change {
    pub id: ObjectId,
    pub kind: Arc<ApiKind>,
    pub origin: Origin,
    /// The prefix, if the name was generated from one.
    pub generate_name: Option<String>,
    /// The position of the change that defines its kind, if the run has that.
    pub definition: Option<usize>,
    pub slot: Slot,
    /// The index of its step.
    pub step: usize,
    /// Only worked out in a run that has phases.
    pub serves: Serves,
    pub clean_up: CleanUp,
    /// The TTL that a hook is applied with, if `clean_up` is to give it its own back.
    pub held_ttl: Option<i64>,
    /// The objects of later steps that its pods may be waiting for.
    pub may_await: Vec<ObjectId>,
    /// What is sent.
    pub manifest: Packed,
    pub operation: Operation,
    pub before: Option<Before>,
    /// What the server would store, if it was asked. `forecast::expected` serves in any case.
    pub after: Option<Packed>,
    /// Whether fields must be taken from other managers.
    pub force: bool,
    /// Whether admission denied the dry run, and may yet admit the object.
    pub deferred: bool,
    /// Whether Helm is to apply it, so that the plan only foresees that.
    pub applied_by_helm: bool,
    /// Whether one of the plan's errors is about it.
    pub is_invalid: bool,
    /// A sentence for each thing that stays as it is, whatever the manifest says.
    pub remarks: Vec<String>,
}

impl Change {
    /// Whether applying it may do more than relabel it.
    pub fn may_change(&self) -> bool {
        self.operation == Operation::Replace || !self.before.as_ref().is_some_and(|before| before.is_up_to_date)
    }

    /// Null unless it has a pod template.
    pub fn pod_spec(&self) -> Value {
        self.pod_spec_in(&self.manifest)
    }

    pub fn live_pod_spec(&self) -> Value {
        self.before.as_ref().map(|before| self.pod_spec_in(&before.object)).unwrap_or_default()
    }

    fn pod_spec_in(&self, object: &Packed) -> Value {
        let template = self.id.known_kind().facts().template.or(self.id.is_custom().then_some("/spec/template"));
        template
            .and_then(|template| object.unpack().pointer_mut(&format!("{template}/spec")).map(Value::take))
            .unwrap_or_default()
    }

    /// Whether it exists, and the manifest has a value that it lacks.
    pub fn gets_new_values(&self) -> bool {
        self.before.as_ref().is_some_and(|before| !before.has_every_value)
    }

    pub fn is_namespace_of(&self, other: &Self) -> bool {
        self.id.is(Kind::Namespace) && other.id.namespace.as_ref() == Some(&self.id.name)
    }

    /// The manifest with its placeholders. A takeover goes by this, or it would remove them as dropped fields.
    pub fn as_written(&self) -> Value {
        self.before.as_ref().and_then(|before| before.with_placeholders.as_ref()).unwrap_or(&self.manifest).unpack()
    }

    /// With the prefix for a name, if each deploy generates another.
    pub fn lasting_id(&self) -> ObjectId {
        ObjectId { name: self.generate_name.as_ref().unwrap_or(&self.id.name).clone(), ..self.id.clone() }
    }

    /// A merge patch for what the takeover will remove from the spec, outside lists. A dry run does not show that.
    pub fn removals_from_spec(&self) -> Option<Value> {
        let before = self.before.as_ref().filter(|before| before.needs_preparation)?;
        takeover::removals(&takeover::last_applied(&before.object.unpack())["spec"], &self.as_written()["spec"])
    }

    /// Whether it is a Job that kubectl applied with more in its pod template. That would stay in it, so the server
    /// sees no change to reject.
    pub fn drops_from_job_template(&self) -> bool {
        let Some(before) = self.before.as_ref().filter(|_| self.id.is(Kind::Job)) else { return false };
        let (old, new) = (takeover::last_applied(&before.object.unpack()), self.as_written());
        old.pointer("/spec/template/spec").is_some_and(|old| !compare::contains(&new["spec"]["template"]["spec"], old))
    }

    /// Takes out of a field conflict the fields that keep their values. `after` is the answer to a forced dry run.
    ///
    /// The server looks for conflicts before it fills in defaults and respells quantities. So it sees one wherever the
    /// manifest says `cpu: 0.5` and the object `500m`, though nobody's value is overwritten.
    pub fn drop_harmless_conflicts(&self, rejection: &mut Rejection, after: &Value) {
        // Helm fails on a harmless one too.
        let Some(before) = self.before.as_ref().filter(|_| !self.applied_by_helm) else { return };
        let live = before.object.unpack();
        let mut unchanged = HashSet::new();
        for entry in fields::entries(&live) {
            fields::walk(&entry["fieldsV1"], &live, &mut |path, value| {
                if value == fields::at(after, path) {
                    unchanged.insert((text(entry, "/manager"), fields::show(path)));
                }
            });
        }
        rejection.drop_conflicts(|conflict| unchanged.contains(&(conflict.manager, conflict.field.into())));
    }

    pub fn error(&self, fault: impl Display) -> InputError {
        self.origin.error(format!("{}: {fault}", self.id))
    }

    /// Says that the finding is about this object, whose annotation may allow it.
    pub fn own(&self, finding: Finding) -> Finding {
        finding.at(&self.origin).about(&self.manifest.unpack())
    }
}
