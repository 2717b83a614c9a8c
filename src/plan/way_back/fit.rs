//! Turns a drafted plan into one that goes back.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    model::{
        Concern, Kind, Packed, Stage, Unrestored,
        app::{AppId, BadConfig},
        autoscaling, fields, text,
        timing::Phase,
    },
    plan::{Change, Direction, Operation, Plan, Step, compare, early},
};

impl Plan {
    /// Gives up on one object. The rest is restored all the same.
    pub fn leave(&mut self, position: usize, reason: String) {
        let change = &mut self.changes[position];
        change.is_invalid = true;
        self.unrestored.push(Unrestored::new(change.id.clone(), reason));
        self.put_off(&[position]);
    }

    /// One step takes the place of all: a workload could not pass a gate while an earlier step's object is still broken.
    /// The steps are reversed within it, but configuration comes first, so that no restored pod starts with the bad one.
    pub fn turn_back(&mut self) {
        let mut stages: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (position, change) in self.changes.iter_mut().enumerate() {
            let stage = change.id.known_kind().facts().stage;
            let step = (stage > Stage::Configuration).then_some(Reverse(change.step));
            stages.entry((step, stage)).or_default().push(position);
            (change.step, change.may_await, change.clean_up) = Default::default();
        }
        let stages = stages.into_values().collect();
        self.steps = vec![Step { phase: Phase::Main, wave: 0, early: Vec::new(), stages, waits: false }];
        (0..self.changes.len()).for_each(|position| self.spare_claims(position));
    }

    /// A StatefulSet can be told to delete the claims of the replicas that it loses.
    fn spare_claims(&mut self, position: usize) {
        let change = &mut self.changes[position];
        let Some(before) = change.before.as_ref().filter(|_| change.id.is(Kind::StatefulSet)) else { return };
        let (live, mut manifest) = (before.object.unpack(), change.manifest.unpack());
        let (now, then) = (live["spec"]["replicas"].as_i64(), manifest["spec"]["replicas"].as_i64().or(Some(1)));
        let deletes_claims = manifest["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete";
        let is_allowed = self.options.strictness.allowed.contains(&Concern::DataLoss);
        let scales_down = then < now && !before.spared.count;
        if deletes_claims && scales_down && !is_allowed {
            manifest["spec"]["replicas"] = now.into();
            change.manifest = Packed::new(&manifest);
            let reason = "its replica count stays, since scaling it down would delete claims";
            self.unrestored.push(Unrestored::new(change.id.clone(), reason));
        }
    }

    /// For a stored revision, whose manifests know nothing of what has happened since.
    pub fn spare_what_others_changed(&mut self) {
        for position in 0..self.changes.len() {
            let change = &mut self.changes[position];
            let Some(live) = change.before.as_ref().map(|before| before.object.unpack()) else { continue };
            let may_take = self.options.direction == Direction::ToRevision { overwrite: true };
            let may_take_from_app = self.options.strictness.allowed.contains(&Concern::OtherApp);
            if !may_take {
                leave_count_scaled_by_hand(change, &live);
            }
            let reason = match AppId::of(&live) {
                Some(owner) if Some(&owner) != self.options.app.as_ref() && !may_take_from_app => {
                    Some(format!("it belongs to {owner} now; --allow OtherApp takes it back"))
                }
                _ if may_take || change.operation != Operation::Update => None,
                None => Some("it no longer has the app's mark; --overwrite takes it back".into()),
                Some(_) => edit_by_others(&change.manifest.unpack(), &live),
            };
            reason.into_iter().for_each(|reason| self.leave(position, reason));
        }
    }

    /// The configuration that it changes back. Without `since`, each has been bad since rollcheck last wrote to it.
    pub fn bad_configs(&self, since: Option<Timestamp>) -> Vec<BadConfig> {
        let bad_config = |change: &Change| {
            let is_config = change.id.is(Kind::ConfigMap) || change.id.is(Kind::Secret);
            let live = change.before.as_ref().filter(|_| is_config && !change.is_invalid)?.object.unpack();
            let (bad, good) = (early::values(&live), early::values(&change.manifest.unpack()));
            let is_ours = |key: &String| good.contains_key(key) || is_written_by_us(&live, key);
            let differing = bad.keys().chain(good.keys()).filter(|key| bad.get(*key) != good.get(*key) && is_ours(key));
            let bad_config = BadConfig {
                id: change.id.clone(),
                version: None,
                keys: differing.cloned().collect(),
                since: since
                    .or_else(|| our_entries(&live).filter_map(|entry| text(entry, "/time").parse().ok()).max())?,
            };
            (!bad_config.keys.is_empty()).then_some(bad_config)
        };
        self.changes.iter().filter_map(bad_config).collect()
    }
}

fn our_entries(live: &Value) -> impl Iterator<Item = &Value> {
    fields::entries(live).iter().filter(|entry| entry["manager"] == fields::MANAGER)
}

fn is_written_by_us(config: &Value, key: &str) -> bool {
    let has = |entry: &Value, map| fields::has(&entry["fieldsV1"], &[map, &format!("f:{key}")]);
    our_entries(config).any(|entry| has(entry, "f:data") || has(entry, "f:binaryData"))
}

/// Whoever scaled it during the incident had a reason.
fn leave_count_scaled_by_hand(change: &mut Change, live: &Value) {
    let (mut manifest, count) = (change.manifest.unpack(), &live["spec"]["replicas"]);
    let is_by_hand =
        |entry: &Value| entry["manager"] != fields::MANAGER && !autoscaling::is_autoscaler(text(entry, "/manager"));
    let has_count = |entry: &&Value| fields::has(&entry["fieldsV1"], &["f:spec", "f:replicas"]);
    let scaler = fields::entries(live).iter().filter(|entry| is_by_hand(entry)).find(has_count);
    let Some(scaler) = scaler.filter(|_| manifest["spec"].get("replicas").is_some_and(|own| own != count)) else {
        return;
    };
    change.remarks.push(format!(
        "\"{}\" has scaled {}, so its replica count stays at {count}.",
        text(scaler, "/manager"),
        change.id
    ));
    manifest["spec"]["replicas"] = count.clone();
    change.manifest = Packed::new(&manifest);
}

/// The first of the manifest's fields to which someone else has given another value, as a clause.
fn edit_by_others(manifest: &Value, live: &Value) -> Option<String> {
    let mut edit = None;
    for entry in fields::entries(live).iter().filter(|entry| fields::is_anothers(entry)) {
        fields::walk(&entry["fieldsV1"], manifest, &mut |path, wanted| {
            if wanted.zip(fields::at(live, path)).is_some_and(|(wanted, has)| !compare::contains(has, wanted)) {
                edit.get_or_insert_with(|| (text(entry, "/manager"), fields::show(path)));
            }
        });
    }
    edit.map(|(manager, field)| {
        format!("\"{manager}\" has changed {field} since; --overwrite restores it all the same")
    })
}
