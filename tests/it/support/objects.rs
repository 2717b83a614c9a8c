//! Short ways to write manifests.

use serde_json::{Value, json};

pub const IDLE: &str = "trap exit TERM; sleep 9999 & wait";
pub const CRASH: &str = "echo fatal: no such table orders; exit 7";
pub const GATE: &str = "until [ -e /tmp/gate ]; do sleep 0.3; done";

pub trait With {
    /// Sets the value at a JSON pointer, creating maps on the way.
    fn with(self, pointer: &str, value: impl Into<Value>) -> Self;
}

impl With for Value {
    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        let step = |place, step: &str| match step.parse::<usize>() {
            Ok(index) => std::ops::IndexMut::index_mut(place, index),
            Err(_) => std::ops::IndexMut::index_mut(place, step.replace("~1", "/")),
        };
        *pointer.split('/').skip(1).fold(&mut self, step) = value.into();
        self
    }
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn container(script: &str) -> Value {
    json!({"name": "app", "image": "busybox:1.36", "command": ["sh", "-c", script]})
}

/// Runs `first`, then serves HTTP behind a readiness probe.
pub fn server(first: &str) -> Value {
    container(&format!("{first}; echo ok >/tmp/index.html; httpd -p 8080 -h /tmp; {IDLE}"))
        .with("/readinessProbe", json!({"httpGet": {"path": "/", "port": 8080}, "periodSeconds": 1}))
}

/// A server that starts serving when the test calls `Sandbox::open_gate`.
pub fn gated() -> Value {
    server(GATE)
}

/// A server that exits with 1 unless the Service `db` answers.
pub fn needs_database() -> Value {
    server("timeout 2 wget -qO- http://$DB_SERVICE_HOST:8080/ || { echo cannot reach db; exit 1; }")
}

fn pod_spec(container: Value) -> Value {
    json!({"terminationGracePeriodSeconds": 1, "containers": [container]})
}

pub fn workload(kind: &str, name: &str, container: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod_spec(container)});
    object("apps/v1", kind, name)
        .with("/spec", json!({"selector": {"matchLabels": {"app": name}}, "template": template}))
}

pub fn deployment(name: &str, container: Value) -> Value {
    workload("Deployment", name, container)
}

/// A Deployment that is ready without starting a pod.
pub fn idle_deployment(name: &str) -> Value {
    deployment(name, container(IDLE)).with("/spec/replicas", 0)
}

pub fn job(container: Value) -> Value {
    let template = json!({"spec": pod_spec(container).with("/restartPolicy", "Never")});
    object("batch/v1", "Job", "migrate").with("/spec", json!({"backoffLimit": 0, "template": template}))
}

pub fn pod(name: &str, container: Value) -> Value {
    object("v1", "Pod", name).with("/spec", pod_spec(container))
}

pub fn service(name: &str) -> Value {
    object("v1", "Service", name).with("/spec", json!({"selector": {"app": name}, "ports": [{"port": 8080}]}))
}

pub fn autoscaler(name: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    object("autoscaling/v2", "HorizontalPodAutoscaler", name)
        .with("/spec", json!({"scaleTargetRef": target, "maxReplicas": 9}))
}

/// A custom resource of the kind that `definition("$NS.example.com", "Gizmo", ..)` defines, with nothing to wait for.
pub fn unchecked_gizmo(name: &str) -> Value {
    object("$NS.example.com/v1", "Gizmo", name).with("/metadata/annotations/rollcheck.dev~1skip", "true")
}

pub fn config_map(name: &str) -> Value {
    object("v1", "ConfigMap", name).with("/data/mode", "a")
}

pub fn secret(string_data: Value) -> Value {
    object("v1", "Secret", "login").with("/stringData", string_data)
}

/// Defines a namespaced kind with a status, in version v1 of a group.
pub fn definition(group: &str, kind: &str, spec_schema: Value) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "properties": {"spec": spec_schema, "status": anything()}});
    let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}")).with(
        "/spec",
        json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]}),
    )
}

pub fn anything() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub fn named(name: &str, object: Value) -> Value {
    object.with("/metadata/name", name)
}

pub fn annotated(object: Value, key: &str, value: &str) -> Value {
    object.with(&format!("/metadata/annotations/{}", key.replace('/', "~1")), value)
}

pub fn in_phase(phase: &str, object: Value) -> Value {
    annotated(object, "rollcheck.dev/phase", phase)
}

pub fn helm_hook(object: Value, events: &str) -> Value {
    annotated(object, "helm.sh/hook", events)
}

/// The Job `migrate`, in the phase `before`.
pub fn migration(script: &str) -> Value {
    in_phase("before", job(container(script)))
}

/// It stays pending, and is ready all the same, once `on_demand_class` exists.
pub fn claim(name: &str, size: &str) -> Value {
    let resources = json!({"requests": {"storage": size}});
    object("v1", "PersistentVolumeClaim", name)
        .with("/spec", json!({"storageClassName": "$NS", "accessModes": ["ReadWriteOnce"], "resources": resources}))
}

pub fn on_demand_class() -> Value {
    object("storage.k8s.io/v1", "StorageClass", "$NS")
        .with("/provisioner", "example.com/none")
        .with("/volumeBindingMode", "WaitForFirstConsumer")
        .with("/allowVolumeExpansion", true)
}

/// Makes the container's variables the keys of this ConfigMap.
pub fn reading(config: &str, container: Value) -> Value {
    container.with("/envFrom", json!([{"configMapRef": {"name": config}}]))
}

/// A Job that fails at once, and with it the run.
pub fn failing_check() -> Value {
    in_phase("after", named("check", job(container(CRASH))))
}

/// The API version of admission policies, which are in beta until Kubernetes 1.30.
pub fn policy_api() -> &'static str {
    match std::env::var("CLUSTER_VERSION").as_deref() {
        Ok("1.29") => "admissionregistration.k8s.io/v1beta1",
        _ => "admissionregistration.k8s.io/v1",
    }
}
