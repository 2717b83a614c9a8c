//! Doubts and refusals: what is found wrong with a deploy before anything is applied.

use std::{fmt, str::FromStr};

use serde::Serialize;
use serde_json::Value;
use strum::{Display, VariantArray};

use super::{
    id::ObjectId,
    origin::{InputError, Origin},
};

const ALLOW_ANNOTATION: &str = "rollcheck.dev/allow";

/// The stable code of a finding. Each has a row in docs/doubts.md.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Display, VariantArray)]
pub enum Concern {
    DuplicateKey,
    MisreadYaml,
    RepeatedEnv,
    UnusedImage,
    EmptyPattern,
    OtherContext,
    HelmHook,
    HelmLookup,
    HelmRelease,
    LeftOver,
    RendererWarning,
    ServerWarning,
    FieldTakeover,
    PlaceholderKept,
    NotValidated,
    DryRunDenied,
    BrokenLink,
    DanglingLink,
    ServiceGap,
    StaleConfig,
    OtherApp,
    DataLoss,
    MassDeletion,
    Irreversible,
}

impl Concern {
    pub fn is_about_link(self) -> bool {
        matches!(self, Self::BrokenLink | Self::DanglingLink | Self::ServiceGap | Self::StaleConfig)
    }
}

impl FromStr for Concern {
    type Err = String;

    fn from_str(code: &str) -> Result<Self, String> {
        let known = || Self::VARIANTS.iter().copied();
        known().find(|concern| concern.to_string().eq_ignore_ascii_case(code.trim())).ok_or_else(|| {
            let codes: Vec<_> = known().map(|concern| concern.to_string()).collect();
            format!("must be one of {}", codes.join(", "))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// A warning.
    Doubt,
    /// A warning that the user has said to expect, so that `--strict` passes over it.
    Allowed,
    /// It ends the run, with nothing changed.
    Refusal,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    #[serde(rename = "code")]
    pub concern: Concern,
    pub severity: Severity,
    /// Absent if it is about a flag.
    pub origin: Option<Origin>,
    pub object: Option<ObjectId>,
    /// What is wrong, without the origin or the object's name, unless that is an end of a link.
    pub message: String,
    /// What to do about it, as an instruction in lower case. Empty only if the message is another program's.
    pub next_step: String,
}

impl Finding {
    pub fn doubt(concern: Concern, message: impl Into<String>, next_step: impl Into<String>) -> Self {
        let (message, next_step) = (message.into(), next_step.into());
        Self { concern, severity: Severity::Doubt, origin: None, object: None, message, next_step }
    }

    pub fn refusal(concern: Concern, message: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { severity: Severity::Refusal, ..Self::doubt(concern, message, next_step) }
    }

    pub fn at(self, origin: &Origin) -> Self {
        Self { origin: Some(origin.clone()), ..self }
    }

    /// Names the object, whose annotation may allow the finding.
    pub fn about(self, manifest: &Value) -> Self {
        let is_allowed = allowed_by(manifest).is_ok_and(|allowed| allowed.contains(&self.concern));
        let severity = if is_allowed { Severity::Allowed } else { self.severity };
        Self { object: Some(ObjectId::as_written(manifest)), severity, ..self }
    }

    /// `web.yaml:3: deployment/web`, or as much of that as it has. The message about a link names its ends itself.
    pub fn place(&self) -> String {
        let object = self.object.as_ref().map(ObjectId::to_string);
        let is_named = |name: &str| self.message.split([' ', ',', ';']).any(|word| word == name);
        let object = object.filter(|name| !(self.concern.is_about_link() && is_named(name)));
        let parts = [self.origin.as_ref().map(Origin::to_string), object];
        parts.into_iter().flatten().collect::<Vec<_>>().join(": ")
    }

    pub fn to_error(&self) -> InputError {
        InputError { origin: self.origin.clone(), message: Self { origin: None, ..self.clone() }.to_string() }
    }

    /// `what is wrong; what to do [Code]`.
    pub fn words(&self) -> String {
        match &*self.next_step {
            "" => format!("{} [{}]", self.message, self.concern),
            next_step => format!("{}; {next_step} [{}]", self.message.trim_end_matches('.'), self.concern),
        }
    }

    pub fn is_refusal(&self) -> bool {
        self.severity == Severity::Refusal
    }
}

/// `web.yaml:3: deployment/web: what is wrong; what to do [Code]`.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.place() {
            "" => f.write_str(&self.words()),
            place => write!(f, "{place}: {}", self.words()),
        }
    }
}

/// The codes in an object's `rollcheck.dev/allow`.
pub fn allowed_by(manifest: &Value) -> Result<Vec<Concern>, String> {
    let codes = manifest["metadata"]["annotations"][ALLOW_ANNOTATION].as_str().unwrap_or_default();
    codes.split(',').filter(|code| !code.trim().is_empty()).map(str::parse).collect()
}

/// `--allow` and `--strict`.
#[derive(Clone, Debug, Default)]
pub struct Strictness {
    pub allowed: Vec<Concern>,
    pub strict: bool,
}

impl Strictness {
    /// Gives the finding its final severity.
    pub fn weigh(&self, finding: Finding) -> Finding {
        let severity = match finding.severity {
            _ if self.allowed.contains(&finding.concern) => Severity::Allowed,
            Severity::Doubt if self.strict => Severity::Refusal,
            severity => severity,
        };
        Finding { severity, ..finding }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_code_has_a_row_in_the_table_of_doubts() {
        let page = include_str!("../../docs/doubts.md");
        let codes = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
        assert_eq!(codes.map(|code| code.parse().unwrap()).collect::<Vec<Concern>>(), Concern::VARIANTS);
    }

    #[test]
    fn what_is_allowed_by_a_flag_or_an_annotation_is_never_refused() {
        let annotated = |codes| json!({"metadata": {"annotations": {ALLOW_ANNOTATION: codes}}});
        let (doubt, refusal) = (Finding::doubt(Concern::HelmHook, "", ""), Finding::refusal(Concern::HelmHook, "", ""));
        for (finding, allowed, codes, strict, expected) in [
            (&doubt, vec![], "", false, Severity::Doubt),
            (&doubt, vec![Concern::HelmLookup], "HelmLookup", true, Severity::Refusal),
            (&doubt, vec![Concern::HelmHook], "", true, Severity::Allowed),
            (&doubt, vec![], "RepeatedEnv, HelmHook", true, Severity::Allowed),
            (&refusal, vec![], "", false, Severity::Refusal),
            (&refusal, vec![Concern::HelmHook], "", false, Severity::Allowed),
            (&refusal, vec![], "HelmHook", true, Severity::Allowed),
        ] {
            let weighed = Strictness { allowed, strict }.weigh(finding.clone().about(&annotated(codes)));
            assert_eq!(weighed.severity, expected, "{finding:?} {codes} {strict}");
        }
    }
}
