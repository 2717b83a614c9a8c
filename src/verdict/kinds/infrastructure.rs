//! Kinds that have a status but run no pods.

use std::time::Duration;

use k8s_openapi::{
    api::{
        core::v1::{Namespace, PersistentVolumeClaim, Service},
        networking::v1::Ingress,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionStatus,
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};

use crate::verdict::{code::Code, meta::annotation, problem::Class, readiness::Readiness, scene::Scene, status::words};

/// How long the controller takes, at most, to bind a claim or to ask for its volume.
const BINDING_TIME: Duration = Duration::from_secs(5);
const AWAITS_VOLUME: &str = "waiting for a volume";

pub fn claim(scene: &mut Scene, claim: &PersistentVolumeClaim) -> Readiness {
    match claim.status.as_ref().and_then(|status| status.phase.as_deref()) {
        Some("Bound") => Readiness::Ready,
        Some("Lost") => {
            scene.report(Code::ClaimLost, Class::Final, "has lost its volume", scene.describe());
            Readiness::Pending(AWAITS_VOLUME.into())
        }
        _ => unbound_claim(scene, &claim.metadata),
    }
}

fn unbound_claim(scene: &mut Scene, meta: &ObjectMeta) -> Readiness {
    // The controller says this only while no pod uses the claim, and it takes no right to read StorageClasses.
    let was_unused = scene.world.last_event(meta, |event| event.reason == "WaitForFirstConsumer").is_some();
    let other_event = scene.world.last_event(meta, |event| event.reason != "WaitForFirstConsumer");
    let is_in_use = annotation(meta, "volume.kubernetes.io/selected-node").is_some()
        || other_event.is_some_and(|event| event.reason == "WaitForPodScheduled");
    if was_unused && !is_in_use {
        scene.note("no pod uses it yet, and it will be bound when one does");
        return Readiness::Ready;
    }

    let is_being_provisioned = is_in_use || annotation(meta, "volume.kubernetes.io/storage-provisioner").is_some();
    if scene.world.without_events && !is_being_provisioned && scene.has_lasted(scene.watched_since(), BINDING_TIME) {
        scene.note("is not bound; only its events could tell whether it just waits for its first pod");
        return Readiness::Unchecked(String::new());
    }
    let warning = scene.world.last_event(meta, |event| event.warning);
    if let Some(event) = warning.or(other_event) {
        let hint = "Check that its storage class exists and that the provisioner is running.";
        scene.report(Code::ClaimPending, Class::Waiting, format!("is not bound: {}", event.message), hint);
    }
    Readiness::Pending(AWAITS_VOLUME.into())
}

pub fn load_balancer(scene: &mut Scene, service: &Service) -> Readiness {
    let ingress = service.status.as_ref().and_then(|status| status.load_balancer.as_ref()?.ingress.as_ref());
    if ingress.into_iter().flatten().any(|point| point.ip.is_some() || point.hostname.is_some()) {
        return Readiness::Ready;
    }
    let failure = scene.world.last_event(&service.metadata, |event| event.warning);
    let message = words(Some("its load balancer has no address yet"), failure.map(|event| &*event.message));
    let hint = "If this cluster has no load balancer controller, annotate the Service rollcheck.dev/skip: \"true\".";
    scene.report(Code::NoAddress, Class::Waiting, message, hint);
    Readiness::Pending("waiting for an address".into())
}

/// Many ingress controllers never publish an address, so the lack of one proves nothing.
pub fn ingress(scene: &mut Scene, ingress: &Ingress) -> Readiness {
    let points = ingress.status.as_ref().and_then(|status| status.load_balancer.as_ref()?.ingress.as_ref());
    if points.is_none_or(Vec::is_empty) {
        scene.note("has no address yet, which is not waited for");
    }
    Readiness::Unchecked(String::new())
}

pub fn definition(scene: &mut Scene, status: Option<&CustomResourceDefinitionStatus>) -> Readiness {
    let find = |kind: &str| status?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind);
    if let Some(names) = find("NamesAccepted").filter(|condition| condition.status == "False") {
        let message =
            format!("its names are not accepted: {}", words(names.reason.as_deref(), names.message.as_deref()));
        scene.report(
            Code::NotEstablished,
            Class::Final,
            message,
            "Choose names that no other definition in the group uses.",
        );
    } else if find("Established").is_some_and(|condition| condition.status == "True") {
        return Readiness::Ready;
    }
    Readiness::Pending("waiting to be established".into())
}

pub fn api_service(scene: &mut Scene, service: &APIService) -> Readiness {
    let mut conditions = service.status.iter().flat_map(|status| status.conditions.iter().flatten());
    match conditions.find(|condition| condition.type_ == "Available") {
        Some(available) if available.status == "True" => return Readiness::Ready,
        Some(available) => {
            let message =
                format!("is not available: {}", words(available.reason.as_deref(), available.message.as_deref()));
            scene.report(Code::ApiUnavailable, Class::Waiting, message, "Check the Service and the pods behind it.");
        }
        None => {}
    }
    Readiness::Pending("waiting to be available".into())
}

pub fn namespace(namespace: &Namespace) -> Readiness {
    match namespace.status.as_ref().and_then(|status| status.phase.as_deref()) {
        Some("Active") => Readiness::Ready,
        _ => Readiness::Pending("waiting to be active".into()),
    }
}
