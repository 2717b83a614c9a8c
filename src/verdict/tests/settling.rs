//! Failures that stand while the run goes on for the other objects.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use crate::{
    model::{ObjectId, State},
    verdict::{Policy, Run, Tracker},
};

#[test]
fn a_settled_failure_leaves_no_timer_due() {
    const START: &str = "2026-01-01T10:00:00Z";
    // One container can never start, which fails the Pod while the other is still proving that it stays up.
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "web", "uid": "web", "creationTimestamp": START},
        "spec": {"containers": [{"name": "app"}, {"name": "broken"}]},
        "status": {"containerStatuses": [
            {"name": "app", "ready": true, "state": {"running": {"startedAt": START}}},
            {"name": "broken", "state": {"waiting": {"reason": "InvalidImageName"}}},
        ]},
    });
    let mut run = Run::new(None, Policy::default());
    let index = run.add(Tracker::new(ObjectId::of(&pod), None, true));
    run.observe(index, pod);
    run.judge(START.parse::<Timestamp>().unwrap());
    assert_eq!(run.trackers()[index].state(), State::Failed);
    let timer = run.wake_at().expect("the proof sets a timer");

    run.settle_failures();
    run.judge(timer + Duration::from_secs(1));
    // A time in the past would make the caller's loop spin until the run ends.
    assert_eq!(run.wake_at(), None);
    assert_eq!(run.trackers()[index].state(), State::Failed);
}
