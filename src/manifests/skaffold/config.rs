//! One document of a Skaffold file.

use std::{path::PathBuf, rc::Rc};

use serde_json::Value;

use super::schema::{self, Layout};
use crate::{
    manifests::{
        limits::Usage,
        reader::{Reader, Text},
        yaml::{self, Dialect, Document, Outline, YamlDoubt},
    },
    model::{InputError, Origin},
};

#[derive(Clone)]
pub struct Config {
    pub value: Value,
    pub layout: Layout,
    /// What its paths are relative to.
    pub base: PathBuf,
    /// Indexes into `profiles`, in the order in which they were applied.
    pub applied_profiles: Vec<usize>,
    origin: Origin,
    outline: Rc<Outline>,
}

/// Whether the first document is a Skaffold config.
pub fn is_config(text: &Text) -> bool {
    if !text.content.contains("skaffold/v") {
        return false;
    }
    let parse = |chunk| yaml::parse(&chunk, Dialect::Skaffold, &mut Usage::default());
    let first = yaml::chunks(&text.content).map_while(|chunk| parse(chunk).ok()).flatten().next();
    first.is_some_and(|document| schema::text(&document.value["apiVersion"]).starts_with("skaffold/"))
}

impl Config {
    /// The file's well-formed configs. The faults of the others are left in the reader.
    pub fn read_all(reader: &mut Reader, text: &Text) -> Vec<Self> {
        let mut configs = Vec::new();
        for chunk in yaml::chunks(&text.content) {
            for Document { value, mut outline } in
                reader.documents(&chunk, Dialect::Skaffold, &|line| text.origin.at(line))
            {
                for YamlDoubt { line, finding } in outline.take_doubts() {
                    reader.doubts.add(finding.at(&text.origin.at(line)));
                }
                let origin = text.origin.at(outline.line);
                let layout = Layout::of(&schema::text(&value["apiVersion"])).map_err(|message| origin.error(message));
                let Some(layout) = reader.check(layout) else { continue };
                let outline = Rc::new(outline);
                let config =
                    Self { value, layout, base: PathBuf::new(), applied_profiles: Vec::new(), origin, outline };
                if config.check(reader, false) {
                    configs.push(config);
                }
            }
        }
        configs
    }

    /// Whether it follows the schema. A config that is `in_use` must also ask for nothing unsupported.
    pub fn check(&self, reader: &mut Reader, in_use: bool) -> bool {
        let findings =
            schema::check(&self.value, self.layout).into_iter().filter(|found| in_use || !found.is_unsupported);
        let errors_before = reader.errors.len();
        reader.errors.extend(findings.map(|found| self.place(&found.path).error(found.message)));
        reader.errors.len() == errors_before
    }

    /// Empty if it has none.
    pub fn name(&self) -> String {
        schema::text(&self.value["metadata"]["name"])
    }

    /// The value at a path such as `manifests.helm.releases.0`, or null.
    pub fn get(&self, path: &str) -> &Value {
        path.split('.').fold(&self.value, |value, step| step.parse().map_or(&value[step], |index: usize| &value[index]))
    }

    pub fn error(&self, path: &str, message: impl Into<String>) -> InputError {
        self.locate(path).error(message)
    }

    pub fn locate(&self, path: &str) -> Origin {
        self.place(&path.split('.').collect::<Vec<_>>())
    }

    /// Where the value was set: in the last profile that has it, or else in the config itself.
    fn place(&self, path: &[impl AsRef<str>]) -> Origin {
        let profiles = self.applied_profiles.iter().rev();
        let profiles = profiles.filter_map(|index| self.outline.part("profiles")?.part(&index.to_string()));
        let find = |top: &Outline| Some(path.iter().try_fold(top, |outline, step| outline.part(step.as_ref()))?.line);
        let written = profiles.clone().chain([&*self.outline]).find_map(find);
        let patched = || profiles.filter_map(|profile| profile.part("patches")).map(|patches| patches.line).next();
        self.origin.at(written.or_else(patched).unwrap_or(self.origin.line))
    }
}
