//! The values that the server gives to fields of built-in kinds which a manifest leaves out.
//!
//! Who owns a field cannot tell, since `kubectl apply` becomes the owner of every default that it causes.

use serde_json::{Value, json};

/// `parent` is the name of the map that has the field, or of the list that this map is in.
pub fn is_default(parent: &str, name: &str, value: &Value) -> bool {
    let is_probe = parent.ends_with("Probe");
    let is_container = matches!(parent, "containers" | "initContainers");
    let default = match (parent, name) {
        (_, "timeoutSeconds" | "successThreshold") if is_probe => json!(1),
        (_, "periodSeconds") if is_probe => json!(10),
        (_, "failureThreshold") if is_probe => json!(3),
        (_, "imagePullPolicy") if is_container => json!("IfNotPresent"),
        (_, "resources") if is_container => json!({}),
        (_, "terminationMessagePath") if is_container => json!("/dev/termination-log"),
        (_, "terminationMessagePolicy") if is_container => json!("File"),
        ("configMap" | "secret" | "projected" | "downwardAPI", "defaultMode") => json!(420),
        ("fieldRef" | "volumeClaimTemplates", "apiVersion") => json!("v1"),
        ("httpGet", "scheme") => json!("HTTP"),
        ("ports", "protocol") => json!("TCP"),
        ("volumeClaimTemplates", "kind") => json!("PersistentVolumeClaim"),
        ("volumeClaimTemplates", "status") => json!({"phase": "Pending"}),
        ("spec", _) => return is_default_in_spec(name, value),
        _ => return false,
    };
    *value == default
}

fn is_default_in_spec(name: &str, value: &Value) -> bool {
    let rolling = |settings: Value| json!({"type": "RollingUpdate", "rollingUpdate": settings});
    let default = match name {
        "allocateLoadBalancerNodePorts" => json!(true),
        "backoffLimit" => json!(6),
        "completionMode" => json!("NonIndexed"),
        "completions" | "parallelism" | "replicas" | "failedJobsHistoryLimit" => json!(1),
        "concurrencyPolicy" => json!("Allow"),
        "dnsPolicy" => json!("ClusterFirst"),
        "internalTrafficPolicy" | "externalTrafficPolicy" => json!("Cluster"),
        "manualSelector" | "suspend" => json!(false),
        "persistentVolumeClaimRetentionPolicy" => json!({"whenDeleted": "Retain", "whenScaled": "Retain"}),
        "podManagementPolicy" => json!("OrderedReady"),
        "podReplacementPolicy" => json!("TerminatingOrFailed"),
        "progressDeadlineSeconds" => json!(600),
        "restartPolicy" => json!("Always"),
        "revisionHistoryLimit" => json!(10),
        "schedulerName" => json!("default-scheduler"),
        "securityContext" => json!({}),
        "sessionAffinity" => json!("None"),
        "strategy" => rolling(json!({"maxSurge": "25%", "maxUnavailable": "25%"})),
        "successfulJobsHistoryLimit" => json!(3),
        "terminationGracePeriodSeconds" => json!(30),
        "type" => json!("ClusterIP"),
        "updateStrategy" if value["rollingUpdate"].get("partition").is_some() => rolling(json!({"partition": 0})),
        "updateStrategy" => rolling(json!({"maxSurge": 0, "maxUnavailable": 1})),
        "volumeMode" => json!("Filesystem"),
        _ => return false,
    };
    *value == default
}

/// The value of the field `name`, or an item of it, without any default at any depth.
pub fn without(name: &str, value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            let written = map.iter().filter(|(member, value)| !is_default(name, member, value));
            written.map(|(member, value)| (member.clone(), without(member, value))).collect()
        }
        Value::Array(items) => items.iter().map(|item| without(name, item)).collect(),
        _ => value.clone(),
    }
}
