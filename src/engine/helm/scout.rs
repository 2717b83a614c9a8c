//! Finds out what a running Helm has done so far.
//!
//! Helm notes in its revision when each hook starts, but not when it has applied the other objects. That is known once a
//! post hook starts or Helm ends. While Helm waits between the two, each object counts once it is seen to have changed,
//! so that no pod of the old release is taken for this run's.

use std::{
    collections::{BTreeSet, HashSet},
    process::ExitStatus,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    delivery::{BETWEEN_LOOKS, Delivery},
    objects,
};
use crate::{
    cluster::{Cluster, Query},
    engine::{apply::Done, error::EngineError},
    history::helm::{HelmHook, HookPhase, Listing, Status},
    model::{JobOutcome, Kind, ObjectId, Packed, Pods, app::BadConfig, fields, new_probes, pod, text},
    plan::{self, Placed, takeover},
};

const BETWEEN_READS: Duration = Duration::from_secs(1);

/// An object that Helm has applied.
pub struct Sighting {
    pub object: Placed,
    pub done: Done,
    /// If it has, `done` is made from its manifest.
    pub has_gone: bool,
}

pub struct News {
    pub sightings: Vec<Sighting>,
    /// Absent while Helm runs.
    pub exit: Option<ExitStatus>,
}

pub struct Scout<'a> {
    cluster: Cluster,
    pub delivery: &'a mut Delivery,
    listing: Listing,
    objects: Vec<Object>,
    hooks: Vec<Hook>,
    /// The Job or Pod of the hook that was last seen to start.
    pub last_task: Option<Placed>,
    seen_uids: HashSet<String>,
    /// Whether all that is no hook is known to have been applied.
    pub has_applied: bool,
    next_read: Instant,
}

struct Object {
    placed: Placed,
    /// Whether Helm's applying it will show.
    will_change: bool,
    seen: Seen,
}

enum Seen {
    Not,
    /// It was taken to be applied in this state, since it was not expected to change.
    Presumed(Packed),
    Applied,
}

struct Hook {
    /// Into the revision's hooks.
    index: usize,
    is_before: bool,
    is_after: bool,
    /// Its Job or Pod. Helm waits for no other kind.
    task: Option<Placed>,
    phase: HookPhase,
    started_at: Value,
    /// How often Helm has started it, and for how many of those its task has been found.
    runs: usize,
    found: usize,
}

impl<'a> Scout<'a> {
    pub async fn new(cluster: Cluster, delivery: &'a mut Delivery, listing: Listing) -> Result<Self, EngineError> {
        let (prospect, before) = (&delivery.prospect, &delivery.before);
        let (revision, namespace) = (prospect.history.open(&cluster, &listing).await?, &prospect.history.namespace);
        let placed =
            objects::placed(&cluster, objects::manifests_of(&cluster, &revision, namespace)?, namespace).await?;
        let object = |placed: Placed| {
            let will_change =
                will_change(&placed.manifest, before.manifests.get(&placed.id), before.live.get(&placed.id));
            Object { placed, will_change, seen: Seen::Not }
        };
        let objects = placed.into_iter().map(object).collect();

        let mut hooks = Vec::new();
        for (index, hook) in revision.hooks.iter().enumerate() {
            let [is_before, is_after] =
                prospect.events().map_or([false; 2], |events| events.map(|event| hook.is_for(&event)));
            let mut tasks = objects::manifests_of_hook(&cluster, hook, namespace)?;
            tasks.retain(|manifest| manifest.known_kind().facts().pods == Pods::Once);
            // A rollback copies its target's hooks, with their last runs.
            let copied = prospect.target.and(prospect.revision.as_ref()).and_then(|target| target.hooks.get(index));
            if is_before || is_after {
                hooks.push(Hook {
                    index,
                    is_before,
                    is_after,
                    task: objects::placed(&cluster, tasks, namespace).await?.pop(),
                    phase: HookPhase::NotRun,
                    started_at: copied.map(|hook| hook.last_run.started_at.clone()).unwrap_or_default(),
                    runs: 0,
                    found: 0,
                });
            }
        }
        let (last_task, seen_uids, next_read) = (None, HashSet::new(), Instant::now());
        let mut scout =
            Self { cluster, delivery, listing, objects, hooks, last_task, seen_uids, has_applied: false, next_read };
        scout.note_runs(&revision.hooks);
        Ok(scout)
    }

    /// Those that have not been sighted.
    pub fn unseen(&self) -> impl Iterator<Item = &Placed> {
        self.objects.iter().filter(|object| matches!(object.seen, Seen::Not)).map(|object| &object.placed)
    }

    pub fn has_failed_hook(&self) -> bool {
        self.hooks.iter().any(|hook| hook.runs > 0 && hook.phase == HookPhase::Failed)
    }

    /// Returns when there is a sighting, or Helm has ended.
    pub async fn next(&mut self) -> Result<News, EngineError> {
        loop {
            // This comes first, so that the look shows all that Helm did before it ended.
            let exit = self.delivery.process.status().map_err(EngineError::RunHelm)?;
            let sightings = self.look(exit).await?;
            if exit.is_some() || !sightings.is_empty() {
                return Ok(News { sightings, exit });
            }
            self.delivery.process.wait_for(BETWEEN_LOOKS).await;
        }
    }

    async fn look(&mut self, exit: Option<ExitStatus>) -> Result<Vec<Sighting>, EngineError> {
        if !self.hooks.is_empty() {
            self.reread_revision().await?;
        }
        let has_begun_post_hooks =
            self.hooks.iter().any(|hook| hook.is_after && hook.runs > usize::from(hook.is_before));
        let has_succeeded = exit.is_some_and(|exit| exit.success()) || self.listing.status == Status::Deployed;
        let was_applied = self.has_applied;
        self.has_applied |= has_begun_post_hooks || has_succeeded;

        let of_hooks = self.find_tasks().await?;
        let is_due = !was_applied && (self.has_applied || exit.is_some() || self.is_helm_waiting().await?);
        let of_objects = if is_due { self.read_objects(exit.is_none()).await? } else { Vec::new() };
        let (first, second) = if has_begun_post_hooks { (of_objects, of_hooks) } else { (of_hooks, of_objects) };
        Ok(first.into_iter().chain(second).collect())
    }

    async fn reread_revision(&mut self) -> Result<(), EngineError> {
        let newer = self.delivery.find_revision(&self.cluster).await?;
        if let Some(listing) = newer.filter(|newer| newer.version != self.listing.version) {
            self.note_runs(&self.delivery.prospect.history.open(&self.cluster, &listing).await?.hooks);
            self.listing = listing;
        }
        Ok(())
    }

    fn note_runs(&mut self, stored: &[HelmHook]) {
        for hook in &mut self.hooks {
            let Some(run) = stored.get(hook.index).map(|stored| &stored.last_run) else { continue };
            hook.phase = run.phase;
            if run.phase != HookPhase::NotRun && run.started_at != hook.started_at {
                (hook.started_at, hook.runs) = (run.started_at.clone(), hook.runs + 1);
            }
        }
    }

    async fn find_tasks(&mut self) -> Result<Vec<Sighting>, EngineError> {
        let mut sightings = Vec::new();
        for index in 0..self.hooks.len() {
            let hook = &self.hooks[index];
            let Some(mut task) = hook.task.clone().filter(|_| hook.found < hook.runs) else { continue };
            let live = self.find_new(&task).await?;
            // It may have run and been deleted between two looks.
            if live.is_none() && hook.phase != HookPhase::Succeeded {
                continue;
            }
            if let Some(live) = &live {
                task.id = ObjectId::of(live);
                self.seen_uids.insert(text(live, "/metadata/uid").into());
            }
            let mut sighting = self.sighting(&task, None, live);
            sighting.done.applied.hook = true;
            sighting.done.applied.outcome = sighting.has_gone.then_some(JobOutcome::Succeeded);
            sightings.push(sighting);
            self.hooks[index].found = self.hooks[index].runs;
            self.last_task = Some(task);
        }
        Ok(sightings)
    }

    /// The Job or Pod that Helm has just made for a hook, as opposed to that of an earlier run.
    async fn find_new(&self, task: &Placed) -> Result<Option<Value>, EngineError> {
        let namesakes = match &task.generate_name {
            None => Vec::from_iter(self.cluster.get(&task.kind, &task.id).await?),
            Some(prefix) => {
                let mut all = self.cluster.list(&Query::all(task.kind.clone(), task.id.namespace.as_deref())).await?;
                all.retain(|live| live["metadata"]["generateName"] == **prefix);
                all
            }
        };
        let is_new = |live: &Value| {
            created(live) >= Some(self.listing.created) && !self.seen_uids.contains(text(live, "/metadata/uid"))
        };
        Ok(namesakes.into_iter().find(is_new))
    }

    /// Whether it is time for another look at the objects, since Helm is to wait for them and is past its first hooks.
    async fn is_helm_waiting(&mut self) -> Result<bool, EngineError> {
        let has_started = |hook: &Hook| hook.runs > 0 && (hook.task.is_none() || hook.found > 0);
        let have_all_started = self.hooks.iter().filter(|hook| hook.is_before).all(has_started);
        if !self.delivery.waits
            || !have_all_started
            || self.unseen().next().is_none()
            || Instant::now() < self.next_read
        {
            return Ok(false);
        }
        self.next_read = Instant::now() + BETWEEN_READS;
        let Some(task) = &self.last_task else { return Ok(true) };
        Ok(self.cluster.get(&task.kind, &task.id).await?.is_none_or(|live| pod::has_succeeded(&live)))
    }

    /// `may_presume` lets the objects that will not change count once all the others have.
    async fn read_objects(&mut self, may_presume: bool) -> Result<Vec<Sighting>, EngineError> {
        let open = self.objects.iter().filter(|object| !matches!(object.seen, Seen::Applied));
        let mut live = objects::read_live(&self.cluster, &Vec::from_iter(open.map(|object| &object.placed))).await?;
        let has_changed = |object: &Object| {
            let before = self.delivery.before.live.get(&object.placed.id);
            live.get(&object.placed.id).is_some_and(|live| shows_apply(&object.placed.manifest, before, live))
        };
        let changed: Vec<_> = self.objects.iter().map(has_changed).collect();
        let is_awaited =
            |(object, changed): (&Object, &bool)| object.will_change && !changed && matches!(object.seen, Seen::Not);
        let presumes = may_presume && !self.objects.iter().zip(&changed).any(is_awaited);

        let mut sightings = Vec::new();
        for (index, has_changed) in changed.into_iter().enumerate() {
            let Object { placed, seen, .. } = &self.objects[index];
            let live = live.remove(&placed.id);
            let seen = match (seen, &live) {
                (Seen::Applied, _) => continue,
                (Seen::Presumed(then), Some(now)) if !shows_apply(&placed.manifest, Some(then), now) => continue,
                _ if has_changed || self.has_applied => Seen::Applied,
                (Seen::Not, Some(now)) if presumes => Seen::Presumed(now.clone()),
                _ => continue,
            };
            let before = self.delivery.before.live.get(&placed.id).map(Packed::unpack);
            let sighting = self.sighting(placed, before.clone(), live.as_ref().map(Packed::unpack));
            if let Some(before) = before.filter(|_| self.delivery.prospect.target.is_some()) {
                self.delivery.bad_configs.extend(bad_config(&before, &sighting.done.stored));
            }
            sightings.push(sighting);
            self.objects[index].seen = seen;
        }
        Ok(sightings)
    }

    fn sighting(&self, object: &Placed, before: Option<Value>, live: Option<Value>) -> Sighting {
        let (manifest, has_gone) = (object.manifest.unpack(), live.is_none());
        let stored = live.unwrap_or_else(|| manifest.clone());
        let at = self.written_at(&stored).unwrap_or(self.cluster.now());
        let mut done = Done::of(&object.id, &manifest, before, stored, at);
        // A probe that a failed revision brought is as untested as it was then.
        let from = self.delivery.prospect.starting_point().filter(|from| from.status.is_good());
        let proven = from.and(self.delivery.before.manifests.get(&object.id)).map(Packed::unpack);
        if self.delivery.prospect.target.is_none() {
            done.applied.awaits.probes.extend(new_probes(&object.id, proven.as_ref(), &manifest));
        }
        Sighting { object: object.clone(), done, has_gone }
    }

    /// When this revision created or changed the object, by the server's clock.
    fn written_at(&self, live: &Value) -> Option<Timestamp> {
        writes_of_helm(live).filter(|time| *time >= self.listing.created).min()
    }
}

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

fn created(live: &Value) -> Option<Timestamp> {
    text(live, "/metadata/creationTimestamp").parse().ok()
}

/// A value that differs only in its spelling is wrongly expected to, which delays the others' verdicts and spoils none.
fn will_change(manifest: &Packed, old_manifest: Option<&Packed>, live: Option<&Packed>) -> bool {
    let (Some(old), Some(live), new) = (old_manifest.map(Packed::unpack), live, manifest.unpack()) else {
        return live.is_none();
    };
    let only_spells_out = plan::contains(&new, &old) && plan::contains(&live.unpack(), &new);
    plan::has_new_body(&old, &new) && !only_spells_out
}

/// An autoscaler's new count is no sign of Helm.
fn shows_apply(manifest: &Packed, before: Option<&Packed>, live: &Packed) -> bool {
    let Some(mut before) = before.map(Packed::unpack) else { return true };
    let (manifest, mut live) = (manifest.unpack(), live.unpack());
    let has_new_values = plan::contains(&live, &manifest) && !plan::contains(&before, &manifest);
    for object in [&mut before, &mut live] {
        fields::remove(object, &["f:spec", "f:replicas"]);
    }
    has_new_values || before["metadata"]["uid"] != live["metadata"]["uid"] || plan::has_new_body(&before, &live)
}
