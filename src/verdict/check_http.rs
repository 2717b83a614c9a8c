//! The `rollcheck.dev/check-http` annotation: a request that a Service must answer once its pods are ready.

use http::uri::PathAndQuery;
use serde_json::Value;

use crate::model::{HttpTarget, Kind, Labels, ObjectId, items, labels, text};

#[derive(Clone, Debug)]
pub struct HttpCheck {
    pub target: HttpTarget,
    pub selector: Labels,
}

impl HttpCheck {
    /// The error follows the annotation's name.
    pub fn parse(value: &str, service: &Value) -> Result<Self, String> {
        let id = ObjectId::of(service);
        if !id.is(Kind::Service) || service["spec"]["type"] == "ExternalName" {
            return Err("belongs on a Service that leads to pods".into());
        }
        let (port, path) = value.split_at(
            value.find('/').ok_or("must be [PORT]/path, such as /healthz, or 80/healthz with a port of the Service")?,
        );
        // The API server would resolve such a step, and take the request for one of its own.
        let climbs =
            path.to_lowercase().replace("%2e", ".").replace("%2f", "/").split(['/', '?']).any(|step| step == "..");
        if climbs || !path.parse::<PathAndQuery>().is_ok_and(|parsed| parsed == path) {
            return Err("must have a path as in a URL, without spaces, # or ..".into());
        }

        let is_tcp = |port: &&Value| matches!(text(port, "/protocol"), "" | "TCP");
        let ports: Vec<_> = items(service, "/spec/ports").iter().filter(is_tcp).collect();
        let has_number = |own: &Value| port.parse::<i64>().is_ok_and(|number| own["port"] == number);
        let is_meant = |own: &&&Value| port.is_empty() || own["name"] == port || has_number(own);
        let Some(chosen) = ports.iter().find(is_meant) else {
            let numbers: Vec<_> = ports.iter().map(|own| own["port"].to_string()).collect();
            return Err(format!("must name one of the Service's TCP ports, which are [{}]", numbers.join(", ")));
        };
        let uses_tls =
            chosen["port"] == 443 || [&chosen["name"], &chosen["appProtocol"]].iter().any(|word| *word == "https");
        let target = HttpTarget { port: chosen["port"].as_i64().unwrap_or(0), uses_tls, path: path.into() };
        Ok(Self { target, selector: labels::read(&service["spec"]["selector"]) })
    }
}
