//! The objects of a release, as Helm would apply them or has.

use std::collections::HashSet;

use crate::{
    cluster::Cluster,
    commands::{charts, session::Session, stop::Stop},
    engine::helm::{Intent, ReleasePlan, stored_manifests},
    history::helm::ReleaseHistory,
    manifests::{
        Images, add_labels,
        helm::{Chart, Edit, Release, is_from_crds},
        images_in,
    },
    model::{
        Concern, Finding, Manifest,
        timing::{self, HELM_HOOK, Timing},
    },
};

#[derive(Default)]
pub struct Objects {
    /// What Helm would apply, hooks and definitions included.
    pub applied: Vec<Manifest>,
    /// The chart's tests, which rollcheck runs itself under `--verify`.
    pub tests: Vec<Manifest>,
}

impl Objects {
    pub async fn of(session: &Session, cluster: &Cluster, plan: &ReleasePlan, verifies: bool) -> Result<Self, Stop> {
        let all = match (&plan.intent, &plan.release.chart) {
            (Intent::Deploy(None), Some(chart)) => of_template(session, cluster, plan, chart).await?,
            _ => of_dry_run(cluster, plan).await?,
        };
        let skips_tests = plan.release.chart.as_ref().is_some_and(Chart::skips_tests);
        let (id, events, mut objects) = (plan.id(), plan.due_events(), Self::default());
        let is_due = |own_events: &str| own_events.split(',').any(|own| events.iter().any(|due| due == own.trim()));
        for mut object in all {
            let is_test = Timing::of(&object.object).is_some_and(|timing| timing.is_test());
            match timing::annotation(&object.object, HELM_HOOK) {
                None if is_from_crds(&object) => objects.applied.push(object),
                None => {
                    id.sign(&mut object.object);
                    objects.applied.push(object);
                }
                Some(own_events) if is_due(own_events) => objects.applied.push(object),
                Some(_) if is_test && verifies && !skips_tests => objects.tests.push(object),
                Some(_) => {}
            }
        }
        Ok(objects)
    }

    /// Replaces images and adds labels, and gives the plan a post-renderer that does the same. A chart that takes its
    /// images from values needs none. `installed` is given if the release has no other reason for an upgrade.
    pub fn override_images(
        &mut self,
        plan: &mut ReleasePlan,
        images: &mut Images,
        labels: &[(String, String)],
        installed: Option<&[Manifest]>,
    ) -> Result<Vec<Finding>, Stop> {
        let as_rendered = self.applied.clone();
        let untagged = [images.replace(&mut self.applied), images.replace(&mut self.tests)].concat();
        if !untagged.is_empty() {
            return Err(untagged.into());
        }
        let pairs = as_rendered.iter().zip(&self.applied);
        let changed: Vec<_> = pairs.filter(|(old, new)| old.object != new.object).map(|(old, _)| old).collect();
        if as_rendered.is_empty() || installed.is_some_and(|installed| self.is_overridden_in(installed, labels)) {
            return Ok(Vec::new());
        }
        plan.upgrade_after_all();
        if changed.is_empty() && labels.is_empty() {
            return Ok(Vec::new());
        }
        if plan.line.value("post-renderer").is_some() {
            let fault = "Helm takes only one post-renderer, and replacing images or adding labels needs rollcheck's; pass \
                         images with setValueTemplates, and leave out --label";
            return Err(vec![plan.release.error(fault)].into());
        }
        plan.post_render(Edit::Override { images: images.pairs(), labels: labels.to_vec() });
        let is_out_of_reach = |object: &Manifest| !plan.helm.is_v4() && is_hook(object);
        for object in self.applied.iter_mut().filter(|object| !is_out_of_reach(object) && !is_from_crds(object)) {
            add_labels(std::slice::from_mut(object), labels);
        }
        Ok(changed.into_iter().filter(|object| is_out_of_reach(object)).map(refuse_unreplaced_image).collect())
    }

    /// Whether the installed objects have these images and labels already. The objects are not compared one by one,
    /// since a name may hold the revision's number.
    fn is_overridden_in(&self, installed: &[Manifest], labels: &[(String, String)]) -> bool {
        let images = |objects: &[Manifest]| objects.iter().flat_map(images_in).collect::<HashSet<_>>();
        let has_labels =
            |old: &Manifest| labels.iter().all(|(key, value)| old.object["metadata"]["labels"][key] == **value);
        images(installed) == images(&self.applied) && installed.iter().filter(|old| !is_hook(old)).all(has_labels)
    }
}

fn refuse_unreplaced_image(hook: &Manifest) -> Finding {
    let message = "Helm 3 lets no image in a hook be replaced, so this would run the one that the chart names";
    let refusal = Finding::refusal(Concern::UnusedImage, message, "pass the image with setValueTemplates");
    refusal.at(&hook.origin).about(&hook.object)
}

fn is_hook(manifest: &Manifest) -> bool {
    timing::annotation(&manifest.object, HELM_HOOK).is_some()
}

/// The release's objects, with the hooks that are due, the tests, and the definitions that the cluster lacks.
async fn of_dry_run(cluster: &Cluster, plan: &ReleasePlan) -> Result<Vec<Manifest>, Stop> {
    let mut all = Vec::new();
    for definition in plan.definitions(cluster) {
        if !charts::is_served(cluster, &definition).await? {
            all.push(definition);
        }
    }
    let events = [plan.due_events(), vec!["test".into()]].concat();
    Ok([all, plan.hooks(cluster, &events)?, plan.manifests(cluster)?].concat())
}

/// The same for a chart that Helm's dry run cannot render.
async fn of_template(
    session: &Session,
    cluster: &Cluster,
    plan: &ReleasePlan,
    chart: &Chart,
) -> Result<Vec<Manifest>, Stop> {
    let mut all = charts::for_cluster(session, cluster, &plan.helm, chart).await?.into_objects()?;
    for object in &mut all {
        object.default_to_namespace(&plan.history.namespace);
        cluster.events().saw(&object.object);
    }
    Ok(all)
}

/// The objects of each release's latest revision.
pub async fn installed_manifests(cluster: &Cluster, releases: &[Release]) -> Result<Vec<Manifest>, Stop> {
    let mut manifests = Vec::new();
    for release in releases {
        let namespace = release.namespace_in(cluster.context_namespace());
        let history = ReleaseHistory::read(cluster, namespace, release.name()).await.map_err(Stop::cluster_error)?;
        let missing = || vec![release.error(format!("this release is not installed in namespace {namespace}"))];
        manifests.extend(stored_manifests(cluster, &history).await?.ok_or_else(missing)?);
    }
    Ok(manifests)
}
