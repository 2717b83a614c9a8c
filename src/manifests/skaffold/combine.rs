//! Makes one run of all the configs in use.

use std::{ops::Range, path::PathBuf, time::Duration};

use super::{
    config::Config,
    env_file::EnvFile,
    expander::Expander,
    host_hooks, releases,
    render::render,
    requires::{self, Resolved},
    spec::DeploySection,
    variables::Variables,
};
use crate::{
    manifests::{
        Settings, Sources,
        helm::{Chart, Release},
        images::Images,
        reader::{Reader, Text},
    },
    model::{Manifest, app::Choice},
};

/// What configs say besides their objects.
#[derive(Default)]
pub struct Extras {
    pub settings: Settings,
    /// Those that rollcheck renders and applies.
    pub charts: Vec<Chart>,
    pub releases: Vec<Release>,
}

/// What one config has added to the reader.
struct Contribution {
    default_namespace: Option<String>,
    objects: Range<usize>,
    has_charts: bool,
}

impl Contribution {
    fn is_empty(&self) -> bool {
        self.objects.is_empty() && !self.has_charts
    }
}

/// Adds to the reader the objects of these files' configs and of those that they require.
pub fn read(reader: &mut Reader, files: &[(PathBuf, Text)], sources: &Sources, images: &mut Images) -> Extras {
    let mut variables = Variables::new(EnvFile::read(reader));
    let Resolved { configs, all_artifacts } = requires::resolve(reader, files, sources, &variables);
    images.artifacts = configs.iter().flat_map(Config::artifact_names).collect();
    let of_other_modules = all_artifacts.into_iter().filter(|name| !images.artifacts.contains(name));
    images.may_be_unused = of_other_modules.chain(configs.iter().flat_map(Config::base_image_names)).collect();
    variables.add_images(images);

    let (mut extras, mut contributions) = (Extras::default(), Vec::<Contribution>::new());
    for config in &configs {
        let expander = Expander { config, variables: &variables };
        // Within a config, Skaffold runs Helm first.
        let follows_manifests = contributions.iter().any(|contribution| !contribution.is_empty());
        let releases = releases::for_helm(reader, expander, sources).into_iter();
        extras.releases.extend(releases.map(|release| Release { follows_manifests, ..release }));
        contributions.extend(contribute(reader, expander, sources, &mut extras.charts));
    }
    // A config that only requires others has no say in the namespace.
    if configs.len() > 1 {
        contributions.retain(|contribution| !contribution.is_empty());
    }
    let default_namespace = settle_namespaces(&mut reader.manifests, &contributions);
    let profiles = configs.iter().flat_map(|config| config.active_profiles.clone()).collect();
    let choice = Choice { modules: sources.modules.iter().cloned().collect(), profiles };
    let hooks = host_hooks::read(reader, &configs);
    Extras { settings: Settings { choice, hooks, ..settings(reader, &configs, default_namespace) }, ..extras }
}

fn contribute(
    reader: &mut Reader,
    expander: Expander,
    sources: &Sources,
    charts: &mut Vec<Chart>,
) -> Option<Contribution> {
    let default_namespace = match sources.namespace {
        // An explicit namespace wins, so the config's need not even be expandable.
        Some(_) => None,
        None => reader.check(expander.default_namespace())?,
    };
    let first = reader.manifests.len();
    let own_charts = render(reader, expander, sources);
    let has_charts = !own_charts.is_empty();
    charts.extend(own_charts);
    Some(Contribution { default_namespace, objects: first..reader.manifests.len(), has_charts })
}

/// The run's default namespace. It has only one, so if the configs differ, each config's goes into its own objects.
fn settle_namespaces(manifests: &mut [Manifest], contributions: &[Contribution]) -> Option<String> {
    let first = &contributions.first()?.default_namespace;
    if contributions.iter().all(|contribution| contribution.default_namespace == *first) {
        return first.clone();
    }
    for Contribution { default_namespace, objects, .. } in contributions {
        let Some(namespace) = default_namespace else { continue };
        manifests[objects.clone()].iter_mut().for_each(|manifest| manifest.default_to_namespace(namespace));
    }
    None
}

/// The longest deadline counts, and one config that tolerates failures is enough.
fn settings(reader: &mut Reader, configs: &[Config], default_namespace: Option<String>) -> Settings {
    let sections = || configs.iter().map(|config| &config.spec.deploy);
    let seconds = sections().filter_map(|deploy| deploy.status_check_deadline_seconds).max();
    let context = |deploy: &DeploySection| Some(deploy.kube_context.clone()).filter(|name| !name.is_empty());
    Settings {
        status_check: agreed(reader, configs, "deploy.statusCheck", |deploy| deploy.status_check),
        deadline: seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs),
        tolerate_failures: sections().filter_map(|deploy| deploy.tolerate_failures_until_deadline).max(),
        kube_context: agreed(reader, configs, "deploy.kubeContext", context),
        default_namespace,
        ..Settings::default()
    }
}

/// A setting on which all the configs that have it must agree. `key` names it in the error.
fn agreed<T: PartialEq>(
    reader: &mut Reader,
    configs: &[Config],
    key: &str,
    setting: fn(&DeploySection) -> Option<T>,
) -> Option<T> {
    let mut values = configs.iter().filter_map(|config| Some((config, setting(&config.spec.deploy)?)));
    let (first, value) = values.next()?;
    if let Some((config, _)) = values.find(|(_, other)| *other != value) {
        let message =
            format!("{key} differs from the one at {}; deploy the two apart, with --module", first.lines.of(key));
        reader.errors.push(config.error(key, message));
    }
    Some(value)
}
