//! The checks that need no cluster. Messages name fields and never their values, which may be secret.

use std::collections::HashSet;

use serde_json::Value;

use super::env::{self, BothNeeded};
use crate::model::{Concern, Finding, InputError, Manifest, NAME_RULE, is_possible_name, items};

const MAX_FAULTS_PER_OBJECT: usize = 20;

/// Whether this is a Kubernetes object at all.
pub fn typed(manifest: &Manifest) -> Result<(), InputError> {
    let object = &manifest.object;
    let file = manifest.origin.file.rsplit(['/', '\\']).next().unwrap_or_default();
    let fault = match (manifest.api_version(), manifest.kind()) {
        _ if object.is_array() => {
            "this is a list, not a Kubernetes object; put --- between objects, or use kind: List".into()
        }
        _ if object.as_str().is_some_and(|text| text.starts_with("//")) => "JSON and YAML have no // comments".into(),
        _ if !object.is_object() => format!("this is {}, not a Kubernetes object", type_of(object)),
        ("", "") if file.contains("values") => {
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
        findings.extend(drop_repeated_env(&mut manifest, &mut faults));
        merge_repeated_entries(&mut manifest);
    }
    if faults.0.is_empty() {
        return Ok(manifest);
    }
    Err(faults.0.iter().map(|fault| manifest.origin.error(format!("{}: {fault}", manifest.title()))).collect())
}

fn other_tools_file(manifest: &Manifest) -> Option<&'static str> {
    let file = manifest.origin.file.rsplit(['/', '\\']).next().unwrap_or_default();
    match manifest.group() {
        "skaffold" => Some("this is a Skaffold config, not a Kubernetes object; give the file itself to -f"),
        group
            if group == "kustomize.config.k8s.io"
                || manifest.name().is_none() && file.starts_with("kustomization.") =>
        {
            Some("this is a kustomization, not a Kubernetes object; give its folder to -k")
        }
        _ => None,
    }
}

fn tidy(object: &mut Value) {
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

/// Returns a doubt for each name.
fn drop_repeated_env(manifest: &mut Manifest, faults: &mut Faults) -> Vec<Finding> {
    let Some(pod) = pod_path(manifest) else { return Vec::new() };
    let mut warnings = Vec::new();
    for list in ["initContainers", "containers"].map(|list| format!("{pod}spec.{list}")) {
        let containers = manifest.object.pointer_mut(&format!("/{}", list.replace('.', "/")));
        for (index, container) in containers.and_then(Value::as_array_mut).into_iter().flatten().enumerate() {
            let Some(Value::Array(entries)) = container.get_mut("env") else { continue };
            match env::drop_repeats(entries) {
                Ok(names) => warnings.extend(names.iter().map(|name| {
                    let unset = if env::may_be_unset(entries, name) {
                        ", so it is unset if that optional key is missing"
                    } else {
                        ""
                    };
                    format!("{list}[{index}].env sets {name} more than once; the last value is used{unset}")
                })),
                Err(BothNeeded { name, used_by }) => faults.add(format!(
                    "{list}[{index}].env sets {name} twice, and {used_by} uses the earlier value as $({name}). \
                     Server-side apply takes each name once, so rename that one"
                )),
            }
        }
    }
    let doubt = |message| Finding::doubt(Concern::RepeatedEnv, message, "keep only one entry");
    warnings.into_iter().map(|message| doubt(message).at(&manifest.origin).about(&manifest.object)).collect()
}

/// Server-side apply takes each pull secret and each host alias's address once. The shorter lists mean the same.
fn merge_repeated_entries(manifest: &mut Manifest) {
    let Some(pod) = pod_path(manifest) else { return };
    for (list, key) in [("imagePullSecrets", "name"), ("hostAliases", "ip")] {
        let pointer = format!("/{}spec/{list}", pod.replace('.', "/"));
        let Some(Value::Array(entries)) = manifest.object.pointer_mut(&pointer) else { continue };
        for entry in std::mem::take(entries) {
            match entries.iter_mut().find(|first| first[key].is_string() && first[key] == entry[key]) {
                Some(first) if list == "hostAliases" => {
                    first["hostnames"] = [items(first, "/hostnames"), items(&entry, "/hostnames")].concat().into();
                }
                Some(_) => {}
                None => entries.push(entry),
            }
        }
    }
}

fn missing(map: &Value, key: &str) -> String {
    let mut keys = map.as_object().into_iter().flat_map(|map| map.keys());
    match keys.find(|found| *found != key && found.trim().eq_ignore_ascii_case(key)) {
        Some(found) => format!("{key} is missing; it is spelt {found:?} here"),
        None if map[key].is_null() || map[key] == "" => format!("{key} is missing"),
        None => format!("{key} must be a string, not {}", type_of(&map[key])),
    }
}

pub fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

/// Where a built-in kind keeps its pod. A custom resource's schema is its own, so the server judges that.
fn pod_path(manifest: &Manifest) -> Option<&'static str> {
    match (manifest.group(), manifest.kind()) {
        ("", "Pod") => Some(""),
        ("", "PodTemplate") => Some("template."),
        ("", "ReplicationController") | ("apps", _) | ("batch", "Job") => Some("spec.template."),
        ("batch", "CronJob") => Some("spec.jobTemplate.spec.template."),
        _ => None,
    }
}

/// A value and the path to it, which is empty or ends with a dot.
struct Field<'a> {
    value: &'a Value,
    path: String,
}

impl<'a> Field<'a> {
    fn get(&self, path: &str) -> Self {
        let keys = || path.split_terminator('.');
        let value = keys().fold(self.value, |value, key| &value[key]);
        // Most fields are absent, and nothing is ever said about those.
        let path =
            if value.is_null() { String::new() } else { keys().fold(self.path.clone(), |path, key| path + key + ".") };
        Self { value, path }
    }

    fn items(&self) -> impl Iterator<Item = Field<'a>> {
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items.map(|(index, value)| Field { value, path: format!("{}[{index}].", self.name()) })
    }

    fn name(&self) -> &str {
        self.path.strip_suffix('.').unwrap_or_default()
    }
}

#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn add(&mut self, fault: String) {
        if self.0.len() < MAX_FAULTS_PER_OBJECT {
            self.0.push(fault);
        }
    }

    fn metadata(&mut self, manifest: &Manifest) {
        let root = Field { value: &manifest.object, path: String::new() };
        let metadata = root.get("metadata");
        let name = &metadata.value["name"];
        if (name.is_null() || name == "") && manifest.metadata("generateName").is_none() {
            self.add(format!("metadata.{}", missing(metadata.value, "name")));
        }
        for field in ["name", "generateName", "namespace"] {
            self.identifier(&metadata.get(field));
            if manifest.metadata(field).is_some_and(|name| !is_possible_name(name)) {
                self.add(format!("metadata.{field} {NAME_RULE}"));
            }
        }
        self.string_maps(&metadata, &["labels", "annotations"]);
    }

    fn content(&mut self, manifest: &Manifest) {
        let root = Field { value: &manifest.object, path: String::new() };
        match (manifest.group(), manifest.kind()) {
            ("", "ConfigMap" | "Secret") => self.string_maps(&root, &["data", "stringData", "binaryData"]),
            ("", "Service") => {
                self.string_maps(&root, &["spec.selector"]);
                self.ports(&root.get("spec.ports"), "port");
            }
            _ => {}
        }
        match pod_path(manifest) {
            Some("") => self.pod(&root),
            Some(path) => {
                self.string_maps(&root, &["spec.selector.matchLabels"]);
                self.string_maps(&root.get(path), &["metadata.labels", "metadata.annotations"]);
                self.pod(&root.get(path));
            }
            None => {}
        }
    }

    fn pod(&mut self, pod: &Field) {
        self.string_maps(pod, &["spec.nodeSelector"]);
        for list in ["spec.initContainers", "spec.containers"] {
            pod.get(list).items().for_each(|container| self.container(&container));
        }
    }

    fn container(&mut self, container: &Field) {
        self.identifier(&container.get("name"));
        self.identifier(&container.get("image"));
        for list in ["command", "args"] {
            container.get(list).items().for_each(|word| self.string(word.value, word.name()));
        }
        for variable in container.get("env").items() {
            for field in [variable.get("name"), variable.get("value")] {
                self.string(field.value, field.name());
            }
        }
        self.ports(&container.get("ports"), "containerPort");
    }

    fn ports(&mut self, ports: &Field, key: &str) {
        let mut seen = HashSet::new();
        for port in ports.items() {
            let protocol = port.value["protocol"].as_str().unwrap_or("TCP");
            if let Some(number) = port.value[key].as_i64().filter(|number| !seen.insert((*number, protocol))) {
                self.add(format!("{} lists port {number}/{protocol} twice; keep only one", ports.name()));
            }
        }
    }

    fn string_maps(&mut self, parent: &Field, paths: &[&str]) {
        for field in paths.iter().map(|path| parent.get(path)) {
            match field.value {
                Value::Null => {}
                Value::Object(map) => {
                    for (key, value) in map.iter().filter(|(_, value)| !value.is_string()) {
                        self.string(value, &format!("{}{key}", field.path));
                    }
                }
                other => self.add(format!("{} must be a map, not {}", field.name(), type_of(other))),
            }
        }
    }

    /// A string in which braces cannot be meant.
    fn identifier(&mut self, field: &Field) {
        self.string(field.value, field.name());
        if field.value.as_str().is_some_and(|text| text.contains("{{")) {
            self.add(format!("{} holds an unrendered template; render the file first", field.name()));
        }
    }

    fn string(&mut self, value: &Value, name: &str) {
        let advice = match value {
            Value::Null | Value::String(_) => return,
            Value::Bool(_) => "put it in quotes, as unquoted yes, no, on, off, y and n are booleans too",
            _ => "put it in quotes",
        };
        self.add(format!("{name} must be a string, not {}; {advice}", type_of(value)));
    }
}
