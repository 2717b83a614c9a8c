//! What can go wrong between here and the API server.

use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The server answered, and said no.
    #[error("{0}")]
    Refused(Box<Status>),
    #[error("{0}")]
    Transport(String),
    /// Anything else that trying again will not mend, such as a bad kubeconfig or a damaged record.
    #[error("{0}")]
    Setup(String),
    #[error("the server's answer cannot be read: {0}")]
    Garbled(String),
}

/// The API's own account of a failure.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub code: u16,
    pub message: String,
    pub details: Details,
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Details {
    pub kind: String,
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub field: String,
    pub message: String,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.code {
            401 => f.write_str("the server does not accept the credentials (401 Unauthorized); they may have expired"),
            403 if self.lacks_permission() => {
                let denial = self.message.split_once("is forbidden: ").map_or(&*self.message, |(_, denial)| denial);
                write!(f, "a permission is missing: {denial}")
            }
            ..=399 | 429 | 500.. => write!(f, "{} (HTTP {})", self.message, self.code),
            _ => f.write_str(&self.message),
        }
    }
}

impl Status {
    /// A 403 can also come from admission, which objects to the object rather than to the user.
    pub fn lacks_permission(&self) -> bool {
        let denied = self.message.contains("\" cannot ") && self.message.contains(" resource \"");
        self.code == 403 && (denied || self.message.contains("attempting to grant RBAC permissions"))
    }

    /// Server-side apply answers an unknown or mistyped field with a 500.
    pub fn is_mistyped_field(&self) -> bool {
        self.code == 500
            && ["failed to create typed patch object", "failed to convert new object"]
                .iter()
                .any(|text| self.message.contains(text))
    }

    pub fn is_webhook_down(&self) -> bool {
        self.code == 500 && self.message.contains("failed calling webhook")
    }
}

impl Error {
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Refused(status) => Some(status),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// The innermost cause is the one that says what happened: "Connection refused".
    pub(super) fn transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let chain = std::iter::successors(Some(error), |error| error.source());
        let cause = chain.last().unwrap_or(error).to_string();
        if cause.contains("certificate") || cause.contains("Certificate") {
            Self::Setup(format!("the TLS handshake failed: {cause}"))
        } else {
            Self::Transport(cause)
        }
    }
}

/// serde quotes the value that it could not use, which may be a Secret's, so only the position is kept.
impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(format!("unexpected JSON at line {}, column {}", error.line(), error.column()))
    }
}
