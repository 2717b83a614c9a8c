//! What parsing gives: values, the lines on which they stand, and what is wrong with them.

use std::collections::HashMap;

use serde_json::Value;

use crate::model::Finding;

const MAX_DOUBTS_PER_CODE: usize = 20;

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

/// The lines on which a value and its parts start, and the doubts about how each is written.
#[derive(Debug, Default)]
pub struct Outline {
    pub line: usize,
    /// By key, or by index for a list. For manifests these reach only as deep as a List's items, or a doubt.
    pub parts: Vec<(String, Outline)>,
    /// Without those of the parts.
    pub doubts: Vec<YamlDoubt>,
}

/// YAML that is read, but perhaps not as its author meant.
#[derive(Debug)]
pub struct YamlDoubt {
    pub line: usize,
    /// Has neither an origin nor an object yet.
    pub finding: Finding,
}

impl Outline {
    pub fn starting_at(line: usize) -> Self {
        Self { line, ..Self::default() }
    }

    /// Of a key that appears twice, the last one, whose value is used.
    pub fn part(&self, key: &str) -> Option<&Outline> {
        self.parts.iter().rev().find(|(name, _)| name == key).map(|(_, part)| part)
    }

    pub fn take_part(&mut self, key: &str) -> Option<Outline> {
        let index = self.parts.iter().rposition(|(name, _)| name == key)?;
        Some(self.parts.remove(index).1)
    }

    /// Whether it says no more than its line.
    pub fn is_bare(&self) -> bool {
        self.parts.is_empty() && self.doubts.is_empty()
    }

    /// The first doubts of each code in the value and all its parts, by line.
    pub fn take_doubts(&mut self) -> Vec<YamlDoubt> {
        let mut doubts = std::mem::take(&mut self.doubts);
        for (_, part) in &mut self.parts {
            doubts.extend(part.take_doubts());
        }
        doubts.sort_by_key(|doubt| doubt.line);
        let mut counts = HashMap::new();
        doubts.retain(|doubt| {
            let count = counts.entry(doubt.finding.concern).or_insert(0);
            *count += 1;
            *count <= MAX_DOUBTS_PER_CODE
        });
        doubts
    }
}

/// An error in a line. It never quotes a value, which might be a Secret's.
#[derive(Debug)]
pub struct YamlError {
    pub line: usize,
    pub message: String,
}

impl YamlError {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}
