//! From flags to a plan.

use std::time::Duration;

use futures::future::join3;
use tokio::time::timeout;

use super::{
    host_hooks::BoundHooks, input::Input, pruning::Leftovers, releases::Releases, session::Session, stop::Stop,
    undoing, waiting::Waiting,
};
use crate::{
    cluster::{self, Cluster},
    engine,
    history::{AppError, AppStore, Record, RecordError},
    manifests::{Images, Project, Settings},
    model::{
        Activity, InputError, Manifest,
        app::{AppId, AppName, Choice},
    },
    plan::{Namespaces, Plan, PlanOptions, apps},
    report::Verdict,
};

/// How long the server gets to add its errors when the manifests are already known to be bad.
const SECOND_OPINION: Duration = Duration::from_secs(3);
const SECOND_OPINION_PER_OBJECT: Duration = Duration::from_millis(10);

/// The flags of a deploy.
pub struct Deploy {
    pub input: Input,
    pub waiting: Waiting,
    pub options: PlanOptions,
    /// Whether the user chose the run id, so that earlier deploys may have used it.
    pub is_run_id_given: bool,
    pub app: Option<AppName>,
    pub prune: bool,
    pub rollback_on_failure: bool,
    pub create_namespace: bool,
}

pub struct Planned {
    pub cluster: Cluster,
    pub plan: Plan,
    /// The run's record so far.
    pub record: Result<Record, RecordError>,
    pub app: Option<AppStore>,
    pub leftovers: Leftovers,
    pub choice: Choice,
    pub hooks: BoundHooks,
    /// If there are any, the plan has their objects too, and is only for showing and checking.
    pub releases: Option<Releases>,
}

/// The plan may have errors. Its findings go to the session, and may include refusals.
pub async fn plan(session: &mut Session, deploy: &Deploy) -> Result<Planned, Stop> {
    // The flag's deadline already bounds the reading of the config, which may then set another.
    deploy.waiting.settle(session, &Settings::default());
    let mut project = deploy.input.load(session, &deploy.options.strictness).await?;
    deploy.waiting.settle(session, &project.settings);

    deploy.check_waits(deploy.options.wait.or(project.settings.status_check))?;
    if let Some(release) = project.releases.first().filter(|_| deploy.app.is_some()) {
        let fault =
            "Helm keeps this release's history, so it cannot be part of an --app; deploy the two apart, with --module";
        return Err(vec![release.error(fault)].into());
    }

    // A preview goes on after a refusal, to show the rest.
    if !project.rejected.is_empty() || session.is_refused() && !deploy.options.preview {
        let rejected = std::mem::take(&mut project.rejected);
        let more = second_opinion(session, deploy, project).await;
        return Err(invalid(session, [rejected, more].concat()));
    }
    let mut planned = match ask_cluster(session, deploy, project).await {
        // The refusal stands, whatever the cluster would have said.
        Err(stop) if session.is_refused() && stop.verdict != Verdict::BadInput => {
            return Err(invalid(session, Vec::new()));
        }
        planned => planned?,
    };
    session.raise(planned.plan.findings.clone());
    session.skipped.append(&mut planned.plan.skipped);
    InputError::sort(&mut planned.plan.errors);
    session.app = planned.plan.options.app.clone();
    // An object that has an error is missing from the plan, and would seem to have left the manifests.
    if planned.plan.errors.is_empty() {
        look_ahead(session, deploy, &mut planned).await?;
    }
    Ok(planned)
}

impl Deploy {
    /// `wait` is what the flag or the Skaffold config says.
    fn check_waits(&self, wait: Option<bool>) -> Result<(), Stop> {
        let flags = [("--prune", self.prune), ("--rollback-on-failure", self.rollback_on_failure)];
        let Some((flag, _)) = flags.into_iter().find(|(_, is_set)| *is_set && wait == Some(false)) else {
            return Ok(());
        };
        let source = if self.options.wait.is_some() {
            "--status-check=false"
        } else {
            "the config's statusCheck: false; pass --status-check"
        };
        Err(Stop::bad_input(format!("{flag} acts on the verdict, so it does not go with {source}")))
    }
}

/// Finds out what would follow the rollout, and whether the account may do that.
async fn look_ahead(session: &mut Session, deploy: &Deploy, planned: &mut Planned) -> Result<(), Stop> {
    let Planned { cluster, plan, app, leftovers, choice, .. } = planned;
    if let Some(AppStore { app, .. }) = app {
        *leftovers = Leftovers::find(session, cluster, plan, app, deploy.prune).await?;
        if deploy.prune {
            leftovers.foresee_pruning(session, cluster, plan, app, choice).await?;
        }
    }
    if deploy.rollback_on_failure {
        undoing::check_permissions(cluster, plan, &leftovers.existing).await?;
    }
    Ok(())
}

async fn ask_cluster(session: &mut Session, deploy: &Deploy, project: Project) -> Result<Planned, Stop> {
    let (cluster, mut namespaces) = deploy.input.connect(session, &project.settings).await?;
    let hooks = BoundHooks::of(deploy, &project, &cluster, &namespaces.default);
    // They may create what the manifests need, or add a chart's repository.
    hooks.run_before(session, &cluster).await?;

    let Project { mut manifests, releases, mut images, settings, .. } = project;
    let app = deploy.app.clone().map(|name| AppId { namespace: namespaces.default.clone(), name });
    let mut options =
        PlanOptions { wait: deploy.options.wait.or(settings.status_check), app, ..deploy.options.clone() };
    let mut of_helm = None;
    if releases.is_empty() {
        add_namespace(deploy, &cluster, &namespaces, options.app.as_ref(), &mut manifests).await?;
    } else {
        let planning = Releases::plan(session, deploy, (&cluster, &namespaces), (releases, manifests), &mut images);
        let releases = of_helm.insert(planning.await?);
        manifests = releases.take_all_objects();
        (options.of_helm, namespaces.explicit) = (releases.origins.clone(), false);
    }

    let reading = read_record(deploy, &cluster, &namespaces.default);
    let planning = engine::make_plan(&cluster, manifests, &namespaces, &options);
    let (plan, record, app) = join3(planning, reading, open_app(&cluster, options.app.as_ref())).await;
    let mut plan = plan?;
    of_helm.iter().for_each(|releases| releases.complete(&mut plan, session));
    for tag in images.tags().filter(|tag| plan.runs_already(tag) && images.needless().all(|said| said != *tag)) {
        cluster.events().warn(format!("the image {tag} runs already, so {}", Images::NO_RESTART));
    }
    let (leftovers, choice) = (Leftovers::default(), settings.choice);
    Ok(Planned { plan, cluster, record, app: app?, leftovers, choice, hooks, releases: of_helm })
}

/// For `--create-namespace`.
pub(super) async fn add_namespace(
    deploy: &Deploy,
    cluster: &Cluster,
    namespaces: &Namespaces,
    app: Option<&AppId>,
    manifests: &mut Vec<Manifest>,
) -> Result<(), cluster::Error> {
    let is_wanted = deploy.create_namespace && !manifests.is_empty();
    if is_wanted && engine::lacks_namespace(cluster, &namespaces.default, manifests).await? {
        manifests.insert(0, apps::namespace_manifest(&namespaces.default, app));
    }
    Ok(())
}

/// A new id has no record, and a preview writes none.
async fn read_record(deploy: &Deploy, cluster: &Cluster, namespace: &str) -> Result<Record, RecordError> {
    let PlanOptions { run, preview, .. } = &deploy.options;
    if deploy.is_run_id_given && !preview {
        Record::read(cluster, namespace, run).await
    } else {
        Ok(Record::empty(namespace, run))
    }
}

async fn open_app(cluster: &Cluster, id: Option<&AppId>) -> Result<Option<AppStore>, AppError> {
    let Some(id) = id else { return Ok(None) };
    let store = AppStore::read(cluster, id).await?;
    store.check_permissions(cluster).await?;
    Ok(Some(store))
}

/// What the server finds wrong with the other manifests, so that all can be mended at once. Nothing if it is slow or away.
async fn second_opinion(session: &mut Session, deploy: &Deploy, project: Project) -> Vec<InputError> {
    // No hook runs for a deploy that cannot succeed, and without what hooks and releases bring the server would be wrong.
    if !project.settings.hooks.before.is_empty() || !project.releases.is_empty() {
        return Vec::new();
    }
    let patience = SECOND_OPINION + SECOND_OPINION_PER_OBJECT * project.manifests.len() as u32;
    let Ok(Ok(Planned { plan, .. })) = timeout(patience, ask_cluster(session, deploy, project)).await else {
        return Vec::new();
    };
    // The objects that were rejected are missing from this plan, so links to them would seem to lead nowhere.
    session.raise(plan.findings.into_iter().filter(|finding| !finding.concern.is_about_link()).collect());
    plan.errors
}

/// Ends the command for these errors, and for the session's refusals.
pub fn invalid(session: &mut Session, mut errors: Vec<InputError>) -> Stop {
    session.roster.activity = Activity::DryRun;
    InputError::sort(&mut errors);
    errors.into()
}
