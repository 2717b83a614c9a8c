//! Judges a custom resource by the workloads that it owns.

use super::{owned::Owned, resource::CustomResource, rule::Revisions};
use crate::verdict::{
    code::Code,
    meta::{created, label},
    needs::{Extra, ExtraFor},
    pods,
    problem::{Class, Problem},
    readiness::Readiness,
    scene::{Assessment, Scene},
    time::earliest,
    world::Related,
};

const ANY_KIND: &[Related] =
    &[Related::Deployment, Related::StatefulSet, Related::DaemonSet, Related::ReplicaSet, Related::Pod];

/// What the workloads of a custom resource show.
#[derive(Default)]
pub struct Workloads {
    /// Whether it owns any, whether or not the run answers for them.
    pub exist: bool,
    /// Whether the run answers for any.
    pub are_judged: bool,
    pub have_pods: bool,
    /// What they leave to wait for.
    pub awaited: Option<String>,
}

/// The watches that show what a resource owns. One without a namespace can own workloads in any, and their pods are
/// watched only where it does.
pub fn watches(namespace: Option<&String>, revisions: Option<&Revisions>) -> Vec<Extra> {
    let is_worth_it = |kind: &&Related| namespace.is_some() || !matches!(kind, Related::ReplicaSet | Related::Pod);
    let kinds = revisions.map_or(ANY_KIND, |revisions| revisions.kinds).iter().filter(is_worth_it);
    kinds.map(|kind| watch(*kind, namespace, revisions.map_or("", |revisions| revisions.label))).collect()
}

fn watch(kind: Related, namespace: Option<&String>, labels: &str) -> Extra {
    Extra { kind, namespace: namespace.cloned(), labels: labels.into(), purpose: ExtraFor::OwnedWorkloads }
}

/// Reports the problems of the workloads that the run answers for, and warns of the others'.
pub fn inspect(scene: &mut Scene, resource: &CustomResource, revisions: Option<&Revisions>) -> Workloads {
    let (world, mut workloads) = (scene.world, Workloads::default());
    if world.unsearched.contains(&Related::Pod) || world.unsearched.contains(&Related::ReplicaSet) {
        return workloads;
    }
    if revisions.is_none() {
        let questions = world.owners.questions(scene.id.namespace.as_ref());
        workloads.awaited = (!questions.is_empty()).then(|| "looking for the workloads that it owns".into());
        scene.found.questions.extend(questions);
    }
    let current = revisions.map(|revisions| (revisions.label, (revisions.current)(scene, resource)));
    // A resource that names its revision answers for that, unless the run is to replace it.
    let is_revision_kept = current.is_some() && !scene.applied.is_some_and(|applied| applied.new_template);

    let all = Owned::below(world, resource.meta.uid.as_deref().unwrap_or_default());
    all.iter().for_each(|owned| owned.note_earlier_probes(scene));
    for owned in all {
        workloads.exist = true;
        watch_pods_of(scene, owned);
        let is_current = |(key, revision): &(&str, Option<String>)| {
            revision.is_some() && label(owned.meta(), key) == revision.as_deref()
        };
        if !current.as_ref().is_none_or(is_current) {
            continue;
        }
        let (readiness, found) = owned.judge(scene);
        workloads.have_pods |= owned.pods(world).into_iter().any(pods::is_active);
        if is_revision_kept || is_touched(scene, owned) {
            workloads.are_judged = true;
            let awaited = awaited_of(scene, owned, readiness, &found);
            workloads.awaited = workloads.awaited.or(awaited);
            adopt(scene, owned, found, revisions.is_none());
        } else {
            warn_if_broken(scene, owned, &found);
        }
    }
    workloads
}

fn watch_pods_of(scene: &mut Scene, owned: Owned) {
    if scene.id.namespace.is_none() {
        let kinds = [Related::ReplicaSet, Related::Pod];
        scene.found.extras.extend(kinds.map(|kind| watch(kind, owned.meta().namespace.as_ref(), "")));
    }
}

/// Whether it has a pod from after the apply, or is to get one. Without a run, all of history counts.
fn is_touched(scene: &Scene, owned: Owned) -> bool {
    if scene.applied.is_none() {
        return true;
    }
    let has_new_pod = owned.pods(scene.world).iter().any(|pod| scene.since_first_try(created(&pod.metadata)));
    let awaits_new_pod = match owned {
        Owned::Pod(pod) if pods::is_leaving(pod) => true,
        _ => owned.is_under_way() && scene.since_first_try(scene.world.owners.written_at(owned.meta())),
    };
    has_new_pod || awaits_new_pod
}

fn awaited_of(scene: &mut Scene, owned: Owned, readiness: Readiness, found: &Assessment) -> Option<String> {
    let id = owned.id();
    let Readiness::Pending(what) = readiness else {
        // Under `OnDelete` or a partition it is the operator that replaces the pods, which it may also put off.
        let last_step = scene.world.owners.written_at(owned.meta()).max(found.ready_since?);
        let awaits_operator = !matches!(owned, Owned::Pod(_)) && owned.is_under_way();
        let is_put_off = !awaits_operator || scene.has_lasted(scene.latest(last_step), scene.policy.grace);
        return (!is_put_off).then(|| format!("waiting for its operator to update the pods of {id}"));
    };
    (!is_meant_to_be_unready(scene, owned, found)).then(|| format!("{id}: {what}"))
}

/// `ready-when` is the way to say that some pods never become ready, as a standby's or a sealed vault's. They still get
/// the grace period in which to crash.
fn is_meant_to_be_unready(scene: &mut Scene, owned: Owned, found: &Assessment) -> bool {
    let is_only_unready = found.problems.first().is_some_and(|problem| problem.code == Code::ReadinessProbeFailed);
    let newest = owned.pods(scene.world).iter().map(|pod| created(&pod.metadata)).max();
    let Some(newest) = newest.filter(|_| is_only_unready && scene.policy.ready_when.is_some()) else { return false };
    let is_excused = scene.has_lasted(scene.latest(newest), scene.policy.grace);
    if is_excused {
        scene.note(format!("{} has pods that are not ready, which rollcheck.dev/ready-when excuses", owned.id()));
    }
    is_excused
}

/// Makes what was found of a workload the resource's own.
fn adopt(scene: &mut Scene, owned: Owned, found: Assessment, names_it: bool) {
    let (id, own) = (owned.id(), &mut scene.found);
    let is_failing = found.problems.iter().any(|problem| problem.class != Class::Waiting);
    if !is_failing {
        // One of its workloads may be the database of another.
        own.suppliers.extend(owned.pods(scene.world).into_iter().filter_map(|pod| pods::as_supplier(pod, scene.now)));
    }
    let place = if names_it { format!("in {id}, ") } else { String::new() };
    // An operator that pauses a Deployment also resumes it.
    let problems = found.problems.into_iter().filter(|problem| problem.code != Code::Paused);
    own.problems.extend(problems.map(|problem| Problem { message: format!("{place}{}", problem.message), ..problem }));
    own.notes.extend(found.notes.into_iter().map(|note| format!("{id}: {note}")));
    if let Some((ready, desired)) = found.replicas {
        let (all_ready, all_desired) = own.replicas.unwrap_or_default();
        own.replicas = Some((all_ready + ready, all_desired + desired));
    }
    own.terminating += found.terminating;
    own.ready_since = own.ready_since.max(found.ready_since);
    own.wake_at = earliest(own.wake_at, found.wake_at);
    own.needs_nodes |= found.needs_nodes;
    own.extras.extend(found.needs_revisions.then(|| watch(Related::ControllerRevision, id.namespace.as_ref(), "")));
    own.extras.extend(found.extras);
    own.questions.extend(found.questions);
    own.just_proved.extend(found.just_proved);
    own.suppliers.extend(found.suppliers);
}

fn warn_if_broken(scene: &mut Scene, owned: Owned, found: &Assessment) {
    let cause = found.problems.iter().find(|problem| !problem.is_routine()).map(Problem::unquoted);
    let shortfall = found.replicas.filter(|(ready, desired)| ready < desired);
    if let Some(what) = cause.or(shortfall.map(|(ready, desired)| format!("{ready}/{desired} replicas ready"))) {
        scene.note(format!("{} was not working before this run, which did not touch it: {what}", owned.id()));
    }
}
