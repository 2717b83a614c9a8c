//! Sends requests about the changes of a plan.

use std::time::Duration;

use tokio::time::sleep;

use crate::{
    cluster::{Cluster, Error, Mode, Reply, Request},
    model::{ApiKind, ObjectId, Reason},
    plan::{Change, Plan, cure},
};

pub const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub cluster: &'a Cluster,
    pub plan: &'a Plan,
}

impl Writer<'_> {
    /// A fault that only the run's own objects can end is not retried meanwhile.
    pub async fn send(self, change: &Change, request: Request) -> Result<Reply, Error> {
        let is_ours_to_end =
            |error: &Error| self.awaits_webhook(change, error) || self.awaits_definition(change, error);
        self.cluster.send_expecting(request, is_ours_to_end).await
    }

    /// Whether the server does not serve the object's kind yet, which this run adds.
    pub fn awaits_definition(self, change: &Change, error: &Error) -> bool {
        let is_not_found = error.any_code() == Some(404) && !error.is(Reason::MissingNamespace);
        let adds_the_kind = |definition: &Change| definition.before.is_none() || !self.cluster.serves(&change.kind);
        is_not_found && self.plan.definition_of(change).is_some_and(adds_the_kind)
    }

    /// Whether a webhook that this run deploys, or may be restoring, has to answer first.
    pub fn awaits_webhook(self, change: &Change, error: &Error) -> bool {
        let rejection = error.rejection().filter(|rejection| rejection.reason == Reason::WebhookDown);
        rejection.is_some_and(|rejection| {
            self.plan.options.goes_back() || cure::find(rejection, change, self.plan).is_some()
        })
    }
}

pub fn apply_request(change: &Change, force: bool, mode: Mode) -> Result<Request, Error> {
    // A preview is to show the TTL that the hook has in the end.
    let held = change.with_held_ttl().filter(|_| mode == Mode::Real);
    Request::apply(&change.kind, &change.id, held.as_ref().unwrap_or(&change.manifest), force, mode)
}

/// Waits for the object with this UID to go. False if the deadline came first.
pub async fn wait_until_gone(cluster: &Cluster, kind: &ApiKind, id: &ObjectId, uid: &str) -> Result<bool, Error> {
    loop {
        let live = cluster.get(kind, id).await?;
        if live.is_none_or(|live| live["metadata"]["uid"] != uid) {
            return Ok(true);
        }
        if cluster.is_overdue() {
            return Ok(false);
        }
        sleep(POLL_INTERVAL).await;
    }
}
