//! Finds everything that is wrong with the objects before anything is changed.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use http::Method;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    Action, Item, Options, ValidateError,
    live::{self, Live},
    refusal, resolve, schema,
};
use crate::{
    cluster::{
        Cluster, Error, Query, Resource,
        client::{CONCURRENCY, Request},
        error::Status,
    },
    object::{ObjectId, text},
    run_id,
};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// What a dry run found out about one object.
#[derive(Default)]
struct Finding {
    faults: Vec<String>,
    warnings: Vec<String>,
    unchanged: bool,
    force: bool,
    replace: bool,
}

/// Labels the objects, compares them with what exists, and has the server dry-run those that change.
pub async fn validate(cluster: &Cluster, items: &mut [Item], options: &Options) -> Result<(), ValidateError> {
    loop {
        compare(cluster, items, options).await?;
        let terminating = items.iter().find(|item| item.live.as_ref().is_some_and(|live| live.terminating));
        let Some(item) = terminating.filter(|_| !options.dry_run) else { break };
        cluster.progress(format!("Waiting for {} to finish being deleted...", item.id));
        if !wait_until_gone(cluster, item).await? {
            return Err(ValidateError::StillTerminating(item.id.clone()));
        }
    }

    let all = &*items;
    let checks = stream::iter(all.iter().enumerate())
        .map(async |(index, item)| Ok::<_, Error>((index, check(cluster, item, all, options).await?)));
    let mut findings: Vec<_> = checks.buffer_unordered(CONCURRENCY).try_collect().await?;
    findings.sort_by_key(|(index, _)| *index);
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    for (item, (_, finding)) in items.iter_mut().zip(findings) {
        errors.extend(finding.faults.iter().map(|fault| item.error(fault)));
        warnings.extend(finding.warnings.iter().map(|warning| format!("{}: {warning}", item.id)));
        (item.force, item.replace) = (finding.force, finding.replace);
        item.expected = match item.live {
            Some(_) if finding.unchanged => Action::Unchanged,
            Some(_) if !finding.replace => Action::Configured,
            _ => Action::Created,
        };
    }
    if !errors.is_empty() {
        return Err(ValidateError::Invalid(errors));
    }
    warnings.into_iter().for_each(|warning| cluster.warn(warning));
    Ok(())
}

/// False if the deadline came first.
pub(super) async fn wait_until_gone(cluster: &Cluster, item: &Item) -> Result<bool, Error> {
    let uid = item.live.as_ref().map(|live| &*live.uid);
    while cluster.get(&item.resource, &item.id).await?.is_some_and(|object| object["metadata"]["uid"].as_str() == uid) {
        if Instant::now() >= cluster.deadline {
            return Ok(false);
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(true)
}

async fn compare(cluster: &Cluster, items: &mut [Item], options: &Options) -> Result<(), Error> {
    let autoscaled = autoscaled(cluster, items).await?;
    let places: Vec<_> = items.iter().map(|item| (item.resource.clone(), item.id.clone())).collect();
    for item in items.iter_mut() {
        item.manifest["metadata"]["labels"][run_id::LABEL] = options.run.as_str().into();
        item.live = None;
    }
    let wanted: Vec<_> = places.iter().map(|(resource, id)| (resource, id)).collect();
    let found = |index: usize, object: Value| {
        let item = &mut items[index];
        let has_autoscaler =
            autoscaled.contains(&(item.id.namespace.clone(), item.id.kind.clone(), item.id.name.clone()));
        item.live = Some(Live::compare(&item.id, &mut item.manifest, &object, has_autoscaler));
    };
    cluster.read_each(&wanted, found).await
}

/// The namespace, kind and name of each workload that an autoscaler targets, in the cluster or in this run.
async fn autoscaled(cluster: &Cluster, items: &[Item]) -> Result<HashSet<(Option<String>, String, String)>, Error> {
    let scalable = |item: &&Item| {
        item.manifest["spec"].get("replicas").is_some()
            || item.manifest["spec"].get("template").is_some() && !item.id.is("Job")
    };
    let namespaces: BTreeSet<_> =
        items.iter().filter(scalable).filter_map(|item| item.id.namespace.as_deref()).collect();
    let list = async |namespace| {
        let query = Query::all(Resource::built_in("autoscaling/v2", "HorizontalPodAutoscaler"), Some(namespace));
        match cluster.list(&query, |request| request).await {
            Err(error) if matches!(error.code(), Some(403 | 404)) => {
                cluster.warn(format!(
                    "autoscalers are recognised only if they are in the manifests or have scaled before: {error}"
                ));
                Ok(Vec::new())
            }
            listed => listed,
        }
    };
    let existing = try_join_all(namespaces.into_iter().map(list)).await?;
    let scalers = existing.iter().flatten().chain(items.iter().map(|item| &item.manifest));
    let target = |scaler: &Value| {
        let kind = scaler["spec"]["scaleTargetRef"]["kind"].as_str().unwrap_or("Deployment");
        (ObjectId::of(scaler).namespace, kind.into(), text(scaler, "/spec/scaleTargetRef/name").into())
    };
    Ok(scalers
        .filter(|scaler| scaler["kind"] == "HorizontalPodAutoscaler" || scaler["kind"] == "ScaledObject")
        .map(target)
        .collect())
}

async fn check(cluster: &Cluster, item: &Item, all: &[Item], options: &Options) -> Result<Finding, Error> {
    let mut finding = Finding::default();
    if item.live.as_ref().is_some_and(|live| live.up_to_date) {
        return Ok(Finding { unchanged: true, ..finding });
    }
    let defines_it = |other: &&Item| item.defined_here && resolve::defined_by(&other.manifest).contains(&item.resource);
    let new_definition =
        all.iter().find(defines_it).filter(|definition| !definition.live.as_ref().is_some_and(|live| live.up_to_date));

    let mut refused = dry_run(cluster, item, options, &mut finding).await?;
    let immutable = refused.as_ref().is_some_and(|status| !refusal::immutable_fields(status).is_empty());
    let other_template = item.live.as_ref().is_some_and(|live| live.other_template);
    finding.replace = (immutable || other_template) && options.replace_jobs && item.id.is("Job");
    if other_template && !immutable && !finding.replace {
        finding.faults.push(refusal::unchangeable(item, "spec.template"));
    }
    // The dry run saw the object as it is, not as it will be when its turn comes.
    let will_be_prepared = item.live.as_ref().is_some_and(|live| live.needs_preparation);
    if finding.replace || refused.as_ref().is_some_and(|status| status.code == 422 && will_be_prepared && !immutable) {
        refused = check_as_new(cluster, item, item.id.namespace.as_deref()).await?;
    }
    let Some(status) = refused else { return Ok(finding) };

    let new_namespace =
        all.iter().any(|other| other.id.is("Namespace") && Some(&other.id.name) == item.id.namespace.as_ref());
    if let Some(definition) = new_definition.filter(|_| !status.lacks_permission()) {
        finding.faults.extend(schema::check(&definition.manifest, &item.manifest));
    } else if refusal::is_missing_namespace(&status) && new_namespace {
        // Validation comes after the check that the namespace exists, so another has to stand in.
        let invalid =
            check_as_new(cluster, item, Some("default")).await?.filter(|status| matches!(status.code, 400 | 422));
        finding.faults.extend(invalid.iter().flat_map(|status| refusal::explain(status, item)));
    } else if refusal::awaits_other_object(&status, item, all) {
    } else if refusal::blames_manifest(&status) {
        finding.faults.extend(refusal::explain(&status, item));
    } else {
        return Err(Error::Setup(format!("cannot validate {}: {status}", item.id)));
    }
    Ok(finding)
}

/// Returns the server's refusal, if any, once field conflicts have been dealt with.
async fn dry_run(
    cluster: &Cluster,
    item: &Item,
    options: &Options,
    finding: &mut Finding,
) -> Result<Option<Status>, Error> {
    loop {
        let request = item.apply_request(finding.force, true);
        let wants_reply = options.dry_run && item.live.is_some();
        let status = match cluster.send(if wants_reply { request } else { request.metadata_only() }).await {
            Ok(reply) if wants_reply => {
                finding.unchanged =
                    item.live.as_ref().map(|live| live.fingerprint) == Some(live::fingerprint(&reply.json()?));
                return Ok(None);
            }
            Ok(_) => return Ok(None),
            Err(Error::Refused(status)) => *status,
            Err(error) => return Err(error),
        };
        let conflicts = refusal::conflicts(&status);
        if conflicts.is_empty() || finding.force {
            return Ok(Some(status));
        }
        for (field, manager) in conflicts.into_iter().filter(|(_, manager)| !live::is_predecessor(manager)) {
            if options.force_conflicts {
                finding.warnings.push(format!("taking over {field} from \"{manager}\""));
            } else {
                finding.faults.push(format!("{field} is managed by \"{manager}\"; remove it from the manifest, or take it with --force-conflicts"));
            }
        }
        finding.force = true;
    }
}

/// Dry-runs creating the object. That its name is taken is found out last, so that answer means it is valid.
async fn check_as_new(cluster: &Cluster, item: &Item, namespace: Option<&str>) -> Result<Option<Status>, Error> {
    let mut manifest = item.manifest.clone();
    manifest["metadata"]["namespace"] = namespace.into();
    let path = format!("{}?dryRun=All&fieldValidation=Strict", item.resource.collection(namespace));
    match cluster.send(Request::new(Method::POST, path).body("application/json", &manifest).metadata_only()).await {
        Err(Error::Refused(status)) => {
            // The object itself holds its ports and its share of the quota.
            let own_claim = status.message.contains("already allocated") || status.message.contains("exceeded quota");
            Ok((status.code != 409 && !own_claim).then_some(*status))
        }
        reply => reply.map(|_| None),
    }
}
