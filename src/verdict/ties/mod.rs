//! Works out what the run's workloads depend on: the Services that their environment, arguments or configuration name.
//!
//! That matters only while a failure may be held, so nothing is looked up before then.

mod hosts;
mod named;

pub use named::{NamedService, find_named};

use self::named::Named;
use super::{needs::Extra, questions::Question, supplier::Supplier};

/// What one object of the run depends on.
#[derive(Default)]
pub struct Ties {
    /// Absent until that has been looked up.
    pub named: Option<Named>,
    /// What that lookup is waiting for.
    pub questions: Vec<Question>,
    pub providers: Vec<Provider>,
    /// These two are kept only while it crashes.
    pub suppliers: Vec<Supplier>,
    pub watches: Vec<Extra>,
    /// For a provider: what the report is to advise, since a client had to wait for it blindly.
    pub advice: Option<String>,
}

impl Ties {
    pub fn services(&self) -> impl Iterator<Item = &NamedService> {
        self.named.iter().flat_map(|named| &named.services)
    }
}

/// Another object of the run, behind a Service that this one names.
#[derive(Clone, Copy)]
pub struct Provider {
    pub index: usize,
    pub is_certain: bool,
}
