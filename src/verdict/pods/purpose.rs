//! What a pod is for.

/// What a pod is for, which decides what an exit means.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It is meant to keep running.
    Serve,
    /// It is a bare Pod, whose own restart policy applies.
    Bare,
    /// It belongs to a Job, whose `backoffLimit` governs retries.
    Job,
}
