//! What links need to know of an Ingress or an HTTPRoute.

use serde_json::Value;

use super::service::{Service, Target};
use crate::model::{Kind, ObjectId, items, text};

pub const ROUTES: [(&str, &str); 2] =
    [("networking.k8s.io/v1", "Ingress"), ("gateway.networking.k8s.io/v1", "HTTPRoute")];

/// AWS's load balancer controller takes a backend with this port to be an action in an annotation.
const NO_SERVICE: &str = "use-annotation";

pub struct Route {
    pub rules: Vec<Forwarding>,
    pub secrets: Vec<String>,
}

/// Sends some requests to one Service.
pub struct Forwarding {
    /// Which requests, such as `shop.example.com/api`.
    pub requests: String,
    /// All that an HTTPRoute tells them by, headers too.
    pub matches: Value,
    /// The route's own if absent.
    pub namespace: Option<String>,
    pub service: String,
    pub port: Option<Target>,
}

impl Route {
    /// Nothing for an object of another kind.
    pub fn of(id: &ObjectId, object: &Value) -> Option<Self> {
        match (id.group(), &*id.kind) {
            ("gateway.networking.k8s.io", "HTTPRoute") => Some(Self::of_http_route(object)),
            _ => id.is(Kind::Ingress).then(|| Self::of_ingress(object)),
        }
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
            (!is_action).then_some(Forwarding { requests, matches: Value::Null, namespace: None, service, port })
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
            rules.extend(items(rule, "/backendRefs").iter().filter(is_used_service).map(|backend| Forwarding {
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

impl Forwarding {
    pub fn fits(&self, service: &Service) -> bool {
        let has_port = |wanted: &Target| service.ports.iter().any(|port| wanted.is(&port.own));
        service.is_external_name || self.port.as_ref().is_none_or(has_port)
    }
}
