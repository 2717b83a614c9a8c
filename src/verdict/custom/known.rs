//! Rules for the custom resources that people commonly deploy. Only these may fail a run early.

use serde_json::Value;

use super::{Condition, Reading, condition, conditions, conventions};
use crate::{
    object::{ObjectId, items, text},
    verdict::scene::words,
};

pub struct Rule {
    group: &'static str,
    kinds: &'static [&'static str],
    /// Conditions that must all be `True`.
    conditions: &'static [&'static str],
    /// Whether one of them being `False` for this reason is an error, as opposed to a step on the way.
    is_error: fn(&str) -> bool,
    /// Overrides the conditions where the kind says more elsewhere.
    special: fn(&Value) -> Option<Reading>,
}

const READY: Rule = Rule { group: "", kinds: &[], conditions: &["Ready"], is_error: |_| true, special: |_| None };
const FLUX: Rule = Rule { is_error: |reason| reason.ends_with("Failed"), special: flux, ..READY };
const GATEWAY: Rule = Rule { group: "gateway.networking.k8s.io", is_error: is_gateway_error, ..READY };

const RULES: &[Rule] = &[
    Rule { group: "serving.knative.dev", kinds: &["Service"], special: knative, ..READY },
    Rule { group: "serving.kserve.io", kinds: &["InferenceService"], is_error: |_| false, special: kserve, ..READY },
    Rule { group: "argoproj.io", kinds: &["Rollout"], special: argo_rollout, ..READY },
    Rule { group: "cert-manager.io", kinds: &["Certificate"], is_error: |_| false, special: certificate, ..READY },
    Rule { group: "cert-manager.io", kinds: &["Issuer", "ClusterIssuer"], ..READY },
    Rule {
        group: "external-secrets.io",
        kinds: &["ExternalSecret", "PushSecret", "SecretStore", "ClusterSecretStore"],
        ..READY
    },
    Rule { group: "bitnami.com", kinds: &["SealedSecret"], conditions: &["Synced"], ..READY },
    Rule { group: "keda.sh", kinds: &["ScaledObject", "ScaledJob"], special: keda, ..READY },
    Rule { group: "kustomize.toolkit.fluxcd.io", kinds: &["Kustomization"], ..FLUX },
    Rule { group: "helm.toolkit.fluxcd.io", kinds: &["HelmRelease"], ..FLUX },
    Rule {
        group: "source.toolkit.fluxcd.io",
        kinds: &["GitRepository", "OCIRepository", "HelmRepository", "HelmChart", "Bucket"],
        ..FLUX
    },
    Rule { kinds: &["GatewayClass"], conditions: &["Accepted"], ..GATEWAY },
    Rule { kinds: &["Gateway"], conditions: &["Accepted", "Programmed"], special: listeners, ..GATEWAY },
    Rule { kinds: &["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"], special: route, ..GATEWAY },
];

pub fn rule_for(id: &ObjectId) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.group == id.group() && rule.kinds.contains(&&*id.kind))
}

impl Rule {
    pub(super) fn read(&self, object: &Value) -> Reading {
        let unmet = |kind: &&str| match condition(object, kind) {
            Some(found) => unmet(object, found, self.is_error),
            None => Some(Reading::Waiting(format!("waiting for its controller to report condition {kind}"))),
        };
        (self.special)(object).or_else(|| self.conditions.iter().find_map(unmet)).unwrap_or(Reading::Ready)
    }
}

fn unmet(object: &Value, condition: Condition, is_error: fn(&str) -> bool) -> Option<Reading> {
    if condition.is_stale(object) {
        Some(Reading::Waiting("waiting for its controller to see the change".into()))
    } else if condition.is("False") && is_error(condition.reason()) {
        Some(Reading::Failing(condition.to_string()))
    } else {
        (!condition.is("True")).then(|| Reading::Waiting(condition.to_string()))
    }
}

fn current<'a>(object: &'a Value, kind: &str, status: &str) -> Option<Condition<'a>> {
    condition(object, kind).filter(|found| found.is(status) && !found.is_stale(object))
}

/// While a new revision starts, the Service can be ready on the strength of the old one.
fn knative(object: &Value) -> Option<Reading> {
    let (created, ready) =
        (text(object, "/status/latestCreatedRevisionName"), text(object, "/status/latestReadyRevisionName"));
    current(object, "Ready", "True")?;
    (created != ready).then(|| Reading::Waiting(format!("waiting for revision {created}")))
}

/// `Ready` is `False` for as long as a model loads, and stays `True` while an old one still serves.
fn kserve(object: &Value) -> Option<Reading> {
    let model = &object["status"]["modelStatus"];
    let failure = || words(model["lastFailureInfo"]["reason"].as_str(), model["lastFailureInfo"]["message"].as_str());
    match text(model, "/transitionStatus") {
        "InvalidSpec" => Some(Reading::Failed(words(Some("its spec is invalid"), Some(&failure())))),
        "BlockedByFailedLoad" => Some(Reading::Failing(words(Some("its model failed to load"), Some(&failure())))),
        "InProgress" => Some(Reading::Waiting("its model is loading".into())),
        _ => current(object, "Stopped", "True").map(|_| Reading::Silent("is stopped")),
    }
}

fn argo_rollout(object: &Value) -> Option<Reading> {
    let phase = text(object, "/status/phase");
    let said = words(Some(&format!("its phase is {phase}")), object["status"]["message"].as_str());
    // With a workloadRef the template is in another object, whose changes have a generation of their own.
    let referenced = &object["metadata"]["annotations"]["rollout.argoproj.io/workload-generation"];
    Some(match phase {
        _ if object["spec"]["workloadRef"].is_object()
            && *referenced != object["status"]["workloadObservedGeneration"] =>
        {
            Reading::Waiting("waiting for its controller to see the referenced workload's change".into())
        }
        "Healthy" => Reading::Ready,
        "" if object["status"]["abort"] == true => Reading::Failed("was aborted".into()),
        "Degraded" => Reading::Failed(said),
        "Paused" => Reading::Waiting(format!("{said}; it goes on when the pause ends or it is promoted")),
        // Releases before 1.0 have no phase.
        "" => match conventions::read(object) {
            Reading::Silent(_) => Reading::Waiting("waiting for its controller to report a phase".into()),
            reading => reading,
        },
        _ => Reading::Waiting(said),
    })
}

/// After a failed issuance cert-manager waits for an hour.
fn certificate(object: &Value) -> Option<Reading> {
    if current(object, "Ready", "True").is_some() {
        return None;
    }
    let issuing = current(object, "Issuing", "False").filter(|issuing| issuing.reason() == "Failed")?;
    Some(Reading::Failed(issuing.to_string()))
}

fn keda(object: &Value) -> Option<Reading> {
    current(object, "Fallback", "True").map(|fallback| Reading::Waiting(fallback.to_string()))
}

fn flux(object: &Value) -> Option<Reading> {
    if object["spec"]["suspend"] == true {
        Some(Reading::Silent("is suspended, so Flux does not reconcile it"))
    } else if object["kind"] == "HelmRepository" && object["spec"]["type"] == "oci" {
        Some(Reading::Silent("an OCI repository has no status"))
    } else {
        current(object, "Ready", "True")
            .and(current(object, "Reconciling", "True"))
            .map(|busy| Reading::Waiting(busy.to_string()))
    }
}

fn is_gateway_error(reason: &str) -> bool {
    !matches!(reason, "Pending" | "Waiting" | "NotReconciled" | "AddressNotAssigned" | "NoResources")
        && !reason.contains("Progress")
}

/// A Gateway is programmed even if some listeners are not. One may only be waiting for its certificate to be issued.
fn listeners(object: &Value) -> Option<Reading> {
    current(object, "Programmed", "True")?;
    items(object, "/status/listeners").iter().find_map(|listener| {
        let unmet = conditions(listener).find(|found| is_telling(found) && !found.is("True"))?;
        Some(Reading::Waiting(format!("for listener {}, {unmet}", text(listener, "/name"))))
    })
}

fn is_telling(condition: &Condition) -> bool {
    matches!(condition.kind(), "Accepted" | "ResolvedRefs" | "Programmed")
}

/// A route has a set of conditions for each of its parents.
fn route(object: &Value) -> Option<Reading> {
    let parents = items(object, "/status/parents");
    let all = || parents.iter().flat_map(conditions);
    let telling = all().filter(is_telling);
    let accepted = all().filter(|found| found.kind() == "Accepted").count();
    let unanswered = accepted < items(object, "/spec/parentRefs").len().max(1);
    let problem = { telling }.find_map(|found| unmet(object, found, is_gateway_error));
    Some(
        problem
            .or(unanswered.then(|| Reading::Waiting("waiting for its Gateway to accept it".into())))
            .unwrap_or(Reading::Ready),
    )
}
