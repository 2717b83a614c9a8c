//! Follows the Services that workloads name to what provides them: objects of the run, or pods outside it.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::{
    needs::{Extra, ExtraFor},
    pods,
    readiness::Readiness,
    supplier::{Supplier, Supply},
    ties::{self, NamedService, Provider},
    time::after,
    tracker::Tracker,
    world::{Related, World},
};
use crate::model::{ObjectId, Pods, duration, labels};

/// How long a workload without a readiness probe is taken to be starting.
const UNPROBED_START: Duration = Duration::from_secs(60);

/// Brings the ties up to date while some failure may be held. Returns the trackers that need something new.
pub fn refresh(trackers: &mut [Tracker], world: &mut World, now: Timestamp) -> BTreeSet<usize> {
    let mut in_need = BTreeSet::new();
    if !trackers.iter().any(Tracker::may_be_held) {
        return in_need;
    }
    let is_pending = |index: &usize| matches!(trackers[*index].readiness, Readiness::Pending(_));
    let pending: Vec<_> = (0..trackers.len()).filter(is_pending).collect();
    pending.iter().for_each(|&index| look_up_services(&mut trackers[index], world));
    for index in pending {
        let Found { providers, suppliers, watches, unprobed } = follow_services(trackers, index, world, now);
        let client = trackers[index].id.clone();
        for provider in unprobed {
            trackers[provider].ties.advice.get_or_insert_with(|| advice(&client));
        }
        let ties = &mut trackers[index].ties;
        if !ties.questions.is_empty() || watches != ties.watches {
            in_need.insert(index);
        }
        world.keeps_bare_pods |= !watches.is_empty();
        (ties.providers, ties.suppliers, ties.watches) = (providers, suppliers, watches);
    }
    in_need
}

fn look_up_services(tracker: &mut Tracker, world: &World) {
    if tracker.ties.named.is_some() {
        return;
    }
    let (Some(subject), Some(namespace)) = (tracker.subject(), &tracker.id.namespace) else { return };
    let Some((pod, spec)) = subject.description() else { return };
    (tracker.ties.named, tracker.ties.questions) = match ties::find_named(world, namespace, &pod, spec) {
        Ok(named) => (Some(named), Vec::new()),
        Err(questions) => (None, questions),
    };
}

#[derive(Default)]
struct Found {
    providers: Vec<Provider>,
    suppliers: Vec<Supplier>,
    watches: Vec<Extra>,
    /// The providers that are only presumed to be starting.
    unprobed: Vec<usize>,
}

fn follow_services(trackers: &[Tracker], client: usize, world: &World, now: Timestamp) -> Found {
    let (mut found, is_crashing) = (Found::default(), trackers[client].is_crashing());
    for service in trackers[client].ties.services() {
        let is_selected = |pod: &&Pod| {
            pod.metadata.namespace == service.id.namespace
                && pod.metadata.labels.as_ref().is_some_and(|own| labels::selects(&service.selector, own))
        };
        let pods: Vec<_> = world.all_pods().filter(is_selected).collect();
        let in_run = providers_in_run(trackers, service, &pods, world);
        if in_run.is_empty() && is_crashing {
            found.watches.push(watch_of(service));
            let suppliers = pods.iter().filter_map(|pod| pods::as_supplier(pod, now));
            found.suppliers.extend(suppliers.map(|pod| Supplier { title: service.id.to_string(), ..pod }));
        }
        for index in in_run.into_iter().filter(|index| *index != client) {
            let is_certain = service.is_certain && !shares_settings(&trackers[client], &trackers[index], service);
            found.providers.push(Provider { index, is_certain });
            if let Some(supplier) = as_unprobed(&trackers[index]).filter(|_| is_crashing) {
                found.unprobed.extend(supplier.is_starting(now).then_some(index));
                found.suppliers.push(supplier);
            }
        }
    }
    found
}

/// A migration often has its app's settings, which name the app. The app may still be waiting for it, and cannot show
/// that, since a Job has no Service.
fn shares_settings(client: &Tracker, provider: &Tracker, service: &NamedService) -> bool {
    client.id.known_kind().facts().pods == Pods::Once && provider.ties.services().any(|own| own.id == service.id)
}

/// Those whose pod template has the Service's labels, or that own one of its pods.
fn providers_in_run(trackers: &[Tracker], service: &NamedService, pods: &[&Pod], world: &World) -> Vec<usize> {
    let uids = pods.iter().filter_map(|pod| pod.metadata.uid.as_deref());
    let owners: HashSet<_> = uids.flat_map(|uid| world.ancestors(uid)).collect();
    let provides = |tracker: &Tracker| {
        tracker.is_behind(&service.id, &service.selector)
            || tracker.uid.as_deref().is_some_and(|uid| owners.contains(uid))
    };
    (0..trackers.len()).filter(|&index| provides(&trackers[index])).collect()
}

fn watch_of(service: &NamedService) -> Extra {
    let (namespace, labels) = (service.id.namespace.clone(), labels::show(&service.selector));
    Extra { kind: Related::Pod, namespace, labels, purpose: ExtraFor::Dependency }
}

/// Without a probe a pod is ready as soon as it runs, long before a database answers.
fn as_unprobed(provider: &Tracker) -> Option<Supplier> {
    let started = provider.found.ready_since.filter(|_| !provider.is_crashing())?;
    let is_by_run = provider.applied.as_ref().is_none_or(|applied| started >= applied.at);
    let has_no_probe = provider.subject()?.has_no_readiness_probe();
    let supply = Supply::PresumedAt(after(started, UNPROBED_START));
    (is_by_run && has_no_probe).then(|| Supplier { title: provider.id.to_string(), supply })
}

fn advice(client: &ObjectId) -> String {
    format!(
        "has no readiness probe, so it was taken to be starting for {} while {client} crashed; give it one",
        duration::show(UNPROBED_START)
    )
}

/// The objects that depend on this one, directly or not, unless it may depend on them too.
pub fn clients_of(trackers: &[Tracker], provider: usize) -> HashSet<usize> {
    if trackers[provider].ties.named.as_ref().is_some_and(|named| named.is_partial) {
        return HashSet::new();
    }
    let providers_of = |index: usize| trackers[index].ties.providers.iter();
    let its_own = reachable(provider, |from| providers_of(from).map(|provider| provider.index).collect());
    let clients = reachable(provider, |to| {
        let is_client = |from: &usize| providers_of(*from).any(|provider| provider.index == to && provider.is_certain);
        (0..trackers.len()).filter(is_client).collect()
    });
    &clients - &its_own
}

fn reachable(start: usize, next: impl Fn(usize) -> Vec<usize>) -> HashSet<usize> {
    let (mut seen, mut unvisited) = (HashSet::from([start]), vec![start]);
    while let Some(index) = unvisited.pop() {
        unvisited.extend(next(index).into_iter().filter(|other| seen.insert(*other)));
    }
    seen
}
