//! How a run ends, and what it leaves for the wrap-up.

use std::rc::Rc;

use serde_json::Value;

use crate::{history::Entry, model::RunId, verdict::Conclusion};

pub enum Finish {
    /// Everything was applied, and the last step was not to be waited for.
    Applied,
    Concluded(Conclusion),
    OutOfTime,
}

impl Finish {
    /// Whether the run may go on.
    pub fn is_pass(&self) -> bool {
        matches!(self, Self::Applied | Self::Concluded(Conclusion::Stable))
    }
}

impl From<Option<Conclusion>> for Finish {
    fn from(conclusion: Option<Conclusion>) -> Self {
        conclusion.map_or(Self::OutOfTime, Self::Concluded)
    }
}

/// What the wrap-up needs to know of a run, which may have been interrupted at any point.
#[derive(Default)]
pub struct Trail {
    pub run: Option<RunId>,
    /// Whether this command deploys the run, and in several steps.
    pub takes_steps: bool,
    /// Absent if the run has no record.
    pub record_namespace: Option<String>,
    /// What a step has applied, for as long as the record may not have it yet.
    pub unsaved: Vec<Entry>,
    /// The metadata of that namespace's records, as the run found them.
    pub earlier_records: Rc<Vec<Value>>,
}
