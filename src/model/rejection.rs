//! The API server's account of why it did not do what it was asked.
//!
//! Its codes are too coarse to act on, and the rest is prose. That is read here, once, into a `Reason`.

use std::{fmt, time::Duration};

use kube::core::{Status, response::StatusCause};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// An admission webhook or policy objects to the request.
    Denied,
    /// A webhook has side effects, so the server does not call it for a dry run.
    NoDryRuns,
    /// An admission or conversion webhook could not be reached.
    WebhookDown,
    MissingPermission,
    MissingNamespace,
    /// A field is unknown, or has the wrong type.
    MistypedField,
    /// Other managers own fields that the request sets.
    FieldConflict,
    /// A field cannot change once the object exists.
    Immutable,
    PortTaken,
    QuotaFull,
    /// Admission counts each new object against the quota, and gives up if others keep doing so at the same time.
    QuotaBusy,
    /// A new quota refuses everything until its controller has counted what exists.
    QuotaUnready,
    /// The server has yet to see the resource version that was asked for.
    VersionTooNew,
    Other,
}

/// What comes between the name of a webhook or a policy and its own words.
const DENIAL_LEAD_INS: [&str; 2] = ["\" denied the request", "' denied request"];

/// A reason, the codes that it comes with, and phrases that its message has all of. The first that fits counts.
const SIGNS: &[(Reason, &[u16], &[&str])] = &[
    (Reason::NoDryRuns, &[400], &["does not support dry run"]),
    (Reason::WebhookDown, &[429, 500], &["failed calling webhook"]),
    (Reason::WebhookDown, &[429, 500], &["conversion webhook"]),
    (Reason::MissingPermission, &[403], &["\" cannot ", " resource \""]),
    (Reason::MissingPermission, &[403], &["attempting to grant RBAC permissions"]),
    (Reason::MistypedField, &[500], &["failed to create typed patch object"]),
    (Reason::MistypedField, &[500], &["failed to convert new object"]),
    (Reason::PortTaken, &[422], &["already allocated"]),
    (Reason::QuotaFull, &[403], &["exceeded quota"]),
    (Reason::QuotaBusy, &[409], &["Operation cannot be fulfilled on resourcequotas"]),
    (Reason::QuotaUnready, &[403], &["status unknown for quota"]),
    (Reason::VersionTooNew, &[504], &["Too large resource version"]),
];

/// Each kind has its own way to say that a field cannot change.
const IMMUTABLE_SIGNS: [&str; 5] = [
    "immutable",
    "updates to statefulset spec",
    "pod updates may not change",
    "may not change once set",
    "cannot change roleRef",
];

#[derive(Clone, Debug)]
pub struct Rejection {
    pub code: u16,
    pub reason: Reason,
    pub message: String,
    /// One for each field that is at fault, where the server says.
    pub causes: Vec<StatusCause>,
    pub retry_after: Option<Duration>,
    /// What the server had warned of by then.
    pub warnings: Vec<String>,
}

/// A field that the request sets and another manager owns.
pub struct Conflict<'a> {
    pub field: &'a str,
    pub manager: &'a str,
}

impl<'a> Conflict<'a> {
    /// From a cause such as `conflict with "helm" using apps/v1`.
    fn of(cause: &'a StatusCause) -> Option<Self> {
        let manager = cause.message.split('"').nth(1).unwrap_or_default();
        is_conflict(cause).then(|| Self { field: cause.field.trim_start_matches('.'), manager })
    }
}

impl From<Status> for Rejection {
    fn from(status: Status) -> Self {
        let reason = reason_of(&status);
        let causes = status.details.map(|details| details.causes).unwrap_or_default();
        Self { code: status.code, reason, message: status.message, causes, retry_after: None, warnings: Vec::new() }
    }
}

fn reason_of(status: &Status) -> Reason {
    let has = |phrase: &&str| status.message.contains(phrase);
    let (kind, causes) = status.details.as_ref().map_or(("", &[][..]), |details| (&details.kind, &details.causes));
    // The words of a denial are anyone's, so no other sign is looked for in them.
    if DENIAL_LEAD_INS.iter().any(has) {
        return Reason::Denied;
    }
    if status.code == 404 && kind == "namespaces" {
        return Reason::MissingNamespace;
    }
    if causes.iter().any(is_conflict) {
        return Reason::FieldConflict;
    }
    if causes.iter().any(is_immutable) {
        return Reason::Immutable;
    }
    let sign = SIGNS.iter().find(|(_, codes, phrases)| codes.contains(&status.code) && phrases.iter().all(has));
    sign.map_or(Reason::Other, |(reason, ..)| *reason)
}

fn is_conflict(cause: &StatusCause) -> bool {
    cause.message.starts_with("conflict with")
}

fn is_immutable(cause: &StatusCause) -> bool {
    IMMUTABLE_SIGNS.iter().any(|sign| cause.message.contains(sign))
}

impl Rejection {
    /// Whether the object is at fault, rather than the cluster or the user's permissions.
    pub fn blames_object(&self) -> bool {
        match self.reason {
            Reason::MistypedField => true,
            Reason::MissingPermission => false,
            _ => matches!(self.code, 400 | 403..=405 | 409 | 413 | 415 | 422),
        }
    }

    /// Whether the server's own checks reject the object, whatever admission would say.
    pub fn is_invalid_by_itself(&self) -> bool {
        matches!(self.code, 400 | 422) && !matches!(self.reason, Reason::Denied | Reason::NoDryRuns)
    }

    /// The words of the webhook or policy that denied the request. Empty if none did.
    pub fn denial(&self) -> &str {
        DENIAL_LEAD_INS.iter().find_map(|lead_in| self.message.split_once(lead_in)).map_or("", |(_, words)| words)
    }

    /// Who denied the request, such as `admission webhook "guard"`.
    pub fn judge(&self) -> &str {
        let start = ["admission webhook", "ValidatingAdmissionPolicy"].iter().find_map(|word| self.message.find(word));
        let from_name = &self.message[start.unwrap_or_default()..];
        let parted = [" denied ", " does not support "].iter().find_map(|verb| from_name.split_once(verb));
        parted.map_or(from_name, |(name, _)| name)
    }

    pub fn immutable_fields(&self) -> Vec<&str> {
        self.causes.iter().filter(|cause| is_immutable(cause)).map(|cause| &*cause.field).collect()
    }

    /// Whether the object would be valid if it were new.
    pub fn is_only_immutable(&self) -> bool {
        self.reason == Reason::Immutable && self.causes.iter().all(is_immutable)
    }

    pub fn conflicts(&self) -> impl Iterator<Item = Conflict<'_>> {
        self.causes.iter().filter_map(Conflict::of)
    }

    pub fn drop_conflicts(&mut self, is_dropped: impl Fn(Conflict) -> bool) {
        self.causes.retain(|cause| !Conflict::of(cause).is_some_and(&is_dropped));
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.reason, self.code) {
            (Reason::MissingPermission, _) => {
                let what = self.message.split_once("is forbidden: ").map_or(&*self.message, |(_, what)| what);
                write!(f, "a permission is missing: {what}")
            }
            (_, 401) => f.write_str(UNAUTHORIZED),
            (_, ..=399 | 429 | 500..) => write!(f, "{} (HTTP {})", self.message, self.code),
            _ => f.write_str(&self.message),
        }
    }
}

pub const UNAUTHORIZED: &str = "the server does not accept the credentials (401 Unauthorized); they may have expired";

#[cfg(test)]
mod tests {
    use super::*;

    fn reason(code: u16, message: &str) -> Reason {
        Rejection::from(Status::failure(message, "").with_code(code)).reason
    }

    #[test]
    fn a_403_is_a_missing_permission_only_if_it_is_about_the_user() {
        let by_rbac = r#"pods is forbidden: User "ci" cannot list resource "pods" in API group """#;
        assert_eq!(reason(403, by_rbac), Reason::MissingPermission);
        assert_eq!(reason(403, r#"pods "web" is forbidden: exceeded quota: team"#), Reason::QuotaFull);
        assert_eq!(reason(403, r#"pods "web" is forbidden: violates PodSecurity"#), Reason::Other);
    }

    #[test]
    fn a_denial_is_a_denial_whatever_it_says() {
        let message = r#"admission webhook "guard" denied the request: "ci" cannot own resource "db"; exceeded quota"#;
        let rejection = Rejection::from(Status::failure(message, "").with_code(403));
        assert_eq!((rejection.reason, rejection.judge()), (Reason::Denied, r#"admission webhook "guard""#));
        assert!(rejection.blames_object() && rejection.denial().starts_with(r#": "ci" cannot"#));
    }
}
