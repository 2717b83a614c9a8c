//! Parses the flags' values.

use std::time::Duration;

use crate::model::{duration, names, run_id};

/// kubectl's values are taken too.
pub fn dry_run(text: &str) -> Result<bool, &'static str> {
    match &*text.to_lowercase() {
        "true" | "yes" | "1" | "server" => Ok(true),
        "false" | "no" | "0" | "none" => Ok(false),
        _ => Err("must be true, false or server; `rollcheck render` checks manifests without a cluster"),
    }
}

pub fn deadline(text: &str) -> Result<Duration, String> {
    Some(duration::parse(text)?).filter(|deadline| !deadline.is_zero()).ok_or("must be more than zero".into())
}

/// An empty namespace is allowed, and means none.
pub fn namespace(text: &str) -> Result<String, &'static str> {
    let valid = names::is_dns_label(text);
    if valid || text.is_empty() { Ok(text.into()) } else { Err("must be up to 63 lower-case letters, digits or '-'") }
}

/// An empty one is allowed, and means none.
pub fn repository(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|c| c.is_ascii_alphanumeric() || b"._-/:[]".contains(&c)) && !text.contains("//");
    if is_plain {
        Ok(text.trim_end_matches('/').into())
    } else {
        Err("must be a repository, such as registry.example.com/team")
    }
}

pub fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').unwrap_or((text, ""));
    if !is_label_key(key) {
        Err("the key must be a label key, such as team or example.com/team".into())
    } else if key == run_id::LABEL {
        Err("use --run-id to set this label".into())
    } else if !value.is_empty() && !names::is_label_word(value) {
        Err(format!("the value {}", names::LABEL_WORD))
    } else {
        Ok((key.into(), value.into()))
    }
}

fn is_label_key(key: &str) -> bool {
    let is_domain = |prefix: &str| prefix.len() <= 253 && prefix.split('.').all(names::is_dns_label);
    match key.split_once('/') {
        Some((prefix, name)) => is_domain(prefix) && names::is_label_word(name),
        None => names::is_label_word(key),
    }
}
