//! Holds a config against the schema, and finds all its faults at once.

use serde_json::{Map, Value};

use super::schema::{CONFIG, Keys, Layout, PIPELINE, Shape};
use crate::manifests::faults::type_of;

pub struct ConfigFault {
    /// Keys and list indexes, from the top of the config.
    pub path: Vec<String>,
    pub message: String,
    /// Skaffold would accept it, so it matters only in a config and profile that are in use.
    pub is_unsupported: bool,
}

/// Also leaves each value in the one form that serde expects. Skaffold takes `1` for a string, `yes` for a boolean,
/// and null for anything.
pub fn normalize(config: &mut Value, layout: Layout) -> Vec<ConfigFault> {
    let mut checker = Checker { layout, path: Vec::new(), faults: Vec::new() };
    checker.value(config, &CONFIG);
    checker.faults
}

/// Advice for a name that is not among the known ones.
pub fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.collect();
    let likeness = |known: &str| strsim::jaro_winkler(&name.to_lowercase(), &known.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(closest) if likeness(closest) > 0.8 => format!("did you mean {closest}?"),
        Some(_) => format!("the choices are {}", known.join(", ")),
        None => "there are none".to_owned(),
    }
}

struct Checker {
    layout: Layout,
    path: Vec<String>,
    faults: Vec<ConfigFault>,
}

#[derive(Clone, Copy, PartialEq)]
enum OtherKeys {
    Ignored,
    Refused,
}

impl Checker {
    fn value(&mut self, value: &mut Value, shape: &Shape) {
        if value.is_null() {
            *value = blank(shape);
            return;
        }
        match shape {
            Shape::Any => {}
            Shape::Text => self.text(value),
            Shape::Flag => match as_flag(value) {
                Some(flag) => *value = flag.into(),
                None => self.wrong_type(value, "true or false"),
            },
            Shape::Seconds if value.as_u64().is_some_and(|seconds| seconds <= u32::MAX.into()) => {}
            Shape::Seconds => self.invalid("must be a whole number of seconds, such as 600"),
            Shape::AnyMap if value.is_object() => {}
            Shape::AnyMap => self.wrong_type(value, "a map"),
            Shape::List(item) => self.list(value, item),
            Shape::Map(keys) => self.map(value, &[keys], OtherKeys::Refused),
            Shape::Loose(keys) => self.map(value, &[keys], OtherKeys::Ignored),
            Shape::Pipeline(keys) => self.map(value, &[keys, PIPELINE], OtherKeys::Refused),
            Shape::Only(layout, shape, _) if *layout == self.layout => self.value(value, shape),
            Shape::Only(.., other) => self.invalid(&format!("does not exist in this apiVersion; use {other}")),
            Shape::ImagePath if value.as_str().is_some_and(|path| path == ".*" || path.ends_with(".image")) => {}
            Shape::ImagePath => self.unsupported("only fields named image are replaced"),
            Shape::Unsupported(_) if is_empty(value) => {}
            Shape::Unsupported(advice) | Shape::OtherDeployer(advice) => self.unsupported(advice),
        }
    }

    fn text(&mut self, value: &mut Value) {
        if value.is_boolean() || value.is_i64() {
            *value = value.to_string().into();
        } else if !value.is_string() {
            self.wrong_type(value, "a string");
        }
    }

    fn list(&mut self, value: &mut Value, item_shape: &Shape) {
        let Value::Array(items) = value else { return self.wrong_type(value, "a list") };
        for (index, item) in items.iter_mut().enumerate() {
            self.path.push(index.to_string());
            self.value(item, item_shape);
            self.path.pop();
        }
    }

    fn map(&mut self, value: &mut Value, keys: &[Keys], other_keys: OtherKeys) {
        let Value::Object(map) = value else { return self.wrong_type(value, "a map") };
        let known = || keys.iter().copied().flatten();
        for (key, value) in map.iter_mut() {
            // Top-level keys that start with a dot are a place to define anchors.
            let holds_anchors = self.path.is_empty() && key.starts_with('.');
            self.path.push(key.clone());
            match known().find(|(name, _)| name == key) {
                Some(_) if value.is_null() => {}
                Some((_, shape)) => self.value(value, shape),
                None if other_keys == OtherKeys::Ignored || holds_anchors => {}
                None => {
                    let advice = suggestion(key, known().map(|(name, _)| *name));
                    self.invalid(&format!("is not a known key; {advice}"));
                }
            }
            self.path.pop();
        }
        map.retain(|_, value| !value.is_null());
    }

    fn wrong_type(&mut self, value: &Value, expected: &str) {
        self.invalid(&format!("must be {expected}, not {}", type_of(value)));
    }

    fn invalid(&mut self, predicate: &str) {
        let message = format!("{} {predicate}", self.key_name());
        self.faults.push(ConfigFault { path: self.path.clone(), message, is_unsupported: false });
    }

    fn unsupported(&mut self, advice: &str) {
        let message = format!("{} is not supported; {advice}", self.key_name());
        self.faults.push(ConfigFault { path: self.path.clone(), message, is_unsupported: true });
    }

    /// Such as `profiles[0].deploy`.
    fn key_name(&self) -> String {
        let step = |step: &String| if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") };
        let name: String = self.path.iter().map(step).collect();
        name.trim_start_matches('.').to_owned()
    }
}

/// What null stands for where it cannot be left out, as in a list.
fn blank(shape: &Shape) -> Value {
    match shape {
        Shape::Text => "".into(),
        Shape::Map(_) | Shape::Loose(_) | Shape::Pipeline(_) => Map::new().into(),
        _ => Value::Null,
    }
}

/// Skaffold's YAML library takes these words for a boolean where it expects one.
fn as_flag(value: &Value) -> Option<bool> {
    match value.as_str().map(str::to_ascii_lowercase).as_deref() {
        Some("yes" | "on" | "y") => Some(true),
        Some("no" | "off" | "n") => Some(false),
        _ => value.as_bool(),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        _ => value.is_null() || value == "" || as_flag(value) == Some(false),
    }
}
