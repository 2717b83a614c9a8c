//! A Helm that has been started, and the revision that it makes. It outlives the command, so that a signal too leaves
//! Helm's history in order.

use std::{env, time::Duration};

use tokio::time::Instant;

use super::{
    before::Before,
    planning::call_helm,
    process::HelmProcess,
    release_plan::{Intent, ReleasePlan},
};
use crate::{
    cluster::Cluster,
    engine::error::EngineError,
    history::helm::{HistoryError, Listing, MARKER},
    manifests::helm::{PostRenderer, Verb},
    model::{RunId, app::BadConfig},
};

pub(super) const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
/// Helm's own timeout comes this much after the deadline, so that it is the gate that says what was awaited.
const HELMS_MARGIN: Duration = Duration::from_secs(30);
/// How many revisions Helm keeps by default.
const USUAL_HISTORY: usize = 10;

pub struct HelmRun {
    pub(super) cluster: Cluster,
    /// Its history is the one from before Helm was started.
    pub plan: ReleasePlan,
    pub(super) process: HelmProcess,
    /// Whether Helm waits for the release before it runs the post hooks.
    pub(super) waits: bool,
    pub(super) before: Before,
    /// Absent until Helm has stored it.
    pub stored: Option<Listing>,
    /// Whether the objects that are no hooks have all been seen to be applied.
    pub(super) has_applied: bool,
    /// What it has changed back, if it is a rollback.
    pub(super) bad_configs: Vec<BadConfig>,
    /// Whether the history says what has come of it.
    pub(super) is_settled: bool,
    /// The value of the label by which its revision is found.
    marker: Option<String>,
    /// Kept for as long as Helm may call it.
    _post_renderer: Option<PostRenderer>,
}

impl HelmRun {
    /// `rolls_back` says whether the run goes back on failure.
    pub(super) async fn start(cluster: &Cluster, mut plan: ReleasePlan, rolls_back: bool) -> Result<Self, EngineError> {
        let before = Before::read(cluster, &plan).await?;
        let post_renderer = post_renderer(cluster, &mut plan).await?;
        // What was checked, and what a rollback would overwrite, rests on the history.
        check_is_last(cluster, &plan, plan.history.last_number()).await?;

        let mut command = plan.helm.command();
        let mut flags = if plan.may_have_post_hooks() { plan.line.wait_flags(rolls_back) } else { Vec::new() };
        let waits = !flags.is_empty();
        let time = cluster.deadline.duration_since(Instant::now()) + HELMS_MARGIN;
        flags.push(format!("--timeout={}s", time.as_secs()));
        flags.extend(history_to_keep(&plan).map(|length| format!("--history-max={length}")));
        // A rollback takes no labels.
        let marker = (plan.line.verb != Verb::Rollback).then(|| RunId::random().to_string());
        flags.extend(marker.iter().map(|marker| format!("--labels={MARKER}={marker}")));
        flags.extend(post_renderer.iter().flat_map(|post_renderer| post_renderer.attach(&mut command)));
        command.args(plan.line.words(flags));
        Ok(Self {
            process: HelmProcess::start(command, &plan.release.input).map_err(EngineError::RunHelm)?,
            cluster: cluster.clone(),
            plan,
            waits,
            before,
            stored: None,
            has_applied: false,
            bad_configs: Vec::new(),
            is_settled: false,
            marker,
            _post_renderer: post_renderer,
        })
    }

    /// Fails if Helm ends without having stored one.
    pub(super) async fn wait_for_revision(&mut self) -> Result<Listing, EngineError> {
        loop {
            let exit = self.process.status().map_err(EngineError::RunHelm)?;
            self.stored = self.find_revision(&self.cluster).await?;
            match (&self.stored, exit) {
                (Some(stored), _) => return Ok(stored.clone()),
                (None, Some(exit)) if exit.success() => return Err(EngineError::HelmIsElsewhere(self.plan.id())),
                (None, Some(_)) => {
                    return Err(EngineError::of_helm_before_any_change(self.plan.release.error(self.failure())));
                }
                (None, None) if Instant::now() + BETWEEN_LOOKS >= self.cluster.deadline => {
                    return Err(EngineError::HelmInTime("had not begun to change the release"));
                }
                (None, None) => self.process.wait_for(BETWEEN_LOOKS).await,
            }
        }
    }

    /// The revision that this Helm has stored. Later ones inherit the marker, so it is the first that has it. A
    /// rollback has no marker, and is known by its content.
    pub(super) async fn find_revision(&self, cluster: &Cluster) -> Result<Option<Listing>, HistoryError> {
        let history = &self.plan.history;
        let listed = history.list(cluster, self.marker.as_deref()).await?;
        for listing in listed.into_iter().filter(|listing| listing.number > history.last_number()) {
            let is_ours = match (&self.stored, &self.plan.intent) {
                (Some(known), _) => known.number == listing.number,
                (None, Intent::RollBack { stored, .. }) => {
                    history.open(cluster, &listing).await?.manifest == stored.manifest
                }
                (None, _) => true,
            };
            if is_ours {
                return Ok(Some(listing));
            }
        }
        Ok(None)
    }

    /// Fails if another Helm has made a revision while this one was at work, as a rollback may.
    pub(super) async fn check_is_alone(&self) -> Result<(), EngineError> {
        let Some(ours) = &self.stored else { return Ok(()) };
        check_is_last(&self.cluster.until(self.cluster.deadline + HELMS_MARGIN), &self.plan, ours.number).await
    }

    pub(super) fn failure(&self) -> String {
        let words = self.process.failure(&format!("helm {}", self.plan.line.verb));
        let place = if self.plan.release.origin.is_some() { " under deploy.helm.flags.upgrade" } else { "" };
        match words.contains("conflict with") || words.contains("conflicts with") {
            true => format!("{words}\nTo have Helm take those fields back, give it --force-conflicts{place}."),
            false => words,
        }
    }
}

/// Fails if the release has a revision after this one. One whose name Helm generates is nobody else's.
async fn check_is_last(cluster: &Cluster, plan: &ReleasePlan, number: u64) -> Result<(), EngineError> {
    if plan.release.name().is_none() {
        return Ok(());
    }
    match plan.history.list(cluster, None).await?.pop().filter(|last| last.number > number) {
        Some(later) => Err(EngineError::OtherHelm { release: later.release, number: later.number }),
        None => Ok(()),
    }
}

/// How many revisions Helm has to keep, if that is more than it would, lest failed ones push out the last good one.
fn history_to_keep(plan: &ReleasePlan) -> Option<usize> {
    let good = plan.history.newest_good().filter(|_| plan.action() == Verb::Upgrade)?;
    // The good one, those after it, and the new one.
    let needed = 1 + plan.history.after(good.number).count() + 1;
    let asked = plan.line.value("history-max").map(String::from).or(env::var("HELM_MAX_HISTORY").ok());
    let limit = asked.and_then(|limit| limit.parse().ok()).unwrap_or(USUAL_HISTORY);
    (limit > 0 && needed > limit).then_some(needed)
}

async fn post_renderer(cluster: &Cluster, plan: &mut ReleasePlan) -> Result<Option<PostRenderer>, EngineError> {
    let (Some(edit), helm) = (plan.edit.take(), plan.helm.clone()) else { return Ok(None) };
    let made = call_helm(cluster, move || PostRenderer::new(&helm, &edit)).await?;
    made.map(Some).map_err(|fault| EngineError::Input(vec![plan.release.error(fault)]))
}
