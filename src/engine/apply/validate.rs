//! Finds everything that is wrong with the objects before anything is changed.

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use serde_json::{Value, json};

use super::{
    Batch, Item, Options, ValidateError,
    autoscalers::Autoscalers,
    cure, definitions, jobs,
    live::{self, Live},
    refusal, schema,
};
use crate::{
    cluster::{CONCURRENCY, Cluster, Error, Mode, Request},
    model::{Action, Kind, Reason, Rejection, run_id},
};

/// What a dry run found out about one object.
#[derive(Default)]
struct Finding {
    faults: Vec<String>,
    warnings: Vec<String>,
    unchanged: bool,
    force: bool,
    replace: bool,
    deferred: bool,
}

/// Labels the objects, compares them with what exists, and has the server dry-run those that change.
pub async fn validate(cluster: &Cluster, items: &mut [Item], options: &Options) -> Result<(), ValidateError> {
    loop {
        compare(cluster, items, options).await?;
        let terminating = items.iter().find(|item| item.live.as_ref().is_some_and(|live| live.terminating));
        let Some(item) = terminating.filter(|_| !options.dry_run) else { break };
        cluster.events().progress(format!("Waiting for {} to finish being deleted...", item.id));
        if !item.wait_until_gone(cluster).await? {
            return Err(ValidateError::StillTerminating(item.id.clone()));
        }
    }

    let batch = Batch { cluster, items, options };
    let checks = stream::iter(batch.items.iter().enumerate()).map(async |(index, item)| {
        let finding = check(batch, item).await;
        finding.map(|finding| (index, finding)).map_err(|error| ValidateError::Check(item.id.clone(), error))
    });
    let mut findings: Vec<_> = checks.buffer_unordered(CONCURRENCY).try_collect().await?;
    findings.sort_by_key(|(index, _)| *index);
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    for (item, (_, finding)) in items.iter_mut().zip(findings) {
        errors.extend(finding.faults.iter().map(|fault| item.error(fault)));
        warnings.extend(finding.warnings.iter().map(|warning| format!("{}: {warning}", item.id)));
        (item.force, item.replace, item.deferred) = (finding.force, finding.replace, finding.deferred);
        item.expected = match item.live {
            Some(_) if finding.unchanged => Action::Unchanged,
            Some(_) if !finding.replace => Action::Configured,
            _ => Action::Created,
        };
    }
    if !errors.is_empty() {
        return Err(ValidateError::Invalid(errors));
    }
    warnings.into_iter().for_each(|warning| cluster.events().warn(warning));
    items.iter().for_each(|item| tell_what_stays(cluster, item));
    if options.dry_run { Ok(()) } else { wait_for_old_jobs(cluster, items).await }
}

fn tell_what_stays(cluster: &Cluster, item: &Item) {
    let Some(live) = &item.live else { return };
    if let Some(count) = live.kept_replicas {
        cluster.events().progress(format!("An autoscaler targets {}, so its replica count stays at {count}.", item.id));
    }
    for filled in &live.filled {
        let (manager, field) = (&filled.manager, filled.field());
        let stays = format!("\"{manager}\" has filled in {field} of {}, so that stays as it is", item.id);
        match filled.is_guess {
            true => cluster.events().warn(format!("{stays}; remove it from the manifest, or empty it with kubectl")),
            false => cluster.events().progress(format!("{stays}.")),
        }
    }
}

/// This comes before anything is applied, so that a Job which outlasts the deadline leaves the run undone, not half done.
async fn wait_for_old_jobs(cluster: &Cluster, items: &[Item]) -> Result<(), ValidateError> {
    let wait = async |job: &Item| match jobs::wait_for_work(cluster, job, jobs::IDLE_FOR).await? {
        true => Ok(()),
        false => Err(ValidateError::StillRunning(job.id.clone())),
    };
    try_join_all(items.iter().filter(|item| item.replace).map(wait)).await.map(drop)
}

async fn compare(cluster: &Cluster, items: &mut [Item], options: &Options) -> Result<(), Error> {
    let autoscalers = Autoscalers::find(cluster, items).await?;
    let places: Vec<_> = items.iter().map(|item| (item.resource.clone(), item.id.clone())).collect();
    for item in items.iter_mut() {
        if let Some(written) = item.live.take().and_then(|live| live.with_placeholders) {
            item.manifest = written;
        }
        item.manifest["metadata"]["labels"][run_id::LABEL] = options.run.as_str().into();
    }
    let wanted: Vec<_> = places.iter().map(|(resource, id)| (resource, id)).collect();
    let found = |index: usize, object: Value| {
        let item = &mut items[index];
        item.live = Some(Live::compare(&item.id, &mut item.manifest, &object, &autoscalers));
    };
    cluster.read_each(&wanted, found).await
}

async fn check(batch: Batch<'_>, item: &Item) -> Result<Finding, Error> {
    let mut finding = Finding { unchanged: !item.changes(), ..Finding::default() };
    if finding.unchanged {
        return Ok(finding);
    }
    if !batch.options.validate {
        check_template(batch, item, &mut finding);
        // A deletion cannot be taken back, so what is to replace a Job is checked even now, though not by admission.
        if finding.replace
            && let Some(status) = check_as_new(batch, item).await?
            && status.is_invalid_by_itself()
        {
            finding.faults = refusal::explain(&status, item);
        }
        return Ok(finding);
    }
    if let Some(definition) = definitions::of(item, batch.items).filter(|_| !batch.cluster.serves(&item.resource)) {
        finding.faults = schema::check(&definition.manifest, &item.manifest);
        return Ok(finding);
    }
    let mut refused = dry_run(batch, item, &mut finding).await?;
    if let Some(live) = &item.live {
        refused = check_update(batch, item, live, refused, &mut finding).await?;
    }
    if let Some(status) = refused {
        weigh_refusal(batch, item, &status, &mut finding).await?;
    }
    Ok(finding)
}

/// What has left the template of a Job that kubectl applied would stay in it, so the server sees no change to refuse.
fn check_template(batch: Batch<'_>, item: &Item, finding: &mut Finding) {
    match item.live.as_ref().is_some_and(|live| live.other_template) {
        true if batch.options.replace_jobs => finding.replace = true,
        true => finding.faults.push(refusal::unchangeable(item, "spec.template")),
        false => {}
    }
}

/// The dry run saw the object as it is, not as it will be when its turn comes. Returns the refusal that stands.
async fn check_update(
    batch: Batch<'_>,
    item: &Item,
    live: &Live,
    refused: Option<Rejection>,
    finding: &mut Finding,
) -> Result<Option<Rejection>, Error> {
    let as_new = || check_as_new(batch, item);
    let refused = match &live.removals {
        Some(removals) if refused.is_none() => check_removals(batch, item, removals).await?,
        _ => refused,
    };
    let immutable = refused.as_ref().is_some_and(|status| !status.immutable_fields().is_empty());
    if immutable {
        finding.replace = batch.options.replace_jobs && item.id.is(Kind::Job);
    } else {
        check_template(batch, item, finding);
    }
    if finding.replace {
        return as_new().await;
    }
    if immutable || live.other_template {
        return Ok(refused);
    }
    match refused {
        Some(status) if status.reason == Reason::Denied => Ok(Some(status)),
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

/// Decides whether the manifest is at fault, or the refusal may be over by the time that the object is applied.
async fn weigh_refusal(batch: Batch<'_>, item: &Item, status: &Rejection, finding: &mut Finding) -> Result<(), Error> {
    let changed_definition = definitions::of(item, batch.items).filter(|definition| definition.changes());
    let is_its_namespace = |other| cure::is_namespace_of(other, item);
    if let Some(definition) = changed_definition.filter(|_| !(status.reason == Reason::MissingPermission)) {
        finding.faults.extend(schema::check(&definition.manifest, &item.manifest));
    } else if (status.reason == Reason::MissingNamespace) && batch.items.iter().any(is_its_namespace) {
        // Validation comes after the check that the namespace exists, so another has to stand in.
        // Its webhooks and policies, and whether they are up, say nothing about the new one.
        let request = creation(item, Some("default"))?;
        match batch.cluster.send_expecting(request, |error| error.is(Reason::WebhookDown)).await {
            Err(Error::Rejected(status)) if status.is_invalid_by_itself() => {
                finding.faults.extend(refusal::explain(&status, item));
            }
            Ok(_) | Err(Error::Rejected(_)) => {}
            Err(error) => return Err(error),
        }
    } else if refusal::denies_dry_runs(status, item) {
        let (judge, reason) = (status.judge(), status.denial());
        let warning = format!("{judge} denies dry runs, so what it admits is checked only as it is applied{reason}");
        batch.cluster.events().warn(warning);
        finding.deferred = true;
    } else if let Some(other) = cure::find(status, item, batch.items) {
        let warning =
            || format!("is checked only as it is applied, because {} may change this answer: {status}", other.id);
        finding.warnings.extend((status.reason == Reason::Denied).then(warning));
        finding.deferred = status.reason == Reason::Denied;
    } else if status.blames_object() {
        let way_out = if status.reason == Reason::Denied {
            "; if it objects only to the dry run, pass --validate=false"
        } else {
            ""
        };
        finding.faults.extend(refusal::explain(status, item).into_iter().map(|fault| fault + way_out));
    } else {
        return Err(Error::Rejected(Box::new(status.clone())));
    }
    Ok(())
}

/// Returns the server's refusal, if any, once field conflicts have been dealt with.
async fn dry_run(batch: Batch<'_>, item: &Item, finding: &mut Finding) -> Result<Option<Rejection>, Error> {
    loop {
        let request = item.apply_request(finding.force, true)?;
        let wants_reply = batch.options.dry_run && item.live.is_some();
        let status = match batch.send(item, if wants_reply { request } else { request.metadata_only() }).await {
            Ok(reply) if wants_reply => {
                let after = live::fingerprint(&reply.json()?);
                finding.unchanged =
                    item.live.as_ref().is_some_and(|live| live.fingerprint == after && !live.drops_fields);
                return Ok(None);
            }
            Ok(_) => return Ok(None),
            // Whether the kind is still served is found out when the object is applied.
            Err(error) if batch.awaits_definition(item, &error) => return Ok(None),
            Err(Error::Rejected(status)) => *status,
            Err(error) => return Err(error),
        };
        let Some(conflicts) = refusal::conflicts(&status, batch.options.force_conflicts).filter(|_| !finding.force)
        else {
            return Ok(Some(status));
        };
        finding.warnings.extend(conflicts.warnings);
        finding.faults.extend(conflicts.faults);
        finding.force = true;
    }
}

/// Only a field that cannot change counts, since the removals need not be valid without the manifest's additions.
async fn check_removals(batch: Batch<'_>, item: &Item, removals: &Value) -> Result<Option<Rejection>, Error> {
    let request =
        Request::patch(&item.resource, &item.id, &kube::api::Patch::Merge(json!({"spec": removals})), Mode::DryRun)?;
    match batch.send(item, request.metadata_only()).await {
        Err(Error::Rejected(status)) => Ok(Some(*status).filter(|status| !status.immutable_fields().is_empty())),
        reply => reply.map(|_| None),
    }
}

/// Dry-runs creating the object. That its name is taken is found out last, so that answer means it is valid.
async fn check_as_new(batch: Batch<'_>, item: &Item) -> Result<Option<Rejection>, Error> {
    match batch.send(item, creation(item, item.id.namespace.as_deref())?).await {
        Err(Error::Rejected(status)) => {
            // The object itself holds its ports and its share of the quota.
            let own_claim = status.message.contains("already allocated") || status.message.contains("exceeded quota");
            Ok((status.code != 409 && !own_claim).then_some(*status))
        }
        reply => reply.map(|_| None),
    }
}

fn creation(item: &Item, namespace: Option<&str>) -> Result<Request, Error> {
    let mut manifest = item.manifest.clone();
    manifest["metadata"]["namespace"] = namespace.into();
    Ok(Request::create(&item.resource, namespace, &manifest, Mode::DryRun)?.metadata_only())
}
