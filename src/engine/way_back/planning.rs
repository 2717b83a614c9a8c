//! Makes the plans that go back. This asks the cluster, and changes nothing.

use std::{collections::HashSet, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;

use super::older::Older;
use crate::{
    cluster::{Cluster, Error},
    engine::{
        error::EngineError,
        planning, rehearse,
        removal::{Deletions, find},
        roster::{Handling, Roster},
        snapshot, surroundings,
    },
    model::{
        ApiKind, Identity, Kind, Labels, Manifest, ObjectId, Origin, Packed, Strictness, Unrestored,
        app::{App, BadConfig, Rollback},
        text,
    },
    plan::{
        Change, Direction, Duty, FollowUp, Namespaces, Past, Placed, Plan, PlanOptions, Schedule, Slot,
        removal::{Candidate, Purpose, Terms},
        way_back::{self, Deed, Undo},
    },
};

pub struct WayBack {
    /// What is restored.
    pub plan: Plan,
    /// What the earlier release did not have, and the terms on which that is deleted.
    pub newcomers: Vec<Candidate>,
    pub terms: Terms,
    pub bad_configs: Vec<BadConfig>,
    /// What was someone else's until one of the revisions that are undone had it.
    pub given_back: HashSet<Identity>,
    /// The labels of the earlier release's pods.
    pub earlier_pods: Vec<Labels>,
    /// When that which it undoes began.
    pub since: Timestamp,
    /// For the parts of the earlier release that the plan does not apply.
    follow_ups: Vec<FollowUp>,
    autoscalers: Vec<Value>,
}

impl WayBack {
    /// Undoes what a run has done so far.
    pub async fn from_failed_run(cluster: &Cluster, run: &Plan, roster: &Roster) -> Result<Self, EngineError> {
        let deeds = run.changes.iter().map(|change| (change, deed_of(change, run, roster)));
        let touched = deeds.clone().filter(|(change, deed)| change.undo_unseen(*deed).is_none());
        let touched: Vec<_> = touched.map(|(change, _)| placed(change, change.manifest.clone())).collect();
        let mut snapshot = snapshot::take(cluster, &touched).await?;

        let (mut restored, mut newcomers, mut unrestored, mut follow_ups) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (change @ Change { id, kind, .. }, deed) in deeds {
            let live = snapshot.objects.get(id).map(Packed::unpack);
            match change
                .undo_unseen(deed)
                .unwrap_or_else(|| way_back::undo(change, deed, live.as_ref(), &run.options.run))
            {
                Undo::Nothing => {}
                Undo::AsItWas => follow_ups.extend(watch(kind, id)),
                Undo::Restore(manifest) => restored.push(placed(change, Packed::new(&manifest))),
                Undo::Remove => newcomers.extend(live.map(|live| Candidate::new(kind.clone(), &live, None))),
                Undo::Leave(reason) => unrestored.push(Unrestored { id: id.clone(), reason }),
            }
        }
        follow_ups.extend(roster.restarts.iter().cloned());

        let terms = Terms::new(Purpose::GoBack, run.options.app.clone(), &[]);
        for autoscaler in snapshot.drop_autoscalers(&going(&newcomers, &terms)) {
            way_back::restore_count(&mut restored, &autoscaler, run);
        }

        // Nobody has asked for anything that is protected to go, whatever the deploy was allowed.
        let options = PlanOptions {
            direction: Direction::Undo,
            strictness: Strictness::default(),
            validate: true,
            ..run.options.clone()
        };
        let mut plan = Plan::draft(&restored, &mut snapshot, &options);
        plan.unrestored = unrestored;
        plan.turn_back();
        let mut bad_configs = plan.bad_configs(None);
        for config in &mut bad_configs {
            let is_written_once =
                run.changes.iter().any(|change| change.id == config.id && !run.is_applied_early(change));
            config.version = roster.member(&config.id).version.filter(|_| is_written_once);
        }
        let since = run
            .changes
            .iter()
            .filter_map(|change| Some(roster.applied(&change.id).filter(|applied| applied.changed)?.at))
            .min();
        Ok(Self {
            bad_configs,
            earlier_pods: way_back::pod_labels(
                run.changes.iter().filter_map(|change| Some(&change.before.as_ref()?.object)),
            ),
            since: since.unwrap_or_else(|| cluster.now()),
            terms: plan.terms(Purpose::GoBack),
            plan,
            newcomers,
            given_back: HashSet::new(),
            follow_ups,
            autoscalers: snapshot.autoscalers,
        })
    }

    /// Brings back an app's revision, whose manifests are `objects`.
    pub async fn to_revision(
        cluster: &Cluster,
        app: &App,
        rollback: &Rollback,
        objects: Vec<Value>,
        options: &PlanOptions,
        deletions: &mut Deletions,
    ) -> Result<Self, EngineError> {
        let of_revision: HashSet<_> = objects.iter().map(|object| Identity::from(&ObjectId::of(object))).collect();
        let later =
            app.inventory.iter().filter(|listed| listed.last > rollback.to && !of_revision.contains(&listed.identity));
        let (created, adopted): (Vec<_>, Vec<_>) = later.partition(|listed| listed.first > rollback.to);
        let newcomers = find::listed(cluster, &created, deletions).await?;
        let older = Older::find(cluster, &adopted, rollback.to, options, deletions).await?;

        let (placed, unrestored) = place_stored(cluster, objects, rollback.to).await?;
        let placed = Schedule::of(placed, &Past::Installed, options).placed;
        let going = going(&newcomers, &Terms::new(Purpose::GoBack, options.app.clone(), &[]));
        let (mut plan, autoscalers) = planning::draft(cluster, placed, options, &going).await?;
        plan.unrestored = [unrestored, older.unrestored].concat();
        plan.turn_back();
        plan.spare_what_others_changed();
        let mut way_back = Self {
            bad_configs: [plan.bad_configs(Some(rollback.since)), rollback.bad_configs.clone()].concat(),
            earlier_pods: way_back::pod_labels(plan.changes.iter().map(|change| &change.manifest)),
            since: rollback.since,
            terms: plan.terms(Purpose::GoBack),
            plan,
            newcomers,
            given_back: older.given_back,
            follow_ups: Vec::new(),
            autoscalers,
        };
        way_back.watch_too(&older.objects);
        Ok(way_back)
    }

    /// Also gates these objects of the app, for which it has no manifest.
    pub fn watch_too(&mut self, leftovers: &[Candidate]) {
        self.earlier_pods.extend(way_back::pod_labels(leftovers.iter().map(|leftover| &leftover.live)));
        let lasting = leftovers.iter().filter(|leftover| way_back::makes_a_release(&leftover.live.unpack()));
        self.follow_ups.extend(lasting.filter_map(|leftover| watch(&leftover.kind, &leftover.id)));
    }

    /// Has the server dry-run each change, leaves those that it rejects, and follows the links.
    pub async fn validate(&mut self, cluster: &Cluster) -> Result<(), EngineError> {
        for (position, rehearsal) in rehearse::all(cluster, &self.plan).await? {
            self.plan.complete(position, rehearsal);
        }
        // They are warnings about manifests that nobody can change now.
        self.plan.findings.clear();
        let survey = surroundings::survey(cluster, &self.plan, &self.autoscalers).await?;
        self.plan.link(survey);
        self.plan.findings.iter().for_each(|doubt| cluster.events().warn(doubt.to_string()));
        self.plan.follow_ups.append(&mut self.follow_ups);
        let is_restored = |config: &BadConfig| self.plan.unrestored.iter().all(|left| left.id != config.id);
        self.bad_configs.retain(is_restored);
        Ok(())
    }
}

/// Those that nothing about themselves keeps.
fn going(newcomers: &[Candidate], terms: &Terms) -> Vec<ObjectId> {
    newcomers
        .iter()
        .filter(|newcomer| newcomer.own_reason_to_stay(terms).is_none())
        .map(|newcomer| newcomer.id.clone())
        .collect()
}

fn placed(change: &Change, manifest: Packed) -> Placed {
    let Change { id, kind, origin, slot, .. } = change;
    let slot = Slot { phase: slot.phase, wave: slot.wave, ..Slot::default() };
    Placed {
        id: id.clone(),
        kind: kind.clone(),
        origin: origin.clone(),
        manifest,
        generate_name: None,
        definition: None,
        slot,
    }
}

/// Nothing for a kind that has no readiness.
fn watch(kind: &Arc<ApiKind>, id: &ObjectId) -> Option<FollowUp> {
    let has_readiness = id.known_kind().facts().awaited || id.is_custom();
    has_readiness.then(|| FollowUp { id: id.clone(), kind: kind.clone(), duty: Duty::Watch })
}

fn deed_of<'a>(change: &Change, run: &Plan, roster: &'a Roster) -> Deed<'a> {
    let member = roster.member(&change.id);
    match (&member.uid, roster.applied(&change.id)) {
        (Some(uid), Some(applied)) => Deed::Applied { uid, digest: &applied.digest },
        _ if member.handling == Handling::Withheld && !run.is_applied_early(change) => Deed::None,
        _ => Deed::Uncertain,
    }
}

pub fn started_irreversible_job<'a>(run: &'a Plan, roster: &Roster) -> Option<&'a ObjectId> {
    // An apply that got no answer may have created it.
    let has_started = |job: &&Change| {
        way_back::is_irreversible(job) && roster.member(&job.id).handling != Handling::Withheld
            || way_back::was_started_for_this_release(job, run)
    };
    run.changes.iter().find(has_started).map(|job| &job.id)
}

/// Also returns the objects whose kind the cluster no longer has. Definitions are never undone, and so are left out.
async fn place_stored(
    cluster: &Cluster,
    objects: Vec<Value>,
    number: u64,
) -> Result<(Vec<Placed>, Vec<Unrestored>), Error> {
    cluster.discover(objects.iter().map(|object| (text(object, "/apiVersion"), text(object, "/kind")))).await?;
    let (catalog, origin) = (cluster.catalog(), Origin::whole(format!("revision {number}")));
    let (mut manifests, mut unrestored) = (Vec::new(), Vec::new());
    for mut object in objects {
        let id = ObjectId::of(&object);
        // The server's validation says whether a manifest of a dropped version is valid in one that it has.
        let kind = match catalog.find(&id.api_version, &id.kind) {
            Some(kind) => Some(kind),
            None => cluster.kind_in_group(id.group(), &id.kind).await?,
        };
        match kind {
            _ if id.is(Kind::CustomResourceDefinition) => {}
            Some(kind) => {
                object["apiVersion"] = kind.api_version.clone().into();
                manifests.push(Manifest { origin: origin.clone(), object });
            }
            None => unrestored.push(Unrestored { id, reason: "the cluster no longer has its kind".into() }),
        }
    }
    // Each stored manifest names its namespace, so none can be misplaced.
    let (placed, _) =
        planning::place(cluster, manifests, &Namespaces { default: String::new(), explicit: false }).await?;
    Ok((placed, unrestored))
}
