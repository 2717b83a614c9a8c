//! Checks the input of a deploy that has releases, where the plan of all the objects cannot.

use std::collections::HashSet;

use crate::{
    cluster::Cluster,
    manifests::helm::Release,
    model::{InputError, Manifest},
    plan::{Namespaces, PlanOptions},
    verdict::Policy,
};

/// The plan of all the objects lets each name its own namespace, as Helm does. The other manifests may not contradict
/// `-n`.
pub fn namespaces(manifests: &[Manifest], namespaces: &Namespaces) -> Result<(), Vec<InputError>> {
    as_result(manifests.iter().filter_map(|manifest| Some(fault_of(manifest, namespaces.of(manifest).err()?))))
}

pub fn annotations(objects: &[Manifest]) -> Result<(), Vec<InputError>> {
    as_result(objects.iter().filter_map(|object| Some(fault_of(object, Policy::check(&object.object).err()?))))
}

pub fn names(releases: &[Release], cluster: &Cluster) -> Result<(), Vec<InputError>> {
    let mut seen = HashSet::new();
    let repeated = releases
        .iter()
        .filter(|release| !seen.insert((release.name(), release.namespace_in(cluster.context_namespace()))));
    as_result(repeated.map(|release| release.error("an earlier release has the same name and namespace")))
}

pub fn warn_of_flags_for_manifests(cluster: &Cluster, options: &PlanOptions) {
    let flags = [
        ("--adopt", options.adopt),
        ("--replace-jobs", options.replace_jobs),
        ("--ignore-order", options.ignore_order),
        ("--force-conflicts=false", !options.force_conflicts),
    ];
    for (flag, _) in flags.into_iter().filter(|(_, is_set)| *is_set) {
        cluster.events().warn(format!("{flag} does not reach Helm's releases, whose flags go under deploy.helm.flags"));
    }
}

fn as_result(errors: impl Iterator<Item = InputError>) -> Result<(), Vec<InputError>> {
    let errors: Vec<_> = errors.collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn fault_of(manifest: &Manifest, fault: String) -> InputError {
    manifest.origin.error(format!("{}: {fault}", manifest.title()))
}
