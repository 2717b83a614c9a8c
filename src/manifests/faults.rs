//! Finds the fields of an object whose values cannot be meant, such as a number where a string belongs.
//!
//! This reads JSON and not k8s-openapi's types, which would stop at the first such field and quote its value.

use std::collections::HashSet;

use serde_json::Value;

use crate::model::{InputError, Kind, Manifest, NAME_RULE, is_possible_name};

const MAX_FAULTS_PER_OBJECT: usize = 20;

/// Why a map lacks a string under this key.
pub fn missing(map: &Value, key: &str) -> String {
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

/// `/spec/template` as messages spell it: `spec.template`.
pub fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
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
        if value.is_null() {
            return Self { value, path: String::new() };
        }
        Self { value, path: keys().fold(self.path.clone(), |path, key| path + key + ".") }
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
pub struct Faults(Vec<String>);

impl Faults {
    pub fn into_errors(self, manifest: &Manifest) -> Vec<InputError> {
        self.0.iter().map(|fault| manifest.origin.error(format!("{}: {fault}", manifest.title()))).collect()
    }

    pub fn add(&mut self, fault: String) {
        if self.0.len() < MAX_FAULTS_PER_OBJECT {
            self.0.push(fault);
        }
    }

    pub fn metadata(&mut self, manifest: &Manifest) {
        let root = Field { value: &manifest.object, path: String::new() };
        let metadata = root.get("metadata");
        let name = &metadata.value["name"];
        let lacks_name = name.is_null() || name == "";
        if lacks_name && manifest.metadata("generateName").is_none() {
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

    pub fn content(&mut self, manifest: &Manifest) {
        let root = Field { value: &manifest.object, path: String::new() };
        let kind = manifest.known_kind();
        match kind {
            Kind::ConfigMap | Kind::Secret => self.string_maps(&root, &["data", "stringData", "binaryData"]),
            Kind::Service => {
                self.string_maps(&root, &["spec.selector"]);
                self.ports(&root.get("spec.ports"), "port");
            }
            Kind::Pod => self.pod(&root),
            // A custom resource has no known template. Its schema is its own, so the server judges that.
            _ => {
                let Some(pointer) = kind.facts().template else { return };
                let template = root.get(&dotted(pointer));
                self.string_maps(&root, &["spec.selector.matchLabels"]);
                self.string_maps(&template, &["metadata.labels", "metadata.annotations"]);
                self.pod(&template);
            }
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
            let Some(number) = port.value[key].as_i64() else { continue };
            if !seen.insert((number, protocol)) {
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
