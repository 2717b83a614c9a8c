//! Finds everything that is wrong with the objects before anything is changed.

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};

use super::{
    Item, Options, ValidateError,
    autoscalers::Autoscalers,
    live::{self, Live},
    refusal, resolve, schema, takeover,
};
use crate::{
    cluster::{
        Cluster, Error,
        client::{CONCURRENCY, Request},
        error::Status,
    },
    object::Action,
    run_id,
};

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
        if !item.wait_until_gone(cluster).await? {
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
    for (item, count) in items.iter().filter_map(|item| Some((item, item.live.as_ref()?.kept_replicas?))) {
        cluster.progress(format!("An autoscaler targets {}, so its replica count stays at {count}.", item.id));
    }
    Ok(())
}

async fn compare(cluster: &Cluster, items: &mut [Item], options: &Options) -> Result<(), Error> {
    let autoscalers = Autoscalers::find(cluster, items).await?;
    let places: Vec<_> = items.iter().map(|item| (item.resource.clone(), item.id.clone())).collect();
    for item in items.iter_mut() {
        item.manifest["metadata"]["labels"][run_id::LABEL] = options.run.as_str().into();
        item.live = None;
    }
    let wanted: Vec<_> = places.iter().map(|(resource, id)| (resource, id)).collect();
    let found = |index: usize, object: Value| {
        let item = &mut items[index];
        item.live = Some(Live::compare(&item.id, &mut item.manifest, &object, &autoscalers));
    };
    cluster.read_each(&wanted, found).await
}

async fn check(cluster: &Cluster, item: &Item, all: &[Item], options: &Options) -> Result<Finding, Error> {
    let mut finding = Finding { unchanged: !item.changes(), ..Finding::default() };
    if finding.unchanged {
        return Ok(finding);
    }
    let mut refused = dry_run(cluster, item, options, &mut finding).await?;
    if let Some(live) = &item.live {
        refused = check_update(cluster, item, live, refused, options, &mut finding).await?;
    }
    if let Some(status) = refused {
        finding.faults.extend(faults_behind(cluster, item, all, &status).await?);
    }
    Ok(finding)
}

/// The dry run saw the object as it is, not as it will be when its turn comes. Returns the refusal that stands.
async fn check_update(
    cluster: &Cluster,
    item: &Item,
    live: &Live,
    refused: Option<Status>,
    options: &Options,
    finding: &mut Finding,
) -> Result<Option<Status>, Error> {
    let as_new = || check_as_new(cluster, item, item.id.namespace.as_deref());
    let refused = match &live.removals {
        Some(removals) if refused.is_none() => check_removals(cluster, item, removals).await?,
        _ => refused,
    };
    let immutable = refused.as_ref().is_some_and(|status| !refusal::immutable_fields(status).is_empty());
    finding.replace = (immutable || live.other_template) && options.replace_jobs && item.id.is("Job");
    match refused {
        _ if finding.replace => as_new().await,
        _ if immutable => Ok(refused),
        _ if live.other_template => {
            finding.faults.push(refusal::unchangeable(item, "spec.template"));
            Ok(refused)
        }
        Some(status) if status.code == 422 && live.needs_preparation => as_new().await,
        Some(status) if status.code == 422 && !live.other_writers.is_empty() && as_new().await?.is_none() => {
            finding.faults.push(format!(
                "{}. The manifest is valid by itself, and clashes with a field that {} set; remove that with: {}",
                refusal::explain(&status, item).join("; "),
                live.other_writers.join(" or "),
                item.id.kubectl("edit")
            ));
            Ok(None)
        }
        _ => Ok(refused),
    }
}

/// What is wrong with the manifest, which may be nothing if the server only lacks another object of the run.
async fn faults_behind(cluster: &Cluster, item: &Item, all: &[Item], status: &Status) -> Result<Vec<String>, Error> {
    let defines_it = |other: &&Item| {
        item.defined_here && other.changes() && resolve::defined_by(&other.manifest).contains(&item.resource)
    };
    let is_its_namespace =
        |other: &Item| other.id.is("Namespace") && Some(&other.id.name) == item.id.namespace.as_ref();
    if let Some(definition) = all.iter().find(defines_it).filter(|_| !status.lacks_permission()) {
        Ok(schema::check(&definition.manifest, &item.manifest))
    } else if refusal::is_missing_namespace(status) && all.iter().any(is_its_namespace) {
        // Validation comes after the check that the namespace exists, so another has to stand in.
        let refused = check_as_new(cluster, item, Some("default")).await?;
        let invalid = refused.iter().filter(|status| matches!(status.code, 400 | 422));
        Ok(invalid.flat_map(|status| refusal::explain(status, item)).collect())
    } else if refusal::awaits_other_object(status, item, all) {
        Ok(Vec::new())
    } else if refusal::blames_manifest(status) {
        Ok(refusal::explain(status, item))
    } else {
        Err(Error::Setup(format!("cannot validate {}: {status}", item.id)))
    }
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
                let after = live::fingerprint(&reply.json()?);
                finding.unchanged =
                    item.live.as_ref().is_some_and(|live| live.fingerprint == after && !live.drops_fields);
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
        for (field, manager) in conflicts.into_iter().filter(|(_, manager)| !takeover::is_predecessor(manager)) {
            if options.force_conflicts {
                finding.warnings.push(format!("taking over {field} from \"{manager}\""));
            } else {
                finding.faults.push(format!("{field} is managed by \"{manager}\"; remove it from the manifest, or take it with --force-conflicts"));
            }
        }
        finding.force = true;
    }
}

/// Only a field that cannot change counts, since the removals need not be valid without the manifest's additions.
async fn check_removals(cluster: &Cluster, item: &Item, removals: &Value) -> Result<Option<Status>, Error> {
    let request = Request::new(Method::PATCH, format!("{}?dryRun=All", item.resource.path(&item.id)));
    match cluster.send(request.body("application/merge-patch+json", &json!({"spec": removals})).metadata_only()).await {
        Err(Error::Refused(status)) => Ok(Some(*status).filter(|status| !refusal::immutable_fields(status).is_empty())),
        reply => reply.map(|_| None),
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
