//! The values that the server gives to fields which a manifest leaves out.
//!
//! Who owns a field cannot tell, since `kubectl apply` becomes the owner of every default that it causes.

use serde_json::{Value, json};

/// Maps whose keys are the user's, and only happen to be spelt like a field.
const FREE_FORM: [&str; 7] = ["labels", "annotations", "data", "binaryData", "matchLabels", "selector", "nodeSelector"];

/// Whether leaving the field out would mean the same, wherever in a built-in kind it is.
fn is_default(name: &str, value: &Value) -> bool {
    let default = match name {
        "allocateLoadBalancerNodePorts" => json!(true),
        "backoffLimit" => json!(6),
        "completionMode" => json!("NonIndexed"),
        "completions" | "parallelism" | "successThreshold" | "timeoutSeconds" => json!(1),
        "defaultMode" => json!(420),
        "dnsPolicy" => json!("ClusterFirst"),
        "failureThreshold" => json!(3),
        "imagePullPolicy" => json!("IfNotPresent"),
        "manualSelector" | "suspend" => json!(false),
        "periodSeconds" | "revisionHistoryLimit" => json!(10),
        "podReplacementPolicy" => json!("TerminatingOrFailed"),
        "progressDeadlineSeconds" => json!(600),
        "protocol" => json!("TCP"),
        "resources" | "securityContext" => json!({}),
        "schedulerName" => json!("default-scheduler"),
        "scheme" => json!("HTTP"),
        "sessionAffinity" => json!("None"),
        "terminationGracePeriodSeconds" => json!(30),
        "terminationMessagePath" => json!("/dev/termination-log"),
        "terminationMessagePolicy" => json!("File"),
        _ => return false,
    };
    *value == default
}

/// For a block that is added or removed whole.
pub fn remove_from(name: &str, value: &mut Value) {
    match value {
        Value::Object(map) if !FREE_FORM.contains(&name) => {
            map.retain(|name, value| !is_default(name, value));
            map.iter_mut().for_each(|(name, value)| remove_from(name, value));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| remove_from(name, item)),
        _ => {}
    }
}

/// Whether the server would put this field of the map `parent` back, if it were removed.
pub fn comes_back(parent: &str, name: &str, value: &Value) -> bool {
    let rolling = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}});
    let is_default_here = match (parent, name) {
        ("spec", "restartPolicy") => value == "Always",
        ("spec", "strategy") => *value == rolling,
        ("spec", "replicas") => value == 1,
        ("spec", "type") => value == "ClusterIP",
        ("spec", "internalTrafficPolicy") => value == "Cluster",
        _ => false,
    };
    is_default_here || !FREE_FORM.contains(&parent) && is_default(name, value)
}
