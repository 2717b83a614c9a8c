//! What links need to know of a pod template, and of a live pod.

use serde_json::Value;

use crate::model::{
    Kind, Labels, ObjectId, Pods, has_condition, is_terminating, items, labels, pod, template_fingerprint, text,
    uses::{self, Use},
};

/// The kinds of workload that are looked for outside the run.
pub const LASTING: [(&str, &str); 3] =
    [("apps/v1", "Deployment"), ("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet")];

/// What a Service sees of a pod.
#[derive(Clone, PartialEq)]
pub struct Surface {
    pub labels: Labels,
    /// Those that its containers declare, and those that their probes use.
    pub ports: Vec<Port>,
}

#[derive(Clone, PartialEq)]
pub struct Port {
    pub name: Option<String>,
    pub number: i64,
    pub protocol: String,
}

pub struct Workload {
    pub pods: Pods,
    pub surface: Surface,
    pub uses: Vec<Use>,
    /// The other objects that its pods name.
    pub account: Option<String>,
    pub claims: Vec<String>,
    pub pull_secrets: Vec<String>,
    /// The start of the name of each claim that it creates itself.
    pub claim_prefixes: Vec<String>,
    /// Each container that keeps running, with the resources that it requests.
    pub requests: Vec<(String, Vec<String>)>,
    pub replicas: Option<i64>,
    /// Whether it is at zero replicas, or suspended.
    pub is_idle: bool,
    pub fingerprint: String,
    pub pod_annotations: Labels,
}

pub struct LivePod {
    pub surface: Surface,
    /// The workload that it belongs to.
    pub workload: Option<ObjectId>,
    pub is_ready: bool,
}

impl Surface {
    fn read(pod: &Value) -> Self {
        let mut ports = Vec::new();
        for container in uses::containers(&pod["spec"]) {
            ports.extend(items(container, "/ports").iter().filter_map(|port| Port::read(port, "containerPort")));
            for probe in ["readinessProbe", "livenessProbe", "startupProbe"] {
                let handlers = ["httpGet", "tcpSocket", "grpc"].map(|handler| &container[probe][handler]);
                ports.extend(handlers.into_iter().filter_map(|handler| Port::read(handler, "port")));
            }
        }
        Self { labels: labels::read(&pod["metadata"]["labels"]), ports }
    }
}

impl Port {
    /// `field` holds its number.
    pub fn read(port: &Value, field: &str) -> Option<Self> {
        let name = port["name"].as_str().filter(|name| !name.is_empty()).map(Into::into);
        Some(Self { name, number: port[field].as_i64()?, protocol: port["protocol"].as_str().unwrap_or("TCP").into() })
    }

    /// `http (8080)`, or the number alone.
    pub fn show(&self) -> String {
        let protocol = if self.protocol == "TCP" { String::new() } else { format!("/{}", self.protocol) };
        match &self.name {
            Some(name) => format!("{name} ({}{protocol})", self.number),
            None => format!("{}{protocol}", self.number),
        }
    }
}

impl Workload {
    pub fn read(kind: Kind, object: &Value) -> Self {
        let template = object.pointer(kind.likely_template()).unwrap_or(&Value::Null);
        let (spec, pod) = (&object["spec"], &template["spec"]);
        let names = |list: &[Value], pointer| {
            list.iter().map(|item| text(item, pointer).to_owned()).filter(|name| !name.is_empty()).collect::<Vec<_>>()
        };

        // A StatefulSet puts its own claim in the place of a volume with the name of one of its templates.
        let claim_templates = names(items(spec, "/volumeClaimTemplates"), "/metadata/name");
        let mut volumes = items(pod, "/volumes").to_vec();
        volumes.retain(|volume| !claim_templates.iter().any(|name| volume["name"] == *name));
        Self {
            pods: match kind {
                _ if holds_pods_back(object) => Pods::Kept,
                Kind::Custom => Pods::Rolled,
                _ => kind.facts().pods,
            },
            surface: Surface::read(template),
            uses: uses::of_pod(pod),
            account: uses::account(pod).map(Into::into),
            claims: names(&volumes, "/persistentVolumeClaim/claimName"),
            pull_secrets: names(items(pod, "/imagePullSecrets"), "/name"),
            claim_prefixes: (claim_templates.iter())
                .map(|name| format!("{name}-{}-", text(object, "/metadata/name")))
                .collect(),
            requests: requests_of(pod),
            replicas: spec["replicas"].as_i64(),
            is_idle: spec["replicas"] == 0 || pod::is_suspended(object),
            fingerprint: template_fingerprint(object),
            pod_annotations: labels::read(&template["metadata"]["annotations"]),
        }
    }
}

/// Whether a new template would replace none of its pods.
fn holds_pods_back(workload: &Value) -> bool {
    let held = pod::held_back(workload);
    held > 0 && held >= workload["spec"]["replicas"].as_i64().unwrap_or(1)
}

/// A limit stands in for a missing request, and the pod's own resources for those of its containers.
fn requests_of(pod: &Value) -> Vec<(String, Vec<String>)> {
    let sidecars = items(pod, "/initContainers").iter().filter(|container| container["restartPolicy"] == "Always");
    let requests = |container: &Value| {
        let maps =
            [container, pod].into_iter().flat_map(|of| [&of["resources"]["requests"], &of["resources"]["limits"]]);
        let resources = maps.filter_map(Value::as_object).flat_map(|map| map.keys().cloned());
        (text(container, "/name").into(), resources.collect())
    };
    items(pod, "/containers").iter().chain(sidecars).map(requests).collect()
}

impl LivePod {
    /// Nothing if it has ended or is being deleted.
    pub fn read(pod: &Value) -> Option<Self> {
        if pod::has_ended(pod) || is_terminating(pod) {
            return None;
        }
        let surface = Surface::read(pod);
        Some(Self { workload: pod::workload_of(pod), surface, is_ready: has_condition(pod, "Ready") })
    }
}
