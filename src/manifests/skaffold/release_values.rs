//! Turns a release's values into Helm's arguments.

use std::env;

use serde_json::Value;

use super::{expander::Expander, spec::ReleaseSpec, variables::suffix_for};
use crate::model::InputError;

pub struct Values {
    pub arguments: Vec<String>,
    pub files: Vec<String>,
}

/// In Skaffold's order, since the later of two settings wins. `key` is where the release is in its config.
pub fn read(spec: &ReleaseSpec, key: &str, expander: Expander) -> Result<Values, InputError> {
    let mut arguments = Vec::new();
    for (name, value) in flatten("", &spec.set_values) {
        arguments.push(format!("--set={name}={value}"));
    }
    for (name, path) in flatten("", &spec.set_files) {
        arguments.push(format!("--set-file={name}={}", file(&path, expander)));
    }
    for (field, templates) in
        [("setValueTemplates", flatten("", &spec.set_value_templates)), ("artifactOverrides", image_templates(spec))]
    {
        let expand = |template: &str| expander.text(template, &format!("{key}.{field}"));
        for (name, value) in templates {
            // `{{.IMAGE_TAG}}@{{.IMAGE_DIGEST}}` is usual, and not every image has a digest.
            let (name, value) = (expand(&name)?, expand(&value)?);
            arguments.push(format!("--set={name}={}", value.strip_suffix('@').unwrap_or(&value)));
        }
    }
    let files = values_files(spec, key, expander)?;
    // Helm reads this flag as CSV, so a path with a comma needs quotes.
    arguments.extend(files.iter().map(|file| format!("--values=\"{}\"", file.replace('"', "\"\""))));
    arguments.extend(spec.overrides.is_object().then(|| "--values=-".to_owned()));
    Ok(Values { arguments, files })
}

/// `artifactOverrides`, as the templates that Skaffold makes of it when it upgrades a config.
fn image_templates(spec: &ReleaseSpec) -> Vec<(String, String)> {
    let fields: &[_] = match &spec.image_strategy.helm {
        None => &[("", "{{.IMAGE_FULLY_QUALIFIED_*}}")],
        Some(split) if split.explicit_registry => &[
            (".registry", "{{.IMAGE_DOMAIN_*}}"),
            (".repository", "{{.IMAGE_REPO_NO_DOMAIN_*}}"),
            (".tag", "{{.IMAGE_TAG_*}}@{{.IMAGE_DIGEST_*}}"),
        ],
        Some(_) => &[(".repository", "{{.IMAGE_REPO_*}}"), (".tag", "{{.IMAGE_TAG_*}}@{{.IMAGE_DIGEST_*}}")],
    };
    let mut templates = Vec::new();
    for (name, image) in flatten("", &spec.artifact_overrides) {
        let template =
            |(field, value): &(&str, &str)| (format!("{name}{field}"), value.replace('*', &suffix_for(&image)));
        templates.extend(fields.iter().map(template));
    }
    templates
}

fn values_files(spec: &ReleaseSpec, key: &str, expander: Expander) -> Result<Vec<String>, InputError> {
    let mut files = Vec::new();
    for (index, template) in spec.values_files.iter().enumerate() {
        let key = format!("{key}.valuesFiles.{index}");
        let path = expander.text(template, &key)?;
        if path.starts_with("gs://") {
            return Err(expander.config.error(&key, "Helm cannot read a gs:// file; fetch it in an earlier step"));
        }
        files.push(if path.contains("://") { path } else { file(&path, expander) });
    }
    Ok(files)
}

fn file(path: &str, expander: Expander) -> String {
    let in_home = path.strip_prefix("~/").and_then(|path| Some(env::home_dir()?.join(path)));
    in_home.unwrap_or_else(|| expander.config.base.join(path)).display().to_string()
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
