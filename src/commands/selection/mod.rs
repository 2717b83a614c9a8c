//! Finds the objects that `status` is asked about, and tracks them.

mod runs;

use std::{collections::HashSet, sync::Arc};

pub use runs::incomplete;
use serde_json::Value;

use super::stop::Stop;
use crate::{
    cluster::Cluster,
    engine::{self, Handling, Member, Roster, search},
    model::{
        ApiKind, InputError, Manifest, NAME_RULE, ObjectId, RunId,
        app::AppName,
        is_possible_name,
        timing::{DeletePolicy, Timing},
    },
    plan::{Namespaces, later_turn},
    verdict::Policy,
};

pub enum Selection {
    Run(RunId),
    Names(Vec<String>),
    Labels(String, Reach),
    Manifests,
    App(AppName),
    Workloads(Reach),
}

/// Where a search looks.
#[derive(Clone, Copy)]
pub enum Reach {
    Namespace,
    Cluster,
}

impl Reach {
    /// Nothing stands for all.
    pub(super) fn namespace(self, namespaces: &Namespaces) -> Option<&str> {
        match self {
            Self::Namespace => Some(&namespaces.default),
            Self::Cluster => None,
        }
    }
}

pub struct Finder<'a> {
    pub cluster: &'a Cluster,
    pub roster: &'a mut Roster,
    /// Whether to wait for a deploy that has steps to come.
    pub waits: bool,
}

impl Finder<'_> {
    pub async fn by_label(&mut self, namespace: Option<&str>, selector: &str) -> Result<(), Stop> {
        let found = match search::labelled(self.cluster, namespace, selector).await {
            Err(error) if error.code() == Some(400) => return Err(Stop::bad_input(format!("--selector: {error}"))),
            found => found?,
        };
        if found.is_empty() {
            return Err(Stop::bad_input(format!(
                "nothing in {} matches {selector}, apart from what a controller owns",
                place(namespace)
            )));
        }
        self.track_labelled(found)
    }

    pub async fn all_workloads(&mut self, namespace: Option<&str>) -> Result<(), Stop> {
        let found = search::workloads(self.cluster, namespace).await?;
        if found.is_empty() {
            let place = place(namespace);
            return Err(Stop::bad_input(format!(
                "there is no workload in {place}: no Deployment, StatefulSet, DaemonSet, Job or pod; check --namespace and --context"
            )));
        }
        self.cluster.events().progress("Checking workloads only: no Service, CronJob or custom resource is judged.");
        self.roster.run.take_for_strangers();
        // One bad annotation must not hide all the others, so that is left for its tracker to report.
        for (kind, object) in found {
            self.track(Member::new(ObjectId::of(&object), kind, None, Handling::Found), object);
        }
        Ok(())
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
        found.into_iter().try_for_each(|(member, object)| self.check_and_track(member, object))
    }

    fn track_labelled(&mut self, found: Vec<(Arc<ApiKind>, Value)>) -> Result<(), Stop> {
        for (kind, object) in found {
            self.check_and_track(Member::new(ObjectId::of(&object), kind, None, Handling::Found), object)?;
        }
        Ok(())
    }

    fn check_and_track(&mut self, member: Member, object: Value) -> Result<(), Stop> {
        Policy::default().for_object(&object).map_err(|cause| Stop::bad_input(format!("{}: {cause}", member.id)))?;
        self.track(member, object);
        Ok(())
    }

    fn track(&mut self, member: Member, object: Value) {
        let id = member.id.clone();
        self.cluster.events().saw(&object);
        self.roster.enlist(member);
        let tracker = self.roster.track(&id, None);
        self.roster.run.observe(tracker, object);
    }
}

fn place(namespace: Option<&str>) -> String {
    namespace.map_or("any namespace".into(), |namespace| format!("namespace {namespace}"))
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
