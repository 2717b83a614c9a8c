//! Finds the objects that `status` is asked about, and tracks them.

use std::{collections::HashSet, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::stop::Stop;
use crate::{
    cluster::Cluster,
    engine::{self, Handling, Member, Roster, search, secrets},
    history::{Entry, Record, RecordError},
    model::{
        Activity, ApiKind, InputError, Kind, Manifest, NAME_RULE, ObjectId, RunId,
        app::AppName,
        is_possible_name, run_id,
        timing::{DeletePolicy, Timing},
    },
    plan::{Namespaces, later_turn},
    verdict::Policy,
};

const BETWEEN_READS: Duration = Duration::from_secs(1);

pub enum Selection {
    Run(RunId),
    Names(Vec<String>),
    Labels(String),
    Manifests,
    App(AppName),
}

pub struct Finder<'a> {
    pub cluster: &'a Cluster,
    pub roster: &'a mut Roster,
}

impl Finder<'_> {
    /// Returns the run's record without its entries, if it has one.
    pub async fn by_run(&mut self, namespaces: &Namespaces, run: &RunId) -> Result<Option<Record>, Stop> {
        if let Some(record) = self.find_record(namespaces, run).await? {
            return self.by_record(record, run).await.map(Some);
        }
        let namespace = &namespaces.default;
        let is_found = self.by_run_label(Some(namespace), run).await?
            || !namespaces.explicit && self.by_run_label(None, run).await?;
        if !is_found {
            return Err(Stop::bad_input(format!(
                "unknown run id {run}: no run record and no labelled object in namespace {namespace}; check --namespace and --context"
            )));
        }
        Ok(None)
    }

    async fn find_record(&self, namespaces: &Namespaces, run: &RunId) -> Result<Option<Record>, Stop> {
        match Record::read(self.cluster, &namespaces.default, run).await {
            Ok(record) if record.exists() => return Ok(Some(record)),
            Ok(_) => {}
            Err(RecordError::Cluster(error)) if error.code() == Some(403) => {
                self.cluster.events().warn(format!("the run record cannot be read: {error}"));
            }
            Err(error) => return Err(error.into()),
        }
        if namespaces.explicit {
            return Ok(None);
        }
        let elsewhere = match Record::locate(self.cluster, run).await {
            Err(error) if error.code() == Some(403) => Vec::new(),
            located => located?,
        };
        match &elsewhere[..] {
            [] => Ok(None),
            [namespace] => Ok(Some(Record::read(self.cluster, namespace, run).await?).filter(Record::exists)),
            _ => Err(Stop::bad_input(format!(
                "run {run} exists in the namespaces {}; choose one with --namespace",
                elsewhere.join(", ")
            ))),
        }
    }

    /// Reads the record again and again, until its deploy has applied the last step or has stopped short of that.
    async fn follow_steps(&self, mut record: Record, run: &RunId) -> Result<Record, Stop> {
        let mut announced = None;
        let to_come = |record: &Record, now| {
            let step = record.next_step(now).map(|number| format!("step {number}"));
            step.or_else(|| record.is_helm_working(now).then(|| "its releases".into()))
        };
        while let Some(next) = to_come(&record, self.cluster.now())
            && Instant::now() + BETWEEN_READS < self.cluster.deadline
        {
            if announced.replace(next.clone()).as_ref() != Some(&next) {
                self.cluster.events().progress(format!("Waiting for the deploy of run {run} to apply {next}..."));
            }
            sleep(BETWEEN_READS).await;
            record = Record::read(self.cluster, &record.namespace, run).await?;
        }
        Ok(record)
    }

    /// Returns the record as it was last read, without its entries.
    pub async fn by_record(&mut self, record: Record, run: &RunId) -> Result<Record, Stop> {
        let mut record = self.follow_steps(record, run).await?;
        let (entries, notes) = (std::mem::take(&mut record.entries), &record.notes);
        if notes.rolled_back {
            return Err(Stop::failed(format!(
                "run {run} has failed, and its deploy began a rollback, whose outcome is in that deploy's report"
            )));
        }
        self.roster.lacks_objects = notes.underway.is_some();
        // The steps before those that were withheld have a verdict of their own.
        let can_be_judged = entries.iter().all(|entry| entry.applied.is_some() || entry.step.is_some())
            && entries.iter().any(|entry| entry.applied.is_some());
        self.cluster.discover(entries.iter().map(|entry| &*entry.id.api_version)).await?;
        let catalog = self.cluster.catalog();
        let (mut served, mut missing) = (Vec::new(), HashSet::new());
        for Entry { id, applied, .. } in entries {
            // A kind that is no longer served has taken its objects with it.
            let kind = catalog.find(&id.api_version, &id.kind);
            let handling = if applied.is_some() {
                Handling::Found
            } else if can_be_judged {
                Handling::Withheld
            } else {
                Handling::Unapplied
            };
            self.roster.enlist(Member::new(id.clone(), kind.clone().unwrap_or_default(), None, handling));
            if applied.is_none() {
                if can_be_judged && id.is(Kind::Secret) {
                    // It is one of the run's objects, so no output may show the values that it has now.
                    secrets::read(self.cluster, &id).await?;
                }
                continue;
            }
            let tracker = self.roster.track(&id, applied);
            missing.insert(tracker);
            served.extend(kind.map(|kind| (tracker, kind, id)));
        }
        if !can_be_judged {
            return Err(incomplete(self.roster, run));
        }
        let wanted: Vec<_> = served.iter().map(|(_, kind, id)| (kind, id)).collect();
        let found = |position: usize, object: Value| {
            let (tracker, ..) = served[position];
            self.cluster.events().saw(&object);
            missing.remove(&tracker);
            self.roster.run.observe(tracker, object);
        };
        self.cluster.read_each(&wanted, found).await?;
        missing.into_iter().for_each(|tracker| self.roster.run.observe_gone(tracker, false));
        Ok(record)
    }

    /// Looks in one namespace, or in all if that is permitted. Says whether anything was found.
    async fn by_run_label(&mut self, namespace: Option<&str>, run: &RunId) -> Result<bool, Stop> {
        for label in [run_id::LABEL, run_id::SKAFFOLD_LABEL] {
            let found = match (search::labelled(self.cluster, namespace, &format!("{label}={run}")).await, namespace) {
                (Err(error), None) if error.code() == Some(403) => break,
                (Err(error), Some(namespace)) if error.code() == Some(403) => {
                    return Err(Stop::cluster_error(format!(
                        "cannot look for run {run} in namespace {namespace}, which --namespace sets: {error}"
                    )));
                }
                (found, _) => found?,
            };
            if !found.is_empty() {
                self.cluster.events().warn(format!(
                    "no record of run {run} was found, so this goes by the label {label} and cannot tell whether an object is missing"
                ));
                return self.track_labelled(found).map(|()| true);
            }
        }
        Ok(false)
    }

    pub async fn by_label(&mut self, namespace: &str, selector: &str) -> Result<(), Stop> {
        let found = match search::labelled(self.cluster, Some(namespace), selector).await {
            Err(error) if error.code() == Some(400) => return Err(Stop::bad_input(format!("--selector: {error}"))),
            found => found?,
        };
        if found.is_empty() {
            return Err(Stop::bad_input(format!(
                "nothing in namespace {namespace} matches {selector}, apart from what a controller owns"
            )));
        }
        self.track_labelled(found)
    }

    pub async fn by_name(&mut self, namespace: &str, words: &[String]) -> Result<(), Stop> {
        let mut wanted: Vec<Member> = Vec::new();
        for word in as_kind_and_name(words) {
            let parts = word.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty());
            let (kind, name) =
                parts.ok_or_else(|| Stop::bad_input(format!("{word} is not KIND/NAME, such as deployment/web")))?;
            if !is_possible_name(name) {
                return Err(Stop::bad_input(format!("{word}: a name {NAME_RULE}")));
            }
            let unknown = || Stop::bad_input(format!("{word}: the cluster has no kind called {kind}"));
            let kind = self.cluster.kind_called(kind).await?.ok_or_else(unknown)?;
            let id = kind.id(Some(namespace), name);
            if wanted.iter().all(|other| other.id != id) {
                wanted.push(Member::new(id, kind, None, Handling::Found));
            }
        }
        self.require(wanted, &HashSet::new()).await
    }

    pub async fn by_manifest(&mut self, namespaces: &Namespaces, manifests: Vec<Manifest>) -> Result<(), Stop> {
        let (mut placed, mut errors) = engine::place(self.cluster, manifests, namespaces).await?;
        for nameless in placed.iter().filter(|object| object.generate_name.is_some()) {
            let fault = "an object with generateName cannot be found by its manifest; use --run-id or -l";
            errors.push(nameless.origin.error(fault));
        }
        if !errors.is_empty() {
            return Err(errors.into());
        }
        let later_turns: Vec<_> = placed.iter().filter_map(later_turn).collect();
        let optional = placed.iter().filter(|object| may_be_absent(&object.manifest.unpack()));
        let optional: HashSet<_> = optional.chain(&later_turns).map(|object| object.id.clone()).collect();
        placed.extend(later_turns);
        // Hooks that take turns share a name.
        let mut seen = HashSet::new();
        placed.retain(|object| seen.insert(object.id.clone()));
        let members =
            placed.into_iter().map(|object| Member::new(object.id, object.kind, Some(object.origin), Handling::Found));
        self.require(members.collect(), &optional).await
    }

    /// Tracks objects that must all exist, but for those that are `optional`.
    async fn require(&mut self, members: Vec<Member>, optional: &HashSet<ObjectId>) -> Result<(), Stop> {
        let mut objects = vec![None; members.len()];
        let wanted: Vec<_> = members.iter().map(|member| (&member.kind, &member.id)).collect();
        self.cluster.read_each(&wanted, |position, object| objects[position] = Some(object)).await?;

        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for (member, object) in members.into_iter().zip(objects) {
            match object {
                Some(object) => found.push((member, object)),
                None => missing.push(member),
            }
        }
        let (absent_hooks, missing): (Vec<_>, Vec<_>) =
            missing.into_iter().partition(|member| optional.contains(&member.id) && !found.is_empty());
        if !absent_hooks.is_empty() {
            let names = absent_hooks.iter().map(|member| member.id.to_string()).collect::<Vec<_>>().join(", ");
            self.cluster
                .events()
                .warn(format!("hooks that are gone or never ran are judged only by --run-id: {names}"));
        }
        if !missing.is_empty() {
            return Err(missing.into_iter().map(does_not_exist).collect::<Vec<_>>().into());
        }
        found.into_iter().try_for_each(|(member, object)| self.track(member, object))
    }

    fn track_labelled(&mut self, found: Vec<(Arc<ApiKind>, Value)>) -> Result<(), Stop> {
        for (kind, object) in found {
            self.track(Member::new(ObjectId::of(&object), kind, None, Handling::Found), object)?;
        }
        Ok(())
    }

    fn track(&mut self, member: Member, object: Value) -> Result<(), Stop> {
        let id = member.id.clone();
        Policy::default().for_object(&object).map_err(|cause| Stop::bad_input(format!("{id}: {cause}")))?;
        self.cluster.events().saw(&object);
        self.roster.enlist(member);
        let tracker = self.roster.track(&id, None);
        self.roster.run.observe(tracker, object);
        Ok(())
    }
}

pub fn incomplete(roster: &mut Roster, run: &RunId) -> Stop {
    roster.activity = Activity::Applying;
    Stop::cluster_error(format!(
        "run {run} has not applied all its objects: its deploy failed, ran out of time, was stopped, or is still applying"
    ))
}

/// Whether a deploy may have left a hook out, or cleaned it up since.
fn may_be_absent(manifest: &Value) -> bool {
    let is_cleaned_up =
        !DeletePolicy::of(manifest).is_never() || !manifest["spec"]["ttlSecondsAfterFinished"].is_null();
    Timing::of(manifest)
        .is_some_and(|timing| timing.is_ever_deployed() && (is_cleaned_up || timing.depends_on_occasion()))
}

/// kubectl also takes `deployment web api`.
fn as_kind_and_name(words: &[String]) -> Vec<String> {
    match words {
        [kind, names @ ..] if !names.is_empty() && !words.iter().any(|word| word.contains('/')) => {
            names.iter().map(|name| format!("{kind}/{name}")).collect()
        }
        _ => words.to_vec(),
    }
}

fn does_not_exist(Member { id, origin, .. }: Member) -> InputError {
    let place = id.namespace.as_ref().map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
    InputError { origin, message: format!("{id} does not exist{place}") }
}
