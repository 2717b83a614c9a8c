//! What a custom resource's status amounts to.

use std::time::Duration;

/// How long a controller gets to show that it has noticed an object.
pub const REACTION_TIME: Duration = Duration::from_secs(5);

/// What a status amounts to.
#[derive(Debug, PartialEq)]
pub enum Reading {
    Ready,
    /// Says what is awaited.
    Waiting(String),
    /// Says what went wrong; the controller will try again.
    Failing(String),
    /// Says what went wrong; the controller has given up.
    Failed(String),
    /// Says why the status tells nothing.
    Silent(&'static str),
}
