//! A Helm that has been started, and the revision that it makes. It outlives the command, so that a signal too leaves
//! Helm's history in order.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    objects,
    process::HelmProcess,
    prospect::{Prospect, unblocked},
};
use crate::{
    cluster::Cluster,
    engine::error::EngineError,
    history::helm::{HistoryError, Listing, MARKER, ReleaseHistory, Status},
    manifests::helm::{PostRenderer, Release, Verb},
    model::{Manifest, ObjectId, Packed, RunId, app::BadConfig},
    plan::Placed,
};

pub(super) const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
/// Helm's own timeout comes this much after the deadline, so that it is the gate that says what was awaited.
const HELMS_MARGIN: Duration = Duration::from_secs(30);
const TO_MARK: Duration = Duration::from_secs(3);

pub struct Delivery {
    cluster: Cluster,
    /// Its history is the one from before Helm was started.
    pub prospect: Prospect,
    pub(super) process: HelmProcess,
    /// Whether Helm waits for the release before it runs the post hooks.
    pub(super) waits: bool,
    pub(super) before: Before,
    /// What it has changed back, if it is a rollback.
    pub(super) bad_configs: Vec<BadConfig>,
    /// Absent until Helm has stored it.
    pub revision: Option<Listing>,
    /// Whether the history says what has come of it.
    is_settled: bool,
    marker: Option<String>,
    _post_renderer: Option<PostRenderer>,
}

/// The release before Helm was started.
#[derive(Default)]
pub(super) struct Before {
    pub live: HashMap<ObjectId, Packed>,
    /// The manifests of the revision that Helm starts from.
    pub manifests: HashMap<ObjectId, Packed>,
}

impl Delivery {
    /// `rolls_back` says whether the run goes back on failure.
    pub async fn start(cluster: &Cluster, mut prospect: Prospect, rolls_back: bool) -> Result<Self, EngineError> {
        prospect.history = ReleaseHistory::read(cluster, &prospect.history.namespace, prospect.release.name()).await?;
        let before = Before::read(cluster, &prospect).await?;
        let post_renderer = post_renderer(cluster, &mut prospect).await?;

        let mut command = prospect.helm.command();
        let mut flags = if prospect.may_have_post_hooks() { prospect.line.wait_flags(rolls_back) } else { Vec::new() };
        let waits = !flags.is_empty();
        let time = cluster.deadline.duration_since(Instant::now()) + HELMS_MARGIN;
        flags.push(format!("--timeout={}s", time.as_secs()));
        // A rollback takes no labels. It stores its revision at once, which leaves little time for another Helm's.
        let marker = (prospect.line.verb != Verb::Rollback).then(|| RunId::random().to_string());
        flags.extend(marker.iter().map(|marker| format!("--labels={MARKER}={marker}")));
        flags.extend(post_renderer.iter().flat_map(|post_renderer| post_renderer.attach(&mut command)));
        command.args(prospect.line.words(flags));
        Ok(Self {
            process: HelmProcess::start(command, &prospect.release.input).map_err(EngineError::RunHelm)?,
            cluster: cluster.clone(),
            prospect,
            waits,
            before,
            bad_configs: Vec::new(),
            revision: None,
            is_settled: false,
            marker,
            _post_renderer: post_renderer,
        })
    }

    /// Fails if Helm ends without having stored one.
    pub(super) async fn wait_for_revision(&mut self) -> Result<Listing, EngineError> {
        loop {
            let exit = self.process.status().map_err(EngineError::RunHelm)?;
            self.revision = self.find_revision(&self.cluster).await?;
            match (&self.revision, exit) {
                (Some(revision), _) => return Ok(revision.clone()),
                (None, Some(exit)) if exit.success() => return Err(EngineError::HelmIsElsewhere(self.prospect.id())),
                (None, Some(_)) => {
                    return Err(EngineError::of_helm_before_any_change(self.prospect.release.error(self.failure())));
                }
                (None, None) if Instant::now() + BETWEEN_LOOKS >= self.cluster.deadline => {
                    return Err(EngineError::HelmInTime("had not begun to change the release"));
                }
                (None, None) => self.process.wait_for(BETWEEN_LOOKS).await,
            }
        }
    }

    /// A later revision inherits the marker, so it is the first that has it.
    pub(super) async fn find_revision(&self, cluster: &Cluster) -> Result<Option<Listing>, HistoryError> {
        let history = &self.prospect.history;
        let last_before = history.last().map_or(0, |last| last.number);
        Ok(history
            .list(cluster, self.marker.as_deref())
            .await?
            .into_iter()
            .find(|listing| listing.number > last_before))
    }

    pub(super) fn failure(&self) -> String {
        self.process.failure(&format!("helm {}", self.prospect.line.verb))
    }

    /// Says that the release has passed, which is what Helm's history says already.
    pub fn pass(&mut self) {
        if !std::mem::replace(&mut self.is_settled, true) {
            self.revision.iter_mut().for_each(|revision| revision.status = Status::Deployed);
        }
    }

    /// Stops Helm, and leaves its history as a failed `helm --wait` does. This has a moment of its own.
    pub async fn fail(&mut self, description: &str) {
        if self.is_settled {
            return;
        }
        self.process.stop().await;
        let cluster = self.cluster.until(Instant::now() + TO_MARK);
        if let Err(error) = self.mark_failed(&cluster, description).await {
            let id = self.prospect.id();
            cluster.events().warn(format!(
                "the last revision of {id} is not marked as failed, so it may be pending, or a rollback may return to it: {error}"
            ));
        }
        self.is_settled = true;
    }

    async fn mark_failed(&mut self, cluster: &Cluster, description: &str) -> Result<(), HistoryError> {
        let Some(ours) = self.find_revision(cluster).await? else { return Ok(()) };
        let history = &self.prospect.history;
        // If Helm has failed by itself, its words say why.
        if ours.status != Status::Failed || self.process.was_stopped {
            history.set_status(cluster, &ours, Status::Failed, Some(description)).await?;
        }
        cluster.events().progress(format!("Revision {} of {} is marked as failed.", ours.number, ours.release));
        self.revision = Some(Listing { status: Status::Failed, ..ours.clone() });

        let now = history.list(cluster, None).await?;
        if now.last().is_some_and(|last| last.number > ours.number) {
            return Ok(());
        }
        for earlier in history.revisions.iter().filter(|earlier| !earlier.status.is_pending()) {
            if now.iter().any(|listing| listing.number == earlier.number && listing.status != earlier.status) {
                history.set_status(cluster, earlier, earlier.status, None).await?;
            }
        }
        Ok(())
    }

    /// For a rollback: the configuration that it has changed back, and since when the undone revision was there.
    pub fn undone(&self) -> Option<(Vec<BadConfig>, Timestamp)> {
        let (history, target) = (&self.prospect.history, self.prospect.target?);
        let first_undone = history.revisions.iter().find(|revision| revision.number > target).or(history.last())?;
        Some((self.bad_configs.clone(), first_undone.created))
    }

    /// The revision that a rollback would return to.
    pub fn last_good(&self) -> Option<u64> {
        Some(self.prospect.history.newest_good_before(self.revision.as_ref()?.number)?.number)
    }

    /// The rollback that undoes it, or else a clause on why there must be none. Nothing if there is nothing to go back to.
    pub async fn way_back(&self, cluster: &Cluster) -> Result<Option<Prospect>, String> {
        let (Some(ours), Some(target)) = (&self.revision, self.last_good()) else { return Ok(None) };
        let line = self.prospect.line.rollback(&ours.release.name, target);
        let release =
            Release { first_time: line.clone(), later: line, input: Vec::new(), ..self.prospect.release.clone() };
        let unknown = |error: EngineError| error.to_string();
        let way_back = Prospect::of(cluster, &self.prospect.helm, release).await.map_err(unknown)?;
        if let Some(later) = way_back.history.last().filter(|last| last.number != ours.number) {
            return Err(format!("someone else has since made revision {} of {}", later.number, ours.release));
        }
        let doomed = way_back.doomed(cluster).await.map_err(unknown)?;
        match way_back.refusals(cluster, &doomed).await.map_err(unknown)?.into_iter().next() {
            Some(refusal) => Err(refusal.message),
            None => Ok(Some(way_back)),
        }
    }
}

async fn post_renderer(cluster: &Cluster, prospect: &mut Prospect) -> Result<Option<PostRenderer>, EngineError> {
    let (Some(edit), helm) = (prospect.edit.take(), prospect.helm.clone()) else { return Ok(None) };
    let made = unblocked(cluster, move || PostRenderer::new(&helm, &edit)).await?;
    made.map(Some).map_err(|fault| EngineError::Input(vec![prospect.release.error(fault)]))
}

impl Before {
    async fn read(cluster: &Cluster, prospect: &Prospect) -> Result<Self, EngineError> {
        let history = &prospect.history;
        let place = async |manifests: Vec<Manifest>| objects::placed(cluster, manifests, &history.namespace).await;
        let old = match prospect.starting_point() {
            Some(from) => {
                place(objects::manifests_of(cluster, &history.open(cluster, from).await?, &history.namespace)?).await?
            }
            None => Vec::new(),
        };
        let new = place(prospect.manifests(cluster)?).await?;
        let all: HashMap<_, &Placed> = old.iter().chain(&new).map(|object| (&object.id, object)).collect();
        let live = objects::read_live(cluster, &Vec::from_iter(all.into_values())).await?;
        Ok(Self { live, manifests: old.into_iter().map(|object| (object.id, object.manifest)).collect() })
    }
}
