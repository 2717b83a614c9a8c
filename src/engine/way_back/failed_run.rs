//! Plans the way back from a run that has failed, out of what the run knows of each object. It needs no stored state.

use std::collections::HashSet;

use jiff::Timestamp;

use super::planning::{WayBack, going, watch};
use crate::{
    cluster::Cluster,
    engine::{
        error::EngineError,
        roster::{Handling, Roster},
        snapshot,
    },
    model::{ObjectId, Packed, Strictness, Unrestored, app::BadConfig},
    plan::{
        Change, Direction, FollowUp, Placed, Plan, PlanOptions, Slot, Snapshot,
        removal::{Candidate, Purpose},
        way_back::{self, Deed, Undo},
    },
};

/// A run's changes, sorted by what undoes them.
#[derive(Default)]
struct Undos {
    restored: Vec<Placed>,
    newcomers: Vec<Candidate>,
    unrestored: Vec<Unrestored>,
    /// For the objects that are as they were, and are only gated.
    watched: Vec<FollowUp>,
}

impl WayBack {
    /// Undoes what a run has done so far.
    pub async fn from_failed_run(cluster: &Cluster, run: &Plan, roster: &Roster) -> Result<Self, EngineError> {
        let mut snapshot = snapshot::take(cluster, &to_look_at(run, roster)).await?;
        let Undos { mut restored, newcomers, unrestored, watched } = Undos::of(run, roster, &snapshot);
        for autoscaler in snapshot.drop_autoscalers(&going(&newcomers, &run.options)) {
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
        let earlier_objects = run.changes.iter().filter_map(|change| Some(&change.before.as_ref()?.object));
        Ok(Self {
            bad_configs: bad_configs(&plan, run, roster),
            earlier_pods: way_back::pod_labels(earlier_objects),
            since: first_change(run, roster).unwrap_or_else(|| cluster.now()),
            terms: plan.terms(Purpose::GoBack),
            plan,
            newcomers,
            given_back: HashSet::new(),
            follow_ups: [watched, roster.restarts.clone()].concat(),
            autoscalers: snapshot.autoscalers,
        })
    }
}

/// The objects whose live state decides how they are undone.
fn to_look_at(run: &Plan, roster: &Roster) -> Vec<Placed> {
    let undecided = run.changes.iter().filter(|change| change.undo_unseen(deed_of(change, run, roster)).is_none());
    undecided.map(|change| placed(change, change.manifest.clone())).collect()
}

impl Undos {
    fn of(run: &Plan, roster: &Roster, snapshot: &Snapshot) -> Self {
        let mut undos = Self::default();
        for change @ Change { id, kind, .. } in &run.changes {
            let deed = deed_of(change, run, roster);
            let live = snapshot.objects.get(id).map(Packed::unpack);
            let by_live_state = || way_back::undo(change, deed, live.as_ref(), &run.options.run);
            match change.undo_unseen(deed).unwrap_or_else(by_live_state) {
                Undo::Nothing => {}
                Undo::AsItWas => undos.watched.extend(watch(kind, id)),
                Undo::Restore(manifest) => undos.restored.push(placed(change, Packed::new(&manifest))),
                Undo::Remove => undos.newcomers.extend(live.map(|live| Candidate::new(kind.clone(), &live, None))),
                Undo::Leave(reason) => {
                    undos.unrestored.push(Unrestored { id: id.clone(), reason, remedy: change.remedy() })
                }
            }
        }
        undos
    }
}

/// The configuration that `back` restores, each with the resource version from which it has had the bad values. That is
/// not known for one that the run has also applied early, for a hook.
fn bad_configs(back: &Plan, run: &Plan, roster: &Roster) -> Vec<BadConfig> {
    let written_once: HashSet<_> =
        run.changes.iter().filter(|change| !run.is_applied_early(change)).map(|change| &change.id).collect();
    let mut configs = back.bad_configs(None);
    for config in &mut configs {
        config.version = roster.member(&config.id).version.filter(|_| written_once.contains(&config.id));
    }
    configs
}

fn first_change(run: &Plan, roster: &Roster) -> Option<Timestamp> {
    let applied = run.changes.iter().filter_map(|change| roster.applied(&change.id));
    applied.filter(|applied| applied.changed).map(|applied| applied.at).min()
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
    let is_started_by_run =
        |job: &Change| way_back::is_irreversible(job) && roster.member(&job.id).handling != Handling::Withheld;
    let job = run.changes.iter().find(|job| is_started_by_run(job) || way_back::was_started_for_this_release(job, run));
    job.map(|job| &job.id)
}
