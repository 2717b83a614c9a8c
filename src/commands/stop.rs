//! How a command ends.

use crate::{
    cluster::{self, ConnectError},
    engine::{EngineError, Finish},
    history::{AppError, RecordError},
    model::{InputError, app::Judged},
    report::Verdict,
    verdict::Conclusion,
};

#[derive(Clone)]
pub struct Stop {
    pub verdict: Verdict,
    pub(super) errors: Vec<InputError>,
}

impl Stop {
    fn new(verdict: Verdict, message: impl ToString) -> Self {
        Self { verdict, errors: vec![InputError::general(message.to_string())] }
    }

    pub fn bad_input(message: impl ToString) -> Self {
        Self::new(Verdict::BadInput, message)
    }

    pub fn superseded(message: impl ToString) -> Self {
        Self::new(Verdict::Superseded, message)
    }

    pub fn failed(message: impl ToString) -> Self {
        Self::new(Verdict::Failed, message)
    }

    pub fn cluster_error(message: impl ToString) -> Self {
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

impl From<EngineError> for Stop {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Input(errors) => errors.into(),
            _ if error.is_failure() => Self::failed(error),
            _ if error.is_superseding() => Self::superseded(error),
            _ if error.is_out_of_time() => Self::new(Verdict::DeadlineExceeded, error),
            _ => Self::cluster_error(error),
        }
    }
}

impl From<Stop> for Result<Verdict, Stop> {
    fn from(stop: Stop) -> Self {
        if stop.errors.is_empty() { Ok(stop.verdict) } else { Err(stop) }
    }
}

impl From<AppError> for Stop {
    fn from(error: AppError) -> Self {
        Self::cluster_error(error)
    }
}

impl From<cluster::Error> for Stop {
    fn from(error: cluster::Error) -> Self {
        Self::cluster_error(error)
    }
}

impl From<ConnectError> for Stop {
    fn from(error: ConnectError) -> Self {
        Self::cluster_error(error)
    }
}

impl From<RecordError> for Stop {
    fn from(error: RecordError) -> Self {
        Self::cluster_error(error)
    }
}

pub fn verdict_of(finish: Finish) -> Result<Verdict, Stop> {
    match finish {
        Finish::Applied | Finish::Concluded(Conclusion::Stable) => Ok(Verdict::Stable),
        Finish::Concluded(Conclusion::Failed) => Ok(Verdict::Failed),
        Finish::Concluded(Conclusion::Superseded) => Ok(Verdict::Superseded),
        Finish::Concluded(Conclusion::Unknown) => {
            Err(Stop::cluster_error("the state of an object can no longer be learned"))
        }
        Finish::OutOfTime => Ok(Verdict::DeadlineExceeded),
    }
}

/// What a run's end says of its release. An outage or someone else's change says nothing.
pub fn judged(finish: &Result<Finish, EngineError>) -> Judged {
    match finish {
        Ok(Finish::Concluded(Conclusion::Stable)) => Judged::Stable,
        Ok(Finish::Concluded(Conclusion::Failed) | Finish::OutOfTime) => Judged::Failed,
        Err(error) if error.is_out_of_time() || error.is_refusal_midway() || error.is_failure() => Judged::Failed,
        Ok(_) | Err(_) => Judged::Unjudged,
    }
}
