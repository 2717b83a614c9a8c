//! Where in the input something is, and faults of the input.

use std::{fmt, sync::Arc};

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    pub file: Arc<str>,
    /// Counted from 1. 0 stands for the whole file, or for generated text whose lines nobody can look up.
    pub line: usize,
}

impl Origin {
    pub fn whole(file: impl fmt::Display) -> Self {
        Self { file: file.to_string().into(), line: 0 }
    }

    pub fn at(&self, line: usize) -> Self {
        Self { file: self.file.clone(), line }
    }

    pub fn error(&self, message: impl Into<String>) -> InputError {
        InputError { origin: Some(self.clone()), message: message.into() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

#[derive(Clone, Debug)]
pub struct InputError {
    pub origin: Option<Origin>,
    pub message: String,
}

impl InputError {
    /// By file and line.
    pub fn sort(errors: &mut [Self]) {
        errors.sort_by(|a, b| a.origin.cmp(&b.origin));
    }

    pub fn general(message: impl Into<String>) -> Self {
        Self { origin: None, message: message.into() }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Some(origin) => write!(f, "{origin}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for InputError {}
