//! Reads the files, kustomizations and charts that one config names.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    config::Config,
    patterns,
    schema::{Layout, flag, list, text, texts},
    variables::Variables,
};
use crate::{
    manifests::{Sources, folders, helm, kustomize, reader::Reader},
    model::{Concern, Finding, InputError},
};

pub const DEFAULT_MANIFESTS: &str = "k8s/*.yaml";

pub struct Renderer<'a> {
    pub reader: &'a mut Reader,
    pub config: &'a Config,
    pub sources: &'a Sources,
    pub variables: &'a Variables,
}

impl Renderer<'_> {
    pub fn render(&mut self) {
        let config = self.config;
        let (files, kustomize) = match config.layout {
            Layout::Old => ("deploy.kubectl.manifests", "deploy.kustomize"),
            Layout::New => ("manifests.rawYaml", "manifests.kustomize"),
        };
        if list(config.get(files)).is_empty()
            && config.get(kustomize).is_null()
            && config.get("manifests.helm").is_null()
        {
            let paths = patterns::expand(self.reader, &config.base, DEFAULT_MANIFESTS).unwrap_or_default();
            return paths.iter().for_each(|path| folders::read(self.reader, path));
        }
        for path in self.paths(files, |path| path.is_dir() || folders::has_manifest_extension(path)) {
            folders::read(self.reader, &path);
        }
        if !config.get(kustomize).is_null() {
            self.kustomizations(kustomize);
        }
        for index in 0..list(config.get("manifests.helm.releases")).len() {
            let rendered = self.release(&format!("manifests.helm.releases.{index}"));
            self.reader.check(rendered);
        }
    }

    pub fn default_namespace(&self) -> Result<Option<String>, InputError> {
        let kubectl = self.optional("deploy.kubectl.defaultNamespace")?;
        match (kubectl, self.optional("deploy.kustomize.defaultNamespace")?) {
            (Some(one), Some(other)) if one != other => Err(self.config.error(
                "deploy.kustomize.defaultNamespace",
                "deploy.kubectl and deploy.kustomize must have the same defaultNamespace",
            )),
            (one, other) => Ok(one.or(other)),
        }
    }

    fn kustomizations(&mut self, section: &str) {
        let key = format!("{section}.paths");
        let folder = |path: &Path| if path.is_file() { path.with_file_name(".") } else { path.to_owned() };
        let mut paths = match list(self.config.get(&key)) {
            [] => vec![self.config.base.join(".")],
            _ => self
                .paths(&key, |path| kustomize::is_kustomization(&folder(path)))
                .iter()
                .map(|path| folder(path))
                .collect(),
        };
        paths.dedup();
        // Skaffold splits these at spaces. Unlike a shell, it gives no meaning to quotes, backslashes or `#`.
        let arguments = texts(&self.config.get(section)["buildArgs"]).join(" ");
        let arguments: Vec<_> = arguments.split_whitespace().map(str::to_owned).collect();
        paths.iter().for_each(|path| kustomize::build(self.reader, path, &arguments));
    }

    /// The paths of a list. Of a pattern's matches, only those that are `wanted`.
    fn paths(&mut self, key: &str, wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for index in 0..list(self.config.get(key)).len() {
            let found = self.matches(&format!("{key}.{index}"), &wanted);
            paths.extend(self.reader.check(found).unwrap_or_default());
        }
        paths
    }

    fn matches(&mut self, key: &str, wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, InputError> {
        let config = self.config;
        let pattern = self.optional(key)?.ok_or_else(|| config.error(key, "this path is empty"))?;
        let path = config.base.join(&pattern);
        if path.exists() {
            return Ok(vec![path]);
        }
        if pattern.contains("://") || pattern.starts_with("git@") || pattern.starts_with("github.com/") {
            let message = "remote manifests are not supported; fetch them in an earlier step and name the local path";
            return Err(config.error(key, message));
        }
        let hint = if config.base == Path::new("") { "; paths are relative to the working directory" } else { "" };
        if !patterns::is_pattern(&pattern) {
            return Err(config.error(key, format!("{} does not exist{hint}", path.display())));
        }
        let mut paths = patterns::expand(self.reader, &config.base, &pattern)
            .ok_or_else(|| config.error(key, format!("{pattern} is not a valid pattern")))?;
        paths.retain(|path| wanted(path));
        if paths.is_empty() {
            let message = format!("{pattern} matches no manifests{hint}");
            let doubt = Finding::doubt(Concern::EmptyPattern, message, "correct the pattern or remove it");
            self.reader.doubts.add(doubt.at(&config.locate(key)));
        }
        Ok(paths)
    }

    fn release(&mut self, key: &str) -> Result<(), InputError> {
        let config = self.config;
        let required = |field: &str| {
            self.optional(&format!("{key}.{field}"))?
                .ok_or_else(|| config.error(key, format!("this release needs a {field}")))
        };
        let (name, chart) = (required("name")?, config.base.join(required("chartPath")?));
        let (own_namespace, namespace) = match &self.sources.namespace {
            Some(explicit) => (None, Some(explicit.clone())),
            None => {
                let own = self.optional(&format!("{key}.namespace"))?;
                (own.clone(), own.or(self.default_namespace()?))
            }
        };
        let flags = |step| {
            [texts(config.get("manifests.helm.flags.global")), texts(&config.get("manifests.helm.flags")[step])]
                .concat()
        };
        let mut template_arguments = [flags("template"), self.value_arguments(key)?].concat();
        // With no namespace, Helm takes the context's, as rollcheck does.
        let context = if self.sources.context_is_explicit {
            self.sources.kube_context.clone()
        } else {
            self.optional("deploy.kubeContext")?
        };
        template_arguments
            .extend(self.sources.kubeconfig.iter().map(|path| format!("--kubeconfig={}", path.display())));
        template_arguments.extend(
            namespace
                .map(|name| format!("--namespace={name}"))
                .or(context.map(|name| format!("--kube-context={name}"))),
        );
        let is_set = |field| flag(&config.get(key)[field]) == Some(true);
        template_arguments.extend(is_set("skipTests").then(|| "--skip-tests".to_owned()));
        let dependency_arguments = (!is_set("skipBuildDependencies")).then(|| flags("depBuild"));
        let values_files = self.values_files(key)?;
        let piped_values = config.get(key)["overrides"].clone();

        let first = self.reader.manifests.len();
        helm::template(
            self.reader,
            &helm::Release { name, chart, dependency_arguments, template_arguments, values_files, piped_values },
        );
        if let Some(namespace) = own_namespace {
            self.reader.manifests[first..].iter_mut().for_each(|manifest| manifest.default_to_namespace(&namespace));
        }
        Ok(())
    }

    /// In Skaffold's order, since the later of two settings wins.
    fn value_arguments(&self, key: &str) -> Result<Vec<String>, InputError> {
        let mut arguments = Vec::new();
        for field in ["setValues", "setFiles", "setValueTemplates"] {
            let key = format!("{key}.{field}");
            let expand = |text: &str| self.variables.expand(text).map_err(|message| self.config.error(&key, message));
            for (name, value) in flatten("", self.config.get(&key)) {
                arguments.push(match field {
                    "setValues" => format!("--set={name}={value}"),
                    "setFiles" => format!("--set-file={name}={}", self.file(&value)),
                    // `{{.IMAGE_TAG}}@{{.IMAGE_DIGEST}}` is usual, and not every image has a digest.
                    _ => format!("--set={}={}", expand(&name)?, expand(&value)?.trim_end_matches('@')),
                });
            }
        }
        // Helm reads this flag as CSV, so a path with a comma needs quotes.
        arguments
            .extend(self.values_files(key)?.iter().map(|file| format!("--values=\"{}\"", file.replace('"', "\"\""))));
        arguments.extend(self.config.get(key)["overrides"].is_object().then(|| "--values=-".to_owned()));
        Ok(arguments)
    }

    fn values_files(&self, key: &str) -> Result<Vec<String>, InputError> {
        let mut files = Vec::new();
        for index in 0..list(&self.config.get(key)["valuesFiles"]).len() {
            let path = self.optional(&format!("{key}.valuesFiles.{index}"))?.unwrap_or_default();
            if path.contains("://") {
                return Err(self
                    .config
                    .error(key, "a remote values file is not supported; fetch it in an earlier step"));
            }
            files.push(self.file(&path));
        }
        Ok(files)
    }

    fn file(&self, path: &str) -> String {
        let in_home = path.strip_prefix("~/").and_then(|path| Some(env::home_dir()?.join(path)));
        in_home.unwrap_or_else(|| self.config.base.join(path)).display().to_string()
    }

    /// A text with its templates expanded, unless that leaves nothing.
    fn optional(&self, key: &str) -> Result<Option<String>, InputError> {
        let expanded =
            self.variables.expand(&text(self.config.get(key))).map_err(|message| self.config.error(key, message))?;
        Ok(Some(expanded).filter(|text| !text.is_empty()))
    }
}

/// Nested values as the names and texts that `--set` takes, such as `hosts[0].name`.
fn flatten(name: &str, value: &Value) -> Vec<(String, String)> {
    let dot = if name.is_empty() { "" } else { "." };
    match value {
        Value::Null if name.is_empty() => Vec::new(),
        Value::Object(map) => {
            map.iter().flat_map(|(key, value)| flatten(&format!("{name}{dot}{key}"), value)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, item)| flatten(&format!("{name}[{index}]"), item)).collect()
        }
        Value::String(text) => vec![(name.to_owned(), text.clone())],
        other => vec![(name.to_owned(), other.to_string())],
    }
}
