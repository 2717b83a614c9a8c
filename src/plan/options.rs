//! The flags that have a say in a plan.

use std::collections::BTreeSet;

use crate::model::{Origin, RunId, Strictness, app::AppId};

#[derive(Clone)]
pub struct PlanOptions {
    pub run: RunId,
    pub force_conflicts: bool,
    /// Whether what only Helm or `kubectl create` set is taken over too.
    pub adopt: bool,
    /// The templates whose objects Helm is to apply.
    pub of_helm: BTreeSet<Origin>,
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
    /// Those of a deploy without flags.
    pub fn new(run: RunId) -> Self {
        Self {
            run,
            force_conflicts: true,
            adopt: false,
            of_helm: BTreeSet::new(),
            replace_jobs: false,
            verify: false,
            ignore_order: false,
            restart_on_config_change: false,
            validate: true,
            wait: None,
            preview: false,
            strictness: Strictness::default(),
            app: None,
            direction: Direction::Forward,
        }
    }

    /// What such a plan cannot apply is left, and stops nothing else.
    pub fn goes_back(&self) -> bool {
        self.direction != Direction::Forward
    }
}
