//! The keys of a Skaffold config, and what rollcheck does with each. A key that is not here is an error.
//!
//! This is a table, not serde attributes, because serde stops at the first fault, knows no lines, and cannot refuse a
//! key only in the profiles that are in use. A key whose value is needed also has a field in `spec`.

use Shape::*;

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
        let Some(version) = api_version.strip_prefix("skaffold/") else {
            return Err(
                "this document is not a Skaffold config, but others in the file are; move it to its own file".into()
            );
        };
        let series = version.trim_end_matches(|c: char| c.is_ascii_digit());
        match (version, series) {
            ("v1", _) | (_, "v1beta" | "v2alpha" | "v2beta") => Ok(Self::Old),
            ("v3", _) | (_, "v3alpha" | "v4beta") => Ok(Self::New),
            _ => Err(format!(
                "{api_version} is not supported, only v1beta1 to v4beta*; `skaffold fix` upgrades an older config"
            )),
        }
    }
}

pub type Keys = &'static [(&'static str, Shape)];

pub enum Shape {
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

const TEXTS: Shape = List(&Text);
const RENDER_HOOKS: Shape = Unsupported("run the hooks' commands as pipeline steps before rollcheck");
const DEPLOY_HOOKS: Shape = Map(&[("before", List(&DEPLOY_HOOK)), ("after", List(&DEPLOY_HOOK))]);
const DEPLOY_HOOK: Shape = Map(&[
    ("host", Map(&[("command", TEXTS), ("os", TEXTS), ("dir", Text)])),
    ("container", Unsupported("make it a Job with a rollcheck.dev/phase, or a host hook that runs `kubectl exec`")),
]);
const REMOTE: Shape = Unsupported("fetch it in an earlier step and name the local path");
const KPT: Shape = Unsupported("use `skaffold render | rollcheck deploy -f -`");
const KUBECTL_FLAG: Shape = Unsupported("rollcheck applies on the server without kubectl; use its own flags");
const KUBECTL_FLAGS: Shape =
    Map(&[("global", KUBECTL_FLAG), ("apply", KUBECTL_FLAG), ("disableValidation", KUBECTL_FLAG), ("delete", Any)]);

pub const CONFIG: Shape = Pipeline(&[
    ("apiVersion", Text),
    ("kind", Text),
    ("metadata", Loose(&[("name", Text)])),
    ("requires", List(&REQUIREMENT)),
    ("profiles", List(&PROFILE)),
]);

pub const PIPELINE: Keys = &[
    ("build", Loose(&[("artifacts", List(&ARTIFACT))])),
    ("manifests", Only(Layout::New, &MANIFESTS, "deploy.kubectl.manifests or deploy.kustomize")),
    ("deploy", DEPLOY),
    ("resourceSelector", RESOURCE_SELECTOR),
    ("test", Any),
    // It is checked when it is read, under `--verify`.
    ("verify", Any),
    ("portForward", Any),
    ("customActions", Any),
];

const ARTIFACT: Shape = Loose(&[("image", Text), ("requires", List(&Loose(&[("image", Text)])))]);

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
    ("hooks", RENDER_HOOKS),
    ("output", Any),
]);

const HELM_FLAGS: Shape =
    Map(&[("global", TEXTS), ("template", TEXTS), ("depBuild", TEXTS), ("install", TEXTS), ("upgrade", TEXTS)]);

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
    ("remoteChart", Text),
    ("repo", Text),
    // It matters only to a remote chart, and is checked there.
    ("version", Any),
    ("artifactOverrides", Only(Layout::Old, &AnyMap, "setValueTemplates")),
    ("values", Only(Layout::Old, &AnyMap, "setValueTemplates")),
    ("imageStrategy", Only(Layout::Old, &IMAGE_STRATEGY, "setValueTemplates")),
    ("remote", Only(Layout::Old, &Flag, "remoteChart")),
    ("useHelmSecrets", Unsupported("decrypt the values in an earlier step")),
    ("packaged", Unsupported("run `helm package` in an earlier step and name the archive in chartPath")),
    // These matter only if Helm installs the release.
    ("createNamespace", Flag),
    ("wait", Flag),
    ("recreatePods", Flag),
    ("upgradeOnChange", Flag),
    ("dependsOn", TEXTS),
]);

const IMAGE_STRATEGY: Shape = Map(&[("fqn", Any), ("helm", Map(&[("explicitRegistry", Flag)]))]);

/// Releases are installed one at a time, whatever `concurrency` allows.
const HELM_DEPLOYER: Shape =
    Map(&[("releases", List(&RELEASE)), ("flags", HELM_FLAGS), ("hooks", DEPLOY_HOOKS), ("concurrency", Any)]);

const DEPLOY: Shape = Map(&[
    ("kubectl", KUBECTL),
    ("kustomize", Only(Layout::Old, &OLD_KUSTOMIZE, "manifests.kustomize")),
    ("statusCheck", Flag),
    ("statusCheckDeadlineSeconds", Seconds),
    ("tolerateFailuresUntilDeadline", Flag),
    ("kubeContext", Text),
    ("helm", HELM_DEPLOYER),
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
    ("hooks", DEPLOY_HOOKS),
]);

const OLD_KUSTOMIZE: Shape = Map(&[
    ("paths", TEXTS),
    ("buildArgs", TEXTS),
    ("defaultNamespace", Text),
    ("flags", KUBECTL_FLAGS),
    ("hooks", DEPLOY_HOOKS),
]);

const RESOURCE_SELECTOR: Shape = Map(&[
    ("allow", List(&Loose(&[("image", List(&ImagePath))]))),
    ("deny", List(&Loose(&[("image", Unsupported("to keep an image as it is, pin it by digest"))]))),
]);
