//! The links from an Ingress or an HTTPRoute: to Services and their ports, and to TLS Secrets.

use super::{
    canaries,
    facts::{Facts, Forwarding, ROUTES, Service},
    fault::Fault,
    graph::{Graph, Presence},
    lookup::Shelf,
    nearest,
    node::Node,
};
use crate::model::{Concern, Kind};

/// With one of these, cert-manager creates an Ingress's Secrets.
const ASKS_FOR_CERTIFICATE: [&str; 3] =
    ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer", "kubernetes.io/tls-acme"];

pub fn faults(graph: &Graph) -> Vec<Fault<'_>> {
    for (node, after) in graph.each(Facts::service) {
        let keeps =
            |before: &Service| before.ports.iter().all(|old| after.ports.iter().any(|port| port.own == old.own));
        if !node.was(Facts::service).is_none_or(keeps) {
            for kind in ROUTES {
                graph.ask_for_all(&Shelf::new(node.namespace(), kind));
            }
        }
    }
    let mut faults = Vec::new();
    for (node, route) in graph.each(Facts::route) {
        let mut own: Vec<_> = route.rules.iter().filter_map(|rule| check_rule(graph, node, rule)).collect();
        if node.changes {
            own.extend(route.secrets.iter().filter_map(|name| check_secret(graph, node, name)));
        }
        if !own.is_empty() && !canaries::is_steered(graph, node) {
            faults.extend(own);
        }
    }
    faults
}

fn check_rule<'a>(graph: &'a Graph, route: &'a Node, rule: &Forwarding) -> Option<Fault<'a>> {
    let shelf = services_for(rule, route);
    if !route.changes && !graph.known(&shelf, &rule.service).is_some_and(|service| service.changes) {
        return None;
    }
    let (service, backend) = match graph.find(&shelf, &rule.service) {
        Presence::Unknown => return None,
        Presence::Missing if is_expected(graph, &shelf, &rule.service) => return None,
        Presence::Missing => (None, nearest::missing_object(graph, &shelf, &rule.service)),
        Presence::Found(node) => {
            let service = node.will_be(Facts::service).filter(|service| !rule.fits(service))?;
            if canaries::steers(graph, &shelf.namespace, &rule.service) {
                return None;
            }
            let has: Vec<_> = service.ports.iter().map(|port| port.own.show()).collect();
            let has = if has.is_empty() { "no ports".into() } else { has.join(", ") };
            (Some(node), format!("{} of {}, which has {has}", rule.port.as_ref()?, node.id))
        }
    };
    let (concern, outcome) = match is_served_now(graph, route, rule) {
        true => (Concern::BrokenLink, "; that route works now"),
        false => (Concern::DanglingLink, ""),
    };
    let message = format!("sends {} to {backend}{outcome}", rule.requests);
    Some(Fault::new(concern, route, message, "correct the backend, or the Service").to(service))
}

fn services_for(rule: &Forwarding, route: &Node) -> Shelf {
    Shelf::core(rule.namespace.as_deref().unwrap_or(route.namespace()), Kind::Service)
}

fn is_expected(graph: &Graph, shelf: &Shelf, name: &str) -> bool {
    graph.operators.may_create(&shelf.namespace, Kind::Service, name) || canaries::steers(graph, &shelf.namespace, name)
}

/// Whether all the rules for the same requests lead to a Service's port before the run.
fn is_served_now(graph: &Graph, route: &Node, new: &Forwarding) -> bool {
    let rules = route.was(Facts::route).into_iter().flat_map(|route| &route.rules);
    let rules: Vec<_> = rules.filter(|rule| rule.requests == new.requests && rule.matches == new.matches).collect();
    let works = |rule: &&Forwarding| match graph.find(&services_for(rule, route), &rule.service) {
        Presence::Found(node) => node.was(Facts::service).is_some_and(|service| rule.fits(service)),
        Presence::Missing | Presence::Unknown => false,
    };
    !rules.is_empty() && rules.iter().all(works)
}

fn check_secret<'a>(graph: &'a Graph, ingress: &'a Node, name: &str) -> Option<Fault<'a>> {
    let asks_for_certificate = ASKS_FOR_CERTIFICATE.iter().any(|key| ingress.after.annotation(key).is_some());
    if asks_for_certificate || graph.operators.may_create(ingress.namespace(), Kind::Secret, name) {
        return None;
    }
    let shelf = Shelf::core(ingress.namespace(), Kind::Secret);
    let Presence::Missing = graph.find(&shelf, name) else { return None };
    let message = format!("takes its certificate from {}", nearest::missing_object(graph, &shelf, name));
    Some(Fault::new(Concern::DanglingLink, ingress, message, "create it, or correct the name"))
}
