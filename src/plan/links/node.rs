//! One object of the graph, before and after the run.

use std::{rc::Rc, sync::Arc};

use serde_json::Value;

use super::facts::Facts;
use crate::{
    model::{ApiKind, ObjectId, Pods},
    plan::{
        change::{Change, Operation},
        duty::{Duty, FollowUp},
        early::without_early_keys,
        forecast,
    },
};

pub struct Node {
    pub id: ObjectId,
    pub kind: Arc<ApiKind>,
    /// Its position in the plan. Absent if it is not in the run.
    pub position: Option<usize>,
    /// The index of its step, likewise.
    pub step: Option<usize>,
    /// Whether the run creates or changes it.
    pub changes: bool,
    /// Absent if it does not exist yet, or is replaced.
    pub before: Option<Rc<Facts>>,
    pub after: Rc<Facts>,
}

impl Node {
    pub fn of_change(position: usize, change: &Change) -> Self {
        let read = |object: Value| Rc::new(Facts::read(&change.id, &object, true));
        let before =
            change.before.as_ref().filter(|_| !matches!(change.operation, Operation::Create | Operation::Replace));
        let before = before.map(|before| read(without_early_keys(before.object.unpack())));
        let changes = change.operation != Operation::Keep && !change.is_invalid;
        let after = before.clone().filter(|_| !changes).unwrap_or_else(|| read(forecast::expected(change)));
        Self {
            id: change.id.clone(),
            kind: change.kind.clone(),
            position: Some(position),
            step: Some(change.step),
            changes,
            before,
            after,
        }
    }

    pub fn of_live(kind: &Arc<ApiKind>, object: &Value) -> Self {
        let id = ObjectId::of(object);
        let facts = Rc::new(Facts::read(&id, object, false));
        Self {
            id,
            kind: kind.clone(),
            position: None,
            step: None,
            changes: false,
            before: Some(facts.clone()),
            after: facts,
        }
    }

    pub fn namespace(&self) -> &str {
        self.id.namespace.as_deref().unwrap_or_default()
    }

    pub fn follow_up(&self, duty: Duty) -> FollowUp {
        FollowUp { id: self.id.clone(), kind: self.kind.clone(), duty }
    }

    /// One part of it, such as `Facts::service`, as it is now.
    pub fn was<T>(&self, part: fn(&Facts) -> Option<&T>) -> Option<&T> {
        self.before.as_deref().and_then(part)
    }

    pub fn will_be<T>(&self, part: fn(&Facts) -> Option<&T>) -> Option<&T> {
        part(&self.after)
    }

    /// Whether it is a workload whose pods the run replaces, by changing its template.
    pub fn rolls_out(&self) -> bool {
        let states = self.was(Facts::workload).zip(self.will_be(Facts::workload));
        states.is_some_and(|(before, after)| after.pods == Pods::Rolled && before.fingerprint != after.fingerprint)
    }
}
