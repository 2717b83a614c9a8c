//! The links from an Ingress or an HTTPRoute: to Services and their ports, and to TLS Secrets.

use serde_json::Value;

use super::{
    canaries,
    fault::Fault,
    graph::{Graph, Presence, Shelf},
    nearest,
    node::{Facts, Node},
    service::{Service, Target},
};
use crate::model::{Concern, Kind, ObjectId, items, text};

pub const ROUTES: [(&str, &str); 2] =
    [("networking.k8s.io/v1", "Ingress"), ("gateway.networking.k8s.io/v1", "HTTPRoute")];
/// With one of these, cert-manager creates an Ingress's Secrets.
const ASKS_FOR_CERTIFICATE: [&str; 3] =
    ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer", "kubernetes.io/tls-acme"];
/// AWS's load balancer controller takes a backend with this port to be an action in an annotation.
const NO_SERVICE: &str = "use-annotation";

pub struct Route {
    rules: Vec<Rule>,
    secrets: Vec<String>,
}

/// Sends some requests to one Service.
struct Rule {
    /// Which requests, such as `shop.example.com/api`.
    requests: String,
    /// All that an HTTPRoute tells them by, headers too.
    matches: Value,
    /// The route's own if absent.
    namespace: Option<String>,
    service: String,
    port: Option<Target>,
}

impl Route {
    /// Nothing for an object of another kind.
    pub fn of(id: &ObjectId, object: &Value) -> Option<Self> {
        match (id.group(), &*id.kind) {
            ("gateway.networking.k8s.io", "HTTPRoute") => Some(Self::of_http_route(object)),
            _ => id.is(Kind::Ingress).then(|| Self::of_ingress(object)),
        }
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(String::as_str)
    }

    /// The namespace and the name of each backend. `namespace` is the route's own.
    pub fn services(&self, namespace: &str) -> impl Iterator<Item = (String, String)> {
        self.rules.iter().map(move |rule| (rule.namespace.as_deref().unwrap_or(namespace).into(), rule.service.clone()))
    }

    fn of_ingress(ingress: &Value) -> Self {
        let rule = |requests: String, backend: &Value| {
            let port = &backend["service"]["port"];
            let port = Target::read(&port["name"]).or(Target::read(&port["number"]));
            let service = backend["service"]["name"].as_str()?.into();
            let is_action = port == Some(Target::Name(NO_SERVICE.into()));
            (!is_action).then_some(Rule { requests, matches: Value::Null, namespace: None, service, port })
        };
        let mut rules = Vec::from_iter(rule("other requests".into(), &ingress["spec"]["defaultBackend"]));
        for host in items(ingress, "/spec/rules") {
            for path in items(host, "/http/paths") {
                let requests = format!("{}{}", text(host, "/host"), path["path"].as_str().unwrap_or("/"));
                rules.extend(rule(requests, &path["backend"]));
            }
        }
        let secrets = items(ingress, "/spec/tls").iter().map(|tls| text(tls, "/secretName"));
        Self { rules, secrets: secrets.filter(|name| !name.is_empty()).map(Into::into).collect() }
    }

    fn of_http_route(route: &Value) -> Self {
        let is_used_service = |backend: &&Value| {
            let is_service = text(backend, "/group").is_empty() && matches!(text(backend, "/kind"), "" | "Service");
            is_service && backend["weight"] != 0
        };
        let mut rules = Vec::new();
        for rule in items(route, "/spec/rules") {
            let requests = rule["matches"][0]["path"]["value"].as_str().unwrap_or("/");
            rules.extend(items(rule, "/backendRefs").iter().filter(is_used_service).map(|backend| Rule {
                requests: requests.into(),
                matches: rule["matches"].clone(),
                namespace: backend["namespace"].as_str().map(Into::into),
                service: text(backend, "/name").into(),
                port: Target::read(&backend["port"]),
            }));
        }
        Self { rules, secrets: Vec::new() }
    }
}

impl Rule {
    fn shelf(&self, route: &Node) -> Shelf {
        Shelf::core(self.namespace.as_deref().unwrap_or(route.namespace()), Kind::Service)
    }

    fn fits(&self, service: &Service) -> bool {
        let has_port = |wanted: &Target| service.ports.iter().any(|port| wanted.is(&port.own));
        service.is_external_name || self.port.as_ref().is_none_or(has_port)
    }
}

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
        if !own.is_empty() && !graph.is_steered(node) {
            faults.extend(own);
        }
    }
    faults
}

fn check_rule<'a>(graph: &'a Graph, route: &'a Node, rule: &Rule) -> Option<Fault<'a>> {
    let shelf = rule.shelf(route);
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

fn is_expected(graph: &Graph, shelf: &Shelf, name: &str) -> bool {
    graph.expects(&shelf.namespace, Kind::Service, name) || canaries::steers(graph, &shelf.namespace, name)
}

/// Whether all the rules for the same requests lead to a Service's port before the run.
fn is_served_now(graph: &Graph, route: &Node, new: &Rule) -> bool {
    let rules = route.was(Facts::route).into_iter().flat_map(|route| &route.rules);
    let rules: Vec<_> = rules.filter(|rule| rule.requests == new.requests && rule.matches == new.matches).collect();
    let works = |rule: &&Rule| match graph.find(&rule.shelf(route), &rule.service) {
        Presence::Found(node) => node.was(Facts::service).is_some_and(|service| rule.fits(service)),
        Presence::Missing | Presence::Unknown => false,
    };
    !rules.is_empty() && rules.iter().all(works)
}

fn check_secret<'a>(graph: &'a Graph, ingress: &'a Node, name: &str) -> Option<Fault<'a>> {
    let asks_for_certificate = ASKS_FOR_CERTIFICATE.iter().any(|key| ingress.after.annotation(key).is_some());
    if asks_for_certificate || graph.expects(ingress.namespace(), Kind::Secret, name) {
        return None;
    }
    let shelf = Shelf::core(ingress.namespace(), Kind::Secret);
    let Presence::Missing = graph.find(&shelf, name) else { return None };
    let message = format!("takes its certificate from {}", nearest::missing_object(graph, &shelf, name));
    Some(Fault::new(Concern::DanglingLink, ingress, message, "create it, or correct the name"))
}
