//! The links from a Service: to pods by its selector, and to their ports.

use std::collections::{BTreeSet, HashMap};

use super::{
    backends::{self, Backend},
    canaries,
    facts::{Facts, Port, Service, ServicePort, Surface, Target},
    fault::Fault,
    graph::Graph,
    hints,
    lookup::Shelf,
    losers::Losers,
    nearest,
    node::Node,
};
use crate::model::{Concern, Kind, Labels, Pods};

const ADDRESSES: [(&str, &str); 2] = [("v1", "Endpoints"), ("discovery.k8s.io/v1", "EndpointSlice")];
const MEND_SELECTOR: &str = "correct the selector, or the labels of the pod template";
const MEND_PORT: &str = "correct the targetPort, or the container's ports";

pub fn faults(graph: &Graph) -> Vec<Fault<'_>> {
    let losers = Losers::of(graph);
    let mut by_name = HashMap::new();
    for (node, workload) in graph.each(Facts::workload).filter(|(node, _)| node.position.is_some()) {
        // A Job or a CronJob often has the name of the app that it serves.
        if matches!(workload.pods, Pods::Rolled | Pods::Kept) || node.id.is(Kind::Pod) {
            by_name.insert((node.namespace(), &node.id.name), node);
            // With new labels or ports it may contradict a live Service of its name.
            if backends::is_resurfaced(node) {
                graph.ask_for_one(&Shelf::core(node.namespace(), Kind::Service), &node.id.name);
            }
        }
    }
    for loser in &losers.all {
        graph.ask_for_all(&Shelf::core(loser.namespace(), Kind::Service));
    }

    let mut faults = Vec::new();
    for (node, service) in graph.each(Facts::service) {
        if service.selector.is_empty() {
            faults.extend(without_selector(graph, node, service));
            continue;
        }
        let namesake = by_name.get(&(node.namespace(), &node.id.name)).copied();
        faults.extend(Selection { graph, node, service, namesake, losers: &losers }.faults());
    }
    faults
}

/// A Service that loses its selector keeps the addresses that it has, unless the run gives it others.
fn without_selector<'a>(graph: &Graph, node: &'a Node, service: &Service) -> Option<Fault<'a>> {
    let had_one = !node.was(Facts::service)?.selector.is_empty();
    let has_own_addresses =
        ADDRESSES.iter().any(|kind| graph.on(&Shelf::new(node.namespace(), *kind)).next().is_some());
    let needs_one = !service.is_external_name && !has_own_addresses;
    if !had_one || !needs_one || canaries::is_steered(graph, node) {
        return None;
    }
    let message = "loses its selector, so it will not follow its pods when they are replaced";
    Some(Fault::new(Concern::DanglingLink, node, message, "keep the selector, or add an EndpointSlice"))
}

/// A Service that has a selector.
struct Selection<'a, 'b> {
    graph: &'a Graph,
    node: &'a Node,
    /// As it will be.
    service: &'a Service,
    /// The run's workload of the same name.
    namesake: Option<&'a Node>,
    losers: &'b Losers<'a>,
}

/// What a Service leads to now.
struct Present<'a> {
    service: &'a Service,
    serving: Vec<&'a Surface>,
    templates: Vec<&'a Surface>,
}

impl<'a> Selection<'a, '_> {
    fn faults(&self) -> Vec<Fault<'a>> {
        let is_touched = self.node.changes
            || self.namesake.is_some_and(|node| node.changes)
            || self.losers.may_include_pods_of(self.node);
        if !is_touched {
            return Vec::new();
        }
        let (graph, namespace) = (self.graph, self.node.namespace());
        let backends = self.backends();
        let is_redirected = self.node.was(Facts::service).is_some_and(|before| before != self.service);
        let leads_everywhere = !backends.is_empty() && self.service.ports.iter().all(|port| port.will_be_in(&backends));
        if leads_everywhere && !is_redirected {
            return Vec::new();
        }

        // The templates do not settle it, so it takes the live pods, and the workloads that have none for now.
        graph.ask_for_workloads(namespace);
        let has_pods = graph.has_all(&backends::pods(namespace));
        if canaries::is_steered(graph, self.node) || !has_pods {
            return Vec::new();
        }
        let present = self.node.was(Facts::service).map(|service| Present {
            service,
            serving: backends::serving(graph, namespace, &service.selector),
            templates: backends::templates_before(graph, namespace, &service.selector),
        });
        if backends.is_empty() {
            return Vec::from_iter(self.without_pods(present.as_ref()));
        }
        let lost = self.service.ports.iter().filter(|port| !port.will_be_in(&backends));
        let mut faults: Vec<_> = lost.filter_map(|port| self.without_port(port, &backends, present.as_ref())).collect();
        if faults.is_empty() {
            faults.extend(present.and_then(|present| self.gap(&present, &backends)));
        }
        faults
    }

    /// A Job's pods count only for a Service that is meant for no others.
    fn backends(&self) -> Vec<Backend<'a>> {
        let mut backends = backends::after(self.graph, self.node.namespace(), &self.service.selector);
        let is_for_app = self.namesake.is_some() || self.losers.include_pods_of(self.node);
        if is_for_app || !backends.iter().all(Backend::is_task) {
            backends.retain(|backend| !backend.is_task());
        }
        backends
    }

    fn without_pods(&self, present: Option<&Present>) -> Option<Fault<'a>> {
        let (namespace, selector) = (self.node.namespace(), &self.service.selector);
        let is_serving = present.is_some_and(|present| !present.serving.is_empty());
        let contradicted = self.namesake.filter(|workload| contradicts(workload, selector));
        let has_culprit = contradicted.is_some() || self.losers.include_pods_of(self.node);
        if !has_culprit && self.graph.operators.may_create_pods(namespace, selector) {
            return is_serving.then(|| self.gap_until("an operator has started them"));
        }
        let was_linked = present.is_some_and(|present| !present.templates.is_empty());
        let concern = match contradicted {
            _ if is_serving => Concern::BrokenLink,
            Some(_) => Concern::BrokenLink,
            None if was_linked => Concern::DanglingLink,
            None if self.node.changes && !hints::may_be_labelled(self.graph, namespace, selector) => {
                Concern::DanglingLink
            }
            None => return None,
        };

        let nearest = contradicted.or_else(|| nearest::workload(self.graph, namespace, selector));
        let losers = self.losers.possibly_behind(self.node);
        let nearest = nearest.or(losers.first().copied()).or(self.namesake);
        let outcome = if is_serving { ", so it would lose its pods" } else { "" };
        let message = format!("selects {}{outcome}", nearest::mismatch(selector, nearest));
        let next_step = match concern {
            Concern::BrokenLink => MEND_SELECTOR.into(),
            _ => format!("unless its pods or their labels come later, {MEND_SELECTOR}"),
        };
        Some(Fault::new(concern, self.node, message, next_step).to(nearest).to(losers))
    }

    fn without_port(
        &self,
        port: &ServicePort,
        backends: &[Backend<'a>],
        present: Option<&Present>,
    ) -> Option<Fault<'a>> {
        let is_same_port =
            |old: &&ServicePort| (old.own.number, &old.own.protocol) == (port.own.number, &port.own.protocol);
        let old = present.and_then(|present| Some((present, present.service.ports.iter().find(is_same_port)?)));
        let is_serving = old.is_some_and(|(present, old)| {
            !present.serving.is_empty() && (!old.is_named() || old.is_in(&present.serving))
        });
        let was_linked = old.is_some_and(|(present, old)| old.is_in(&present.templates) || old.is_in(&present.serving));

        let namesake = backends.iter().find(|backend| self.namesake.is_some_and(|node| node.id == backend.node.id));
        let has_moved =
            old.is_some_and(|(present, old)| old.target == port.target && has_moved(old, present, backends));
        let stops_serving = is_serving && (port.is_named() || has_moved);
        let is_contradicted = namesake.is_some_and(|namesake| self.has_no_port_of(namesake, backends));
        let is_newly_dangling = self.node.changes && !self.is_undeclared_extra(port, backends);
        let concern = if stops_serving || is_contradicted {
            Concern::BrokenLink
        } else if was_linked || is_newly_dangling {
            Concern::DanglingLink
        } else {
            return None;
        };

        let backend = namesake.or(backends.first())?;
        let outcome =
            if concern == Concern::BrokenLink && is_serving { ", so that port would stop working" } else { "" };
        let has = show_ports(&backend.ports);
        let message =
            format!("sends port {} to {}; {} has {has}{outcome}", port.own.number, port.target, backend.node.id);
        Some(Fault::new(concern, self.node, message, MEND_PORT).to([backend.node]))
    }

    /// Whether each of its ports goes to a name that no backend has, and nothing suggests that it works all the same.
    fn has_no_port_of(&self, namesake: &Backend, backends: &[Backend]) -> bool {
        // A headless Service gives pods their names whatever its ports, and an injected proxy brings ports of its own.
        let may_work = self.service.is_headless || hints::asks_for_sidecar(namesake.node);
        !may_work && self.service.ports.iter().all(|port| port.is_named() && !port.will_be_in(backends))
    }

    /// Pods often declare their main port, and open one for metrics by their configuration alone.
    fn is_undeclared_extra(&self, port: &ServicePort, backends: &[Backend]) -> bool {
        let Target::Number(number) = port.target else { return false };
        let has_main_port = self.service.ports.iter().any(|other| other.will_be_in(backends));
        has_main_port && backends.iter().any(|backend| hints::is_configured_with(self.graph, backend.node, number))
    }

    /// The fault, if the Service serves now, and none of the pods that it moves to is ready yet.
    fn gap(&self, present: &Present, backends: &[Backend<'a>]) -> Option<Fault<'a>> {
        if present.serving.is_empty() || present.service == self.service {
            return None;
        }
        let serving = backends::serving(self.graph, self.node.namespace(), &self.service.selector);
        let was_there = |port: &ServicePort| present.service.ports.iter().any(|old| old.own.number == port.own.number);
        let is_renamed = |port: &ServicePort| port.is_named() && was_there(port) && !port.is_in(&serving);
        if !serving.is_empty() && !self.service.ports.iter().any(is_renamed) {
            return None;
        }
        let backend = backends.iter().find(|backend| !backend.is_idle).or(backends.first())?;
        let is_scaled_to_zero = backend.is_idle && present.service.selector == self.service.selector;
        let is_ready_first = !backend.is_idle && backend.node.step.is_some() && backend.node.step < self.node.step;
        if is_scaled_to_zero || is_ready_first {
            return None;
        }
        let fault = if backend.is_idle {
            let message = format!("moves to {}, which has no replicas, so it would lose its pods", backend.node.id);
            Fault::new(Concern::BrokenLink, self.node, message, "scale that up first, or correct the selector")
        } else {
            self.gap_until(&format!("those of {} are ready", backend.node.id))
        };
        Some(fault.to([backend.node]))
    }

    fn gap_until(&self, until: &str) -> Fault<'a> {
        let message = format!("moves to other pods, and has none until {until}");
        let next_step =
            "give the Service a later rollcheck.dev/wave than its pods, so that it moves once they are ready";
        Fault::new(Concern::ServiceGap, self.node, message, next_step)
    }
}

/// Whether the pods that serve declare the port, and the next ones give its name, or its lack of one, to a new number.
/// Merely leaving it out would not stop them listening there.
fn has_moved(port: &ServicePort, present: &Present, backends: &[Backend]) -> bool {
    let before = Vec::from_iter(present.serving.iter().flat_map(|pod| &pod.ports));
    let is_new = |new: &&Port| before.iter().all(|old| old.number != new.number);
    let takes_its_place = |new: &Port| before.iter().any(|old| port.target.is(old) && old.name == new.name);
    backends.iter().flat_map(|backend| backend.ports.iter().copied()).filter(is_new).any(takes_its_place)
}

/// Whether its pods will have another value for one of the selector's keys.
fn contradicts(workload: &Node, selector: &Labels) -> bool {
    let Some(workload) = workload.will_be(Facts::workload) else { return false };
    selector.iter().any(|(key, value)| workload.surface.labels.get(key).is_some_and(|own| own != value))
}

/// A probe's port is left out if it is declared too.
fn show_ports(ports: &[&Port]) -> String {
    let is_repeat = |port: &Port| {
        port.name.is_none() && ports.iter().any(|other| other.name.is_some() && other.number == port.number)
    };
    let shown: BTreeSet<_> = ports.iter().filter(|port| !is_repeat(port)).map(|port| port.show()).collect();
    if shown.is_empty() { "no ports".into() } else { Vec::from_iter(shown).join(", ") }
}
