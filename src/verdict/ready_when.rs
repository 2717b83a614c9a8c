//! The `rollcheck.dev/ready-when` annotation, in the syntax of `kubectl wait --for`.

use std::str::FromStr;

use jsonpath_rust::JsonPath;
use serde_json::Value;

use super::condition::{condition, current};

#[derive(Clone, Debug)]
pub enum ReadyWhen {
    Condition {
        kind: String,
        status: String,
    },
    /// Without a value, the field need only exist.
    Field {
        written: String,
        query: String,
        value: Option<String>,
    },
}

impl FromStr for ReadyWhen {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let usage = || "must be condition=Name, condition=Name=Status or jsonpath={.status.field}=value".to_owned();
        match text.trim().split_once('=').ok_or_else(usage)? {
            ("condition", rest) => match rest.split_once('=').unwrap_or((rest, "True")) {
                ("", _) | (_, "") => Err(usage()),
                (kind, status) => Ok(Self::Condition { kind: kind.into(), status: status.into() }),
            },
            ("jsonpath", rest) => {
                let unquoted = rest.trim_start_matches(['\'', '"']).strip_prefix('{');
                let (path, tail) = unquoted.and_then(|rest| rest.split_once('}')).ok_or_else(usage)?;
                let value = match tail.trim_start_matches(['\'', '"']) {
                    "" => None,
                    tail => Some(tail.strip_prefix('=').filter(|value| !value.is_empty()).ok_or_else(usage)?),
                };
                let query = standard_query(path);
                if path.len() > 500 || Value::Null.query(&query).is_err() {
                    return Err("has a JSONPath that cannot be parsed".into());
                }
                Ok(Self::Field {
                    written: path.into(),
                    query,
                    value: value.map(|value| value.trim_matches(['\'', '"']).into()),
                })
            }
            _ => Err(usage()),
        }
    }
}

/// kubectl allows dashes and escaped dots in a name, which standard JSONPath takes only in brackets.
fn standard_query(path: &str) -> String {
    let mut query = String::from("$");
    let mut chars = path.trim().trim_start_matches('$').chars().peekable();
    while let Some(first) = chars.next() {
        if first == '[' {
            query.push(first);
            query.extend(chars.by_ref().take_while(|c| *c != ']'));
            query.push(']');
            continue;
        }
        let mut name: String = Some(first).filter(|c| *c != '.').into_iter().collect();
        while let Some(c) = chars.next_if(|c| !".[".contains(*c)) {
            name.extend(if c == '\\' { chars.next() } else { Some(c) });
        }
        match &*name {
            "" => query.push_str(".."),
            "*" => query.push_str("[*]"),
            _ => query.push_str(&format!("['{name}']")),
        }
    }
    query
}

impl ReadyWhen {
    pub(super) fn holds(&self, object: &Value) -> bool {
        match self {
            Self::Condition { kind, status } => current(object, kind, status).is_some(),
            Self::Field { query, value, .. } => {
                let found = values(object, query);
                !found.is_empty() && value.as_ref().is_none_or(|value| found.iter().all(|found| found == value))
            }
        }
    }

    pub(super) fn awaited(&self, object: &Value) -> String {
        match self {
            Self::Condition { kind, status } => match condition(object, kind) {
                Some(found) if found.is_stale(object) => {
                    format!("waiting for condition {kind} to be about the new spec")
                }
                Some(found) => format!("waiting for condition {kind} to be {status}; {found}"),
                None => format!("waiting for condition {kind}, which it does not have yet"),
            },
            Self::Field { written, value: None, .. } => format!("waiting for {written} to be set"),
            Self::Field { written, query, value: Some(value) } => match values(object, query).join(", ") {
                found if found.is_empty() => format!("waiting for {written} to be {value}; it is not set"),
                // Only a status is sure to hold no secret.
                found if written.starts_with(".status") => {
                    format!("waiting for {written} to be {value}; it is {found}")
                }
                _ => format!("waiting for {written} to have its value"),
            },
        }
    }
}

fn values(object: &Value, query: &str) -> Vec<String> {
    let found = object.query(query).unwrap_or_default().into_iter().filter(|value| !value.is_null());
    found.map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into)).collect()
}
