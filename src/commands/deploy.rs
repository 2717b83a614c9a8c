//! `rollcheck deploy`: validate, record, apply, wait.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join;
use tokio::time::timeout;

use super::{Input, Patience, Session, Stop, gate, session::Member};
use crate::{
    cluster::Cluster,
    engine::apply::{self, Done, Item, Options, ValidateError},
    history::{self, Entry, Record, RecordError},
    manifests::{Project, Settings},
    model::{Applied, Event, InputError, Kind, RunId, text},
    report::{Activity, Verdict},
    verdict::Tracker,
};

/// How long the server gets to add its findings when the manifests are already known to be bad.
const SECOND_OPINION: Duration = Duration::from_secs(3);

pub struct Deploy {
    pub input: Input,
    pub patience: Patience,
    pub run: RunId,
    pub status_check: Option<bool>,
    pub dry_run: bool,
    pub validate: bool,
    pub force_conflicts: bool,
    pub replace_jobs: bool,
}

/// What validation hands on to applying.
struct Plan {
    cluster: Cluster,
    items: Vec<Item>,
    record: Result<Record, RecordError>,
}

pub async fn run(session: &mut Session, deploy: Deploy) -> Result<Verdict, Stop> {
    let Deploy { input, patience, run, status_check, dry_run, force_conflicts, replace_jobs, .. } = deploy;
    let options = Options { run: run.clone(), force_conflicts, replace_jobs, dry_run, validate: deploy.validate };
    session.run_id = Some(run);
    patience.settle(session, &Settings::default());
    let project = input.load(session).await?;
    patience.settle(session, &project.settings);
    let wait = status_check.or(project.settings.status_check).unwrap_or(true);

    let Plan { cluster, items, record } = validate(session, &input, project, &options).await?;
    announce(session, &cluster, &items, &options);
    if dry_run {
        return Ok(Verdict::Stable);
    }
    let mut record = record.inspect_err(|error| without_record(&cluster, error)).ok();
    let record_namespace = record.as_ref().map(|record| record.namespace.clone());
    let prune = async {
        if let Some(namespace) = &record_namespace {
            history::remove_old_records(&cluster, namespace, &options.run).await;
        }
    };
    let rollout = async {
        let applied = apply(session, &cluster, &items, &mut record, &options).await;
        let entries = entries(session, &items);
        drop(items);
        let verdict = async {
            applied.map_err(Stop::cluster_error)?;
            if wait { gate::wait(session, &cluster, patience.fail_fast).await } else { Ok(Verdict::Stable) }
        };
        join(verdict, save(&cluster, &mut record, &entries)).await.0
    };
    join(rollout, prune).await.0
}

/// Reports local faults and the server's together.
async fn validate(session: &mut Session, input: &Input, project: Project, options: &Options) -> Result<Plan, Stop> {
    let Project { manifests, rejected: mut errors, settings, .. } = project;
    let (known_bad, count) = (!errors.is_empty(), manifests.len());
    let on_server = async {
        let (cluster, namespaces) = input.connect(session, &settings).await?;
        let validated = async {
            let (mut items, unresolved) = apply::resolve(&cluster, manifests, &namespaces).await?;
            errors.extend(unresolved);
            apply::validate(&cluster, &mut items, options).await.map(|()| items)
        };
        match join(validated, Record::read(&cluster, &namespaces.default, &options.run)).await {
            (Ok(items), record) => Ok(Plan { cluster, items, record }),
            (Err(ValidateError::Invalid(invalid)), _) => Err(invalid.into()),
            (Err(ValidateError::Cluster(error)), _) => Err(error.into()),
            (Err(error @ ValidateError::Check(..)), _) => Err(Stop::cluster_error(error.to_string())),
            (Err(error), _) => Err(Stop::new(Verdict::DeadlineExceeded, error.to_string())),
        }
    };
    let patience = if known_bad { SECOND_OPINION + Duration::from_millis(10) * count as u32 } else { Duration::MAX };
    let result = timeout(patience, on_server).await.unwrap_or_else(|_| Err(Vec::new().into()));
    match result {
        Err(stop) if stop.verdict == Verdict::BadInput => errors.extend(stop.errors),
        result if errors.is_empty() => return result,
        _ => {}
    }
    session.activity = Activity::DryRun;
    errors.sort_by_key(|error: &InputError| error.origin.as_ref().map(|origin| (origin.file.clone(), origin.line)));
    Err(errors.into())
}

fn announce(session: &mut Session, cluster: &Cluster, items: &[Item], options: &Options) {
    let dry_run = options.dry_run;
    session.activity = if dry_run { Activity::DryRun } else { Activity::Applying };
    for item in items {
        let action = dry_run.then_some(item.expected);
        let member = Member {
            resource: item.resource.clone(),
            origin: Some(item.origin.clone()),
            action,
            unapplied: !dry_run,
            deferred: dry_run && item.deferred,
            applied_version: None,
        };
        session.add(Tracker::new(item.id.clone(), None, item.resource.has_status), member);
    }
    session.adopt_common_namespace();
    let namespaces: BTreeSet<_> = items.iter().filter_map(|item| item.id.namespace.as_deref()).collect();
    let (namespaces, context) = (namespaces.into_iter().map(Into::into).collect(), cluster.context().map(Into::into));
    session.console.show(Event::Applying {
        run: options.run.clone(),
        objects: items.len(),
        namespaces,
        context,
        dry_run,
    });
    for item in items.iter().filter(|_| dry_run) {
        session.console.show(Event::Applied { id: item.id.clone(), action: item.expected, dry_run });
    }
}

/// The record says what is meant to be applied before that is, so that a run which dies midway is never taken for whole.
async fn apply(
    session: &mut Session,
    cluster: &Cluster,
    items: &[Item],
    record: &mut Option<Record>,
    options: &Options,
) -> Result<(), String> {
    let is_its_home = |item: &Item| {
        item.id.is(Kind::Namespace) && record.as_ref().is_some_and(|record| record.namespace == item.id.name)
    };
    let home_comes_first = items.iter().any(is_its_home);
    let early = |item: &Item| home_comes_first && item.id.is(Kind::Namespace);
    apply::execute(cluster, items, early, options, |done| track(session, items, done)).await?;
    save(cluster, record, &entries(session, items)).await;
    session.recorded_in = record.as_ref().map(|record| record.namespace.clone());
    apply::execute(cluster, items, |item| !early(item), options, |done| track(session, items, done)).await
}

fn track(session: &mut Session, items: &[Item], Done { index, action, applied, reply }: Done) {
    let (item, member) = (&items[index], &mut session.members[index]);
    (member.action, member.unapplied) = (Some(action), false);
    member.applied_version = text(&reply, "/metadata/resourceVersion").parse().ok().filter(|_| item.id.is(Kind::Job));
    session.run.replace(index, Tracker::new(item.id.clone(), Some(applied), item.resource.has_status));
    // A Secret may hold more than its manifest does.
    session.console.hide_secrets_in([&reply].into_iter());
    session.run.observe(index, reply);
    session.console.show(Event::Applied { id: item.id.clone(), action, dry_run: false });
}

fn entries(session: &Session, items: &[Item]) -> Vec<Entry> {
    let entry = |(tracker, item): (&Tracker, &Item)| Entry {
        id: item.id.clone(),
        generate_name: item.generate_name.clone(),
        applied: tracker.applied.clone().map(|applied| Applied { outcome: tracker.outcome(), ..applied }),
    };
    session.run.trackers().iter().zip(items).map(entry).collect()
}

async fn save(cluster: &Cluster, record: &mut Option<Record>, entries: &[Entry]) {
    if let Some(open) = record
        && let Err(error) = open.merge(cluster, entries).await
    {
        without_record(cluster, &error);
        *record = None;
    }
}

fn without_record(cluster: &Cluster, error: &RecordError) {
    cluster.events().warn(format!("the run record cannot be kept, so `status --run-id` may not confirm this run (--namespace says where it goes): {error}"));
}
