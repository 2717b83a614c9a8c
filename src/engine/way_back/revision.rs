//! Plans the way back to one of an app's stored revisions.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    older::Older,
    planning::{WayBack, going},
};
use crate::{
    cluster::{Cluster, Error},
    engine::{
        error::EngineError,
        planning,
        removal::{Deletions, find},
    },
    model::{
        Identity, Kind, Manifest, ObjectId, Origin, Unrestored,
        app::{App, Rollback},
        text,
    },
    plan::{Namespaces, Past, Placed, PlanOptions, Schedule, removal::Purpose, way_back},
};

impl WayBack {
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
        let (created_later, created_earlier): (Vec<_>, Vec<_>) = later.partition(|listed| listed.first > rollback.to);
        let newcomers = find::listed(cluster, &created_later, deletions).await?;
        let older = Older::find(cluster, &created_earlier, rollback.to, options, deletions).await?;

        let (placed, unrestored) = place_stored(cluster, objects, rollback.to).await?;
        let placed = Schedule::of(placed, &Past::Installed, options).placed;
        let (mut plan, autoscalers) = planning::draft(cluster, placed, options, &going(&newcomers, options)).await?;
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
            None => unrestored.push(Unrestored::new(id, "the cluster no longer has its kind")),
        }
    }
    // Each stored manifest names its namespace, so none can be misplaced.
    let (placed, _) = planning::place(cluster, manifests, &Namespaces::defaulting_to("")).await?;
    Ok((placed, unrestored))
}
