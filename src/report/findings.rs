//! Doubts and refusals as text.

use indexmap::IndexSet;

use super::repeats;
use crate::model::Finding;

/// One for each thing that is said, however many objects it is said of.
pub fn lines<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    repeats::errors(&findings.map(Finding::to_error).collect::<Vec<_>>())
}

pub fn doubts(findings: &[Finding]) -> Vec<String> {
    lines(findings.iter().filter(|finding| !finding.is_refusal()))
}

/// Nothing if there is no refusal.
pub fn how_to_allow(findings: &[Finding]) -> Option<String> {
    let refusals = || findings.iter().filter(|finding| finding.is_refusal());
    let codes: IndexSet<_> = refusals().map(|finding| finding.concern.to_string()).collect();
    let by_annotation = match refusals().all(|finding| finding.object.is_some()) {
        true => ", or list that in an object's rollcheck.dev/allow",
        false => "",
    };
    let codes = Vec::from_iter(codes).join(",");
    (!codes.is_empty()).then(|| format!("To go on all the same, pass --allow {codes}{by_annotation}."))
}
