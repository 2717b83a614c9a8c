//! What can go wrong between here and the API server.

use std::time::Duration;

use serde::Deserialize;

/// By a word in rustls's own message.
const TLS_ADVICE: [(&str, &str); 3] = [
    ("UnknownIssuer", "; the kubeconfig's certificate-authority is neither the server's certificate nor its issuer's"),
    (
        "CaUsedAsEndEntity",
        "; the server's certificate is marked as an authority, so make that very one the kubeconfig's certificate-authority",
    ),
    ("not valid for name", "; reach the server by one of those names, or set one as the kubeconfig's tls-server-name"),
];

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The server answered, and said no.
    #[error("{0}")]
    Refused(Box<Status>),
    /// Something else answered in the server's place, which says nothing about any object.
    #[error("{}", .0.message)]
    Gateway(Box<Status>),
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
    pub kind: String,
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

    /// Whether an admission or conversion webhook could not be reached.
    pub fn needs_webhook(&self) -> bool {
        matches!(self.code, 429 | 500)
            && ["failed calling webhook", "conversion webhook"].iter().any(|text| self.message.contains(text))
    }

    /// The reason that an admission webhook or policy gives for denying the request, if one did.
    pub fn denial(&self) -> Option<&str> {
        let lead_ins = ["\" denied the request", "' denied request"];
        lead_ins.iter().find_map(|lead_in| Some(self.message.split_once(lead_in)?.1))
    }

    /// Admission counts each new object against the quota, and gives up if others keep doing so at the same time.
    pub fn is_quota_conflict(&self) -> bool {
        self.message.contains("Operation cannot be fulfilled on resourcequotas")
    }

    /// A new quota refuses everything until its controller has counted what exists.
    pub fn is_quota_unready(&self) -> bool {
        self.message.contains("status unknown for quota")
    }
}

impl Error {
    /// The API server's own answer.
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Refused(status) => Some(status),
            _ => None,
        }
    }

    /// The code of the API server's own answer.
    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    pub(super) fn gateway_code(&self) -> Option<u16> {
        match self {
            Self::Gateway(status) => Some(status.code),
            _ => None,
        }
    }

    /// The answer, whoever gave it.
    pub(super) fn response(&self) -> Option<&Status> {
        match self {
            Self::Refused(status) | Self::Gateway(status) => Some(status),
            _ => None,
        }
    }

    /// The innermost cause is the one that says what happened: "Connection refused".
    pub(super) fn transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let chain = std::iter::successors(Some(error), |error| error.source());
        let cause = chain.last().unwrap_or(error).to_string();
        if cause.contains("certificate") || cause.contains("Certificate") {
            let advice = TLS_ADVICE.iter().find(|(sign, _)| cause.contains(sign)).map_or("", |(_, advice)| advice);
            Self::Setup(format!("the TLS handshake failed: {cause}{advice}"))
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
