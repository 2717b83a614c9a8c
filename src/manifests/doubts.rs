//! Collects the doubts that come up while reading, without letting a repetitive input flood the output.

use crate::model::Finding;

const MAX_ALIKE: usize = 100;

#[derive(Default)]
pub struct Doubts(Vec<Finding>);

impl Doubts {
    /// The cap is for each code and severity, so that doubts which are allowed never crowd out one that is not.
    pub fn add(&mut self, doubt: Finding) {
        let is_alike = |other: &&Finding| other.concern == doubt.concern && other.severity == doubt.severity;
        let has_room = self.0.iter().filter(is_alike).count() < MAX_ALIKE;
        if has_room && !self.0.contains(&doubt) {
            self.0.push(doubt);
        }
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.0
    }
}
