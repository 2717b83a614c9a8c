//! `rollcheck status`: find what is asked about, then wait for it.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::{Input, Patience, Session, Stop, gate, session::Member};
use crate::{
    cluster::Cluster,
    engine::{
        apply::{self, Namespaces},
        search,
    },
    history::{Entry, Record},
    manifests::Settings,
    model::{ApiKind, InputError, Manifest, NAME_RULE, ObjectId, Origin, RunId, is_possible_name, run_id},
    report::{Activity, Verdict},
    verdict::{Policy, Tracker},
};

pub enum Selection {
    Run(RunId),
    Names(Vec<String>),
    Labels(String),
    Manifests,
}

pub struct Status {
    pub selection: Selection,
    pub input: Input,
    pub patience: Patience,
}

pub async fn run(session: &mut Session, Status { selection, input, patience }: Status) -> Result<Verdict, Stop> {
    if let Selection::Run(run) = &selection {
        session.run_id = Some(run.clone());
    }
    let (mut manifests, mut config) = (Vec::new(), Settings::default());
    patience.settle(session, &config);
    if let Selection::Manifests = selection {
        let project = input.load(session).await?;
        if !project.rejected.is_empty() {
            return Err(project.rejected.into());
        }
        (manifests, config) = (project.manifests, project.settings);
        patience.settle(session, &config);
    }
    let (cluster, namespaces) = input.connect(session, &config).await?;
    match selection {
        Selection::Run(run) => by_run(session, &cluster, &namespaces, &run).await?,
        Selection::Names(names) => by_name(session, &cluster, &namespaces.default, &names).await?,
        Selection::Labels(selector) => by_label(session, &cluster, &namespaces.default, &selector).await?,
        // A Helm release may have objects outside the namespace that it was installed to.
        Selection::Manifests => {
            by_manifest(session, &cluster, &Namespaces { explicit: false, ..namespaces }, manifests).await?
        }
    }
    session.adopt_common_namespace();
    gate::wait(session, &cluster, patience.fail_fast).await
}

async fn by_run(session: &mut Session, cluster: &Cluster, namespaces: &Namespaces, run: &RunId) -> Result<(), Stop> {
    if let Some(record) = find_record(cluster, namespaces, run).await? {
        session.recorded_in = Some(record.namespace);
        return by_record(session, cluster, run, record.entries).await;
    }
    let places = [Some(namespaces.default.as_str()), None];
    for namespace in places.into_iter().filter(|namespace| namespace.is_some() || !namespaces.explicit) {
        for label in [run_id::LABEL, run_id::SKAFFOLD_LABEL] {
            let found = match search::labelled(cluster, namespace, &format!("{label}={run}")).await {
                Err(error) if error.code() == Some(403) => match namespace {
                    Some(namespace) => {
                        return Err(Stop::cluster_error(format!(
                            "cannot look for run {run} in namespace {namespace}, which --namespace sets: {error}"
                        )));
                    }
                    None => break,
                },
                found => found?,
            };
            if !found.is_empty() {
                cluster.events().warn(format!("no record of run {run} was found, so this goes by the label {label} and cannot tell whether an object is missing"));
                return track(session, found.into_iter().map(|(resource, object)| (resource, None, object)));
            }
        }
    }
    let message = format!(
        "unknown run id {run}: no run record and no labelled object in namespace {}; check --namespace and --context",
        namespaces.default
    );
    Err(Stop::bad_input(message))
}

async fn find_record(cluster: &Cluster, namespaces: &Namespaces, run: &RunId) -> Result<Option<Record>, Stop> {
    match Record::read(cluster, &namespaces.default, run).await {
        Ok(record) if record.exists() => return Ok(Some(record)),
        Ok(_) => {}
        Err(crate::history::RecordError::Cluster(error)) if error.code() == Some(403) => {
            cluster.events().warn(format!("the run record cannot be read: {error}"))
        }
        Err(error) => return Err(error.into()),
    }
    let elsewhere = match namespaces.explicit {
        true => Vec::new(),
        false => Record::locate(cluster, run)
            .await
            .or_else(|error| if error.code() == Some(403) { Ok(Vec::new()) } else { Err(error) })?,
    };
    match &elsewhere[..] {
        [] => Ok(None),
        [namespace] => Ok(Some(Record::read(cluster, namespace, run).await?).filter(Record::exists)),
        _ => Err(Stop::bad_input(format!(
            "run {run} exists in the namespaces {}; choose one with --namespace",
            elsewhere.join(", ")
        ))),
    }
}

async fn by_record(session: &mut Session, cluster: &Cluster, run: &RunId, entries: Vec<Entry>) -> Result<(), Stop> {
    let whole = entries.iter().all(|entry| entry.applied.is_some());
    cluster.discover(entries.iter().map(|entry| &*entry.id.api_version)).await?;
    let mut served = Vec::new();
    let catalog = cluster.catalog();
    for Entry { id, applied, .. } in entries {
        // A kind that is no longer served has taken its objects with it.
        let resource = catalog.find(&id.api_version, &id.kind);
        let member = Member {
            resource: resource.clone().unwrap_or_default(),
            unapplied: applied.is_none(),
            ..Member::default()
        };
        let index = session.add(Tracker::new(id.clone(), applied, member.resource.has_status), member);
        served.extend(resource.map(|resource| (index, resource, id)));
    }
    if !whole {
        session.activity = Activity::Applying;
        return Err(Stop::cluster_error(format!(
            "run {run} has not applied all its objects: its deploy failed, was stopped, or is still applying"
        )));
    }
    let mut missing: HashSet<_> = (0..session.members.len()).collect();
    let wanted: Vec<_> = served.iter().map(|(_, resource, id)| (resource, id)).collect();
    let found = |position: usize, object: Value| {
        session.console.hide_secrets_in([&object].into_iter());
        missing.remove(&served[position].0);
        session.run.observe(served[position].0, object);
    };
    cluster.read_each(&wanted, found).await?;
    missing.into_iter().for_each(|index| session.run.observe_gone(index, false));
    Ok(())
}

async fn by_label(session: &mut Session, cluster: &Cluster, namespace: &str, selector: &str) -> Result<(), Stop> {
    let found = match search::labelled(cluster, Some(namespace), selector).await {
        Err(error) if error.code() == Some(400) => return Err(Stop::bad_input(format!("--selector: {error}"))),
        found => found?,
    };
    if found.is_empty() {
        return Err(Stop::bad_input(format!(
            "nothing in namespace {namespace} matches {selector}, apart from what a controller owns"
        )));
    }
    track(session, found.into_iter().map(|(resource, object)| (resource, None, object)))
}

async fn by_name(session: &mut Session, cluster: &Cluster, namespace: &str, words: &[String]) -> Result<(), Stop> {
    // kubectl also takes `deployment web api`.
    let kind_first = words.len() > 1 && !words.iter().any(|word| word.contains('/'));
    let mut wanted = Vec::new();
    for word in words.iter().skip(kind_first.into()) {
        let parts = if kind_first { Some((&*words[0], &**word)) } else { word.split_once('/') };
        let parts = parts.filter(|(kind, name)| !kind.is_empty() && !name.is_empty());
        let (kind, name) =
            parts.ok_or_else(|| Stop::bad_input(format!("{word} is not KIND/NAME, such as deployment/web")))?;
        if !is_possible_name(name) {
            return Err(Stop::bad_input(format!("{word}: a name {NAME_RULE}")));
        }
        let resource = cluster.kind_called(kind).await?;
        let resource =
            resource.ok_or_else(|| Stop::bad_input(format!("{word}: the cluster has no kind called {kind}")))?;
        let id = resource.id(Some(namespace), name);
        if wanted.iter().all(|(_, other, _)| *other != id) {
            wanted.push((resource, id, None));
        }
    }
    require(session, cluster, wanted).await
}

async fn by_manifest(
    session: &mut Session,
    cluster: &Cluster,
    namespaces: &Namespaces,
    manifests: Vec<Manifest>,
) -> Result<(), Stop> {
    let (items, mut errors) = apply::resolve(cluster, manifests, namespaces).await?;
    errors.extend(items.iter().filter(|item| item.generate_name.is_some()).map(|item| InputError {
        origin: Some(item.origin.clone()),
        message: "an object with generateName cannot be found by its manifest; use --run-id or -l".into(),
    }));
    if !errors.is_empty() {
        return Err(errors.into());
    }
    require(session, cluster, items.into_iter().map(|item| (item.resource, item.id, Some(item.origin))).collect()).await
}

/// Tracks objects that must all exist.
async fn require(
    session: &mut Session,
    cluster: &Cluster,
    wanted: Vec<(Arc<ApiKind>, ObjectId, Option<Origin>)>,
) -> Result<(), Stop> {
    let mut objects = vec![None; wanted.len()];
    let places: Vec<_> = wanted.iter().map(|(resource, id, _)| (resource, id)).collect();
    cluster.read_each(&places, |index, object| objects[index] = Some(object)).await?;
    let missing = wanted.iter().zip(&objects).filter(|(_, object)| object.is_none()).map(|((_, id, origin), _)| {
        let place = id.namespace.as_ref().map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
        InputError { origin: origin.clone(), message: format!("{id} does not exist{place}") }
    });
    let missing: Vec<_> = missing.collect();
    if !missing.is_empty() {
        return Err(missing.into());
    }
    track(
        session,
        wanted
            .into_iter()
            .zip(objects.into_iter().flatten())
            .map(|((resource, _, origin), object)| (resource, origin, object)),
    )
}

fn track(
    session: &mut Session,
    found: impl Iterator<Item = (Arc<ApiKind>, Option<Origin>, Value)>,
) -> Result<(), Stop> {
    for (resource, origin, object) in found {
        let id = ObjectId::of(&object);
        Policy::default().for_object(&object).map_err(|cause| Stop::bad_input(format!("{id}: {cause}")))?;
        session.console.hide_secrets_in([&object].into_iter());
        let index =
            session.add(Tracker::new(id, None, resource.has_status), Member { resource, origin, ..Member::default() });
        session.run.observe(index, object);
    }
    Ok(())
}
