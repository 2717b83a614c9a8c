//! Turns a release under `manifests.helm` into Helm's arguments, and renders it.

use std::env;

use serde_json::Value;

use super::{
    expander::Expander,
    spec::{HelmFlags, HelmSection, ReleaseSpec},
};
use crate::{
    manifests::{Sources, helm, reader::Reader},
    model::InputError,
};

pub fn render(reader: &mut Reader, section: &HelmSection, expander: Expander, sources: &Sources) {
    for (index, spec) in section.releases.iter().enumerate() {
        let key = format!("manifests.helm.releases.{index}");
        let result = ReleaseRenderer { spec, key, flags: &section.flags, expander, sources }.render(reader);
        reader.check(result);
    }
}

struct ReleaseRenderer<'a> {
    spec: &'a ReleaseSpec,
    /// Where the release is in its config.
    key: String,
    flags: &'a HelmFlags,
    expander: Expander<'a>,
    sources: &'a Sources,
}

impl ReleaseRenderer<'_> {
    fn render(&self, reader: &mut Reader) -> Result<(), InputError> {
        let Self { spec, flags, .. } = self;
        let name = self.required(&spec.name, "name")?;
        let chart = self.expander.config.base.join(self.required(&spec.chart_path, "chartPath")?);
        let own_namespace = self.own_namespace()?;
        let values_files = self.values_files()?;

        let mut template_arguments = [flags.global.clone(), flags.template.clone()].concat();
        template_arguments.extend(self.set_arguments()?);
        template_arguments.extend(self.values_arguments(&values_files));
        template_arguments.extend(self.target_arguments(own_namespace.as_deref())?);
        if spec.skip_tests {
            template_arguments.push("--skip-tests".to_owned());
        }
        let dependency_flags = [flags.global.clone(), flags.dep_build.clone()].concat();
        let release = helm::Release {
            name,
            chart,
            dependency_arguments: (!spec.skip_build_dependencies).then_some(dependency_flags),
            template_arguments,
            values_files,
            piped_values: spec.overrides.clone(),
        };

        let first = reader.manifests.len();
        helm::template(reader, &release);
        if let Some(namespace) = own_namespace {
            reader.manifests[first..].iter_mut().for_each(|manifest| manifest.default_to_namespace(&namespace));
        }
        Ok(())
    }

    /// `None` also if `-n` overrides it.
    fn own_namespace(&self) -> Result<Option<String>, InputError> {
        if self.sources.namespace.is_some() {
            return Ok(None);
        }
        self.expander.optional(&self.spec.namespace, &self.key_of("namespace"))
    }

    /// The namespace that the chart sees. With none, Helm takes the context's, as rollcheck does.
    fn target_arguments(&self, own_namespace: Option<&str>) -> Result<Vec<String>, InputError> {
        let namespace = match self.sources.namespace.as_deref().or(own_namespace) {
            Some(namespace) => Some(namespace.to_owned()),
            None => self.expander.default_namespace()?,
        };
        let context = if self.sources.context_is_explicit {
            self.sources.kube_context.clone()
        } else {
            self.expander.optional(&self.expander.config.spec.deploy.kube_context, "deploy.kubeContext")?
        };
        let mut arguments = Vec::new();
        if let Some(path) = &self.sources.kubeconfig {
            arguments.push(format!("--kubeconfig={}", path.display()));
        }
        if let Some(namespace) = namespace {
            arguments.push(format!("--namespace={namespace}"));
        } else if let Some(context) = context {
            arguments.push(format!("--kube-context={context}"));
        }
        Ok(arguments)
    }

    /// In Skaffold's order, since the later of two settings wins.
    fn set_arguments(&self) -> Result<Vec<String>, InputError> {
        let mut arguments = Vec::new();
        for (name, value) in flatten("", &self.spec.set_values) {
            arguments.push(format!("--set={name}={value}"));
        }
        for (name, path) in flatten("", &self.spec.set_files) {
            arguments.push(format!("--set-file={name}={}", self.file(&path)));
        }
        let key = self.key_of("setValueTemplates");
        for (name, value) in flatten("", &self.spec.set_value_templates) {
            let name = self.expander.text(&name, &key)?;
            let value = self.expander.text(&value, &key)?;
            // `{{.IMAGE_TAG}}@{{.IMAGE_DIGEST}}` is usual, and not every image has a digest.
            arguments.push(format!("--set={name}={}", value.trim_end_matches('@')));
        }
        Ok(arguments)
    }

    fn values_arguments(&self, files: &[String]) -> Vec<String> {
        // Helm reads this flag as CSV, so a path with a comma needs quotes.
        let quoted = |file: &String| format!("--values=\"{}\"", file.replace('"', "\"\""));
        let mut arguments: Vec<_> = files.iter().map(quoted).collect();
        if self.spec.overrides.is_object() {
            arguments.push("--values=-".to_owned());
        }
        arguments
    }

    fn values_files(&self) -> Result<Vec<String>, InputError> {
        let mut files = Vec::new();
        for (index, template) in self.spec.values_files.iter().enumerate() {
            let path = self.expander.text(template, &self.key_of(&format!("valuesFiles.{index}")))?;
            if path.contains("://") {
                return Err(self.error("a remote values file is not supported; fetch it in an earlier step"));
            }
            files.push(self.file(&path));
        }
        Ok(files)
    }

    fn file(&self, path: &str) -> String {
        let in_home = path.strip_prefix("~/").and_then(|path| Some(env::home_dir()?.join(path)));
        in_home.unwrap_or_else(|| self.expander.config.base.join(path)).display().to_string()
    }

    fn required(&self, template: &str, field: &str) -> Result<String, InputError> {
        let text = self.expander.optional(template, &self.key_of(field))?;
        text.ok_or_else(|| self.error(&format!("this release needs a {field}")))
    }

    fn key_of(&self, field: &str) -> String {
        format!("{}.{field}", self.key)
    }

    fn error(&self, message: &str) -> InputError {
        self.expander.config.error(&self.key, message)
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
