//! Rules for the custom resources that people commonly deploy. Only these may fail a run early.

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::{Condition, Custom, Reading, UNSEEN, argo, condition, current, flux, gateway, generation, keda, knative};
use crate::{
    model::{ObjectId, text},
    verdict::scene::{Scene, words},
};

pub struct Rule {
    group: &'static str,
    kinds: &'static [&'static str],
    /// Conditions that must all be `True`.
    conditions: &'static [&'static str],
    /// Whether one of them being `False` for this reason is an error, as opposed to a step on the way.
    is_error: fn(&str) -> bool,
    /// Overrides the conditions where the kind says more elsewhere.
    special: fn(&mut Scene, &Custom) -> Option<Reading>,
    /// Whether `status.observedGeneration` counts this object's generations.
    pub(super) has_own_generation: bool,
    pub(super) needs_events: bool,
    pub(super) pods: Option<Pods>,
}

/// How to find the pods of a kind that runs some.
pub struct Pods {
    pub selector: fn(&Value) -> Value,
    pub through_replica_sets: bool,
    /// Those of the current revision.
    pub current: for<'a> fn(&mut Scene<'a>, &Custom) -> Vec<&'a Pod>,
}

const READY: Rule = Rule {
    group: "",
    kinds: &[],
    conditions: &["Ready"],
    is_error: |_| true,
    special: |_, _| None,
    has_own_generation: true,
    needs_events: false,
    pods: None,
};
const FLUX: Rule = Rule { is_error: |reason| reason.ends_with("Failed"), special: flux::read, ..READY };
const GATEWAY: Rule = Rule { group: "gateway.networking.k8s.io", is_error: gateway::is_error, ..READY };

const RULES: &[Rule] = &[
    Rule {
        group: "serving.knative.dev",
        kinds: &["Service"],
        special: knative::read,
        pods: Some(knative::PODS),
        ..READY
    },
    // KServe copies the generation of the Deployment or Knative Service that it makes.
    Rule {
        group: "serving.kserve.io",
        kinds: &["InferenceService"],
        is_error: |_| false,
        special: kserve,
        has_own_generation: false,
        ..READY
    },
    Rule { group: "argoproj.io", kinds: &["Rollout"], special: argo::read, pods: Some(argo::PODS), ..READY },
    Rule { group: "cert-manager.io", kinds: &["Certificate"], is_error: |_| false, special: certificate, ..READY },
    Rule { group: "cert-manager.io", kinds: &["Issuer", "ClusterIssuer"], ..READY },
    Rule {
        group: "external-secrets.io",
        kinds: &["ExternalSecret", "PushSecret", "SecretStore", "ClusterSecretStore"],
        special: external_secret,
        ..READY
    },
    Rule { group: "bitnami.com", kinds: &["SealedSecret"], conditions: &["Synced"], ..READY },
    Rule { group: "keda.sh", kinds: &["ScaledObject", "ScaledJob"], special: keda::read, needs_events: true, ..READY },
    Rule { group: "kustomize.toolkit.fluxcd.io", kinds: &["Kustomization"], ..FLUX },
    Rule { group: "helm.toolkit.fluxcd.io", kinds: &["HelmRelease"], ..FLUX },
    Rule {
        group: "source.toolkit.fluxcd.io",
        kinds: &["GitRepository", "OCIRepository", "HelmRepository", "HelmChart", "Bucket"],
        ..FLUX
    },
    Rule { kinds: &["GatewayClass"], conditions: &["Accepted"], ..GATEWAY },
    Rule { kinds: &["Gateway"], conditions: &["Accepted", "Programmed"], special: gateway::listeners, ..GATEWAY },
    Rule { kinds: &["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"], special: gateway::route, ..GATEWAY },
];

pub fn rule_for(id: &ObjectId) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.group == id.group() && rule.kinds.contains(&&*id.kind))
}

impl Rule {
    pub(super) fn read(&self, scene: &mut Scene, resource: &Custom) -> Reading {
        let object = &resource.object;
        let unmet = |kind: &&str| match condition(object, kind) {
            Some(found) => unmet(object, found, self.is_error),
            None => Some(Reading::Waiting(format!("waiting for its controller to report condition {kind}"))),
        };
        (self.special)(scene, resource).or_else(|| self.conditions.iter().find_map(unmet)).unwrap_or(Reading::Ready)
    }
}

pub(super) fn unmet(object: &Value, condition: Condition, is_error: fn(&str) -> bool) -> Option<Reading> {
    if condition.is_stale(object) {
        Some(Reading::Waiting(UNSEEN.into()))
    } else if condition.is("False") && is_error(condition.reason()) {
        Some(Reading::Failing(condition.to_string()))
    } else {
        (!condition.is("True")).then(|| Reading::Waiting(condition.to_string()))
    }
}

/// `Ready` is `False` for as long as a model loads, and stays `True` while an old one still serves.
fn kserve(_: &mut Scene, Custom { object, .. }: &Custom) -> Option<Reading> {
    let model = &object["status"]["modelStatus"];
    let failure = || words(model["lastFailureInfo"]["reason"].as_str(), model["lastFailureInfo"]["message"].as_str());
    match text(model, "/transitionStatus") {
        "InvalidSpec" => Some(Reading::Failed(words(Some("its spec is invalid"), Some(&failure())))),
        "BlockedByFailedLoad" => Some(Reading::Failing(words(Some("its model failed to load"), Some(&failure())))),
        "InProgress" => Some(Reading::Waiting("its model is loading".into())),
        _ => current(object, "Stopped", "True").map(|_| Reading::Silent("is stopped")),
    }
}

/// After a failed issuance cert-manager waits for an hour.
fn certificate(_: &mut Scene, Custom { object, .. }: &Custom) -> Option<Reading> {
    if current(object, "Ready", "True").is_some() {
        return None;
    }
    let issuing = current(object, "Issuing", "False").filter(|issuing| issuing.reason() == "Failed")?;
    Some(Reading::Failed(issuing.to_string()))
}

/// The generation that was synced is the first part of `syncedResourceVersion`.
fn external_secret(_: &mut Scene, Custom { object, .. }: &Custom) -> Option<Reading> {
    current(object, "Ready", "True")?;
    let synced: i64 = text(object, "/status/syncedResourceVersion").split('-').next()?.parse().ok()?;
    let is_never_due =
        crate::model::duration::parse(text(object, "/spec/refreshInterval")).is_ok_and(|every| every.is_zero());
    let syncs_again = match text(object, "/spec/refreshPolicy") {
        "CreatedOnce" => false,
        "OnChange" => true,
        _ => !is_never_due || object["kind"] == "PushSecret",
    };
    (syncs_again && Some(synced) < generation(&object["metadata"]["generation"]))
        .then(|| Reading::Waiting(UNSEEN.into()))
}
