//! Gives each object its phase and its wave, and leaves out those that are for the other occasion.

use std::collections::HashMap;

use serde_json::Value;

use super::{options::PlanOptions, placement::Placed, slot::Slot};
use crate::model::{
    InputError, Kind, Manifest, ObjectId, Packed, Skipped,
    timing::{self, Occasion, Phase, Timing},
};

const LONGEST_NAME: usize = 63;

/// What the cluster has of the run's objects.
#[derive(Default)]
pub enum Past {
    Nothing,
    /// An install stopped before its end, and has left these.
    UnfinishedInstall(Vec<ObjectId>),
    #[default]
    Installed,
}

#[derive(Default)]
pub struct Schedule {
    pub placed: Vec<Placed>,
    pub skipped: Vec<Skipped>,
    pub errors: Vec<InputError>,
}

impl Past {
    pub fn matters_to(placed: &[Placed], options: &PlanOptions) -> bool {
        let depends_on_it =
            |object: &Placed| Timing::of(&object.manifest.unpack()).is_some_and(|timing| timing.depends_on_occasion());
        !options.ignore_order && placed.iter().any(depends_on_it)
    }

    /// For a hook that Helm is known to run.
    fn that_fits(hook: &Value) -> Self {
        let is_for_upgrade = Timing::of(hook).is_none_or(|timing| !timing.phases(Occasion::Upgrade).is_empty());
        if is_for_upgrade { Self::Installed } else { Self::Nothing }
    }

    pub fn occasion(&self) -> Occasion {
        match self {
            Self::Nothing | Self::UnfinishedInstall(_) => Occasion::Install,
            Self::Installed => Occasion::Upgrade,
        }
    }

    /// A chart generates a password anew each time that it is rendered, and a database may have the first one by now.
    fn keeps(&self, id: &ObjectId, timing: &Timing) -> bool {
        let is_install_secret = id.is(Kind::Secret) && timing.phases(Occasion::Upgrade).is_empty();
        is_install_secret && matches!(self, Self::UnfinishedInstall(left) if left.contains(id))
    }
}

impl Schedule {
    pub fn of(placed: Vec<Placed>, past: &Past, options: &PlanOptions) -> Self {
        let mut schedule = Self::default();
        let mut new_positions = HashMap::new();
        for (position, object) in placed.into_iter().enumerate() {
            let manifest = object.manifest.unpack();
            let past = if options.of_helm.contains(&object.origin) { &Past::that_fits(&manifest) } else { past };
            match slots(&object.id, &manifest, past, options) {
                Ok(slots) => {
                    new_positions.insert(position, schedule.placed.len());
                    schedule.placed.extend(slots.into_iter().map(|slot| Placed { slot, ..object.clone() }));
                }
                Err(reason) => {
                    let manifest = Manifest { origin: object.origin, object: manifest };
                    schedule.skipped.push(Skipped { manifest, reason });
                }
            }
        }
        for object in &mut schedule.placed {
            object.definition = object.definition.and_then(|position| new_positions.get(&position).copied());
        }
        schedule.name_later_turns();
        schedule.reject_twins();
        schedule
    }

    /// A hook that runs in two phases is two objects, so that each has its own logs and outcome.
    fn name_later_turns(&mut self) {
        let mut first_turns = HashMap::new();
        for (position, hook) in self.placed.iter().enumerate().filter(|(_, object)| object.slot.is_hook) {
            let first = first_turns.entry(hook.id.clone()).or_insert((hook.slot.phase, position));
            *first = (hook.slot.phase, position).min(*first);
        }
        for hook in &mut self.placed {
            if let Some((_, position)) = first_turns.get(&hook.id).filter(|(phase, _)| *phase < hook.slot.phase) {
                hook.slot.first_turn = Some(*position);
                name_after_phase(hook, hook.slot.phase);
            }
        }
    }

    fn reject_twins(&mut self) {
        let mut origins = HashMap::new();
        self.placed.retain(|object| {
            let Some(first) = origins.insert(object.id.clone(), object.origin.clone()) else { return true };
            let message = format!("{} is also defined at {first}, with different content; keep only one", object.id);
            self.errors.push(object.origin.error(message));
            false
        });
        // The positions have moved, and a plan with errors is never run.
        if !self.errors.is_empty() {
            self.placed.iter_mut().for_each(|object| object.definition = None);
        }
    }
}

/// One for each time that the object is applied, or else the reason to skip it.
fn slots(id: &ObjectId, manifest: &Value, past: &Past, options: &PlanOptions) -> Result<Vec<Slot>, String> {
    let wave = if options.ignore_order { 0 } else { timing::wave_of(manifest) };
    // A test that ran beside the rollout would pass against the old version, so it keeps its phase in any case.
    let counts = |timing: &Timing| !options.ignore_order || !timing.is_ever_deployed();
    let Some(timing) = Timing::of(manifest).filter(counts) else { return Ok(vec![Slot { wave, ..Slot::default() }]) };
    if past.keeps(id, &timing) {
        return Err(format!("{} that an earlier attempt at this install has created", timing.description));
    }

    let mut phases = timing.phases(past.occasion());
    phases.retain(|phase| options.verify || *phase != Phase::Verify);
    if phases.is_empty() {
        let occasion = if past.occasion() == Occasion::Install { "an install" } else { "an upgrade" };
        return Err(format!("{}, and this is {occasion}", timing.description));
    }
    let is_hook = timing::runs_once(manifest);
    if !is_hook {
        // It stays until the run ends, so it serves the later phases too.
        phases.truncate(1);
    }
    let slot = |phase| Slot {
        phase,
        wave,
        has_phase: true,
        is_hook,
        runs_alone: is_hook && timing.is_helms,
        first_turn: None,
    };
    Ok(phases.into_iter().map(slot).collect())
}

/// What else a deploy may have made of a hook of several phases, tests aside.
pub fn later_turn(hook: &Placed) -> Option<Placed> {
    let manifest = hook.manifest.unpack();
    let timing = Timing::of(&manifest).filter(|_| timing::runs_once(&manifest))?;
    let later = [Occasion::Install, Occasion::Upgrade]
        .into_iter()
        .flat_map(|occasion| timing.phases(occasion).into_iter().skip(1));
    let (phase, mut turn) = (later.min().filter(|phase| *phase != Phase::Verify)?, hook.clone());
    name_after_phase(&mut turn, phase);
    Some(turn)
}

fn name_after_phase(hook: &mut Placed, phase: Phase) {
    let suffix = format!("-{phase}");
    let room = LONGEST_NAME - suffix.len();
    // The end of a name is what tells a chart's hooks apart.
    let start = hook.id.name.ceil_char_boundary(hook.id.name.len().saturating_sub(room));
    hook.id.name = format!("{}{suffix}", hook.id.name[start..].trim_start_matches(['-', '.']));
    let mut manifest = hook.manifest.unpack();
    manifest["metadata"]["name"] = hook.id.name.clone().into();
    if let Some(prefix) = &mut hook.generate_name {
        *prefix = format!("{prefix}{phase}-");
        manifest["metadata"]["generateName"] = prefix.clone().into();
    }
    hook.manifest = Packed::new(&manifest);
}
