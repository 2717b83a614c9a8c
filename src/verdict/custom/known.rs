//! Rules for the custom resources that people commonly deploy. Only these may fail a run early.

use super::{argo, cert_manager, external_secrets, flagger, flux, gateway, keda, knative, kserve, rule::Rule};
use crate::model::ObjectId;

const READY: Rule = Rule {
    group: "",
    kinds: &[],
    conditions: &["Ready"],
    is_error: |_| true,
    special: |_, _| None,
    has_own_generation: true,
    needs_events: false,
    revisions: None,
};
const FLUX: Rule = Rule { is_error: |reason| reason.ends_with("Failed"), special: flux::read, ..READY };
const GATEWAY: Rule = Rule { group: "gateway.networking.k8s.io", is_error: gateway::is_error, ..READY };

const RULES: &[Rule] = &[
    Rule {
        group: "serving.knative.dev",
        kinds: &["Service"],
        special: knative::read,
        revisions: Some(knative::REVISIONS),
        ..READY
    },
    // KServe copies the generation of the Deployment or Knative Service that it makes.
    Rule {
        group: "serving.kserve.io",
        kinds: &["InferenceService"],
        is_error: |_| false,
        special: kserve::read,
        has_own_generation: false,
        ..READY
    },
    Rule { group: "argoproj.io", kinds: &["Rollout"], special: argo::read, revisions: Some(argo::REVISIONS), ..READY },
    Rule {
        group: "cert-manager.io",
        kinds: &["Certificate"],
        is_error: |_| false,
        special: cert_manager::read,
        ..READY
    },
    Rule { group: "cert-manager.io", kinds: &["Issuer", "ClusterIssuer"], ..READY },
    Rule {
        group: "external-secrets.io",
        kinds: &["ExternalSecret", "PushSecret", "SecretStore", "ClusterSecretStore"],
        special: external_secrets::read,
        ..READY
    },
    Rule { group: "flagger.app", kinds: &["Canary"], special: flagger::read, ..READY },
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
