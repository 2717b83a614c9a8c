//! Finds the ConfigMaps and Secrets that a pod reads, and the other objects that it names.

use std::path::Path;

use serde_json::Value;

use super::{
    json::{items, text},
    kinds::Kind,
};

/// When a pod gets a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delivery {
    /// It is an item of a volume, and so must exist, but is outside the `subPath` that is mounted.
    Never,
    /// The kubelet keeps the files of a volume up to date.
    Continuous,
    /// Variables, and files that are mounted by `subPath`, stay as they were when the container started.
    AtStart,
}

#[derive(Clone, PartialEq)]
pub struct Use {
    pub kind: Kind,
    pub name: String,
    /// All keys if absent.
    pub key: Option<String>,
    pub delivery: Delivery,
    /// Whether the pod starts without it.
    pub is_optional: bool,
}

impl Use {
    fn new(kind: Kind, source: &Value, key: Option<&str>, delivery: Delivery) -> Option<Self> {
        let name = source["name"].as_str().or(source["secretName"].as_str())?.into();
        Some(Self { kind, name, key: key.map(Into::into), delivery, is_optional: source["optional"] == true })
    }
}

pub fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(pod, "/initContainers").iter().chain(items(pod, "/containers"))
}

/// Takes a pod's spec. The kubelet passes over a volume that no container mounts, and so does this.
pub fn of_pod(pod: &Value) -> Vec<Use> {
    of_containers(pod, containers(pod))
}

pub fn of_container(pod: &Value, name: &str) -> Vec<Use> {
    of_containers(pod, containers(pod).filter(|container| container["name"] == name))
}

fn of_containers<'a>(pod: &Value, containers: impl Iterator<Item = &'a Value>) -> Vec<Use> {
    let mut uses = Vec::new();
    for container in containers {
        add_variables(container, &mut uses);
        for mount in items(container, "/volumeMounts") {
            let volume = items(pod, "/volumes").iter().find(|volume| volume["name"] == mount["name"]);
            volume.into_iter().for_each(|volume| add_mount(volume, mount, &mut uses));
        }
    }
    uses
}

/// Takes a pod's spec. Nothing for the namespace's default.
pub fn account(pod: &Value) -> Option<&str> {
    pod["serviceAccountName"].as_str().or(pod["serviceAccount"].as_str()).filter(|name| !name.is_empty())
}

/// Takes a pod's spec, and gives what it names apart from its configuration.
pub fn other_objects(pod: &Value) -> Vec<(Kind, String)> {
    let mut named = vec![
        (Kind::ServiceAccount, account(pod).unwrap_or_default()),
        (Kind::PriorityClass, text(pod, "/priorityClassName")),
        (Kind::RuntimeClass, text(pod, "/runtimeClassName")),
    ];
    named.extend(items(pod, "/imagePullSecrets").iter().map(|secret| (Kind::Secret, text(secret, "/name"))));
    let claim = |volume| (Kind::PersistentVolumeClaim, text(volume, "/persistentVolumeClaim/claimName"));
    named.extend(items(pod, "/volumes").iter().map(claim));
    named.into_iter().filter(|(_, name)| !name.is_empty()).map(|(kind, name)| (kind, name.into())).collect()
}

pub fn all_objects(pod: &Value) -> Vec<(Kind, String)> {
    of_pod(pod).into_iter().map(|used| (used.kind, used.name)).chain(other_objects(pod)).collect()
}

/// Takes a pod's spec. Beyond `all_objects`, it has what a volume names even if no container mounts that, a storage
/// driver's Secrets, and what a debugging container reads.
pub fn anything_named(pod: &Value) -> Vec<(Kind, String)> {
    let mut named = all_objects(pod);
    let of_debuggers = of_containers(pod, items(pod, "/ephemeralContainers").iter());
    named.extend(of_debuggers.into_iter().map(|used| (used.kind, used.name)));
    for volume in items(pod, "/volumes") {
        let sources = [volume].into_iter().chain(items(volume, "/projected/sources"));
        for (field, source) in sources.filter_map(Value::as_object).flatten() {
            let kind = if field == "configMap" { Kind::ConfigMap } else { Kind::Secret };
            let own = matches!(&**field, "configMap" | "secret").then_some("/name");
            let pointers = own.into_iter().chain(["/secretName", "/secretRef/name", "/nodePublishSecretRef/name"]);
            named.extend(pointers.filter_map(|pointer| Some((kind, source.pointer(pointer)?.as_str()?.into()))));
        }
    }
    named.sort_unstable();
    named.dedup();
    named
}

fn add_variables(container: &Value, uses: &mut Vec<Use>) {
    let single = items(container, "/env").iter().map(|variable| &variable["valueFrom"]);
    for source in single.chain(items(container, "/envFrom")) {
        for (field, kind) in [
            ("configMapKeyRef", Kind::ConfigMap),
            ("configMapRef", Kind::ConfigMap),
            ("secretKeyRef", Kind::Secret),
            ("secretRef", Kind::Secret),
        ] {
            uses.extend(Use::new(kind, &source[field], source[field]["key"].as_str(), Delivery::AtStart));
        }
    }
}

fn add_mount(volume: &Value, mount: &Value, uses: &mut Vec<Use>) {
    let file = mount["subPath"].as_str().filter(|path| !path.is_empty());
    let is_fixed = file.is_some() || mount["subPathExpr"].is_string();
    let delivery = if is_fixed { Delivery::AtStart } else { Delivery::Continuous };
    let projected = items(volume, "/projected/sources");
    for source in [volume].into_iter().chain(projected) {
        for (field, kind) in [("configMap", Kind::ConfigMap), ("secret", Kind::Secret)] {
            let (source, listed) = (&source[field], items(&source[field], "/items"));
            for item in listed {
                let is_mounted = file.is_none_or(|path| Path::new(text(item, "/path")).starts_with(path));
                let delivery = if is_mounted { delivery } else { Delivery::Never };
                uses.extend(Use::new(kind, source, item["key"].as_str(), delivery));
            }
            // Without `items` each key is a file of its own name, which any one of several sources may supply.
            if let Some(mut used) = Use::new(kind, source, file, delivery).filter(|_| listed.is_empty()) {
                used.is_optional |= file.is_some() && projected.len() > 1;
                uses.push(used);
            }
        }
    }
}
