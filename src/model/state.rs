//! What became of an object.

use serde::Serialize;

/// What applying did to an object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Created,
    Configured,
    Unchanged,
}

/// How an object is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Ready,
    Pending,
    Failed,
    Superseded,
    Unchecked,
}
