//! Something that is wrong with a link, and the finding that it makes.

use super::node::Node;
use crate::{
    model::{Concern, Finding, Severity},
    plan::draft::Plan,
};

pub struct Fault<'a> {
    finding: Finding,
    /// The object that refers, and then any that it refers to.
    ends: Vec<&'a Node>,
}

impl<'a> Fault<'a> {
    /// The message begins with the name of `from`.
    pub fn new(concern: Concern, from: &'a Node, message: impl AsRef<str>, next_step: impl Into<String>) -> Self {
        let message = format!("{} {}", from.id, message.as_ref());
        let make = if concern == Concern::BrokenLink { Finding::refusal } else { Finding::doubt };
        Self { finding: make(concern, message, next_step.into()), ends: vec![from] }
    }

    pub fn to(mut self, others: impl IntoIterator<Item = &'a Node>) -> Self {
        self.ends.extend(others);
        self
    }

    /// It points at the manifest of an end that the run changes. The annotation of either end can allow it.
    pub fn into_finding(self, plan: &Plan) -> Option<Finding> {
        let in_run = || self.ends.iter().filter(|end| end.position.is_some());
        let blamed = in_run().find(|end| end.changes).or_else(|| in_run().next())?;
        let mut finding = plan.changes[blamed.position?].own(self.finding);
        if self.ends.iter().any(|end| end.after.allowed.contains(&finding.concern)) {
            finding.severity = Severity::Allowed;
        }
        Some(plan.options.strictness.weigh(finding))
    }
}
