//! The plan that goes back, which `failed_run.rs` or `revision.rs` makes. This asks the cluster, and changes nothing.

use std::{collections::HashSet, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    cluster::Cluster,
    engine::{error::EngineError, rehearse, surroundings},
    model::{ApiKind, Identity, Labels, ObjectId, app::BadConfig},
    plan::{
        Duty, FollowUp, Plan, PlanOptions,
        removal::{Candidate, Purpose, Terms},
        way_back,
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
    pub(super) follow_ups: Vec<FollowUp>,
    pub(super) autoscalers: Vec<Value>,
}

impl WayBack {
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

/// The newcomers that have no reason of their own to stay.
pub(super) fn going(newcomers: &[Candidate], options: &PlanOptions) -> Vec<ObjectId> {
    let terms = Terms::new(Purpose::GoBack, options.app.clone(), &[]);
    let going = newcomers.iter().filter(|newcomer| newcomer.own_reason_to_stay(&terms).is_none());
    going.map(|newcomer| newcomer.id.clone()).collect()
}

/// Has the gate judge an object that is not applied. Nothing for a kind that has no readiness.
pub(super) fn watch(kind: &Arc<ApiKind>, id: &ObjectId) -> Option<FollowUp> {
    let has_readiness = id.known_kind().facts().awaited || id.is_custom();
    has_readiness.then(|| FollowUp { id: id.clone(), kind: kind.clone(), duty: Duty::Watch })
}
