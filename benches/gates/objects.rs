//! The manifests that are played.

use serde_json::{Value, json};

const SERVE: &str = "echo ok >/tmp/index.html; httpd -p 8080 -h /tmp; trap exit TERM; sleep 9999 & wait";

fn pod_spec() -> Value {
    let probe = json!({"httpGet": {"path": "/", "port": 8080}, "periodSeconds": 1, "initialDelaySeconds": 1});
    json!({"containers": [{"name": "app", "image": "busybox:1.36", "command": ["sh", "-c", SERVE], "readinessProbe": probe}]})
}

pub fn deployment(name: &str, replicas: usize) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod_spec()});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

/// A Deployment whose pods no kubelet touches, so that the benchmark decides when they are ready.
pub fn unscheduled(name: &str, replicas: usize) -> Value {
    let mut deployment = deployment(name, replicas);
    deployment["spec"]["template"]["spec"]["schedulerName"] = json!("none");
    deployment
}

pub fn app(name: &str) -> [Value; 3] {
    let headless = json!({"clusterIP": "None", "selector": {"app": name}, "ports": [{"port": 8080}]});
    [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"mode": "a"}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": headless}),
        deployment(name, 0),
    ]
}

/// A pod that is never scheduled, and a warning about it.
pub fn bystander(number: usize) -> [Value; 2] {
    let metadata = json!({"name": format!("other-{number}"), "labels": {"app": "other"}});
    let mut spec = pod_spec();
    spec["schedulerName"] = json!("none");
    let subject = json!({"kind": "Pod", "name": metadata["name"], "uid": metadata["name"], "namespace": "$NS"});
    [
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
        json!({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": subject,
               "type": "Warning", "reason": "Unhealthy", "message": "Readiness probe failed: connection refused"}),
    ]
}

pub fn ready_status() -> Value {
    let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    let condition = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": now});
    let container = json!({"name": "app", "image": "busybox:1.36", "imageID": "busybox", "ready": true, "started": true,
                           "restartCount": 0, "state": {"running": {"startedAt": now}}});
    let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"].map(condition);
    json!({"status": {"phase": "Running", "conditions": conditions, "containerStatuses": [container]}})
}

/// The objects with a new run id, which every tool has to write.
pub fn relabelled(objects: &[Value]) -> Vec<Value> {
    let (mut objects, run) = (objects.to_vec(), uuid::Uuid::new_v4().to_string());
    objects.iter_mut().for_each(|object| object["metadata"]["labels"]["bench/run-id"] = json!(run));
    objects
}
