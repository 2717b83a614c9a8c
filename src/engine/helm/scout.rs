//! Finds out what a running Helm has done so far.
//!
//! Helm notes in its revision when each hook starts, but not when it has applied the other objects. That is known once a
//! post hook starts or Helm ends. While Helm waits between the two, the live objects have to tell.

use std::{
    collections::{BTreeSet, HashSet},
    process::ExitStatus,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    arrivals::{Arrival, Arrivals, Progress},
    helm_run::{BETWEEN_LOOKS, HelmRun},
    hooks::Hooks,
    objects,
    release_plan::{Intent, ReleasePlan},
};
use crate::{
    cluster::{Cluster, Query},
    engine::{apply::Done, error::EngineError},
    history::helm::{HelmRevision, HookPhase, Listing, Status},
    model::{JobOutcome, Kind, ObjectId, Packed, Pods, app::BadConfig, fields, new_probes, pod, text},
    plan::{self, Placed, takeover},
};

const BETWEEN_READS: Duration = Duration::from_secs(1);

/// An object that Helm has applied.
pub struct Sighting {
    pub object: Placed,
    pub done: Done,
    /// Whether it had gone before it could be read. If so, `done` is made from its manifest.
    pub has_gone: bool,
}

pub struct News {
    pub sightings: Vec<Sighting>,
    /// Absent while Helm runs.
    pub exit: Option<ExitStatus>,
}

pub struct Scout<'a> {
    cluster: Cluster,
    pub run: &'a mut HelmRun,
    listing: Listing,
    pub objects: Arrivals,
    pub hooks: Hooks,
    /// The Job or Pod of the hook that was last seen to start.
    pub last_task: Option<Placed>,
    seen_uids: HashSet<String>,
    progress: Progress,
    next_read: Instant,
}

impl<'a> Scout<'a> {
    pub async fn new(cluster: Cluster, run: &'a mut HelmRun, listing: Listing) -> Result<Self, EngineError> {
        let (history, before) = (&run.plan.history, &run.before);
        let (stored, namespace) = (history.open(&cluster, &listing).await?, &history.namespace);
        let placed = objects::placed_of(&cluster, &stored, namespace).await?;
        Ok(Self {
            objects: Arrivals::new(placed, &before.manifests, &before.live),
            hooks: due_hooks(&cluster, &run.plan, &stored).await?,
            cluster,
            run,
            listing,
            last_task: None,
            seen_uids: HashSet::new(),
            progress: Progress::Applying,
            next_read: Instant::now(),
        })
    }

    /// Whether Helm is waiting for a hook, or for the release.
    pub fn is_helm_held_up(&self) -> bool {
        self.last_task.is_some() || self.run.waits
    }

    /// Returns when there is a sighting, or Helm has ended.
    pub async fn next(&mut self) -> Result<News, EngineError> {
        loop {
            // This comes first, so that the look shows all that Helm did before it ended.
            let exit = self.run.process.status().map_err(EngineError::RunHelm)?;
            let sightings = self.look(exit).await?;
            if exit.is_some() || !sightings.is_empty() {
                return Ok(News { sightings, exit });
            }
            self.run.process.wait_for(BETWEEN_LOOKS).await;
        }
    }

    async fn look(&mut self, exit: Option<ExitStatus>) -> Result<Vec<Sighting>, EngineError> {
        if !self.hooks.is_empty() {
            self.reread_revision().await?;
        }
        let has_succeeded = exit.is_some_and(|exit| exit.success()) || self.listing.status == Status::Deployed;
        let progress = match exit {
            _ if has_succeeded || self.hooks.has_a_post_hook_started() => Progress::Applied,
            Some(_) => Progress::Aborted,
            None => Progress::Applying,
        };
        let has_moved_on = std::mem::replace(&mut self.progress, progress) != progress;

        let of_hooks = self.find_tasks().await?;
        let is_due = has_moved_on || progress == Progress::Applying && self.is_time_to_read().await?;
        let of_objects = if is_due { self.read_objects().await? } else { Vec::new() };
        // They are told in the order in which Helm has applied them.
        let (first, second) =
            if self.hooks.has_a_post_hook_started() { (of_objects, of_hooks) } else { (of_hooks, of_objects) };
        Ok(first.into_iter().chain(second).collect())
    }

    async fn reread_revision(&mut self) -> Result<(), EngineError> {
        let newer = self.run.find_revision(&self.cluster).await?;
        if let Some(listing) = newer.filter(|newer| newer.resource_version != self.listing.resource_version) {
            self.hooks.note(&self.run.plan.history.open(&self.cluster, &listing).await?.hooks);
            self.listing = listing;
        }
        Ok(())
    }

    async fn find_tasks(&mut self) -> Result<Vec<Sighting>, EngineError> {
        let mut sightings = Vec::new();
        for hook in self.hooks.unfound() {
            let Some(mut task) = hook.task.clone() else { continue };
            let is_new = |live: &Value| {
                created(live) >= Some(self.listing.created) && !self.seen_uids.contains(text(live, "/metadata/uid"))
            };
            let live = namesakes(&self.cluster, &task).await?.into_iter().find(is_new);
            // It may have run and been deleted between two looks.
            if live.is_none() && hook.phase != HookPhase::Succeeded {
                continue;
            }
            hook.note_found();
            if let Some(live) = &live {
                task.id = ObjectId::of(live);
                self.seen_uids.insert(text(live, "/metadata/uid").into());
            }
            self.last_task = Some(task.clone());
            let mut sighting = Sighting::new(task, None, live, self.listing.created, self.cluster.now());
            sighting.done.applied.hook = true;
            sighting.done.applied.outcome = sighting.has_gone.then_some(JobOutcome::Succeeded);
            sightings.push(sighting);
        }
        Ok(sightings)
    }

    /// The objects are read while Helm waits for them, which is once its last pre hook has succeeded.
    async fn is_time_to_read(&mut self) -> Result<bool, EngineError> {
        let may_be_applying = self.run.waits && !self.run.has_applied && self.hooks.have_all_pre_hooks_started();
        if !may_be_applying || Instant::now() < self.next_read {
            return Ok(false);
        }
        self.next_read = Instant::now() + BETWEEN_READS;
        let Some(task) = &self.last_task else { return Ok(true) };
        Ok(self.cluster.get(&task.kind, &task.id).await?.is_none_or(|live| pod::has_succeeded(&live)))
    }

    async fn read_objects(&mut self) -> Result<Vec<Sighting>, EngineError> {
        let live = objects::read_live(&self.cluster, self.objects.pending()).await?;
        let arrivals = self.objects.take(live, self.progress);
        self.run.has_applied = self.objects.unseen().next().is_none();
        Ok(arrivals.into_iter().map(|arrival| self.sighting_of(arrival)).collect())
    }

    fn sighting_of(&mut self, Arrival { placed, before, live }: Arrival) -> Sighting {
        let [before, live] = [before, live].map(|object| object.as_ref().map(Packed::unpack));
        let mut sighting = Sighting::new(placed, before.clone(), live, self.listing.created, self.cluster.now());
        let Sighting { object, done, .. } = &mut sighting;
        if self.run.plan.target().is_some() {
            self.run.bad_configs.extend(before.and_then(|bad| bad_config(&bad, &done.stored)));
        } else {
            // A probe that a failed revision brought is as untested as it was then.
            let proven = self.run.before.proven.get(&object.id).map(Packed::unpack);
            done.applied.awaits.probes.extend(new_probes(&object.id, proven.as_ref(), &object.manifest.unpack()));
        }
        sighting
    }
}

impl Sighting {
    /// It counts as applied when Helm first wrote to it `since` the revision was stored, or else `now`.
    fn new(object: Placed, before: Option<Value>, live: Option<Value>, since: Timestamp, now: Timestamp) -> Self {
        let (manifest, has_gone) = (object.manifest.unpack(), live.is_none());
        let stored = live.unwrap_or_else(|| manifest.clone());
        let at = writes_of_helm(&stored).filter(|time| *time >= since).min().unwrap_or(now);
        Self { done: Done::of(&object.id, &manifest, before, stored, at), object, has_gone }
    }
}

/// Those of the `stored` revision's hooks that Helm is going to run.
async fn due_hooks(cluster: &Cluster, plan: &ReleasePlan, stored: &HelmRevision) -> Result<Hooks, EngineError> {
    let namespace = &plan.history.namespace;
    let mut tasks = Vec::new();
    for hook in &stored.hooks {
        let mut manifests = objects::manifests_of_hook(cluster, hook, namespace)?;
        manifests.retain(|manifest| manifest.known_kind().facts().pods == Pods::Once);
        tasks.push(objects::placed(cluster, manifests, namespace).await?.pop());
    }
    let copied = if let Intent::RollBack { stored: target, .. } = &plan.intent { &target.hooks[..] } else { &[] };
    Ok(plan.hook_events().map(|events| Hooks::new(&stored.hooks, tasks, &events, copied)).unwrap_or_default())
}

/// The Jobs or Pods that a hook may have become, in this run or an earlier one.
async fn namesakes(cluster: &Cluster, task: &Placed) -> Result<Vec<Value>, EngineError> {
    let Some(prefix) = &task.generate_name else { return Ok(Vec::from_iter(cluster.get(&task.kind, &task.id).await?)) };
    let mut all = cluster.list(&Query::all(task.kind.clone(), task.id.namespace.as_deref())).await?;
    all.retain(|live| live["metadata"]["generateName"] == **prefix);
    Ok(all)
}

fn created(live: &Value) -> Option<Timestamp> {
    text(live, "/metadata/creationTimestamp").parse().ok()
}

/// The times at which Helm is known to have written to it.
fn writes_of_helm(live: &Value) -> impl Iterator<Item = Timestamp> {
    let entries = fields::entries(live).iter().filter(|entry| takeover::is_creator(entry));
    entries.filter_map(|entry| text(entry, "/time").parse().ok()).chain(created(live))
}

/// Nothing unless it is a ConfigMap or a Secret whose values a rollback has changed.
fn bad_config(bad: &Value, restored: &Value) -> Option<BadConfig> {
    let id = Some(ObjectId::of(bad)).filter(|id| id.is(Kind::ConfigMap) || id.is(Kind::Secret))?;
    let (then, now) = (plan::config_values(bad), plan::config_values(restored));
    let keys: BTreeSet<_> =
        then.keys().chain(now.keys()).filter(|key| then.get(*key) != now.get(*key)).cloned().collect();
    let version = text(bad, "/metadata/resourceVersion").parse().ok();
    Some(BadConfig { id, keys, since: writes_of_helm(bad).max()?, version }).filter(|config| !config.keys.is_empty())
}
