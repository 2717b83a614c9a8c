//! Bytes to JSON values and back, with the meaning that kubectl gives them.

mod compat;
mod diagnose;
mod emit;
mod scalar;
mod split;
#[cfg(test)]
mod tests;
mod text;
mod tree;

pub use emit::write_document;
use serde_json::Value;
pub use split::{Chunk, chunks};
pub use text::decode;
pub use tree::parse;

/// kubectl and Skaffold use different major versions of Go's YAML library.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `yes` and `on` are booleans, and a merge overwrites the keys above it.
    Kubectl,
    /// `yes` and `on` are strings, and a map's own keys always win.
    Skaffold,
}

pub struct Document {
    pub value: Value,
    pub outline: Outline,
}

/// The lines on which a value and its parts start.
#[derive(Debug, Default)]
pub struct Outline {
    pub line: usize,
    /// By key, or by index for a list. For manifests these reach only as deep as a List's items.
    pub parts: Vec<(String, Outline)>,
}

impl Outline {
    pub fn part(&self, key: &str) -> Option<&Outline> {
        self.parts.iter().rev().find(|(name, _)| name == key).map(|(_, part)| part)
    }
}

/// An error or a warning about a line. It never quotes a value, which might be a Secret's.
#[derive(Debug)]
pub struct Remark {
    pub line: usize,
    pub message: String,
}

impl Remark {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}
