//! A Helm that has been started, and the revision that it makes. It outlives the command, so that a signal too leaves
//! Helm's history in order.

use std::{collections::HashMap, env, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    objects,
    process::HelmProcess,
    release_plan::{Intent, ReleasePlan, unblocked},
};
use crate::{
    cluster::Cluster,
    engine::error::EngineError,
    history::helm::{HistoryError, Listing, MARKER},
    manifests::helm::{PostRenderer, Release, Verb},
    model::{ObjectId, Packed, RunId, app::BadConfig},
    plan::Placed,
};

pub(super) const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
/// Helm's own timeout comes this much after the deadline, so that it is the gate that says what was awaited.
const HELMS_MARGIN: Duration = Duration::from_secs(30);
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
    marker: Option<String>,
    _post_renderer: Option<PostRenderer>,
}

/// The release before Helm was started.
pub(super) struct Before {
    pub live: HashMap<ObjectId, Packed>,
    /// The manifests of the revision that Helm starts from, and of the newest one that has not failed.
    pub manifests: HashMap<ObjectId, Packed>,
    pub proven: HashMap<ObjectId, Packed>,
}

/// What rollbacks have undone, for finding the pods that are left of it.
pub struct Undone {
    pub bad_configs: Vec<BadConfig>,
    pub since: Timestamp,
}

impl HelmRun {
    /// `rolls_back` says whether the run goes back on failure.
    pub(super) async fn start(cluster: &Cluster, mut plan: ReleasePlan, rolls_back: bool) -> Result<Self, EngineError> {
        let before = Before::read(cluster, &plan).await?;
        let post_renderer = post_renderer(cluster, &mut plan).await?;
        // What was checked, and what a rollback would overwrite, rests on the history.
        if plan.release.name().is_some() {
            check_is_last(cluster, &plan, plan.history.last().map_or(0, |last| last.number)).await?;
        }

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

    /// A later revision inherits the marker, so it is the first that has it. A rollback's is known by its content.
    pub(super) async fn find_revision(&self, cluster: &Cluster) -> Result<Option<Listing>, HistoryError> {
        let history = &self.plan.history;
        let last_before = history.last().map_or(0, |last| last.number);
        let listed = history.list(cluster, self.marker.as_deref()).await?;
        for listing in listed.into_iter().filter(|listing| listing.number > last_before) {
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
        match self.stored.as_ref().filter(|_| self.plan.release.name().is_some()) {
            Some(ours) => {
                check_is_last(&self.cluster.until(self.cluster.deadline + HELMS_MARGIN), &self.plan, ours.number).await
            }
            None => Ok(()),
        }
    }

    pub(super) fn failure(&self) -> String {
        let words = self.process.failure(&format!("helm {}", self.plan.line.verb));
        let place = if self.plan.release.origin.is_some() { " under deploy.helm.flags.upgrade" } else { "" };
        match words.contains("conflict with") || words.contains("conflicts with") {
            true => format!("{words}\nTo have Helm take those fields back, give it --force-conflicts{place}."),
            false => words,
        }
    }

    /// The revision that a rollback would return to.
    pub fn last_good(&self) -> Option<u64> {
        Some(self.plan.history.newest_good_before(self.stored.as_ref()?.number)?.number)
    }

    /// The rollback that undoes it, or else a clause on why there must be none. Nothing if there is nothing to go back to.
    pub async fn way_back(&self, cluster: &Cluster) -> Result<Option<ReleasePlan>, String> {
        let Some(ours) = &self.stored else { return Ok(None) };
        // A run beside this one may have found its own revision bad meanwhile.
        let mut history = self.plan.history.clone();
        history.name = Some(ours.release.name.clone());
        history.revisions = history.list(cluster, None).await.map_err(|error| error.to_string())?;
        if let Some(later) = history.last().filter(|last| last.number != ours.number) {
            return Err(format!("someone else has since made revision {} of {}", later.number, ours.release));
        }
        let Some(target) = history.newest_good_before(ours.number) else { return Ok(None) };

        let line = self.plan.line.rollback(&ours.release.name, target.number);
        let release = Release { first_time: line.clone(), later: line, input: Vec::new(), ..self.plan.release.clone() };
        let unknown = |error: EngineError| error.to_string();
        let way_back = ReleasePlan::of(cluster, &self.plan.helm, release).await.map_err(unknown)?;
        match way_back.harms(cluster).await.map_err(unknown)?.into_iter().next() {
            Some(finding) => Err(format!("{}; {}", finding.message, finding.next_step)),
            None => Ok(Some(way_back)),
        }
    }
}

impl Undone {
    /// Nothing if none of them is a rollback.
    pub fn by(runs: &[HelmRun]) -> Option<Self> {
        let first_undone = |run: &HelmRun| {
            let (history, target) = (&run.plan.history, run.plan.target()?);
            Some(history.revisions.iter().find(|listing| listing.number > target).or(history.last())?.created)
        };
        let since = runs.iter().filter_map(first_undone).min()?;
        Some(Self { bad_configs: runs.iter().flat_map(|run| run.bad_configs.clone()).collect(), since })
    }
}

async fn check_is_last(cluster: &Cluster, plan: &ReleasePlan, number: u64) -> Result<(), EngineError> {
    match plan.history.list(cluster, None).await?.pop().filter(|last| last.number > number) {
        Some(later) => Err(EngineError::OtherHelm { release: later.release, number: later.number }),
        None => Ok(()),
    }
}

/// How many revisions Helm has to keep, if that is more than it would, lest failed ones push out the last good one.
fn history_to_keep(plan: &ReleasePlan) -> Option<usize> {
    let good = plan.history.newest_good_before(u64::MAX).filter(|_| plan.action() == Verb::Upgrade)?;
    let needed = plan.history.revisions.iter().filter(|listing| listing.number >= good.number).count() + 1;
    let asked = plan.line.value("history-max").map(String::from).or(env::var("HELM_MAX_HISTORY").ok());
    let limit = asked.and_then(|limit| limit.parse().ok()).unwrap_or(USUAL_HISTORY);
    (limit > 0 && needed > limit).then_some(needed)
}

async fn post_renderer(cluster: &Cluster, plan: &mut ReleasePlan) -> Result<Option<PostRenderer>, EngineError> {
    let (Some(edit), helm) = (plan.edit.take(), plan.helm.clone()) else { return Ok(None) };
    let made = unblocked(cluster, move || PostRenderer::new(&helm, &edit)).await?;
    made.map(Some).map_err(|fault| EngineError::Input(vec![plan.release.error(fault)]))
}

impl Before {
    async fn read(cluster: &Cluster, plan: &ReleasePlan) -> Result<Self, EngineError> {
        let history = &plan.history;
        let objects_of = async |listing: Option<&Listing>| match listing {
            Some(listing) => objects::placed_of(cluster, history, listing).await,
            None => Ok(Vec::new()),
        };
        let (from, good) = (plan.starting_point(), history.newest_good_before(u64::MAX));
        let old = objects_of(from).await?;
        let is_same = from.map(|from| from.number) == good.map(|good| good.number);
        let proven = if is_same { old.clone() } else { objects_of(good).await? };
        let new = objects::placed(cluster, plan.manifests(cluster)?, &history.namespace).await?;

        let all: HashMap<_, &Placed> = old.iter().chain(&new).map(|object| (&object.id, object)).collect();
        let live = objects::read_live(cluster, &Vec::from_iter(all.into_values())).await?;
        let by_id = |objects: Vec<Placed>| objects.into_iter().map(|object| (object.id, object.manifest)).collect();
        Ok(Self { live, manifests: by_id(old), proven: by_id(proven) })
    }
}
