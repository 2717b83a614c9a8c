//! How a revert is reported.

use crate::verdict::{
    code::Code,
    problem::{Class, Problem},
};

pub const KNATIVE_SERVICE: &str = "serving.knative.dev/service";

/// A Knative Revision cannot be changed, so the Service that it comes from is named too.
pub fn owner_title(kind: &str, name: &str, knative_service: Option<&str>) -> String {
    match knative_service {
        Some(service) => format!("the Knative Service {service} (through {kind} {name})"),
        None => format!("{kind} {name}"),
    }
}

pub fn superseded(message: String, owner: Option<String>) -> Problem {
    let (message, hint) = match owner {
        Some(owner) => (
            format!("{message}; it is controlled by {owner}"),
            "Its controller undoes any direct change. Change that object instead.",
        ),
        None => (
            message,
            "What runs now is not what was deployed. If a controller does this, change the object that it works from \
             instead. If it is meant to, annotate this one rollcheck.dev/skip: \"true\".",
        ),
    };
    Problem::new(Code::Superseded, Class::Fatal, message, hint)
}

/// What a search for a revert came to.
#[derive(Clone, Copy, PartialEq)]
pub enum Revert {
    /// There was none that keeps the object from passing.
    RuledOut,
    /// It cannot be told until a question has been answered.
    Undecided,
    /// There was one, and it has been reported.
    Found,
}
