//! The flags that have a say in a plan.

use crate::model::{RunId, Strictness, app::AppId};

#[derive(Clone)]
pub struct PlanOptions {
    pub run: RunId,
    pub force_conflicts: bool,
    pub replace_jobs: bool,
    /// Whether tests are run.
    pub verify: bool,
    pub ignore_order: bool,
    pub restart_on_config_change: bool,
    /// Whether the server dry-runs each change first.
    pub validate: bool,
    /// Whether the rollout is waited for, which it is unless a flag or a Skaffold config says otherwise.
    pub wait: Option<bool>,
    /// Whether the plan is only to be shown. It then says what each object would become, and waits for nothing.
    pub preview: bool,
    pub strictness: Strictness,
    /// The app whose mark the objects get.
    pub app: Option<AppId>,
    pub direction: Direction,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    /// To how things were before a failed run, each object's mark included.
    Undo,
    /// To an app's revision. `overwrite` is for what someone else has changed since.
    ToRevision {
        overwrite: bool,
    },
}

impl PlanOptions {
    /// What such a plan cannot apply is left, and stops nothing else.
    pub fn goes_back(&self) -> bool {
        self.direction != Direction::Forward
    }
}
