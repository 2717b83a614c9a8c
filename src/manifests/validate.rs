//! The checks that need no cluster. Messages name fields and never their values, which may be secret.

use serde_json::Value;

use super::{
    faults::{Faults, missing, type_of},
    repeats,
};
use crate::model::{Finding, InputError, Manifest};

/// Whether this is a Kubernetes object at all.
pub fn typed(manifest: &Manifest) -> Result<(), InputError> {
    let object = &manifest.object;
    if !object.is_object() {
        return Err(manifest.origin.error(not_a_map(object)));
    }
    let fault = match (manifest.api_version(), manifest.kind()) {
        ("", "") if file_name(manifest).contains("values") => {
            "this looks like a Helm values file, as it has no apiVersion or kind; keep it apart from the manifests"
                .into()
        }
        ("", "") => "this is not a Kubernetes object, as it has no apiVersion or kind; if it is a values file or \
                     other configuration, keep it apart from the manifests"
            .into(),
        ("", _) => format!("{}: {}", manifest.title(), missing(object, "apiVersion")),
        (_, "") => missing(object, "kind"),
        _ => return Ok(()),
    };
    Err(manifest.origin.error(fault))
}

fn not_a_map(value: &Value) -> String {
    match value {
        Value::Array(_) => "this is a list, not a Kubernetes object; put --- between objects, or use kind: List".into(),
        Value::String(text) if text.starts_with("//") => "JSON and YAML have no // comments".into(),
        _ => format!("this is {}, not a Kubernetes object", type_of(value)),
    }
}

/// Also tidies labels and annotations into maps of strings, the way kubectl reads them, and drops repeated env names.
pub fn deployable(
    mut manifest: Manifest,
    already_applied: bool,
    findings: &mut Vec<Finding>,
) -> Result<Manifest, Vec<InputError>> {
    if let Some(fault) = other_tools_file(&manifest) {
        return Err(vec![manifest.origin.error(fault)]);
    }
    typed(&manifest).map_err(|error| vec![error])?;
    tidy(&mut manifest.object);
    let mut faults = Faults::default();
    faults.metadata(&manifest);
    if !already_applied {
        faults.content(&manifest);
        findings.extend(repeats::drop_env_names(&mut manifest, &mut faults));
        repeats::merge_pod_lists(&mut manifest);
    }
    let errors = faults.into_errors(&manifest);
    if errors.is_empty() { Ok(manifest) } else { Err(errors) }
}

fn other_tools_file(manifest: &Manifest) -> Option<&'static str> {
    if manifest.group() == "skaffold" {
        return Some("this is a Skaffold config, not a Kubernetes object; give the file itself to -f");
    }
    // A kustomization need not have an apiVersion.
    let looks_like_kustomization = manifest.name().is_none() && file_name(manifest).starts_with("kustomization.");
    if manifest.group() == "kustomize.config.k8s.io" || looks_like_kustomization {
        return Some("this is a kustomization, not a Kubernetes object; give its folder to -k");
    }
    None
}

fn file_name(manifest: &Manifest) -> &str {
    manifest.origin.file.rsplit(['/', '\\']).next().unwrap_or_default()
}

pub fn tidy(object: &mut Value) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else { return };
    for field in ["labels", "annotations"] {
        match metadata.get_mut(field) {
            Some(Value::Null) => drop(metadata.remove(field)),
            Some(Value::Object(map)) => {
                map.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into())
            }
            _ => {}
        }
    }
}
