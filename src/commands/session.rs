//! What a command leaves for its report. It outlives the command, so that an interrupted one still has a report.

use std::sync::Arc;

use tokio::time::Instant;

use super::stop::Stop;
use crate::{
    engine::{Budget, Engine, Roster, helm::HelmRun},
    history::RevisionKey,
    model::{
        Deletion, DeletionState, Events, Finding, RunId, Skipped,
        app::{App, AppId, Judged},
    },
    report::{Console, Diff, Report, RevisionReport, Verdict},
};

pub struct Session {
    pub console: Arc<Console>,
    pub budget: Budget,
    pub(super) run_id: Option<RunId>,
    pub(super) roster: Roster,
    pub(super) skipped: Vec<Skipped>,
    pub(super) findings: Vec<Finding>,
    pub(super) engine: Option<Engine>,
    /// Each Helm that has been started.
    pub(super) helm_runs: Vec<HelmRun>,
    pub(super) diff: Option<Diff>,
    pub(super) app: Option<AppId>,
    /// The app's revision that the command makes or gates.
    pub(super) revision: Option<u64>,
    pub(super) history: Option<Vec<RevisionReport>>,
    /// Once it is set, the roster and the engine are those of the way back.
    pub(super) going_back: Option<GoingBack>,
    /// Why `--rollback-on-failure` did nothing, as a clause.
    pub(super) not_rolled_back: Option<String>,
    /// A sentence on how the app can be rolled back.
    pub(super) advice: Option<String>,
    /// Whether the command only says what it would do.
    pub(super) is_dry_run: bool,
}

pub struct GoingBack {
    pub began: Instant,
    /// The report of the run that is being undone, which has been shown.
    pub failure: Option<Report>,
    /// The revision that `rollback` brings back.
    pub to: Option<u64>,
    /// Absent if it has been cut short.
    pub ending: Option<Stop>,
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
            helm_runs: Vec::new(),
            diff: None,
            app: None,
            revision: None,
            history: None,
            going_back: None,
            not_rolled_back: None,
            advice: None,
            is_dry_run: false,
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

    pub(super) fn note_revision(&mut self, key: Option<&RevisionKey>) {
        self.revision = key.map(|key| key.number);
    }

    /// Notes for a failure's report where `rollback` would take the app, unless its current revision is stable.
    pub(super) fn advise_rollback(&mut self, app: &App) {
        self.advice = None;
        let is_sound = app.current().is_some_and(|current| current.verdict == Judged::Stable);
        let (Some(id), Ok((rollback, _)), false) = (&self.app, app.next_rollback(None), is_sound) else { return };
        let last = app.current().and_then(|current| current.rollback.as_ref());
        let is_repeat = last.is_some_and(|last| last.to == rollback.to);
        self.advice = Some(match app.irreversible_after(rollback.to) {
            Some((_, job)) => format!("Going back is not safe, since {job} is irreversible."),
            None if is_repeat => format!("To try revision {} again: {}", rollback.to, id.command("rollback")),
            None => format!("To go back to revision {}: {}", rollback.to, id.command("rollback")),
        });
    }

    /// A way back whose gate has passed is still no success if it has left anything.
    pub(super) fn end_way_back(&mut self, result: Result<Verdict, Stop>) -> Stop {
        let is_undeleted = |deletion: &Deletion| match deletion.state {
            DeletionState::Due => !self.is_dry_run,
            _ => deletion.is_unfinished(),
        };
        let has_left_any =
            !self.roster.unrestored.is_empty() || self.roster.deletions.to_vec().iter().any(is_undeleted);
        let ending = match result {
            Ok(Verdict::Stable) if has_left_any => Verdict::Incomplete.into(),
            result => result.map_or_else(|stop| stop, Stop::from),
        };
        self.going_back.iter_mut().for_each(|going_back| going_back.ending = Some(ending.clone()));
        ending
    }

    pub async fn wrap_up(&mut self) {
        if let Some(engine) = &mut self.engine {
            engine.wrap_up(&mut self.roster).await;
        }
    }
}
