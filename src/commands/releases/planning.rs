//! Asks Helm what it would do, so that one plan can check its objects together with the other manifests.

use std::collections::BTreeSet;

use super::{checks, objects::Objects};
use crate::{
    cluster::Cluster,
    commands::{
        charts,
        input::read,
        planning::{self, Deploy},
        session::Session,
        stop::Stop,
    },
    engine::{
        self,
        helm::{Intent, ReleasePlan},
    },
    history::helm::check_driver,
    manifests::{
        Images,
        helm::{Helm, Release, Verb},
    },
    model::{Concern, DeletionState, Event, Finding, Kind, Manifest, ObjectId, Origin, is_built_in},
    plan::{Namespaces, Plan, apps},
};

pub struct Releases {
    pub(super) plans: Vec<ReleasePlan>,
    /// Those that rollcheck applies itself, with the charts' tests.
    pub(super) manifests: Vec<Manifest>,
    pub(super) namespaces: Namespaces,
    /// What Helm would apply, until the plan takes it.
    objects: Vec<Manifest>,
    /// Where those come from.
    pub origins: BTreeSet<Origin>,
    /// The manifests that may be of a kind which an install defines, though nothing shows that beforehand.
    of_uncertain_kind: BTreeSet<Origin>,
}

impl Releases {
    /// The findings go to the session.
    pub async fn plan(
        session: &mut Session,
        deploy: &Deploy,
        (cluster, namespaces): (&Cluster, &Namespaces),
        (releases, mut manifests): (Vec<Release>, Vec<Manifest>),
        images: &mut Images,
    ) -> Result<Self, Stop> {
        check_driver().map_err(Stop::bad_input)?;
        checks::namespaces(&manifests, namespaces)?;
        checks::names(&releases, cluster)?;
        checks::warn_of_flags_for_manifests(cluster, &deploy.options);
        let helm = charts::find_helm(session, &deploy.input, cluster).await?;
        if !helm.is_recent() {
            return Err(Stop::bad_input("gating a release needs Helm 3.13 or later"));
        }
        planning::add_namespace(deploy, cluster, namespaces, None, &mut manifests).await?;

        let (mut plans, mut objects, mut findings) = (Vec::new(), Vec::new(), Vec::new());
        for release in releases {
            let mut plan = ask_helm(session, cluster, &helm, release).await?;
            let mut own = Objects::of(session, cluster, &plan, deploy.options.verify).await?;
            let installed = plan.left_alone(cluster)?;
            findings.extend(own.override_images(
                &mut plan,
                images,
                &deploy.input.sources.labels,
                installed.as_deref(),
            )?);
            findings.extend(unrendered(&plan, deploy.options.preview));
            manifests.append(&mut own.tests);
            if let Intent::Leave { why, .. } = &plan.intent {
                cluster.events().warn(format!("{} is not upgraded: {why}", plan.id()));
                // An image that the release has already is not unused.
                images.replace(&mut installed.unwrap_or_default());
            } else {
                objects.extend(namespace_for(cluster, &plan, [&manifests, &objects, &own.applied]).await?);
                objects.append(&mut own.applied);
            }
            findings.extend(plan.findings(cluster).await?);
            plans.push(plan);
        }
        findings.extend(images.unused());
        session.raise(findings.into_iter().map(|finding| deploy.options.strictness.weigh(finding)).collect());
        checks::annotations(&objects)?;

        let installs_first = plans.iter().any(|plan| plan.action() == Verb::Install && !plan.release.follows_manifests);
        let of_uncertain_kind =
            if installs_first { of_unknown_kinds(cluster, &manifests).await? } else { BTreeSet::new() };
        let origins = objects.iter().map(|object| object.origin.clone()).collect();
        Ok(Self { plans, manifests, namespaces: namespaces.clone(), objects, origins, of_uncertain_kind })
    }

    /// For Helm's `--output` in a dry run.
    pub fn print_documents(self, cluster: &Cluster) {
        self.plans.into_iter().filter_map(|plan| plan.document).for_each(|document| cluster.events().send(document));
    }

    /// Helm's objects, and then the other manifests.
    pub fn take_all_objects(&mut self) -> Vec<Manifest> {
        [std::mem::take(&mut self.objects), self.manifests.clone()].concat()
    }

    /// Tells the plan of all the objects what only the releases know.
    pub fn complete(&self, plan: &mut Plan, session: &mut Session) {
        let doomed: Vec<&ObjectId> =
            self.plans.iter().flat_map(|plan| &plan.doomed).map(|candidate| &candidate.id).collect();
        let broken: Vec<Finding> = plan.links_lost_with(&doomed);
        plan.findings.extend(broken.into_iter().map(|finding| plan.options.strictness.weigh(finding)));
        plan.skipped.retain(|skipped| !self.origins.contains(&skipped.manifest.origin));
        if plan.options.preview {
            return doomed.iter().for_each(|id| session.roster.deletions.note(id, DeletionState::Due, ""));
        }
        // Helm is the judge of its own objects.
        let may_not_hold = |origin: &Origin| self.origins.contains(origin) || self.of_uncertain_kind.contains(origin);
        plan.errors.retain(|error| !error.origin.as_ref().is_some_and(may_not_hold));
    }
}

async fn ask_helm(session: &Session, cluster: &Cluster, helm: &Helm, release: Release) -> Result<ReleasePlan, Stop> {
    for flag in ["password", "kube-token"] {
        for value in release.first_time.values(flag).chain(release.later.values(flag)) {
            cluster.events().send(Event::Credential(value.into()));
        }
    }
    if let Some(chart) = release.chart.clone() {
        read(&session.budget, move || chart.prepare().map_err(|error| vec![error])).await?;
    }
    Ok(ReleasePlan::of(cluster, helm, release).await?)
}

/// A dry run that has checked nothing must not pass.
fn unrendered(plan: &ReleasePlan, is_preview: bool) -> Option<Finding> {
    if !matches!(plan.intent, Intent::Deploy(None)) || plan.release.chart.is_some() {
        return None;
    }
    let message =
        format!("{} cannot be checked beforehand, since it has kinds that the cluster does not know", plan.id());
    let next_step = "install their definitions first, unless the chart's crds/ has them";
    let finding = if is_preview { Finding::refusal } else { Finding::doubt };
    Some(finding(Concern::NotValidated, message, next_step))
}

/// The namespace that Helm would create for the release, unless it is among these objects.
async fn namespace_for(
    cluster: &Cluster,
    plan: &ReleasePlan,
    objects: [&Vec<Manifest>; 3],
) -> Result<Option<Manifest>, Stop> {
    if !plan.line.is_set("create-namespace") {
        return Ok(None);
    }
    let name = &plan.history.namespace;
    let others: Vec<_> =
        objects.into_iter().flatten().filter(|object| object.known_kind() == Kind::Namespace).cloned().collect();
    if !engine::lacks_namespace(cluster, name, &others).await? {
        return Ok(None);
    }
    let mut object = apps::namespace_manifest(name, None).object;
    object["metadata"].as_object_mut().map(|metadata| metadata.remove("annotations"));
    Ok(Some(Manifest { origin: Origin::whole("Helm's --create-namespace"), object }))
}

async fn of_unknown_kinds(cluster: &Cluster, manifests: &[Manifest]) -> Result<BTreeSet<Origin>, Stop> {
    let custom = manifests.iter().filter(|manifest| !is_built_in(manifest.group()));
    cluster.discover(custom.clone().map(|manifest| (manifest.api_version(), manifest.kind()))).await?;
    let catalog = cluster.catalog();
    let unknown = custom.filter(|manifest| catalog.find(manifest.api_version(), manifest.kind()).is_none());
    Ok(unknown.map(|manifest| manifest.origin.clone()).collect())
}
