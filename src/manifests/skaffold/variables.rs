//! The variables that a config can refer to, and the part of Go's template language that refers to them.
//!
//! A template engine would lack the functions that Skaffold adds, so only plain references are read and the rest
//! is refused.

use std::{collections::HashMap, env};

use super::env_file::EnvFile;
use crate::manifests::images::{Images, Reference};

#[derive(Default)]
pub struct Variables {
    images: HashMap<String, String>,
    env_file: EnvFile,
}

impl Variables {
    pub fn new(env_file: EnvFile) -> Self {
        Self { images: HashMap::new(), env_file }
    }

    /// Defines `IMAGE_TAG_my_app` and the like. The artifacts also go by number: `IMAGE_TAG`, `IMAGE_TAG2`.
    pub fn add_images(&mut self, images: &Images) {
        let artifacts = &images.artifacts;
        let others = images.overrides.iter().map(|image| &image.name).filter(|name| !artifacts.contains(name));
        for (index, name) in artifacts.iter().chain(others).enumerate() {
            let Some(image) = images.get(name) else { continue };
            let Reference { repository, tag, digest } = Reference::parse(&image.reference);
            let (domain, path) = split_domain(repository);
            let suffix = suffix_for(name);
            let number = if index == 0 { String::new() } else { (index + 1).to_string() };
            for (part, value) in [
                ("NAME", name.as_str()),
                ("FULLY_QUALIFIED", &image.reference),
                ("REPO", repository),
                ("TAG", tag),
                ("DIGEST", digest),
                ("DOMAIN", domain),
                ("REPO_NO_DOMAIN", path),
            ] {
                self.images.insert(format!("IMAGE_{part}{number}"), value.to_owned());
                self.images.insert(format!("IMAGE_{part}_{suffix}"), value.to_owned());
            }
        }
    }

    pub fn get(&self, name: &str) -> Result<Option<String>, String> {
        match self.images.get(name).cloned().or_else(|| env::var(name).ok()) {
            Some(value) => Ok(Some(value)),
            None => self.env_file.get(name),
        }
    }

    pub fn expand(&self, template: &str) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), template);
        while let Some((mut before, opened)) = rest.split_once("{{") {
            let (mut action, mut after) = opened.split_once("}}").ok_or("a template's {{ is never closed")?;
            // `{{- ` and ` -}}` remove the white space next to them.
            if let Some(inner) = action.strip_prefix("- ") {
                action = inner;
                before = before.trim_end();
            }
            if let Some(inner) = action.strip_suffix(" -") {
                action = inner;
                after = after.trim_start();
            }
            expanded.extend([before, &self.evaluate(action.trim())?]);
            rest = after;
        }
        Ok(expanded + rest)
    }

    fn evaluate(&self, action: &str) -> Result<String, String> {
        let unsupported = r#"this template is not supported, only {{.NAME}} and {{.NAME | default "text"}}"#;
        let (name, default) = parse_action(action).ok_or(unsupported)?;
        match (self.get(name)?, default) {
            (Some(value), _) if !value.is_empty() => Ok(value),
            (_, Some(default)) => Ok(default.to_owned()),
            (Some(empty), None) => Ok(empty),
            (None, None) if name.starts_with("IMAGE_") => {
                Err(format!("{name} is not set; give that image with --images or --build-artifacts"))
            }
            (None, None) => Err(format!("the environment variable {name} is not set")),
        }
    }
}

/// What ends the names of an image's variables.
pub fn suffix_for(image: &str) -> String {
    image.replace(['/', '-', '.', ':'], "_")
}

/// The registry's host, which is empty if the repository names none, and the rest.
fn split_domain(repository: &str) -> (&str, &str) {
    match repository.split_once('/') {
        Some((first, rest)) if first.contains(['.', ':']) || first == "localhost" => (first, rest),
        _ => ("", repository),
    }
}

/// The variable and its default, from `.NAME`, `.NAME | default "text"` or `default "text" .NAME`.
fn parse_action(action: &str) -> Option<(&str, Option<&str>)> {
    let (variable, default) = match action.split('"').collect::<Vec<_>>()[..] {
        [variable] => (variable, None),
        [call, default, ""] => (call.trim().strip_suffix("default")?.trim().strip_suffix('|')?, Some(default)),
        [call, default, variable] if call.trim() == "default" => (variable, Some(default)),
        _ => return None,
    };
    let name = variable.trim().strip_prefix('.')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    (is_name && !action.contains('\\')).then_some((name, default))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifests::images::Override;

    fn variables() -> Variables {
        let image =
            |name: &str, reference: &str| Override { name: name.into(), reference: reference.into(), origin: None };
        let overrides = vec![image("db", "postgres:17"), image("shop/web-app", "localhost:5000/shop/web:v2@sha256:0f")];
        let mut variables = Variables::default();
        let mut images = Images::of(overrides);
        images.artifacts = vec!["shop/web-app".into(), "db".into()];
        variables.add_images(&images);
        variables
    }

    #[test]
    fn templates_expand_to_the_parts_of_images() {
        for (template, expected) in [
            ("{{.IMAGE_REPO}}:{{ .IMAGE_TAG }}@{{.IMAGE_DIGEST}}", "localhost:5000/shop/web:v2@sha256:0f"),
            ("{{.IMAGE_DOMAIN_shop_web_app}} {{.IMAGE_REPO_NO_DOMAIN}}", "localhost:5000 shop/web"),
            ("a {{- .IMAGE_FULLY_QUALIFIED2 -}} b", "apostgres:17b"),
            (r#"{{.IMAGE_DIGEST_db | default "none"}}, {{default "x y" .IMAGE_TAG3}}"#, "none, x y"),
        ] {
            assert_eq!(variables().expand(template).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn other_templates_are_refused() {
        for template in ["{{", "{{}}", "{{.IMAGE_TAG | upper}}", "{{if .A}}", r#"{{cmd "date"}}"#, "{{.IMAGE_TAG3}}"] {
            assert!(variables().expand(template).is_err(), "{template}");
        }
    }
}
