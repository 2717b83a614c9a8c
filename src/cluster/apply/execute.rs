//! Applies validated objects, concurrently, in an order that works.

use std::{cell::Cell, time::Duration};

use futures::{StreamExt, stream};
use http::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Item, Options, POLL_INTERVAL, live, refusal, takeover};
use crate::{
    cluster::{
        Cluster, Error,
        client::{CONCURRENCY, Request},
    },
    fields::MANAGER,
    object::Action,
    verdict::{Applied, Template},
};

const BETWEEN_ROUNDS: Duration = Duration::from_secs(1);
/// How long the server may take to act on a new definition, account or quota. A webhook has until the deadline.
const SETTLING: Duration = Duration::from_secs(15);

/// Each stage is finished before the next begins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// What other objects live in, or are instances of.
    Foundations,
    /// What admission looks up when it sees the others.
    Accounts,
    /// What pods read as they start. A pod gets `NAME_SERVICE_HOST` only for Services that exist by then.
    Configuration,
    Workloads,
    /// What sends requests to a workload of this run, and would block that workload if it came first.
    Hooks,
    /// What may need those hooks.
    CustomResources,
}

impl Item {
    fn stage(&self) -> Stage {
        match self.id.built_in_kind() {
            None => Stage::CustomResources,
            Some("Namespace" | "CustomResourceDefinition") => Stage::Foundations,
            Some(
                "ServiceAccount" | "Role" | "ClusterRole" | "PriorityClass" | "RuntimeClass" | "StorageClass"
                | "IngressClass" | "ResourceQuota" | "LimitRange",
            ) => Stage::Accounts,
            Some(
                "Deployment"
                | "StatefulSet"
                | "DaemonSet"
                | "ReplicaSet"
                | "ReplicationController"
                | "Job"
                | "CronJob"
                | "Pod",
            ) => Stage::Workloads,
            Some(
                "MutatingWebhookConfiguration"
                | "ValidatingWebhookConfiguration"
                | "APIService"
                | "HorizontalPodAutoscaler",
            ) => Stage::Hooks,
            Some(_) => Stage::Configuration,
        }
    }
}

pub struct Done {
    pub index: usize,
    pub action: Action,
    pub applied: Applied,
    pub reply: Value,
}

/// Applies the items that `wanted` picks, and calls `done` for each that succeeds. After a failure nothing more is begun.
pub async fn execute(
    cluster: &Cluster,
    items: &[Item],
    wanted: impl Fn(&Item) -> bool,
    options: &Options,
    mut done: impl FnMut(Done),
) -> Result<(), String> {
    let mut order: Vec<_> = (0..items.len()).filter(|&index| wanted(&items[index])).collect();
    order.sort_by_key(|&index| items[index].stage());
    let mut rounds: Vec<Vec<usize>> =
        order.chunk_by(|&a, &b| items[a].stage() == items[b].stage()).map(<[_]>::to_vec).rev().collect();
    // An object that waits for another is put off until the rest are in, since that one may be among them.
    let mut put_off = Vec::new();
    let (mut announced, mut settled_by) = (false, None);
    while let Some(round) = rounds.pop() {
        let (stop, mut failure) = (&Cell::new(false), None);
        let attempt = |index: usize| async move {
            (index, if stop.get() { None } else { Some(apply(cluster, index, &items[index], options).await) })
        };
        let mut results = stream::iter(round).map(attempt).buffer_unordered(CONCURRENCY);
        while let Some((index, result)) = results.next().await {
            let item = &items[index];
            let late = Instant::now() >= cluster.deadline;
            match result {
                Some(Ok(applied)) => done(applied),
                Some(Err(Error::Refused(status)))
                    if !late
                        && (refusal::needs_webhook(&status) || settled_by.is_none_or(|time| Instant::now() < time))
                        && (refusal::awaits_other_object(&status, item, items)
                            || item.defined_here && refusal::blames_manifest(&status)) =>
                {
                    if refusal::needs_webhook(&status) && !std::mem::replace(&mut announced, true) {
                        cluster.progress(format!(
                            "Waiting for a webhook of this run to start, to apply {}: {}",
                            item.id, status.message
                        ));
                    }
                    put_off.push(index);
                }
                Some(Err(error)) => {
                    let cause = error
                        .status()
                        .map_or_else(|| error.to_string(), |status| refusal::explain(status, item).join("; "));
                    failure.get_or_insert(format!("cannot apply {} ({}): {cause}", item.id, item.origin));
                }
                None => drop(failure.get_or_insert("the deadline came while objects were still being applied".into())),
            }
            stop.set(late || failure.is_some());
        }
        failure.map_or(Ok(()), Err)?;
        if rounds.is_empty() && !put_off.is_empty() {
            settled_by.get_or_insert(Instant::now() + SETTLING);
            sleep(if announced { BETWEEN_ROUNDS } else { POLL_INTERVAL }).await;
            rounds.push(std::mem::take(&mut put_off));
        }
    }
    Ok(())
}

async fn apply(cluster: &Cluster, index: usize, item: &Item, options: &Options) -> Result<Done, Error> {
    if item.replace {
        delete_job(cluster, item).await?;
    } else if let Some(live) = item.live.as_ref().filter(|live| live.needs_preparation) {
        prepare(cluster, item, live.autoscaled).await?;
    }
    let request = item.apply_request(item.force || options.force_conflicts, false);
    let reply = cluster.send(request).await?;
    let (at, reply): (_, Value) = (reply.date, reply.json()?);
    let before = item.live.as_ref().filter(|live| reply["metadata"]["uid"] == live.uid);
    let action = match before {
        None => Action::Created,
        Some(live) if live.fingerprint == live::fingerprint(&reply) => Action::Unchanged,
        Some(_) => Action::Configured,
    };
    let nothing = Template::default();
    let applied = Applied::new(
        &item.manifest,
        before.map_or(&nothing, |live| &live.template),
        &reply,
        at,
        action != Action::Unchanged,
    );
    Ok(Done { index, action, applied, reply })
}

async fn prepare(cluster: &Cluster, item: &Item, autoscaled: bool) -> Result<(), Error> {
    loop {
        let current = cluster.get(&item.resource, &item.id).await?;
        let Some(patch) =
            current.and_then(|current| takeover::preparation(&item.id, &item.manifest, &current, autoscaled))
        else {
            return Ok(());
        };
        let request = Request::new(Method::PATCH, format!("{}?fieldManager={MANAGER}", item.resource.path(&item.id)));
        match cluster.send(request.body("application/json-patch+json", &patch).metadata_only()).await {
            Err(error) if error.code() == Some(409) && Instant::now() < cluster.deadline => {}
            result => return result.map(drop),
        }
    }
}

/// The old Job's pods go first, so that two runs of a migration never overlap.
async fn delete_job(cluster: &Cluster, item: &Item) -> Result<(), Error> {
    cluster.progress(format!("Deleting {} to run it anew...", item.id));
    let uid = item.live.as_ref().map(|live| &live.uid);
    let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Foreground", "preconditions": {"uid": uid}});
    match cluster
        .send(Request::new(Method::DELETE, item.resource.path(&item.id)).body("application/json", &options))
        .await
    {
        Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(error),
        _ if item.wait_until_gone(cluster).await? => Ok(()),
        _ => Err(Error::Setup("the old Job was still being deleted at the deadline".into())),
    }
}
