//! Tells the API server's answers from those of a gateway in front of it.
//!
//! A gateway that has lost its route says 404 too, or serves a login page with 200. To take either for "no such
//! object" would reset replica counts and hide deletions.

use std::{collections::HashMap, time::Duration};

use http::{HeaderMap, HeaderValue, StatusCode, header, response::Parts};
use kube::core::Status;
use serde::{Deserialize, de::IgnoredAny};

use super::error::Error;
use crate::model::Rejection;

/// An object, a list or a discovery document has at least one of these.
const API_FIELDS: [&str; 5] = ["kind", "metadata", "items", "groups", "resources"];
/// Any server built like the API server says this of a path that it does not know, so it is about no object.
const NO_SUCH_PATH: &str = "the server could not find the requested resource";

/// kube's `Status` has no `kind`, and would be read from any JSON object.
#[derive(Deserialize)]
#[serde(tag = "kind")]
enum FailureBody {
    Status(Status),
}

/// The error for a response that is not a success.
pub fn failure(head: &Parts, body: &[u8], server: String) -> Error {
    let seconds =
        head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse::<u16>().ok());
    let retry_after = seconds.map(|seconds| Duration::from_secs(seconds.into()));
    match serde_json::from_slice(body) {
        Ok(FailureBody::Status(status)) if status.message != NO_SUCH_PATH => Rejection {
            retry_after,
            warnings: warnings(&head.headers),
            ..status.with_code(head.status.as_u16()).into()
        }
        .into(),
        _ => Error::Gateway { server, code: head.status, retry_after },
    }
}

/// Each header reads `299 - "the text"`. kube drops them.
pub fn warnings(headers: &HeaderMap) -> Vec<String> {
    let text_of = |value: &HeaderValue| {
        let value = String::from_utf8_lossy(value.as_bytes());
        let (_, from_text) = value.split_once('"')?;
        let (text, _) = from_text.rsplit_once('"')?;
        Some(text.replace("\\\"", "\"").replace("\\\\", "\\"))
    };
    headers.get_all(header::WARNING).iter().filter_map(text_of).collect()
}

/// Checks the body of a success that should be one of the API's documents.
pub fn check_success(body: &[u8], server: impl FnOnce() -> String) -> Result<(), Error> {
    let fields: HashMap<String, IgnoredAny> = serde_json::from_slice(body).unwrap_or_default();
    if API_FIELDS.iter().any(|field| fields.contains_key(*field)) {
        return Ok(());
    }
    Err(Error::Gateway { server: server(), code: StatusCode::OK, retry_after: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_status_says_that_an_object_is_not_found() {
        let (head, ()) = http::Response::builder().status(404).body(()).unwrap().into_parts();
        let code = |body: &str| failure(&head, body.as_bytes(), "server".into()).code();
        assert_eq!(code(r#"{"kind": "Status", "message": "pods \"web\" not found"}"#), Some(404));
        assert_eq!(code(&format!(r#"{{"kind": "Status", "message": "{NO_SUCH_PATH}"}}"#)), None);
        for body in ["", "<html>", "404 page not found\n", r#"{"code": 404, "message": "no route matched"}"#] {
            assert_eq!(code(body), None, "{body}");
        }
    }

    #[test]
    fn only_one_of_the_apis_documents_is_a_success() {
        let is_success = |body: &str| check_success(body.as_bytes(), String::new).is_ok();
        assert!(is_success(r#"{"kind": "PodList", "items": null}"#));
        for body in ["", "<html>", "{}", "null", r#"{"message": "log in"}"#, r#"{"kind": "PodList", "items": ["#] {
            assert!(!is_success(body), "{body}");
        }
    }
}
