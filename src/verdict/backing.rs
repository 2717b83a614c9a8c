//! Says how far the run's objects behind a Service have come, which its check waits for.

use super::{peers::Backing, readiness::Readiness, tracker::Tracker};
use crate::model::operators::{self, Creates};

pub fn of(service: &Tracker, trackers: &[Tracker]) -> Backing {
    let Some(check) = &service.policy.check else { return Backing::Ready };
    let mut behind: Vec<_> =
        trackers.iter().filter(|tracker| tracker.is_behind(&service.id, &check.selector)).collect();
    if !behind.is_empty() && behind.iter().all(|workload| workload.found.is_idle) {
        return Backing::Idle;
    }
    if behind.is_empty() {
        // Its pods may be an operator's, or get a label at run time.
        let may_run_pods = |tracker: &&Tracker| match tracker.id.is_custom() {
            true => operators::creates(&tracker.id) == Creates::Anything,
            false => tracker.id.known_kind().is_workload(),
        };
        behind.extend(trackers.iter().filter(may_run_pods));
    }
    behind.retain(|tracker| matches!(tracker.readiness, Readiness::Pending(_)));
    match (behind.iter().find(|tracker| tracker.is_over()), behind.first()) {
        (Some(lost), _) => Backing::Lost(lost.id.clone()),
        (None, Some(starting)) => Backing::Starting(starting.id.clone()),
        (None, None) => Backing::Ready,
    }
}
