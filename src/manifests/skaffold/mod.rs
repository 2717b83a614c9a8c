//! Reads Skaffold configs as `skaffold deploy` does. What would change the result and is not supported is refused.

mod config;
mod env_file;
mod patterns;
mod profiles;
mod render;
mod requires;
mod schema;
mod variables;

use std::{path::PathBuf, time::Duration};

use config::Config;
pub use config::is_config;
pub use render::DEFAULT_MANIFESTS;
use render::Renderer;
use schema::{flag, list, text};
use variables::Variables;

use super::{
    Settings, Sources,
    images::{Images, Reference},
    reader::{Reader, Text},
};

pub const DEFAULT_FILE: &str = "skaffold.yaml";

/// What configs say besides their objects.
#[derive(Default)]
pub struct Extras {
    pub settings: Settings,
    /// The names of the images that Skaffold would build.
    pub artifacts: Vec<String>,
}

/// Adds to the reader the objects of these files' configs and of those that they require.
pub fn read(reader: &mut Reader, files: &[(PathBuf, Text)], sources: &Sources, images: &Images) -> Extras {
    let mut variables = Variables::new(env_file::EnvFile::read(reader));
    let configs = requires::resolve(reader, files, sources, &variables);
    let artifacts = configs.iter().flat_map(|config| list(config.get("build.artifacts")));
    let artifacts: Vec<_> =
        artifacts.map(|artifact| Reference::parse(&text(&artifact["image"])).repository.to_owned()).collect();
    variables.add_images(images, &artifacts);

    let mut namespaces = Vec::new();
    for config in &configs {
        let first = reader.manifests.len();
        let mut renderer = Renderer { reader, config, sources, variables: &variables };
        // An explicit namespace wins, so the config's need not even be expandable.
        let namespace = if sources.namespace.is_some() { Ok(None) } else { renderer.default_namespace() };
        let Some(namespace) = renderer.reader.check(namespace) else { continue };
        renderer.render();
        if reader.manifests.len() > first || configs.len() == 1 {
            namespaces.push((namespace, first..reader.manifests.len()));
        }
    }

    let mut settings = settings(reader, &configs);
    if namespaces.windows(2).all(|pair| pair[0].0 == pair[1].0) {
        settings.default_namespace = namespaces.pop().and_then(|(namespace, _)| namespace);
    } else {
        // A run has only one default, so each config's goes into its own objects.
        for (namespace, objects) in namespaces {
            let Some(namespace) = namespace else { continue };
            reader.manifests[objects].iter_mut().for_each(|manifest| manifest.default_to_namespace(&namespace));
        }
    }
    Extras { settings, artifacts }
}

/// Several configs make one run: the longest deadline counts, and one that tolerates failures is enough.
fn settings(reader: &mut Reader, configs: &[Config]) -> Settings {
    let values = |key| configs.iter().map(move |config| config.get(key));
    let seconds = values("deploy.statusCheckDeadlineSeconds").filter_map(|value| value.as_u64()).max();
    Settings {
        status_check: agreed(reader, configs, "deploy.statusCheck", flag),
        deadline: seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs),
        tolerate_failures: values("deploy.tolerateFailuresUntilDeadline").filter_map(flag).max(),
        kube_context: agreed(reader, configs, "deploy.kubeContext", |value| {
            Some(text(value)).filter(|name| !name.is_empty())
        }),
        default_namespace: None,
    }
}

/// A setting on which all the configs that have it must agree.
fn agreed<T: PartialEq>(
    reader: &mut Reader,
    configs: &[Config],
    key: &str,
    read: fn(&serde_json::Value) -> Option<T>,
) -> Option<T> {
    let mut values = configs.iter().filter_map(|config| Some((config, read(config.get(key))?)));
    let (first, value) = values.next()?;
    if let Some((config, _)) = values.find(|(_, other)| *other != value) {
        let message =
            format!("{key} differs from the one at {}; deploy the two apart, with --module", first.locate(key));
        reader.errors.push(config.error(key, message));
    }
    Some(value)
}
