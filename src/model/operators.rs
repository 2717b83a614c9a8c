//! What the operators of common custom kinds create.

use super::id::ObjectId;

#[derive(Clone, Copy, PartialEq)]
pub enum Creates {
    /// It only configures or routes to what others run.
    Nothing,
    /// Secrets or ConfigMaps.
    Configuration,
    /// Workloads too. This is assumed of any kind that is not known.
    Anything,
}

const FOR_PROMETHEUS: [&str; 6] =
    ["ServiceMonitor", "PodMonitor", "PrometheusRule", "Probe", "ScrapeConfig", "AlertmanagerConfig"];

/// Takes a custom resource.
pub fn creates(id: &ObjectId) -> Creates {
    match id.group() {
        "cert-manager.io" | "trust.cert-manager.io" | "external-secrets.io" | "bitnami.com" => Creates::Configuration,
        "secrets.hashicorp.com" | "secrets-store.csi.x-k8s.io" => Creates::Configuration,
        "keda.sh" | "flagger.app" | "traefik.io" | "networking.gke.io" | "cloud.google.com" => Creates::Nothing,
        "networking.istio.io" | "security.istio.io" | "telemetry.istio.io" => Creates::Nothing,
        "autoscaling.k8s.io" | "snapshot.storage.k8s.io" | "monitoring.googleapis.com" => Creates::Nothing,
        "cilium.io" | "projectcalico.org" | "crd.projectcalico.org" | "kyverno.io" => Creates::Nothing,
        "linkerd.io" | "policy.linkerd.io" | "route.openshift.io" | "elbv2.k8s.aws" => Creates::Nothing,
        "traefik.containo.us" | "getambassador.io" | "configuration.konghq.com" => Creates::Nothing,
        // What Flux applies has no owner references.
        "source.toolkit.fluxcd.io" | "kustomize.toolkit.fluxcd.io" | "helm.toolkit.fluxcd.io" => Creates::Nothing,
        "monitoring.coreos.com" if FOR_PROMETHEUS.contains(&&*id.kind) => Creates::Nothing,
        // Some implementations run a proxy for each Gateway.
        "gateway.networking.k8s.io" if id.kind != "Gateway" => Creates::Nothing,
        _ => Creates::Anything,
    }
}
