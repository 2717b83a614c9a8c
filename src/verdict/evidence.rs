//! Decides what evidence is worth: whether it is from after the apply, and whether it was observed.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{
    meta::created,
    problem::Class,
    scene::Scene,
    time::{ROUNDING, after, earliest},
    world::KubeEvent,
};

/// A kubelet sends what it could not report during an outage with its next round, and makes one every 10 s.
const CATCHING_UP: Duration = Duration::from_secs(15);
/// Beyond this, it is more likely the client's clock that is wrong, and waits must not grow by all of it.
const LIKELY_LEAD: Duration = Duration::from_secs(45);
const LONG_BEFORE: Duration = Duration::from_secs(10);

impl Scene<'_> {
    pub fn applied_at(&self) -> Option<Timestamp> {
        self.applied.map(|applied| applied.at)
    }

    /// When the object was first judged.
    fn first_seen(&self) -> Timestamp {
        self.memory.first_look.unwrap_or(self.now)
    }

    /// When the run applied the object or, without a run, first looked at it.
    fn start(&self) -> Timestamp {
        self.applied_at().unwrap_or(self.first_seen())
    }

    /// Whether something happened before that start, or in its very second.
    pub fn before_start(&self, time: Timestamp) -> bool {
        time <= self.start()
    }

    /// Whether something happened after that start, or in its very second.
    pub fn since_start(&self, time: Timestamp) -> bool {
        time >= self.start()
    }

    /// Whether something happened during this run. Timestamps are whole seconds, so the apply's own second counts.
    pub fn during_run(&self, time: Timestamp) -> bool {
        self.applied_at().is_none_or(|applied_at| time >= applied_at)
    }

    /// The same, but from the start of the run that this one is a retry of.
    pub fn since_first_try(&self, time: Timestamp) -> bool {
        self.applied.is_none_or(|applied| time >= applied.awaits.first_tried.unwrap_or(applied.at))
    }

    /// Whether something happened after the apply for certain.
    pub fn after_apply(&self, time: Timestamp) -> bool {
        self.applied_at().is_none_or(|applied_at| time > applied_at)
    }

    /// Whether something that was created at this time was there before the run.
    pub fn predates_run(&self, created: Timestamp) -> bool {
        !self.during_run(after(created, ROUNDING))
    }

    /// When this run was applied, if that came after the object was created.
    pub fn applied_since(&self, meta: &ObjectMeta) -> Option<Timestamp> {
        self.applied_at().filter(|_| self.predates_run(created(meta)))
    }

    /// Whether a failure was last seen before something changed that may have mended it. Kubernetes backs off for
    /// minutes, so until it has tried again the failure says nothing about now.
    pub fn awaits_retry(&self, changed: Option<Timestamp>, last_failure: Option<&KubeEvent>) -> bool {
        !self.world.without_events
            && changed.is_some_and(|changed| last_failure.is_none_or(|event| event.at <= changed))
    }

    /// The latest moment by the run's clock that an object's timestamp can stand for.
    pub fn latest(&self, stamp: Timestamp) -> Timestamp {
        after(stamp, self.world.sight.clock_lead.min(LIKELY_LEAD))
    }

    /// Since when a state with this timestamp is known to hold. One that begins while it is being watched is timed from
    /// when it is seen, whatever its node's clock says.
    pub fn known_since(&self, stamp: Timestamp) -> Timestamp {
        let is_unwatched = self.is_first_look || self.world.sight.is_glance;
        if is_unwatched { after(stamp, self.world.sight.clock_lead).min(self.now) } else { self.now }
    }

    /// Also true of any later time.
    pub fn was_shortly_before_first_look(&self, stamp: Timestamp, span: Duration) -> bool {
        after(self.latest(stamp), span) >= self.first_seen()
    }

    /// The start of a wait that no timestamp dates. A glance cannot sit one out, so for that it is long over.
    pub fn watched_since(&self) -> Timestamp {
        if self.world.sight.is_glance { Timestamp::UNIX_EPOCH } else { self.first_seen() }
    }

    /// Since when a controller has had the change: the first look, unless the apply was long before that.
    pub fn waiting_since(&self) -> Timestamp {
        let (seen, applied) = (self.watched_since(), self.applied_at().map(|applied| self.latest(applied)));
        if self.world.sight.is_glance {
            return applied.unwrap_or(seen);
        }
        applied.filter(|applied| after(*applied, LONG_BEFORE) < seen).unwrap_or(seen)
    }

    /// The class of a problem that may heal and that cannot have begun before `earliest`.
    pub fn grace(&self, earliest: Timestamp) -> Class {
        Class::Grace { since: self.known_since(earliest.max(self.applied_at().unwrap_or(earliest))) }
    }

    /// Whether `span` has passed since `start`. If not, asks to be judged again when it has.
    pub fn has_passed(&mut self, start: Timestamp, span: Duration) -> bool {
        let end = after(start, span);
        let over = span.is_zero() || end <= self.now;
        if !over {
            self.found.wake_at = earliest(self.found.wake_at, Some(end));
        }
        over
    }

    /// The same for a wait that a dump is spared, since nothing more will arrive.
    pub fn has_lasted(&mut self, start: Timestamp, span: Duration) -> bool {
        self.world.frozen || self.has_passed(start, span)
    }

    /// Whether a pod's status has been good for `span`. Just after an outage, it may only be old.
    pub fn has_held(&mut self, start: Timestamp, span: Duration) -> bool {
        let outage = self.world.sight.last_outage.filter(|_| !span.is_zero());
        self.has_lasted(start, span) && outage.is_none_or(|outage| self.has_lasted(outage, CATCHING_UP))
    }
}
