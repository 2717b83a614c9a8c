//! What can go wrong between here and the API server.

use std::time::Duration;

use http::StatusCode;

use super::connect::ConnectError;
use crate::model::{Reason, Rejection, UNAUTHORIZED, duration};

/// By a word in rustls's own message.
const TLS_ADVICE: [(&str, &str); 3] = [
    ("UnknownIssuer", "; the kubeconfig's certificate-authority is neither the server's certificate nor its issuer's"),
    (
        "CaUsedAsEndEntity",
        "; the server's certificate is marked as an authority, so make that very one the kubeconfig's certificate-authority",
    ),
    ("not valid for name", "; reach the server by one of those names, or set one as the kubeconfig's tls-server-name"),
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("cannot form a request: {0}")]
    FormRequest(#[from] kube::core::request::Error),
    #[error("cannot connect to {server}: the TLS handshake failed: {cause}{advice}")]
    Handshake { server: String, cause: String, advice: &'static str },
    /// One attempt got no answer.
    #[error("{0}")]
    Transport(String),
    /// No attempt did.
    #[error("cannot reach {server}: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("cannot log in to {server}: {UNAUTHORIZED}")]
    LogIn { server: String },
    /// The server answered, and said no.
    #[error("{0}")]
    Rejected(Box<Rejection>),
    /// Something else answered in the server's place, which says nothing about any object. The body is left out: it
    /// may be a whole web page.
    #[error(
        "{server} answered {code}, and not as a Kubernetes API server does; check its address, and any gateway before it"
    )]
    Gateway { server: String, code: StatusCode, retry_after: Option<Duration> },
    #[error("{server} does not answer as a Kubernetes API server does; check its address")]
    NotAnApiServer { server: String },
    #[error("{last}; this did not pass within {} (--grace)", duration::show(*grace))]
    OutlastedGrace { last: Box<Error>, grace: Duration },
    /// serde quotes the value that it could not use, which may be a Secret's, so only the position is kept.
    #[error("the server's answer cannot be read: unexpected JSON at line {line}, column {column}")]
    ReadAnswer { line: usize, column: usize },
}

impl Error {
    /// The API server's own answer.
    pub fn rejection(&self) -> Option<&Rejection> {
        match self {
            Self::Rejected(rejection) => Some(rejection),
            _ => None,
        }
    }

    pub fn is(&self, reason: Reason) -> bool {
        self.rejection().is_some_and(|rejection| rejection.reason == reason)
    }

    /// The code of the API server's own answer.
    pub fn code(&self) -> Option<u16> {
        self.rejection().map(|rejection| rejection.code)
    }

    pub(super) fn gateway_code(&self) -> Option<u16> {
        match self {
            Self::Gateway { code, .. } => Some(code.as_u16()),
            _ => None,
        }
    }

    /// The code of the answer, whoever gave it.
    pub fn any_code(&self) -> Option<u16> {
        self.code().or(self.gateway_code())
    }

    pub(super) fn retry_after(&self) -> Duration {
        match self {
            Self::Rejected(rejection) => rejection.retry_after.unwrap_or_default(),
            Self::Gateway { retry_after, .. } => retry_after.unwrap_or_default(),
            _ => Duration::ZERO,
        }
    }

    /// The innermost cause is the one that says what happened: "Connection refused".
    pub(super) fn transport(error: &(dyn std::error::Error + 'static), server: String) -> Self {
        let chain = std::iter::successors(Some(error), |error| error.source());
        let cause = chain.last().unwrap_or(error).to_string();
        // rustls's words for this end in a link to its manual.
        let cause = if cause.contains("close_notify") { "the connection was cut".into() } else { cause };
        if cause.contains("certificate") || cause.contains("Certificate") {
            let advice = TLS_ADVICE.iter().find(|(sign, _)| cause.contains(sign)).map_or("", |(_, advice)| advice);
            Self::Handshake { server, cause, advice }
        } else {
            Self::Transport(cause)
        }
    }

    /// The error of a last attempt, as that of the whole request.
    pub(super) fn given_up(self, server: String) -> Self {
        match self {
            Self::Transport(cause) => Self::Unreachable { server, cause },
            error if error.any_code() == Some(401) => Self::LogIn { server },
            error => error,
        }
    }
}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(Box::new(rejection))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::ReadAnswer { line: error.line(), column: error.column() }
    }
}
