//! What a command leaves for its report. It outlives the command, so that an interrupted one still has a report.

use std::sync::Arc;

use crate::{
    engine::{Budget, Engine, Roster},
    model::{Events, Finding, RunId, Skipped},
    report::{Console, Diff},
};

pub struct Session {
    pub console: Arc<Console>,
    pub budget: Budget,
    pub(super) run_id: Option<RunId>,
    pub(super) roster: Roster,
    pub(super) skipped: Vec<Skipped>,
    pub(super) findings: Vec<Finding>,
    pub(super) engine: Option<Engine>,
    pub(super) diff: Option<Diff>,
}

impl Session {
    pub fn new(console: Console) -> Self {
        Self {
            console: Arc::new(console),
            budget: Budget::start(),
            run_id: None,
            roster: Roster::default(),
            skipped: Vec::new(),
            findings: Vec::new(),
            engine: None,
            diff: None,
        }
    }

    pub(super) fn events(&self) -> Events {
        let console = self.console.clone();
        Events::to(move |event| console.show(event))
    }

    /// Shows the doubts among them now, and keeps them all for the report.
    pub(super) fn raise(&mut self, findings: Vec<Finding>) {
        self.console.show_doubts(&findings);
        self.findings.extend(findings);
    }

    pub(super) fn is_refused(&self) -> bool {
        self.findings.iter().any(Finding::is_refusal)
    }

    /// Shortens titles when all the objects share a namespace, whichever it is.
    pub(super) fn adopt_common_namespace(&self) {
        if let [namespace] = &self.roster.namespaces()[..] {
            self.console.set_home(namespace);
        }
    }

    pub async fn wrap_up(&mut self) {
        if let Some(engine) = &self.engine {
            engine.wrap_up(&mut self.roster).await;
        }
    }
}
