//! Renders a chart with `helm template`.

use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;

use super::{
    binary::{Helm, HelmTarget, NOT_INSTALLED},
    lookup, output,
    post_render::{self, Edit, PostRenderer},
};
use crate::{
    manifests::{
        program::{self, Failure, Said},
        reader::Reader,
    },
    model::{Concern, Finding, InputError, Kind, Manifest, Origin, Skipped, timing::Occasion},
};

/// What Helm says of objects that it could not install, though rollcheck can apply them.
const OBJECTIONS: [&str; 2] = ["unable to build kubernetes objects", "unable to continue with install"];
const ABOUT_DEFINITIONS: &str = "contains CRDs";

#[derive(Clone)]
pub enum ChartSource {
    Local(PathBuf),
    /// A name in a repository, or a URL. Helm fetches it.
    Remote(String),
}

#[derive(Clone)]
pub struct Chart {
    pub name: String,
    pub source: ChartSource,
    /// The one that the chart sees, and that its objects without any go to. Absent for the context's.
    pub namespace: Option<String>,
    /// Of `helm dependency build`, or `None` to skip that step.
    pub dependency_arguments: Option<Vec<String>>,
    pub template_arguments: Vec<String>,
    /// Those that `template_arguments` name.
    pub values_files: Vec<String>,
    /// A map of values that `template_arguments` may read from stdin, or null.
    pub piped_values: Value,
    /// How many objects of other sources come before its own.
    pub position: usize,
}

/// What a chart is rendered for.
#[derive(Clone)]
pub enum Audience {
    /// It sees only the name of its namespace.
    Offline(HelmTarget),
    /// It sees the cluster's version, its APIs and its objects.
    Cluster(Helm, Occasion),
}

/// A chart's objects, with what was wrong.
#[derive(Default)]
pub struct Rendered {
    pub(in crate::manifests) reader: Reader,
    /// Those of `crds/`, unless the user's own flags say what becomes of them.
    pub definitions: Vec<Manifest>,
    pub skipped: Vec<Skipped>,
}

impl Rendered {
    pub fn objects(&self) -> &[Manifest] {
        &self.reader.manifests
    }

    pub fn into_objects(self) -> Result<Vec<Manifest>, Vec<InputError>> {
        let Reader { manifests, errors, .. } = self.reader;
        if errors.is_empty() { Ok([self.definitions, manifests].concat()) } else { Err(errors) }
    }
}

impl ChartSource {
    pub fn argument(&self) -> String {
        match self {
            // The leading ./ keeps a path from being taken for a chart in a repository.
            Self::Local(path) => PathBuf::from(".").join(path).display().to_string(),
            Self::Remote(name) => name.clone(),
        }
    }
}

impl Chart {
    pub fn origin(&self) -> Origin {
        match &self.source {
            ChartSource::Local(path) => Origin::whole(path.display()),
            // A URL may hold a password.
            ChartSource::Remote(name) => Origin::whole(name.rsplit('/').next().unwrap_or(name)),
        }
    }

    /// Makes sure that a local chart is there, with its dependencies. It blocks.
    pub fn prepare(&self) -> Result<(), InputError> {
        let ChartSource::Local(path) = &self.source else { return Ok(()) };
        if !path.exists() {
            return Err(self.origin().error("no such chart"));
        }
        let declares = |file| fs::read_to_string(path.join(file)).is_ok_and(|text| text.contains("dependencies"));
        let has_dependencies = declares("Chart.yaml") || declares("requirements.yaml");
        let Some(arguments) = self.dependency_arguments.as_ref().filter(|_| has_dependencies) else { return Ok(()) };
        let mut command = Command::new("helm");
        command.args(["dependency", "build"]).args(arguments).arg(self.source.argument());
        program::output(&mut command, b"").map(drop).map_err(|failure| self.error(failure))
    }

    /// For a chart that has been prepared. It blocks.
    pub fn render(&self, audience: &Audience) -> Rendered {
        let mut rendered = Rendered::default();
        let reader = &mut rendered.reader;
        let result = match audience {
            Audience::Offline(target) => self.render_offline(reader, target),
            Audience::Cluster(helm, _) if !helm.is_recent() => self.render_offline(reader, &helm.target),
            Audience::Cluster(helm, occasion) => self.render_for_cluster(reader, helm, *occasion),
        };
        reader.check(result.map_err(|failure| self.error(failure)));
        if !self.has_flag("--include-crds") {
            rendered.definitions = reader.manifests.extract_if(.., |manifest| is_from_crds(manifest)).collect();
        }
        if let Some(namespace) = &self.namespace {
            reader.manifests.iter_mut().for_each(|manifest| manifest.default_to_namespace(namespace));
        }
        rendered
    }

    pub fn skips_tests(&self) -> bool {
        self.has_flag("--skip-tests")
    }

    fn render_offline(&self, reader: &mut Reader, target: &HelmTarget) -> Result<(), Failure> {
        let said = self.template(target, Vec::new(), None)?;
        self.read(reader, said);
        self.lookup_doubt().into_iter().for_each(|doubt| reader.doubts.add(doubt.at(&self.origin())));
        Ok(())
    }

    fn render_for_cluster(&self, reader: &mut Reader, helm: &Helm, occasion: Occasion) -> Result<(), Failure> {
        let flags = [
            ("--dry-run=server", !(helm.is_v4() && self.has_flag("--validate"))),
            // Without it, Helm 3 asks the cluster only for `lookup`.
            ("--validate", !helm.is_v4()),
            ("--disable-openapi-validation", true),
            ("--take-ownership", helm.can_take_ownership()),
            ("--include-crds", !self.has_flag("--skip-crds")),
            ("--is-upgrade", occasion == Occasion::Upgrade),
        ];
        let flags: Vec<_> = flags.into_iter().filter(|(_, is_due)| *is_due).map(|(flag, _)| flag.to_owned()).collect();
        let is_objection = |message: &str| OBJECTIONS.iter().any(|words| message.to_lowercase().contains(words));
        match self.template(&helm.target, flags.clone(), None) {
            Err(Failure::Failed(message)) if is_objection(&message) && self.has_flag("--post-renderer") => {
                self.render_offline(reader, &helm.target)?
            }
            Err(Failure::Failed(message)) if is_objection(&message) => {
                let wrapper = PostRenderer::new(helm, &Edit::Wrap).map_err(Failure::Failed)?;
                self.read(reader, self.template(&helm.target, flags, Some(&wrapper))?);
                post_render::unwrap(reader);
            }
            said => self.read(reader, said?),
        }
        Ok(())
    }

    fn template(
        &self,
        target: &HelmTarget,
        flags: Vec<String>,
        wrapper: Option<&PostRenderer>,
    ) -> Result<Said, Failure> {
        let mut command =
            HelmTarget { namespace: self.namespace.clone().or(target.namespace.clone()), ..target.clone() }.command();
        let of_wrapper = wrapper.map(|wrapper| wrapper.attach(&mut command)).unwrap_or_default();
        command.arg("template").args(flags).args(&self.template_arguments).args(of_wrapper);
        command.args(["--", &self.name, &self.source.argument()]);
        program::output(&mut command, &self.input())
    }

    pub fn input(&self) -> Vec<u8> {
        if self.piped_values.is_null() { Vec::new() } else { self.piped_values.to_string().into() }
    }

    fn read(&self, reader: &mut Reader, mut said: Said) {
        // Helm tells of a chart that it has pulled, and of definitions that its dry run does not install.
        let is_routine = |line: &str| line.contains(ABOUT_DEFINITIONS) || is_about_pull(line);
        said.messages = said.messages.lines().filter(|line| !is_routine(line)).collect::<Vec<_>>().join("\n");
        let Some(mut text) = said.into_text(reader, &self.origin()) else { return };
        let preamble: usize =
            text.content.split_inclusive('\n').take_while(|line| is_about_pull(line)).map(str::len).sum();
        text.content.drain(..preamble);
        output::read(reader, &text);
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.template_arguments.iter().any(|argument| argument.split('=').next() == Some(flag))
    }

    fn error(&self, failure: Failure) -> InputError {
        match failure {
            Failure::NotInstalled => self.origin().error(NOT_INSTALLED),
            Failure::Failed(message) => self.origin().error(message),
        }
    }

    fn lookup_doubt(&self) -> Option<Finding> {
        let ChartSource::Local(path) = &self.source else { return None };
        let callers = lookup::callers(path, &self.values_files);
        let (first, others) = callers.split_first()?;
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        let message = format!(
            "this chart calls lookup ({first}{others}), which finds nothing here, so a password that it generates is \
             new each time"
        );
        let next_step = "set such values yourself, or give the config itself to `rollcheck deploy`";
        Some(Finding::doubt(Concern::HelmLookup, message, next_step))
    }
}

fn is_about_pull(line: &str) -> bool {
    line.starts_with("Pulled: ") || line.starts_with("Digest: ")
}

pub fn is_from_crds(manifest: &Manifest) -> bool {
    let mut folders = manifest.origin.file.split('/');
    let is_template = folders.clone().any(|folder| folder == "templates");
    manifest.known_kind() == Kind::CustomResourceDefinition && !is_template && folders.any(|folder| folder == "crds")
}
