//! What a tracker remembers from one look at its object to the next.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Probe;

use super::problem::Problem;
use crate::model::LogSource;

/// What one observation cannot show, kept for the next.
#[derive(Default)]
pub struct Memory {
    /// When the object was first judged.
    pub first_look: Option<Timestamp>,
    /// By pod UID and container name.
    pub containers: HashMap<(String, String), ContainerMemory>,
    /// By pod UID.
    pub readiness: HashMap<String, ReadyMemory>,
    /// The ReplicaSets that were older than the one which a Deployment was first seen to roll out.
    pub earlier_revisions: Option<HashSet<String>>,
    /// UIDs of evicted pods, which their controller may delete.
    pub evicted: HashSet<String>,
    pub last_eviction: Option<Problem>,
    pub last_rejection: Option<Problem>,
    /// A Job that gives up may delete the pods that show why.
    pub job_problems: Vec<Problem>,
    /// The log of a Job's running container, which may say what it hung on when its own deadline stops it.
    pub job_log: Option<LogSource>,
    /// When a pod was last seen terminating, and so freeing quota.
    pub freed_at: Option<Timestamp>,
    /// When each problem in its grace period began, by pod and container.
    pub graces: HashMap<(Option<String>, Option<String>), Timestamp>,
    /// For a custom resource: that of each workload that it owns, by UID.
    pub owned: HashMap<String, Memory>,
    /// And the liveness probes that those had before the run, by container name.
    pub earlier_probes: Vec<(String, Probe)>,
    /// Whether a Canary has been seen in the middle of an analysis.
    pub has_seen_analysis: bool,
    pub check: CheckMemory,
}

#[derive(Default)]
pub struct ContainerMemory {
    /// Crashes from before this run, which do not count.
    pub earlier: i32,
    /// Crashes, counted or not, that had happened when the container was first seen.
    pub first_seen: i32,
    /// The most crashes seen: a status can lose one while the next instance is being created.
    pub total: i32,
    /// The running instance, and since when it is known to have been up.
    pub up: Option<(i32, Timestamp)>,
    /// When the running instance first passed its probe.
    pub serving_since: Option<Timestamp>,
    pub pulls: PullMemory,
}

#[derive(Default)]
pub struct ReadyMemory {
    /// The stamp on its latest turn to ready, and since when that is known.
    pub latest: Option<(Option<Timestamp>, Timestamp)>,
    pub lapses: usize,
}

#[derive(Default)]
pub struct CheckMemory {
    pub attempt: u32,
    /// It stands until a later attempt has its answer.
    pub failure: Option<Problem>,
}

/// What a container's statuses have shown of its pulls.
#[derive(Default)]
pub struct PullMemory {
    /// A back-off message can hide the error that led to it.
    pub error: Option<String>,
    pub is_backing_off: bool,
    /// How often a back-off has given way to a new failure, and when that was last seen.
    pub repeats: i32,
    pub last_repeat: Option<Timestamp>,
}

impl PullMemory {
    pub fn observe(&mut self, reason: &str, message: &str, now: Timestamp) {
        let is_backing_off = reason == "ImagePullBackOff";
        let has_failed_again = self.is_backing_off && !is_backing_off;
        self.is_backing_off = is_backing_off;
        if has_failed_again {
            self.repeats += 1;
            self.last_repeat = Some(now);
        }
        if !message.starts_with("Back-off") || message.contains("ErrImagePull") {
            self.error = Some(message.into());
        }
    }
}
