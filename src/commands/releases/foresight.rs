//! Asks Helm what it would do, so that one plan can check its objects together with the other manifests.

use std::collections::BTreeSet;

use crate::{
    cluster::Cluster,
    commands::{charts, input::read, planning::Deploy, session::Session, stop::Stop},
    engine::{self, helm::Prospect},
    manifests::{
        Images, add_labels,
        helm::{Edit, Helm, Release, Verb},
    },
    model::{Concern, DeletionState, Event, Finding, InputError, Kind, Manifest, ObjectId, Origin, timing::HELM_HOOK},
    plan::{Namespaces, Plan, apps},
    verdict::Policy,
};

pub struct Foresight {
    pub(super) parts: Vec<Part>,
    /// Those that rollcheck applies itself.
    pub(super) manifests: Vec<Manifest>,
    pub(super) namespaces: Namespaces,
    /// What Helm would apply, until the plan takes it.
    objects: Vec<Manifest>,
    pub origins: BTreeSet<Origin>,
}

pub(super) struct Part {
    pub prospect: Prospect,
    /// What Helm will delete.
    pub doomed: Vec<ObjectId>,
}

impl Foresight {
    /// Its findings go to the session.
    pub async fn take(
        session: &mut Session,
        deploy: &Deploy,
        (cluster, namespaces): (&Cluster, &Namespaces),
        (releases, manifests): (Vec<Release>, &[Manifest]),
        images: &mut Images,
    ) -> Result<Self, Stop> {
        let helm = charts::find_helm(session, &deploy.input, cluster).await?;
        if !helm.is_recent() {
            return Err(Stop::bad_input("gating a release needs Helm 3.13 or later"));
        }
        let (mut parts, mut objects, mut findings) = (Vec::new(), Vec::new(), Vec::new());
        for release in releases {
            let mut prospect = prospect(session, cluster, &helm, release).await?;
            if let Some(why) = &prospect.left_alone {
                cluster.events().warn(format!("{} is not upgraded: {why}", prospect.id()));
            } else {
                let mut own = objects_of(session, cluster, &prospect).await?;
                findings.extend(override_images(&mut prospect, &mut own, images, &deploy.input.sources.labels)?);
                add_namespace(cluster, &prospect, &mut own, &[manifests, &objects].concat()).await?;
                objects.append(&mut own);
            }
            let doomed = prospect.doomed(cluster).await?;
            findings.extend(prospect.refusals(cluster, &doomed).await?);
            parts.push(Part { prospect, doomed: doomed.into_iter().map(|candidate| candidate.id).collect() });
        }
        findings.extend(images.unused());
        session.raise(findings.into_iter().map(|finding| deploy.options.strictness.weigh(finding)).collect());
        check(&objects, manifests, namespaces)?;
        for id in parts.iter().flat_map(|part| &part.doomed).filter(|_| deploy.options.preview) {
            session.roster.deletions.note(id, DeletionState::Due, "");
        }
        let origins = objects.iter().map(|object| object.origin.clone()).collect();
        Ok(Self { parts, manifests: manifests.to_vec(), namespaces: namespaces.clone(), objects, origins })
    }

    /// A namespace that both would create is there once.
    pub fn add_objects_to(&mut self, manifests: &mut Vec<Manifest>) {
        let is_twin = |object: &Manifest| {
            object.known_kind() == Kind::Namespace && manifests.iter().any(|own| own.title() == object.title())
        };
        let objects: Vec<_> = self.objects.drain(..).filter(|object| !is_twin(object)).collect();
        manifests.splice(..0, objects);
    }

    /// Whether Helm's own flags ask for it.
    pub fn rolls_back(&self) -> bool {
        self.parts.iter().any(|part| part.prospect.line.rolls_back())
    }

    /// Helm is the judge of its own objects, and an install may bring definitions that nothing shows beforehand.
    pub fn drop_errors_that_may_not_hold(&self, plan: &mut Plan) {
        let installs = self
            .parts
            .iter()
            .any(|part| part.prospect.action() == Verb::Install && !part.prospect.release.follows_manifests);
        plan.errors.retain(|error| {
            let is_helms = error.origin.as_ref().is_some_and(|origin| self.origins.contains(origin));
            !(is_helms || installs && error.message.contains("unknown kind"))
        });
    }
}

async fn prospect(session: &Session, cluster: &Cluster, helm: &Helm, release: Release) -> Result<Prospect, Stop> {
    for flag in ["password", "kube-token"] {
        release.later.values(flag).for_each(|value| cluster.events().send(Event::Credential(value.into())));
    }
    if let Some(chart) = release.chart.clone() {
        read(&session.budget, move || chart.prepare().map_err(|error| vec![error])).await?;
    }
    Ok(Prospect::of(cluster, helm, release).await?)
}

/// All that Helm would apply, hooks and definitions included.
async fn objects_of(session: &Session, cluster: &Cluster, prospect: &Prospect) -> Result<Vec<Manifest>, Stop> {
    let id = prospect.id();
    let (mut lasting, mut others) = (prospect.manifests(cluster)?, prospect.hooks(cluster)?);
    for definition in prospect.definitions(cluster) {
        if !charts::is_served(cluster, &definition).await? {
            others.push(definition);
        }
    }
    match (&prospect.revision, &prospect.release.chart) {
        (Some(_), _) => {}
        (None, Some(chart)) => {
            let events = prospect.events().unwrap_or_default();
            let hook_events =
                |object: &Manifest| object.object["metadata"]["annotations"][HELM_HOOK].as_str().map(String::from);
            let mut rendered = charts::for_cluster(session, cluster, &prospect.helm, chart).await?;
            others.append(&mut rendered.definitions);
            for mut object in rendered.into_objects()? {
                object.default_to_namespace(&id.namespace);
                cluster.events().saw(&object.object);
                match hook_events(&object) {
                    None => lasting.push(object),
                    Some(own) if own.split(',').any(|event| events.iter().any(|due| due == event.trim())) => {
                        others.push(object)
                    }
                    Some(_) => {}
                }
            }
        }
        (None, None) => cluster.events().warn(format!(
            "{id} is not checked beforehand, since Helm cannot render it until it has installed the chart's definitions"
        )),
    }
    lasting.iter_mut().for_each(|object| id.sign(&mut object.object));
    Ok([others, lasting].concat())
}

/// Does to the objects what the post-renderer is to do. A chart that takes its images from values needs none.
fn override_images(
    prospect: &mut Prospect,
    objects: &mut [Manifest],
    images: &mut Images,
    labels: &[(String, String)],
) -> Result<Vec<Finding>, Stop> {
    let as_rendered = objects.to_vec();
    let untagged = images.replace(objects);
    if !untagged.is_empty() {
        return Err(untagged.into());
    }
    let changed: Vec<_> =
        as_rendered.iter().zip(&*objects).filter(|(old, new)| old.object != new.object).map(|(old, _)| old).collect();
    if changed.is_empty() && labels.is_empty() {
        return Ok(Vec::new());
    }
    if prospect.line.value("post-renderer").is_some() {
        let fault = "Helm takes only one post-renderer, and replacing images or adding labels needs rollcheck's; pass \
                     images with setValueTemplates, and leave out --label";
        return Err(vec![prospect.release.error(fault)].into());
    }
    prospect.edit = Some(Edit::Override { images: images.pairs(), labels: labels.to_vec() });
    let is_out_of_reach =
        |object: &Manifest| !prospect.helm.is_v4() && object.object["metadata"]["annotations"][HELM_HOOK].is_string();
    for object in objects.iter_mut().filter(|object| !is_out_of_reach(object)) {
        add_labels(std::slice::from_mut(object), labels);
    }
    let refusal = |hook: &Manifest| {
        let message = "Helm 3 lets no image in a hook be replaced, so this would run the one that the chart names";
        let refusal = Finding::refusal(Concern::UnusedImage, message, "pass the image with setValueTemplates");
        refusal.at(&hook.origin).about(&hook.object)
    };
    Ok(changed.into_iter().filter(|object| is_out_of_reach(object)).map(refusal).collect())
}

async fn add_namespace(
    cluster: &Cluster,
    prospect: &Prospect,
    own: &mut Vec<Manifest>,
    others: &[Manifest],
) -> Result<(), Stop> {
    let name = &prospect.history.namespace;
    if prospect.line.is_set("create-namespace")
        && engine::lacks_namespace(cluster, name, &[others, own].concat()).await?
    {
        let mut namespace = apps::namespace_manifest(name, None);
        namespace.origin = Origin::whole("Helm's --create-namespace");
        namespace.object["metadata"].as_object_mut().map(|metadata| metadata.remove("annotations"));
        own.insert(0, namespace);
    }
    Ok(())
}

/// What the plan of all the objects cannot find: it lets each name its own namespace, as Helm does.
fn check(of_helm: &[Manifest], manifests: &[Manifest], namespaces: &Namespaces) -> Result<(), Vec<InputError>> {
    let error = |manifest: &Manifest, fault| manifest.origin.error(format!("{}: {fault}", manifest.title()));
    let misplaced = manifests.iter().filter_map(|manifest| Some(error(manifest, namespaces.of(manifest).err()?)));
    let misannotated = of_helm.iter().filter_map(|object| Some(error(object, Policy::check(&object.object).err()?)));
    let errors: Vec<_> = misplaced.chain(misannotated).collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}
