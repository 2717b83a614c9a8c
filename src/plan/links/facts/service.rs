//! What links need to know of a Service.

use serde_json::Value;

use super::workload::{Port, Surface};
use crate::model::{Labels, items, labels};

#[derive(PartialEq)]
pub struct Service {
    /// Empty if it has none, or if it is only another name for a host.
    pub selector: Labels,
    pub ports: Vec<ServicePort>,
    pub is_external_name: bool,
    pub is_headless: bool,
}

#[derive(PartialEq)]
pub struct ServicePort {
    pub own: Port,
    pub target: Target,
}

/// How a port is referred to.
#[derive(Clone, PartialEq)]
pub enum Target {
    Name(String),
    Number(i64),
}

impl Target {
    /// Nothing if the value is neither a name nor a number.
    pub fn read(value: &Value) -> Option<Self> {
        let name = value.as_str().filter(|name| !name.is_empty()).map(|name| Self::Name(name.into()));
        name.or(value.as_i64().filter(|number| *number != 0).map(Self::Number))
    }

    pub fn is(&self, port: &Port) -> bool {
        match self {
            Self::Name(name) => port.name.as_ref() == Some(name),
            Self::Number(number) => port.number == *number,
        }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Name(name) => write!(f, "the port named {name}"),
            Self::Number(number) => write!(f, "port {number}"),
        }
    }
}

impl Service {
    pub fn read(service: &Value) -> Self {
        let is_external_name = service["spec"]["type"] == "ExternalName";
        let read_port = |port: &Value| {
            let own = Port::read(port, "port")?;
            Some(ServicePort { target: Target::read(&port["targetPort"]).unwrap_or(Target::Number(own.number)), own })
        };
        Self {
            selector: if is_external_name { Labels::new() } else { labels::read(&service["spec"]["selector"]) },
            ports: items(service, "/spec/ports").iter().filter_map(read_port).collect(),
            is_external_name,
            is_headless: service["spec"]["clusterIP"] == "None",
        }
    }
}

impl ServicePort {
    pub fn is_named(&self) -> bool {
        matches!(self.target, Target::Name(_))
    }

    /// Only a name has to agree in its protocol: a number need not be declared at all.
    pub fn is_among<'a>(&self, mut ports: impl Iterator<Item = &'a Port>) -> bool {
        ports.any(|port| self.target.is(port) && (!self.is_named() || port.protocol == self.own.protocol))
    }

    pub fn is_in(&self, pods: &[&Surface]) -> bool {
        self.is_among(pods.iter().flat_map(|pod| &pod.ports))
    }
}
