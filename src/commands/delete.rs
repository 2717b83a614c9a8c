//! `rollcheck delete`: delete an app, or what some manifests name.

use std::time::Duration;

use super::{
    apps::{self, Target},
    deploy::show_deletions_due,
    input::Input,
    session::Session,
    stop::Stop,
};
use crate::{
    cluster::Cluster,
    engine::{EngineError, removal},
    history::AppStore,
    model::{
        Activity, Concern, Identity, Kind, Manifest, ObjectId, Strictness,
        app::{App, AppId, Listed},
    },
    plan::{
        Namespaces,
        removal::{Candidate, Purpose, Terms, markers},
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
    delete.deadline.into_iter().for_each(|deadline| session.budget.set(deadline));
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
    let (cluster, namespaces) = input.connect(session, &project.settings).await?;
    let listed = list(&cluster, &project.manifests, &namespaces)?;
    let candidates = removal::find_listed(&cluster, &Vec::from_iter(&listed), &mut session.roster.deletions).await?;
    let mut namespaces: Vec<_> = candidates.iter().filter_map(|candidate| candidate.id.namespace.clone()).collect();
    namespaces.sort_unstable();
    namespaces.dedup();
    cluster.events().progress(format!("Deleting from {}", place(&namespaces, cluster.context())));
    let terms = Terms::new(Purpose::Delete, None, &delete.allowed);
    remove(session, &cluster, candidates, terms, async || Ok(())).await
}

/// The manifests as an inventory would list them.
fn list(cluster: &Cluster, manifests: &[Manifest], namespaces: &Namespaces) -> Result<Vec<Listed>, Stop> {
    let (mut listed, mut errors) = (Vec::new(), Vec::new());
    for manifest in manifests {
        let identity = Identity::from(&ObjectId::of(&manifest.object));
        match namespaces.of(manifest) {
            _ if manifest.name().is_none() => cluster
                .events()
                .warn(format!("{} has a generated name, so only `delete --app` can find it", manifest.title())),
            Ok(namespace) => {
                let keep = markers::keep_marker(&manifest.object).is_some();
                listed.push(Listed::new(Identity { namespace: Some(namespace.into()), ..identity }, keep));
            }
            Err(fault) => errors.push(manifest.origin.error(format!("{}: {fault}", manifest.title()))),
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
    let is_home = |listed: &&Listed| {
        let Identity { group, kind, name, .. } = &listed.identity;
        Kind::named(group, kind) == Kind::Namespace && *name == store.id.namespace
    };
    let (home, listed): (Vec<_>, Vec<_>) = store.app.inventory.iter().partition(is_home);
    let candidates = removal::find_listed(&cluster, &listed, &mut session.roster.deletions).await?;

    let (id, seen) = (store.id.clone(), store.app.current().cloned());
    let is_undisturbed =
        |app: &App| seen.as_ref().map_or(app.current().is_none(), |seen| app.is_at(seen) || app.current().is_none());
    let may_go_on = async || {
        let app = AppStore::read(&cluster, &id).await?.app;
        if is_undisturbed(&app) { Ok(()) } else { Err(EngineError::overtaken(&app)) }
    };
    let terms = Terms::new(Purpose::Delete, Some(id.clone()), &delete.allowed);
    remove(session, &cluster, candidates, terms.clone(), &may_go_on).await?;

    let deletions = &mut session.roster.deletions;
    let home = removal::plan_home(&cluster, home.first().copied(), terms, deletions).await?;
    home.iter().for_each(|home| deletions.expect(home));
    match &home {
        _ if delete.dry_run => {}
        Some(home) if home.going().count() > 0 => removal::carry_out(&cluster, home, deletions, &may_go_on).await?,
        _ if store.exists() => close(&cluster, &mut store, session, is_undisturbed).await?,
        _ => {}
    }
    Ok(home.iter().try_for_each(removal::require_permission)?)
}

/// Deletes the revisions, and the inventory too unless it lists something that stays.
async fn close(
    cluster: &Cluster,
    store: &mut AppStore,
    session: &Session,
    is_undisturbed: impl Fn(&App) -> bool,
) -> Result<(), Stop> {
    let close = |app: &mut App| {
        let may_close = is_undisturbed(app);
        if may_close {
            app.close(session.roster.deletions.struck());
        }
        may_close
    };
    if !store.update(cluster, close).await? {
        return Err(EngineError::overtaken(&store.app).into());
    }
    if store.delete_discarded(cluster).await.len() < store.app.discarded.len() {
        return Err(Stop::cluster_error(format!(
            "some revisions of {} could not be deleted; delete it again",
            store.id
        )));
    }
    if store.app.inventory.is_empty() && !store.delete_head(cluster).await? {
        return Err(EngineError::overtaken(&AppStore::read(cluster, &store.id).await?.app).into());
    }
    Ok(())
}

async fn remove(
    session: &mut Session,
    cluster: &Cluster,
    candidates: Vec<Candidate>,
    terms: Terms,
    may_go_on: impl AsyncFn() -> Result<(), EngineError>,
) -> Result<(), Stop> {
    session.roster.activity = Activity::Deleting;
    let (removal, _) = removal::plan(cluster, candidates, terms, None).await?;
    removal::require_permission(&removal)?;
    if session.is_dry_run {
        session.roster.deletions.expect(&removal);
        return Ok(());
    }
    Ok(removal::carry_out(cluster, &removal, &mut session.roster.deletions, may_go_on).await?)
}
