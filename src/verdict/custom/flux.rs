//! Flux's releases and their sources.

use serde_json::Value;

use super::{reading::Reading, resource::CustomResource};
use crate::{
    model::text,
    verdict::{
        condition::{current, generation},
        scene::Scene,
    },
};

/// Flux puts this much of a commit's hash into a chart's version.
const SHORT_HASH: usize = 12;

pub fn read(scene: &mut Scene, resource: &CustomResource) -> Option<Reading> {
    let object = &resource.object;
    if object["spec"]["suspend"] == true {
        return Some(Reading::Silent("is suspended, so Flux does not reconcile it"));
    }
    if object["kind"] == "HelmRepository" && object["spec"]["type"] == "oci" {
        return Some(Reading::Silent("an OCI repository has no status"));
    }
    let busy = current(object, "Ready", "True").and(current(object, "Reconciling", "True"));
    awaited_source(scene, object).or(busy.map(|busy| busy.to_string())).map(Reading::Waiting)
}

/// A run that changes only the source leaves the release's generation, and so its `Ready`, as they were.
fn awaited_source(scene: &mut Scene, release: &Value) -> Option<String> {
    let (spec, status) = (&release["spec"], &release["status"]);
    let chart = &spec["chart"]["spec"];
    let reference =
        [&spec["sourceRef"], &spec["chartRef"], &chart["sourceRef"]].into_iter().find(|found| found.is_object())?;
    scene.found.looks_around = true;
    let source = scene.world.peers.flux_source(scene.id, reference)?;
    let name = text(reference, "/name");
    if generation(&source["status"]["observedGeneration"])? < generation(&source["generation"])? {
        return Some(format!("waiting for its source {name} to fetch the change"));
    }
    let revision = source["status"]["artifact"]["revision"].as_str()?;
    let hash = revision.rsplit([':', '/']).next().unwrap_or(revision);
    let attempted = text(status, "/lastAttemptedRevision");
    let has_tried_it = match (text(release, "/kind"), text(reference, "/kind")) {
        ("Kustomization", _) => attempted == revision || status["lastAppliedRevision"] == revision,
        ("HelmRelease", "HelmChart") => attempted == revision,
        ("HelmRelease", "OCIRepository") => text(status, "/lastAttemptedRevisionDigest").ends_with(hash),
        ("HelmRelease", "GitRepository" | "Bucket") if chart["reconcileStrategy"] == "Revision" => {
            attempted.contains(hash.get(..SHORT_HASH).unwrap_or(hash))
        }
        // Otherwise a new revision of the source need not mean a new chart.
        _ => true,
    };
    // A release that fails before it gets to any revision says why itself.
    let tells_of_another = !attempted.is_empty() || current(release, "Ready", "True").is_some();
    (!has_tried_it && tells_of_another).then(|| format!("waiting for it to apply {revision} of its source {name}"))
}
