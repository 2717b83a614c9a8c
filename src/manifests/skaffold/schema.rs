//! The keys of a Skaffold config, and what rollcheck does with each. A key that is not here is an error.

use serde_json::Value;

use crate::manifests::validate::type_of;

/// Where a config lists its manifests.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Under `deploy`, up to `v2beta*`.
    Old,
    /// Under `manifests`, in `v3*` and `v4beta*`.
    New,
}

impl Layout {
    pub fn of(api_version: &str) -> Result<Self, String> {
        match api_version
            .strip_prefix("skaffold/")
            .map(|version| version.trim_end_matches(|c: char| c.is_ascii_digit()))
        {
            Some("v1beta" | "v2alpha" | "v2beta") => Ok(Self::Old),
            _ if api_version == "skaffold/v1" => Ok(Self::Old),
            Some("v3alpha" | "v4beta") => Ok(Self::New),
            _ if api_version == "skaffold/v3" => Ok(Self::New),
            Some(_) => Err(format!(
                "{api_version} is not supported, only v1beta1 to v4beta*; `skaffold fix` upgrades an older config"
            )),
            None => {
                Err("this document is not a Skaffold config, but others in the file are; move it to its own file"
                    .into())
            }
        }
    }
}

type Keys = &'static [(&'static str, Shape)];

enum Shape {
    /// Has no bearing on what is deployed, or can hold anything.
    Any,
    Text,
    Flag,
    Seconds,
    AnyMap,
    List(&'static Shape),
    Map(Keys),
    /// A map whose other keys are ignored.
    Loose(Keys),
    /// The keys of `PIPELINE`, and these.
    Pipeline(Keys),
    /// Belongs to one layout. The text says where the other layout has it.
    Only(Layout, &'static Shape, &'static str),
    /// A field in which `resourceSelector` asks for images to be replaced.
    ImagePath,
    /// Refused unless it is empty. The text says what to do instead.
    Unsupported(&'static str),
    /// Refused even as `{}`.
    OtherDeployer(&'static str),
}

use Shape::*;

use crate::manifests::helm::LET_HELM_INSTALL;

const TEXTS: Shape = List(&Text);
const HOOKS: Shape = Unsupported("run the hooks' commands as pipeline steps before and after rollcheck");
const REMOTE: Shape = Unsupported("fetch it in an earlier step and name the local path");
const KPT: Shape = Unsupported("use `skaffold render | rollcheck deploy -f -`");
const KUBECTL_FLAG: Shape = Unsupported("rollcheck applies on the server without kubectl; use its own flags");
const KUBECTL_FLAGS: Shape =
    Map(&[("global", KUBECTL_FLAG), ("apply", KUBECTL_FLAG), ("disableValidation", KUBECTL_FLAG), ("delete", Any)]);

const CONFIG: Shape = Pipeline(&[
    ("apiVersion", Text),
    ("kind", Text),
    ("metadata", Loose(&[("name", Text)])),
    ("requires", List(&REQUIREMENT)),
    ("profiles", List(&PROFILE)),
]);

const PIPELINE: Keys = &[
    ("build", Loose(&[("artifacts", List(&Loose(&[("image", Text)])))])),
    ("manifests", Only(Layout::New, &MANIFESTS, "deploy.kubectl.manifests or deploy.kustomize")),
    ("deploy", DEPLOY),
    ("resourceSelector", RESOURCE_SELECTOR),
    ("test", Any),
    ("verify", Any),
    ("portForward", Any),
    ("customActions", Any),
];

const REQUIREMENT: Shape = Map(&[
    ("path", Text),
    ("configs", TEXTS),
    ("activeProfiles", List(&Map(&[("name", Text), ("activatedBy", TEXTS)]))),
    ("git", REMOTE),
    ("googleCloudStorage", REMOTE),
    ("googleCloudBuildRepoV2", REMOTE),
]);

const PROFILE: Shape = Pipeline(&[
    ("name", Text),
    ("activation", List(&Map(&[("env", Text), ("kubeContext", Text), ("command", Text)]))),
    ("requiresAllActivations", Flag),
    ("patches", List(&Map(&[("op", Text), ("path", Text), ("from", Text), ("value", Any)]))),
]);

const MANIFESTS: Shape = Map(&[
    ("rawYaml", TEXTS),
    ("kustomize", Map(&[("paths", TEXTS), ("buildArgs", TEXTS)])),
    ("helm", Map(&[("releases", List(&RELEASE)), ("flags", HELM_FLAGS)])),
    ("remoteManifests", REMOTE),
    ("kpt", KPT),
    ("transform", KPT),
    ("validate", KPT),
    ("hooks", HOOKS),
    ("output", Any),
]);

const HELM_FLAGS: Shape =
    Map(&[("global", TEXTS), ("template", TEXTS), ("depBuild", TEXTS), ("install", Any), ("upgrade", Any)]);

const RELEASE: Shape = Map(&[
    ("name", Text),
    ("chartPath", Text),
    ("namespace", Text),
    ("valuesFiles", TEXTS),
    ("setValues", AnyMap),
    ("setValueTemplates", AnyMap),
    ("setFiles", AnyMap),
    ("overrides", AnyMap),
    ("skipBuildDependencies", Flag),
    ("skipTests", Flag),
    ("remoteChart", REMOTE),
    ("repo", REMOTE),
    ("useHelmSecrets", Unsupported("decrypt the values in an earlier step")),
    ("packaged", Unsupported("run `helm package` in an earlier step and name the archive in chartPath")),
    // These matter only to remote charts or to `helm install`.
    ("version", Any),
    ("createNamespace", Any),
    ("wait", Any),
    ("recreatePods", Any),
    ("upgradeOnChange", Any),
    ("dependsOn", Any),
]);

const DEPLOY: Shape = Map(&[
    ("kubectl", KUBECTL),
    ("kustomize", Only(Layout::Old, &OLD_KUSTOMIZE, "manifests.kustomize")),
    ("statusCheck", Flag),
    ("statusCheckDeadlineSeconds", Seconds),
    ("tolerateFailuresUntilDeadline", Flag),
    ("kubeContext", Text),
    ("helm", OtherDeployer(LET_HELM_INSTALL)),
    ("kpt", OtherDeployer("apply with kpt and gate the result with `rollcheck status`")),
    ("docker", OtherDeployer("rollcheck deploys only to Kubernetes")),
    ("cloudrun", OtherDeployer("rollcheck deploys only to Kubernetes")),
    ("logs", Any),
]);

const KUBECTL: Shape = Map(&[
    ("manifests", Only(Layout::Old, &TEXTS, "manifests.rawYaml")),
    ("defaultNamespace", Text),
    ("remoteManifests", REMOTE),
    ("flags", KUBECTL_FLAGS),
    ("hooks", HOOKS),
]);

const OLD_KUSTOMIZE: Shape = Map(&[
    ("paths", TEXTS),
    ("buildArgs", TEXTS),
    ("defaultNamespace", Text),
    ("flags", KUBECTL_FLAGS),
    ("hooks", HOOKS),
]);

const RESOURCE_SELECTOR: Shape = Map(&[
    ("allow", List(&Loose(&[("image", List(&ImagePath))]))),
    ("deny", List(&Loose(&[("image", Unsupported("to keep an image as it is, pin it by digest"))]))),
]);

pub struct Finding {
    /// Keys and list indexes, from the top of the config.
    pub path: Vec<String>,
    pub message: String,
    /// Skaffold would accept it, so it matters only in a config and profile that are in use.
    pub is_unsupported: bool,
}

pub fn check(config: &Value, layout: Layout) -> Vec<Finding> {
    let mut checker = Checker { layout, path: Vec::new(), findings: Vec::new() };
    checker.value(config, &CONFIG);
    checker.findings
}

/// Skaffold's YAML library takes these words for a boolean where it expects one.
pub fn flag(value: &Value) -> Option<bool> {
    match value.as_str().map(str::to_ascii_lowercase).as_deref() {
        Some("yes" | "on" | "y") => Some(true),
        Some("no" | "off" | "n") => Some(false),
        _ => value.as_bool(),
    }
}

/// A field of the shape `Text`. Empty if it is absent.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn texts(value: &Value) -> Vec<String> {
    list(value).iter().map(text).collect()
}

/// Advice for a name that is not among the known ones.
pub fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.collect();
    let likeness = |known: &str| strsim::jaro_winkler(&name.to_lowercase(), &known.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(closest) if likeness(closest) > 0.8 => format!("did you mean {closest}?"),
        Some(_) => format!("the choices are {}", known.join(", ")),
        None => "there are none".to_owned(),
    }
}

struct Checker {
    layout: Layout,
    path: Vec<String>,
    findings: Vec<Finding>,
}

impl Checker {
    fn value(&mut self, value: &Value, shape: &Shape) {
        let expected = match (shape, value) {
            (Any, _) | (_, Value::Null) | (Text, Value::String(_) | Value::Bool(_)) | (AnyMap, Value::Object(_)) => {
                return;
            }
            (Text, _) if value.is_i64() => return,
            (Flag, _) if flag(value).is_some() => return,
            (Seconds, _) if value.as_u64().is_some_and(|seconds| seconds <= u32::MAX.into()) => return,
            (Unsupported(_), _) if is_empty(value) => return,
            (Unsupported(advice) | OtherDeployer(advice), _) => {
                return self.report(true, format!("is not supported; {advice}"));
            }
            (ImagePath, _) if text(value) == ".*" || text(value).ends_with(".image") => return,
            (ImagePath, _) => {
                return self.report(true, "is not supported; only fields named image are replaced".into());
            }
            (Only(layout, shape, _), _) if *layout == self.layout => return self.value(value, shape),
            (Only(.., other), _) => {
                return self.report(false, format!("does not exist in this apiVersion; use {other}"));
            }
            (List(shape), Value::Array(items)) => {
                return items.iter().enumerate().for_each(|(index, item)| self.part(index.to_string(), item, shape));
            }
            (Map(keys), Value::Object(map)) => return self.map(map, &[keys], false),
            (Loose(keys), Value::Object(map)) => return self.map(map, &[keys], true),
            (Pipeline(keys), Value::Object(map)) => return self.map(map, &[keys, PIPELINE], false),
            (Text, _) => "a string",
            (Flag, _) => "true or false",
            (Seconds, _) => return self.report(false, "must be a whole number of seconds, such as 600".into()),
            (List(_), _) => "a list",
            (AnyMap | Map(_) | Loose(_) | Pipeline(_), _) => "a map",
        };
        self.report(false, format!("must be {expected}, not {}", type_of(value)));
    }

    fn map(&mut self, map: &serde_json::Map<String, Value>, keys: &[Keys], is_loose: bool) {
        let known = || keys.iter().copied().flatten();
        for (key, value) in map {
            match known().find(|(name, _)| name == key) {
                Some((_, shape)) => self.part(key.clone(), value, shape),
                // Top-level keys that start with a dot are a place to define anchors.
                None if is_loose || self.path.is_empty() && key.starts_with('.') => {}
                None => {
                    self.path.push(key.clone());
                    self.report(
                        false,
                        format!("is not a known key; {}", suggestion(key, known().map(|(name, _)| *name))),
                    );
                    self.path.pop();
                }
            }
        }
    }

    fn part(&mut self, step: String, value: &Value, shape: &Shape) {
        self.path.push(step);
        self.value(value, shape);
        self.path.pop();
    }

    fn report(&mut self, is_unsupported: bool, predicate: String) {
        let step = |step: &String| if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") };
        let name: String = self.path.iter().map(step).collect();
        let message = format!("{} {predicate}", name.trim_start_matches('.'));
        self.findings.push(Finding { path: self.path.clone(), message, is_unsupported });
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        _ => value.is_null() || value == "" || flag(value) == Some(false),
    }
}
