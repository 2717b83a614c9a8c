//! One file for each command, and the steps that they share.

pub mod deploy;
pub mod explain;
mod gate;
mod input;
pub mod render;
mod session;
pub mod status;

use std::time::Duration;

pub use input::Input;
pub use session::Session;

use crate::{
    cluster,
    model::InputError,
    report::Verdict,
    verdict::{Conclusion, Policy},
};

/// The waiting flags. What is unset here may still come from a Skaffold config.
pub struct Patience {
    pub deadline: Option<Duration>,
    pub tolerate_failures: Option<bool>,
    pub fail_fast: bool,
    pub policy: Policy,
}

/// How a command ended.
pub struct Stop {
    pub verdict: Verdict,
    errors: Vec<InputError>,
}

impl Stop {
    fn new(verdict: Verdict, message: String) -> Self {
        Self { verdict, errors: vec![InputError { origin: None, message }] }
    }

    pub fn bad_input(message: String) -> Self {
        Self::new(Verdict::BadInput, message)
    }

    pub fn cluster_error(message: String) -> Self {
        Self::new(Verdict::ClusterError, message)
    }
}

impl From<Verdict> for Stop {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, errors: Vec::new() }
    }
}

impl From<Vec<InputError>> for Stop {
    fn from(errors: Vec<InputError>) -> Self {
        Self { verdict: Verdict::BadInput, errors }
    }
}

impl From<cluster::Error> for Stop {
    fn from(error: cluster::Error) -> Self {
        Self::cluster_error(error.to_string())
    }
}

/// The verdict of a run that ends now.
fn verdict_of(conclusion: Option<Conclusion>) -> Result<Verdict, Stop> {
    match conclusion {
        Some(Conclusion::Stable) => Ok(Verdict::Stable),
        Some(Conclusion::Failed) => Ok(Verdict::Failed),
        Some(Conclusion::Superseded) => Ok(Verdict::Superseded),
        Some(Conclusion::Unknown) => Err(Stop::cluster_error("the state of an object can no longer be learned".into())),
        None => Ok(Verdict::DeadlineExceeded),
    }
}
impl From<cluster::ConnectError> for Stop {
    fn from(error: cluster::ConnectError) -> Self {
        Self::cluster_error(error.to_string())
    }
}
impl From<crate::history::RecordError> for Stop {
    fn from(error: crate::history::RecordError) -> Self {
        Self::cluster_error(error.to_string())
    }
}
