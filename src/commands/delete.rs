//! `rollcheck delete`: delete an app, or what some manifests name.

use std::{collections::BTreeSet, time::Duration};

use super::{
    apps::{self, Target},
    deploy::show_deletions_due,
    input::Input,
    session::Session,
    stop::Stop,
};
use crate::{
    cluster::Cluster,
    engine::{
        Tenure,
        removal::{self, Deletions, find},
    },
    history::AppStore,
    model::{
        Activity, Concern, Identity, Manifest, ObjectId, Strictness,
        app::{App, AppId, Listed},
    },
    plan::{
        Namespaces,
        removal::{Candidate, Purpose, Removal, Terms, markers},
    },
    report::{Verdict, place},
};

pub enum Doomed {
    App(Target),
    Manifests(Input),
}

pub struct Delete {
    pub doomed: Doomed,
    pub deadline: Option<Duration>,
    pub allowed: Vec<Concern>,
    pub dry_run: bool,
}

pub async fn run(session: &mut Session, delete: Delete) -> Result<Verdict, Stop> {
    if let Some(deadline) = delete.deadline {
        session.budget.set(deadline);
    }
    session.is_dry_run = delete.dry_run;
    match &delete.doomed {
        Doomed::App(target) => delete_app(session, target, &delete).await?,
        Doomed::Manifests(input) => delete_manifests(session, input, &delete).await?,
    }
    if delete.dry_run {
        show_deletions_due(session);
    }
    Ok(Verdict::Stable)
}

async fn delete_manifests(session: &mut Session, input: &Input, delete: &Delete) -> Result<(), Stop> {
    let project = input.load(session, &Strictness::default()).await?;
    if !project.rejected.is_empty() {
        return Err(project.rejected.into());
    }
    let of_helm = project
        .releases
        .iter()
        .map(|release| release.error("Helm has installed this release, so `helm uninstall` removes it"));
    if project.manifests.is_empty() {
        return Err(Vec::from_iter(of_helm).into());
    }
    of_helm.for_each(|remark| session.events().warn(remark.to_string()));
    let (cluster, namespaces) = input.connect(session, &project.settings).await?;
    let listed = list(&cluster, &project.manifests, &namespaces).await?;
    let candidates = find::listed(&cluster, &Vec::from_iter(&listed), &mut session.roster.deletions).await?;
    let namespaces = BTreeSet::from_iter(candidates.iter().filter_map(|candidate| candidate.id.namespace.clone()));
    if !candidates.is_empty() {
        cluster.events().progress(format!("Deleting from {}", place(&Vec::from_iter(namespaces), cluster.context())));
    }
    let removal = plan(session, &cluster, candidates, Terms::new(Purpose::Delete, None, &delete.allowed)).await?;
    if !delete.dry_run {
        removal::carry_out(&cluster, &removal, &mut session.roster.deletions, &Tenure::Unbounded).await?;
    }
    Ok(())
}

/// The manifests as an inventory would list them.
async fn list(cluster: &Cluster, manifests: &[Manifest], namespaces: &Namespaces) -> Result<Vec<Listed>, Stop> {
    // An unknown kind is no error, since an earlier attempt may have deleted its definition.
    for (group, kind) in BTreeSet::from_iter(manifests.iter().map(|manifest| (manifest.group(), manifest.kind()))) {
        if cluster.kind_in_group(group, kind).await?.is_none() {
            cluster
                .events()
                .warn(format!("the cluster has no kind {kind} in the API group \"{group}\", and so no such object"));
        }
    }
    let (mut listed, mut errors) = (Vec::new(), Vec::new());
    for manifest in manifests {
        let (identity, title) = (Identity::from(&ObjectId::of(&manifest.object)), manifest.title());
        match namespaces.of(manifest) {
            _ if manifest.name().is_none() => {
                cluster.events().warn(format!("{title} has a generated name, so only `delete --app` can find it"))
            }
            Ok(namespace) => {
                let keep = markers::keep_marker(&manifest.object).is_some();
                listed.push(Listed::new(Identity { namespace: Some(namespace.into()), ..identity }, keep));
            }
            Err(fault) => errors.push(manifest.origin.error(format!("{title}: {fault}"))),
        }
    }
    if errors.is_empty() { Ok(listed) } else { Err(errors.into()) }
}

/// The history goes last, so that a run which is killed can be repeated. The app's namespace takes that with it.
async fn delete_app(session: &mut Session, target: &Target, delete: &Delete) -> Result<(), Stop> {
    let (cluster, mut store) = apps::open(session, target).await?;
    if store.exists() {
        store.check_permissions(&cluster).await?;
        let AppId { name, namespace } = store.id.clone();
        cluster.events().progress(format!("Deleting app {name} from {}", place(&[namespace], cluster.context())));
    } else {
        cluster.events().warn(format!("there is no {}; it may have been deleted already", store.id));
    }
    let tenure = Tenure::Deletion(store.id.clone(), store.app.current().cloned().map(Box::new));
    let mut removal = plan_app(session, &cluster, &store, &delete.allowed).await?;
    if delete.dry_run {
        return Ok(());
    }
    let may_take_namespace = removal.postpone_app_namespace();
    removal::carry_out(&cluster, &removal, &mut session.roster.deletions, &tenure).await?;
    if may_take_namespace {
        // The namespace is judged anew, since deleting the rest took time and may have left something in it.
        let removal = plan_app(session, &cluster, &store, &delete.allowed).await?;
        removal::carry_out(&cluster, &removal, &mut session.roster.deletions, &tenure).await?;
        store = AppStore::read(&cluster, &store.id).await?;
    }
    if store.exists() { close(&cluster, &mut store, &session.roster.deletions, &tenure).await } else { Ok(()) }
}

async fn plan_app(
    session: &mut Session,
    cluster: &Cluster,
    store: &AppStore,
    allowed: &[Concern],
) -> Result<Removal, Stop> {
    let (deletions, terms) =
        (&mut session.roster.deletions, Terms::new(Purpose::Delete, Some(store.id.clone()), allowed));
    let listed: Vec<_> =
        store.app.inventory.iter().filter(|listed| !deletions.struck().contains(&listed.identity)).collect();
    let mut candidates = find::listed(cluster, &listed, deletions).await?;
    if !candidates.iter().any(|candidate| terms.is_app_namespace(&candidate.id)) {
        candidates.extend(find::app_namespace(cluster, &store.id).await?);
    }
    plan(session, cluster, candidates, terms).await
}

async fn plan(
    session: &mut Session,
    cluster: &Cluster,
    candidates: Vec<Candidate>,
    terms: Terms,
) -> Result<Removal, Stop> {
    session.roster.activity = Activity::Deleting;
    let (removal, _) = removal::plan(cluster, candidates, terms, None).await?;
    removal::require_permission(&removal)?;
    session.roster.deletions.expect(&removal);
    Ok(removal)
}

/// Deletes the revisions, and the inventory too unless it lists something that stays.
async fn close(cluster: &Cluster, store: &mut AppStore, deletions: &Deletions, tenure: &Tenure) -> Result<(), Stop> {
    let close = |app: &mut App| tenure.check_against(app).map(|()| app.close(deletions.struck()));
    store.update(cluster, close).await??;
    if store.delete_discarded(cluster).await.len() < store.app.discarded.len() {
        return Err(Stop::cluster_error(format!(
            "some revisions of {} could not be deleted; delete it again",
            store.id
        )));
    }
    if store.app.inventory.is_empty() && !store.delete_head(cluster).await? {
        return Err(Stop::superseded(format!("another run has written to {} meanwhile", store.id)));
    }
    Ok(())
}
