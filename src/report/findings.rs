//! Doubts and refusals as text.

use indexmap::IndexSet;

use super::style::{group, some_of};
use crate::model::Finding;

const MOST_PLACES: usize = 3;

/// One for each thing that is said, however many objects it is said of.
pub fn lines<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let by_words = group(findings.map(|finding| (finding.words(), finding.place())));
    let line = |(words, mut places): (String, Vec<String>)| {
        places.dedup();
        places.retain(|place| !place.is_empty());
        if places.is_empty() { words } else { format!("{}: {words}", some_of(&places, MOST_PLACES)) }
    };
    by_words.into_iter().map(line).collect()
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
