//! Tells which of a release's objects Helm has applied, while it is not known that it has applied them all. Nothing here
//! does I/O.
//!
//! An object counts once it is seen to have changed, so that no pod of the old release is taken for this run's. Those
//! that will not change count once all the others do.

use std::collections::HashMap;

use crate::{
    model::{ObjectId, Packed, fields},
    plan::{self, Placed},
};

pub struct Arrivals(Vec<Object>);

struct Object {
    placed: Placed,
    /// Its live state before Helm was started.
    before: Option<Packed>,
    /// Whether Helm's applying it will show.
    will_change: bool,
    seen: Seen,
}

enum Seen {
    Not,
    /// It was taken to be applied in this state, since it was not expected to change.
    Presumed(Packed),
    Applied,
}

/// How far Helm is known to have come.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Applying,
    Applied,
    /// It has failed, and will apply no more.
    Aborted,
}

pub struct Arrival {
    pub placed: Placed,
    pub before: Option<Packed>,
    /// Absent if it has gone again.
    pub live: Option<Packed>,
}

impl Arrivals {
    /// `old_manifests` are those that Helm starts from.
    pub fn new(
        placed: Vec<Placed>,
        old_manifests: &HashMap<ObjectId, Packed>,
        live: &HashMap<ObjectId, Packed>,
    ) -> Self {
        let object = |placed: Placed| {
            let before = live.get(&placed.id).cloned();
            let will_change = will_change(&placed.manifest, old_manifests.get(&placed.id), before.as_ref());
            Object { placed, before, will_change, seen: Seen::Not }
        };
        Self(placed.into_iter().map(object).collect())
    }

    pub fn unseen(&self) -> impl Iterator<Item = &Placed> {
        self.0.iter().filter(|object| matches!(object.seen, Seen::Not)).map(|object| &object.placed)
    }

    /// The objects that Helm may yet apply, whose live states `take` has to be given.
    pub fn pending(&self) -> impl Iterator<Item = &Placed> {
        self.0.iter().filter(|object| !matches!(object.seen, Seen::Applied)).map(|object| &object.placed)
    }

    /// Takes the live states of the pending objects, and returns those that count from now on.
    pub fn take(&mut self, mut live: HashMap<ObjectId, Packed>, progress: Progress) -> Vec<Arrival> {
        let is_awaited = |object: &Object| {
            let is_expected = object.will_change && matches!(object.seen, Seen::Not);
            is_expected && !object.has_changed(live.get(&object.placed.id))
        };
        let may_presume = progress == Progress::Applying && !self.0.iter().any(is_awaited);
        let mut arrivals = Vec::new();
        for object in &mut self.0 {
            let live = live.remove(&object.placed.id);
            object.seen = match (&object.seen, &live) {
                (Seen::Applied, _) => continue,
                (Seen::Presumed(then), _) if !object.differs_from(Some(then), live.as_ref()) => continue,
                _ if progress == Progress::Applied || object.has_changed(live.as_ref()) => Seen::Applied,
                (Seen::Not, Some(now)) if may_presume => Seen::Presumed(now.clone()),
                _ => continue,
            };
            arrivals.push(Arrival { placed: object.placed.clone(), before: object.before.clone(), live });
        }
        arrivals
    }
}

impl Object {
    /// Since Helm was started.
    fn has_changed(&self, live: Option<&Packed>) -> bool {
        self.differs_from(self.before.as_ref(), live)
    }

    /// Whether it exists, and has changed as if by Helm. An autoscaler's new count is no sign of that.
    fn differs_from(&self, then: Option<&Packed>, now: Option<&Packed>) -> bool {
        let (Some(mut then), Some(mut now)) = (then.map(Packed::unpack), now.map(Packed::unpack)) else {
            return now.is_some();
        };
        let manifest = self.placed.manifest.unpack();
        let has_new_values = plan::contains(&now, &manifest) && !plan::contains(&then, &manifest);
        for object in [&mut then, &mut now] {
            fields::remove(object, &["f:spec", "f:replicas"]);
        }
        has_new_values || then["metadata"]["uid"] != now["metadata"]["uid"] || plan::has_new_body(&then, &now)
    }
}

/// An object with a value that the server spells in another way is wrongly expected to change. That only delays the
/// verdict on the objects that do not.
fn will_change(manifest: &Packed, old_manifest: Option<&Packed>, live: Option<&Packed>) -> bool {
    let (Some(live), new) = (live.map(Packed::unpack), manifest.unpack()) else { return true };
    let drops_a_value = old_manifest.is_some_and(|old| !plan::contains(&new["spec"], &old.unpack()["spec"]));
    let sets_a_value = !new["spec"].is_null() && !plan::contains(&live["spec"], &new["spec"]);
    drops_a_value || sets_a_value
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Origin;

    fn workload(name: &str, image: &str, replicas: u32) -> Value {
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {"image": image, "replicas": replicas}})
    }

    fn by_id(objects: &[Value]) -> HashMap<ObjectId, Packed> {
        objects.iter().map(|object| (ObjectId::of(object), Packed::new(object))).collect()
    }

    fn arrivals(new: &[Value], old: &[Value], live: &[Value]) -> Arrivals {
        let placed = |manifest: &Value| Placed {
            id: ObjectId::of(manifest),
            kind: Default::default(),
            origin: Origin::whole("chart"),
            manifest: Packed::new(manifest),
            generate_name: None,
            definition: None,
            slot: Default::default(),
        };
        Arrivals::new(new.iter().map(placed).collect(), &by_id(old), &by_id(live))
    }

    fn names(arrivals: &mut Arrivals, live: &[Value], progress: Progress) -> Vec<String> {
        arrivals.take(by_id(live), progress).into_iter().map(|arrival| arrival.placed.id.name).collect()
    }

    #[test]
    fn nothing_of_the_old_release_counts_until_helm_has_reached_what_it_changes() {
        let [broken, scaled, fixed, same] =
            [("web", "bad", 1), ("web", "bad", 3), ("web", "good", 1), ("db", "good", 1)]
                .map(|(name, image, count)| workload(name, image, count));
        let (before, after) = ([broken, same.clone()], [fixed, same.clone()]);
        // Helm may start from the failed revision, or from the one before, which is like the fix.
        for old in [&before, &after] {
            let mut arrivals = arrivals(&after, old, &before);
            assert_eq!(names(&mut arrivals, &before, Progress::Applying), [""; 0]);
            assert_eq!(names(&mut arrivals, &[scaled.clone(), same.clone()], Progress::Applying), [""; 0]);
            assert_eq!(names(&mut arrivals, &after, Progress::Applying), ["web", "db"]);
            assert_eq!(names(&mut arrivals, &after, Progress::Applied), [""; 0]);
        }
    }

    #[test]
    fn a_helm_that_has_failed_has_applied_only_what_has_changed() {
        let before = [workload("web", "a", 1), workload("db", "a", 1)];
        let after = [workload("web", "b", 1), workload("db", "a", 1)];
        assert_eq!(names(&mut arrivals(&after, &before, &before), &after, Progress::Aborted), ["web"]);
    }
}
