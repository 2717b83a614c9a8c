//! Keeps a manifest's empty or placeholder value from replacing what a controller has filled in.
//!
//! The controller would put its value back, and until then a webhook is unreachable or a role grants nothing.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::Value;

use super::takeover;
use crate::model::{Kind, ObjectId, fields, text};

/// How the field managers of people and of deploy tools begin. What they set, a manifest may empty.
/// A product whose own controllers write under the same name, as Rancher's do, does not belong here.
const NOT_CONTROLLERS: [&str; 18] = [
    "ansible",
    "argocd-controller",
    "before-first-apply",
    "curl",
    "fleetagent",
    "headlamp",
    "helm",
    "k9s",
    "kapp",
    "kpt",
    "kubectl",
    "kustomize-controller",
    "mozilla",
    "node-fetch",
    "openapi-generator",
    "pulumi",
    "terraform",
    "werf",
];
/// How the annotations begin that ask for a `caBundle` to be injected.
const INJECTORS: [&str; 2] = ["cert-manager.io/inject-", "service.beta.openshift.io/inject-cabundle"];
/// A newline in base64, the usual stand-in where a schema demands bytes.
const BLANK_BYTES: &str = "Cg==";

/// A field that is left to the manager which filled it in.
pub struct Filled {
    path: Vec<String>,
    pub manager: String,
    /// Whether only the manager's name suggests that the manifest does not mean to empty the field.
    pub is_guess: bool,
}

impl Filled {
    fn steps(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    pub fn field(&self) -> String {
        fields::show(&self.steps())
    }

    pub fn remove_from(&self, manifest: &mut Value) {
        fields::remove(manifest, &self.steps());
    }
}

/// The manifest's placeholders that have been filled in.
pub fn find(id: &ObjectId, manifest: &Value, live: &Value) -> Vec<Filled> {
    let mut filled = Vec::new();
    for entry in takeover::lasting_entries(live) {
        let manager = text(entry, "/manager");
        fields::walk(&entry["fieldsV1"], manifest, &mut |path, asked| {
            let Some(asked) = asked.filter(|asked| is_placeholder(id, manifest, path, asked, manager)) else { return };
            let is_filled = fields::at(live, path).is_some_and(|current| current != asked && !is_empty(current));
            // If rollcheck applied the current value too, then it is the manifest that has been emptied.
            if is_filled && !fields::ours(live).is_some_and(|ours| fields::has(ours, path)) {
                let is_guess =
                    !matches!(path, ["f:rules"] | [.., "f:caBundle" | "f:tls.crt" | "f:tls.key" | "f:ca.crt"]);
                let path = path.iter().map(ToString::to_string).collect();
                filled.push(Filled { path, manager: manager.into(), is_guess });
            }
        });
    }
    filled
}

fn is_placeholder(id: &ObjectId, manifest: &Value, path: &[&str], asked: &Value, manager: &str) -> bool {
    match (id.known_kind(), path) {
        (Kind::ClusterRole, ["f:rules"]) => manifest["aggregationRule"].is_object(),
        // Here an empty value grants nothing, or selects everything, and is meant.
        (Kind::Role | Kind::RoleBinding | Kind::ClusterRoleBinding | Kind::NetworkPolicy, _) => false,
        // Whoever filled it in, since set-up Jobs do that with kubectl.
        (_, [.., "f:clientConfig" | "f:spec", "f:caBundle"]) if !id.is_custom() => {
            !holds_certificate(asked) || asks_for_injection(manifest)
        }
        (Kind::Secret, ["f:data", "f:tls.crt" | "f:tls.key" | "f:ca.crt"]) => is_empty(asked),
        _ => is_empty(asked) && is_controller(manager),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty() || text == BLANK_BYTES,
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn is_controller(manager: &str) -> bool {
    let manager = manager.to_lowercase();
    manager != "oc" && !NOT_CONTROLLERS.iter().any(|tool| manager.starts_with(tool))
}

fn holds_certificate(bundle: &Value) -> bool {
    let encoded: String = bundle.as_str().unwrap_or_default().split_whitespace().collect();
    BASE64.decode(encoded).is_ok_and(|pem| String::from_utf8_lossy(&pem).contains("BEGIN CERTIFICATE"))
}

fn asks_for_injection(manifest: &Value) -> bool {
    let mut annotations = manifest["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.any(|(key, _)| INJECTORS.iter().any(|injector| key.starts_with(injector)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Whether the manifest's value for `spec.FIELD` gives way to the one that `manager` has set.
    fn gives_way(kind: &str, field: &str, asked: Value, manager: &str) -> bool {
        let object = |value| json!({"apiVersion": "v1", "kind": kind, "metadata": {}, "spec": {field: value}});
        let (mut manifest, mut live) = (object(asked), object("filled".into()));
        let owned = json!({"f:spec": {format!("f:{field}"): {}}});
        live["metadata"]["managedFields"] = json!([{"manager": manager, "operation": "Update", "fieldsV1": owned}]);
        find(&ObjectId::of(&live), &manifest, &live).iter().for_each(|filled| filled.remove_from(&mut manifest));
        manifest["spec"].get(field).is_none()
    }

    #[test]
    fn an_empty_value_gives_way_to_a_controller_and_not_to_a_person_or_a_deploy_tool() {
        for empty in [json!(null), json!(""), json!("Cg=="), json!([]), json!({})] {
            assert!(gives_way("PersistentVolumeClaim", "volumeName", empty, "kube-controller-manager"));
        }
        for manager in ["kubectl-edit", "kubectl-client-side-apply", "helm", "Terraform", "rollcheck"] {
            assert!(!gives_way("PersistentVolumeClaim", "volumeName", json!(""), manager), "{manager}");
        }
        assert!(gives_way("PersistentVolumeClaim", "volumeName", json!(""), "argocd-server"));
        for value in [json!("other"), json!(0), json!(false)] {
            assert!(!gives_way("PersistentVolumeClaim", "volumeName", value, "kube-controller-manager"));
        }
        for kind in ["NetworkPolicy", "RoleBinding"] {
            assert!(!gives_way(kind, "subjects", json!([]), "some-controller"));
        }
    }

    #[test]
    fn a_ca_bundle_gives_way_unless_it_holds_a_certificate() {
        let bundle =
            |content: &str| gives_way("APIService", "caBundle", BASE64.encode(content).into(), "kubectl-patch");
        assert!(bundle("") && bundle("\n") && bundle("placeholder"));
        assert!(!bundle("-----BEGIN CERTIFICATE-----"));
    }
}
