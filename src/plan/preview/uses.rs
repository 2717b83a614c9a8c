//! Finds the ConfigMaps and Secrets that a pod reads.

use serde_json::Value;

use crate::model::{Kind, items, text};

/// When a pod gets a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delivery {
    /// The kubelet keeps the files of a volume up to date.
    Continuous,
    /// Variables, and files that are mounted by `subPath`, stay as they were when the container started.
    AtStart,
}

pub struct Use<'a> {
    pub kind: Kind,
    pub name: &'a str,
    /// All keys if absent.
    pub key: Option<&'a str>,
    pub delivery: Delivery,
}

pub fn of_pod(pod: &Value) -> Vec<Use<'_>> {
    let mut uses = Vec::new();
    for container in items(pod, "/initContainers").iter().chain(items(pod, "/containers")) {
        add_variables(container, &mut uses);
        for mount in items(container, "/volumeMounts") {
            let volume = items(pod, "/volumes").iter().find(|volume| volume["name"] == mount["name"]);
            volume.into_iter().for_each(|volume| add_mount(volume, mount, &mut uses));
        }
    }
    uses
}

fn add_variables<'a>(container: &'a Value, uses: &mut Vec<Use<'a>>) {
    let single = items(container, "/env").iter().map(|variable| &variable["valueFrom"]);
    for source in single.chain(items(container, "/envFrom")) {
        for (field, kind) in [
            ("configMapKeyRef", Kind::ConfigMap),
            ("configMapRef", Kind::ConfigMap),
            ("secretKeyRef", Kind::Secret),
            ("secretRef", Kind::Secret),
        ] {
            if let Some(name) = source[field]["name"].as_str() {
                uses.push(Use { kind, name, key: source[field]["key"].as_str(), delivery: Delivery::AtStart });
            }
        }
    }
}

fn add_mount<'a>(volume: &'a Value, mount: &'a Value, uses: &mut Vec<Use<'a>>) {
    let file = mount["subPath"].as_str().filter(|path| !path.is_empty());
    let is_fixed = file.is_some() || mount["subPathExpr"].is_string();
    let delivery = if is_fixed { Delivery::AtStart } else { Delivery::Continuous };
    for source in [volume].into_iter().chain(items(volume, "/projected/sources")) {
        for (field, kind) in [("configMap", Kind::ConfigMap), ("secret", Kind::Secret)] {
            let source = &source[field];
            let Some(name) = source["name"].as_str().or(source["secretName"].as_str()) else { continue };
            uses.extend(mounted_keys(source, file).into_iter().map(|key| Use { kind, name, key, delivery }));
        }
    }
}

/// Without `items`, each key is a file of its own name.
fn mounted_keys<'a>(source: &'a Value, sub_path: Option<&'a str>) -> Vec<Option<&'a str>> {
    let is_mounted =
        |item: &&Value| sub_path.is_none_or(|path| std::path::Path::new(text(item, "/path")).starts_with(path));
    match items(source, "/items") {
        [] => vec![sub_path],
        listed => listed.iter().filter(is_mounted).map(|item| item["key"].as_str()).collect(),
    }
}
