//! The id that ties a deploy to later `status` calls.

use std::{fmt, str::FromStr};

use serde::Serialize;

pub const LABEL: &str = "rollcheck.dev/run-id";
pub const SKAFFOLD_LABEL: &str = "skaffold.dev/run-id";

/// Always a valid, non-empty label value.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunId(String);

impl RunId {
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().to_string())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for RunId {
    type Err = &'static str;

    fn from_str(id: &str) -> Result<Self, Self::Err> {
        if is_label_word(id) { Ok(Self(id.into())) } else { Err(LABEL_WORD) }
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub const LABEL_WORD: &str =
    "must be a label value: 1 to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";

/// The grammar of label values and of the name in a label key.
pub fn is_label_word(word: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    word.len() <= 63
        && word.starts_with(alphanumeric)
        && word.ends_with(alphanumeric)
        && word.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

/// The grammar of namespaces' names.
pub fn is_dns_label(word: &str) -> bool {
    is_label_word(word) && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}
