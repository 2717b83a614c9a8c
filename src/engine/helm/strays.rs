//! Finds what other revisions have put into the cluster, and Helm would leave there.
//!
//! Helm removes only what the one revision that it starts from has, even if that has failed before it applied anything.
//! A rollback also leaves the hooks of an upgrade as they are.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::{
    hazards::{HELM_KEEP, protection},
    objects::{self, Users},
    release_plan::{Intent, ReleasePlan},
};
use crate::{
    cluster::Cluster,
    engine::error::EngineError,
    history::helm::{HelmHook, HelmRevision, Listing},
    model::{
        Concern, Finding, Identity, Kind, Manifest, ObjectId, Packed, ReleaseId, Remedy, Unrestored, fields,
        is_terminating, timing,
    },
    plan::{
        Placed, config_values,
        removal::{Candidate, Stay},
        takeover::is_creator,
    },
};

/// An object that Helm would leave as another revision has made it.
pub struct Stray {
    id: ObjectId,
    /// A clause.
    reason: String,
    next_step: String,
    remedy: Remedy,
}

/// The manifests that Helm compares for each object: that of the revision which it starts from, and the new one.
type Compared = HashMap<Identity, Vec<Value>>;

impl Stray {
    pub fn doubt(self) -> Finding {
        Finding::doubt(Concern::LeftOver, format!("{}: {}", self.id, self.reason), self.next_step)
    }

    pub fn unrestored(self) -> Unrestored {
        Unrestored { id: self.id, reason: self.reason, remedy: self.remedy }
    }
}

impl ReleasePlan {
    /// One for each object at most. Helm reads none of this, so a failure to read it holds back no fix and no rollback.
    pub async fn strays(&self, cluster: &Cluster) -> Vec<Stray> {
        let mut strays = Vec::new();
        for found in [self.of_failed_revisions(cluster).await, self.of_later_hooks(cluster).await] {
            match found {
                Ok(found) => strays.extend(found),
                Err(error) => {
                    cluster.events().warn(format!("it is not known what Helm leaves of failed revisions: {error}"))
                }
            }
        }
        let mut seen = HashSet::new();
        strays.retain(|stray| seen.insert(Identity::from(&stray.id)));
        strays
    }

    async fn of_failed_revisions(&self, cluster: &Cluster) -> Result<Vec<Stray>, EngineError> {
        let Some(from) = self.starting_point().filter(|_| self.rendered().is_some()) else { return Ok(Vec::new()) };
        let passed_over: Vec<_> = self.history.last_failures().filter(|failed| failed.number != from.number).collect();
        if passed_over.is_empty() {
            return Ok(Vec::new());
        }

        let compared = self.compared_manifests(cluster, from).await?;
        let mut strays = Vec::new();
        for listing in passed_over {
            strays.extend(self.of_failed_revision(cluster, listing, &compared).await?);
        }
        Ok(strays)
    }

    async fn of_failed_revision(
        &self,
        cluster: &Cluster,
        listing: &Listing,
        compared: &Compared,
    ) -> Result<Vec<Stray>, EngineError> {
        let failed = self.history.open(cluster, listing).await?;
        if failed.has_stopped_at_pre_hook() {
            return Ok(Vec::new());
        }
        let placed = objects::placed_of(cluster, &failed, &self.history.namespace).await?;
        let all_live = objects::read_live(cluster, &placed).await?;
        let all_live: BTreeMap<_, _> = all_live.into_iter().map(|(id, live)| (id, live.unpack())).collect();
        let users = Users::among(all_live.values().chain(compared.values().flatten()));
        let mut strays = Vec::new();
        for object in &placed {
            let Some(live) = all_live.get(&object.id) else { continue };
            strays.extend(match compared.get(&Identity::from(&object.id)) {
                Some(manifests) => with_stray_fields(listing, object, live, manifests),
                None => stray_object(cluster, listing, object, live, &users).await,
            });
        }
        Ok(strays)
    }

    async fn compared_manifests(&self, cluster: &Cluster, from: &Listing) -> Result<Compared, EngineError> {
        let old = objects::read_placed(cluster, &self.history, from).await?;
        let new = self.placed(cluster).await?;
        let mut compared = Compared::new();
        for object in old.iter().chain(&new) {
            let mut manifest = object.manifest.unpack();
            from.release.sign(&mut manifest);
            compared.entry(Identity::from(&object.id)).or_default().push(manifest);
        }
        Ok(compared)
    }

    /// The ConfigMaps and Secrets among the hooks of a rollback's target that keep a later revision's values.
    async fn of_later_hooks(&self, cluster: &Cluster) -> Result<Vec<Stray>, EngineError> {
        let Intent::RollBack { to, stored: target } = &self.intent else { return Ok(Vec::new()) };
        let mut replaced = self.replaced_since(cluster, *to, target).await?;
        replaced.retain(|hook| matches!(hook.known_kind(), Kind::ConfigMap | Kind::Secret));
        if replaced.is_empty() {
            return Ok(Vec::new());
        }
        self.drop_those_only_for_upgrades(cluster, &mut replaced)?;

        let mut wanted = objects::placed(cluster, replaced, &self.history.namespace).await?;
        let live = objects::read_live(cluster, &wanted).await?;
        wanted.retain(|hook| live.get(&hook.id).is_some_and(|live| content(live) != content(&hook.manifest)));
        let stray = |hook: Placed| Stray {
            id: hook.id,
            reason: "it is a hook that a rollback does not run, so it keeps a later revision's values".into(),
            next_step: format!("upgrade with the values of revision {to}, and make it a pre-rollback hook too"),
            remedy: Remedy::Restore,
        };
        Ok(wanted.into_iter().map(stray).collect())
    }

    /// The target's hooks that a later revision has run with another manifest, and that the rollback does not run.
    async fn replaced_since(
        &self,
        cluster: &Cluster,
        to: u64,
        target: &HelmRevision,
    ) -> Result<Vec<Manifest>, EngineError> {
        let due_events = self.due_events();
        let is_due = |hook: &HelmHook| due_events.iter().any(|event| hook.is_for(event));
        let mut replaced = Vec::new();
        for listing in self.history.after(to) {
            let later = self.history.open(cluster, listing).await?;
            for hook in later.hooks.iter().filter(|hook| hook.has_started()) {
                let earlier = target.hooks.iter().find(|old| old.name == hook.name && old.path == hook.path);
                if let Some(earlier) = earlier.filter(|old| old.manifest != hook.manifest && !is_due(old)) {
                    replaced.extend(objects::manifests_of_hook(cluster, earlier, &self.history.namespace)?);
                }
            }
        }
        Ok(replaced)
    }

    /// A configuration that only an upgrade's hooks read does no harm, since the next upgrade writes it anew.
    fn drop_those_only_for_upgrades(&self, cluster: &Cluster, hooks: &mut Vec<Manifest>) -> Result<(), EngineError> {
        let of_rollback = Users::among_manifests(&[self.manifests(cluster)?, self.due_hooks(cluster)?].concat());
        let of_upgrade = Users::among_manifests(&self.hooks(cluster, &["pre-upgrade".into(), "post-upgrade".into()])?);
        hooks.retain(|hook| {
            let id = ObjectId::of(&hook.object);
            of_rollback.of(&id).is_some() || of_upgrade.of(&id).is_none()
        });
        Ok(())
    }
}

/// Labels change with each version of a chart, so it is the content that counts.
fn content(config: &Packed) -> BTreeMap<String, Value> {
    config_values(&config.unpack())
}

async fn stray_object(
    cluster: &Cluster,
    failed: &Listing,
    object: &Placed,
    live: &Value,
    users: &Users,
) -> Option<Stray> {
    let is_of_release = ReleaseId::of(live).is_some_and(|release| release == failed.release);
    let is_kept = timing::annotation(live, HELM_KEEP) == Some("keep");
    if !is_of_release || is_kept || is_terminating(live) {
        return None;
    }
    let protected = protection(cluster, &Candidate::new(object.kind.clone(), live, None)).await;
    let next_step = match protected.or_else(|| users.of(&object.id).cloned().map(Stay::InUse)) {
        Some(stay) => format!("put it back into the chart, or look into it, since {stay}"),
        None => format!("if nothing needs it: {}", object.id.kubectl("delete")),
    };
    let reason = format!("Helm leaves it, though only the failed revision {} has it", failed.number);
    Some(Stray { id: object.id.clone(), reason, next_step, remedy: Remedy::Remove })
}

/// `compared` are the manifests that Helm compares. A server-side apply needs none, and so leaves no field.
fn with_stray_fields(failed: &Listing, object: &Placed, live: &Value, compared: &[Value]) -> Option<Stray> {
    // Another version of the kind may have other names for the same fields.
    if compared.iter().any(|other| other["apiVersion"] != *object.id.api_version) {
        return None;
    }
    let (manifest, mut names) = (object.manifest.unpack(), Vec::new());
    for entry in fields::entries(live).iter().filter(|entry| is_creator(entry) && entry["operation"] == "Update") {
        fields::walk(&entry["fieldsV1"], live, &mut |path, value| {
            let is_unknown = |part: &&[&str]| compared.iter().all(|other| fields::at(other, part).is_none());
            let outermost = (1..=path.len()).map(|length| &path[..length]).find(is_unknown);
            let is_from_failed = value.is_some() && value == fields::at(&manifest, path);
            names.extend(outermost.filter(|_| is_from_failed).map(fields::show));
        });
    }
    names.dedup();
    (!names.is_empty()).then(|| Stray {
        id: object.id.clone(),
        reason: format!("Helm leaves what only the failed revision {} has set: {}", failed.number, names.join(", ")),
        next_step: format!("remove that: {}", object.id.kubectl("edit")),
        remedy: Remedy::Restore,
    })
}
