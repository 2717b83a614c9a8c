//! What is done to an object that has a phase, once the run has kept its logs and its outcome.

use serde::{Deserialize, Serialize};

use crate::model::timing::DeletePolicy;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CleanUp {
    #[serde(skip_serializing_if = "DeletePolicy::is_never")]
    pub delete: DeletePolicy,
    /// A Job's own `ttlSecondsAfterFinished`, which it gets back. It is applied with a longer one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl: Option<i64>,
}

impl CleanUp {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
