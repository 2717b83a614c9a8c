//! What a run has to do or to await, beyond applying its changes and seeing them ready.

use std::sync::Arc;

use serde_json::Value;

use crate::model::{Analysis, ApiKind, Awaits, ObjectId};

/// Something to do or to await once the changes are applied. If its object is not in the run, the run gates that too.
#[derive(Clone)]
pub struct FollowUp {
    pub id: ObjectId,
    pub kind: Arc<ApiKind>,
    pub duty: Duty,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Duty {
    /// Restart it for this configuration, if its pod template still has the fingerprint.
    Restart { from: String, config: ObjectId },
    /// Wait for Reloader to change the pod template that has this fingerprint.
    AwaitReloader { from: String },
    /// Wait for an autoscaler to raise it to its minimum.
    AwaitReplicas(i64),
    /// Wait for this Canary's next analysis, if its target or that one's configuration has changed.
    AwaitAnalysis { target: ObjectId, last: Analysis },
    /// Send its `rollcheck.dev/check-http`.
    Check,
    /// For a Service of the run: send its check, which was put off until the step of this workload.
    CheckAfter(ObjectId),
    /// Only gate it, as a part of the release that a rollback brings back.
    Watch,
    /// Give it back the restart mark that it had, if it still has the one that the failed run gave it.
    UndoRestart { earlier: Value, own: Value },
    /// Wait for what an earlier run of the same manifests did not see.
    Retry(Awaits),
}
