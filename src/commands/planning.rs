//! From flags to a plan.

use std::time::Duration;

use futures::future::join;
use tokio::time::timeout;

use super::{input::Input, session::Session, stop::Stop, waiting::Waiting};
use crate::{
    cluster::Cluster,
    engine,
    history::{Record, RecordError},
    manifests::{Project, Settings},
    model::{Activity, InputError, Manifest},
    plan::{Plan, PlanOptions},
};

/// How long the server gets to add its errors when the manifests are already known to be bad.
const SECOND_OPINION: Duration = Duration::from_secs(3);
const SECOND_OPINION_PER_OBJECT: Duration = Duration::from_millis(10);

/// The flags of a deploy.
pub struct Deploy {
    pub input: Input,
    pub waiting: Waiting,
    pub options: PlanOptions,
}

pub struct Planned {
    pub cluster: Cluster,
    pub plan: Plan,
    /// The run's record so far.
    pub record: Result<Record, RecordError>,
}

/// The plan may have errors. Its findings go to the session, and may include refusals.
pub async fn plan(session: &mut Session, deploy: &Deploy) -> Result<Planned, Stop> {
    // The flag's deadline already bounds the reading of the config, which may then set another.
    deploy.waiting.settle(session, &Settings::default());
    let Project { manifests, rejected, settings, .. } = deploy.input.load(session, &deploy.options.strictness).await?;
    deploy.waiting.settle(session, &settings);

    // A preview goes on after a refusal, to show the rest.
    if !rejected.is_empty() || session.is_refused() && !deploy.options.preview {
        let more = second_opinion(session, deploy, manifests, &settings).await;
        return Err(invalid(session, [rejected, more].concat()));
    }
    let mut planned = match ask_cluster(session, deploy, manifests, &settings).await {
        // The refusal stands, whatever the cluster would have said.
        Err(_) if session.is_refused() => return Err(invalid(session, Vec::new())),
        planned => planned?,
    };
    session.raise(planned.plan.findings.clone());
    session.skipped.append(&mut planned.plan.skipped);
    InputError::sort(&mut planned.plan.errors);
    Ok(planned)
}

async fn ask_cluster(
    session: &Session,
    deploy: &Deploy,
    manifests: Vec<Manifest>,
    config: &Settings,
) -> Result<Planned, Stop> {
    let wait = deploy.options.wait.or(config.status_check);
    let options = PlanOptions { wait, ..deploy.options.clone() };
    let (cluster, namespaces) = deploy.input.connect(session, config).await?;
    let reading = Record::read(&cluster, &namespaces.default, &options.run);
    let planning = engine::make_plan(&cluster, manifests, &namespaces, &options);
    let (plan, record) = join(planning, reading).await;
    Ok(Planned { plan: plan?, cluster, record })
}

/// What the server finds wrong with the other manifests, so that all can be mended at once. Nothing if it is slow or away.
async fn second_opinion(
    session: &mut Session,
    deploy: &Deploy,
    manifests: Vec<Manifest>,
    config: &Settings,
) -> Vec<InputError> {
    let patience = SECOND_OPINION + SECOND_OPINION_PER_OBJECT * manifests.len() as u32;
    let Ok(Ok(Planned { plan, .. })) = timeout(patience, ask_cluster(session, deploy, manifests, config)).await else {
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
