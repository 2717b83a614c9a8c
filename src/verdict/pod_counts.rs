//! What a workload's pods do for its users. It decides no verdict.

use std::ops::Add;

/// Pods that are terminating or have ended are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PodCounts {
    /// Those of the current template.
    pub current: usize,
    /// Current pods with a problem that is no ordinary step of starting up.
    pub troubled: usize,
    /// Current pods that are ready, and not troubled.
    pub serving: usize,
    /// Troubled pods that are ready at the moment, as between two crashes.
    pub flapping: usize,
    /// Those of earlier templates.
    pub old: usize,
    /// Old pods that are ready.
    pub old_serving: usize,
}

impl Add for PodCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            current: self.current + other.current,
            troubled: self.troubled + other.troubled,
            serving: self.serving + other.serving,
            flapping: self.flapping + other.flapping,
            old: self.old + other.old,
            old_serving: self.old_serving + other.old_serving,
        }
    }
}
