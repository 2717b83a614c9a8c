//! The parts of a Skaffold config that rollcheck acts on. A text that is absent is empty.

use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigSpec {
    pub metadata: MetadataSection,
    pub requires: Vec<RequiredConfig>,
    pub profiles: Vec<Profile>,
    pub build: BuildSection,
    /// Only in the new layout.
    pub manifests: ManifestsSection,
    pub deploy: DeploySection,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetadataSection {
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequiredConfig {
    /// Absent or empty for the same file.
    pub path: Option<String>,
    pub configs: Vec<String>,
    pub active_profiles: Vec<PassedProfile>,
    git: Value,
    google_cloud_storage: Value,
    google_cloud_build_repo_v2: Value,
}

impl RequiredConfig {
    pub fn is_remote(&self) -> bool {
        let remotes = [&self.git, &self.google_cloud_storage, &self.google_cloud_build_repo_v2];
        self.path.is_none() && remotes.into_iter().any(Value::is_object)
    }
}

/// A profile to activate in a required config.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PassedProfile {
    pub name: String,
    /// Profiles of the requiring config, of which one must be active. Empty for always.
    pub activated_by: Vec<String>,
}

/// Its other keys are laid over the config as JSON.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Profile {
    pub name: String,
    pub activation: Vec<Activation>,
    pub requires_all_activations: bool,
    pub patches: Vec<ProfilePatch>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Activation {
    pub env: String,
    pub kube_context: Option<String>,
    pub command: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProfilePatch {
    pub op: String,
    pub path: Option<String>,
    pub from: Option<String>,
    pub value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BuildSection {
    pub artifacts: Vec<Artifact>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifact {
    pub image: String,
    /// Those that it is built from.
    pub requires: Vec<Artifact>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManifestsSection {
    pub raw_yaml: Vec<String>,
    pub kustomize: Option<KustomizeSection>,
    pub helm: Option<HelmSection>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KustomizeSection {
    pub paths: Vec<String>,
    pub build_args: Vec<String>,
    /// Only in the old layout.
    pub default_namespace: String,
    pub hooks: HooksSection,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HelmSection {
    pub releases: Vec<ReleaseSpec>,
    pub flags: HelmFlags,
    /// Only under `deploy`.
    pub hooks: HooksSection,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HelmFlags {
    pub global: Vec<String>,
    pub template: Vec<String>,
    pub dep_build: Vec<String>,
    pub install: Vec<String>,
    pub upgrade: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReleaseSpec {
    pub name: String,
    pub chart_path: String,
    pub remote_chart: String,
    /// The oldest way to say that `chart_path` is a remote chart.
    pub remote: bool,
    pub repo: String,
    pub version: Value,
    pub namespace: String,
    pub values_files: Vec<String>,
    /// This and the next three are each a map or null.
    pub set_values: Value,
    pub set_value_templates: Value,
    pub set_files: Value,
    pub overrides: Value,
    pub skip_build_dependencies: bool,
    pub skip_tests: bool,
    /// The old layout's way to put images into values.
    #[serde(alias = "values")]
    pub artifact_overrides: Value,
    pub image_strategy: ImageStrategy,
    pub create_namespace: bool,
    pub wait: bool,
    pub recreate_pods: bool,
    pub upgrade_on_change: Option<bool>,
    pub depends_on: Vec<String>,
}

/// Without `helm`, a value is the image's whole reference.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ImageStrategy {
    pub helm: Option<SplitImage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SplitImage {
    pub explicit_registry: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HooksSection {
    pub before: Vec<HookSpec>,
    pub after: Vec<HookSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HookSpec {
    pub host: HostHookSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostHookSpec {
    pub command: Vec<String>,
    /// Go's names of the systems that it is for. Empty for all.
    pub os: Vec<String>,
    pub dir: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeploySection {
    pub kubectl: KubectlSection,
    /// Only in the old layout.
    pub kustomize: Option<KustomizeSection>,
    pub helm: Option<HelmSection>,
    pub status_check: Option<bool>,
    pub status_check_deadline_seconds: Option<u64>,
    pub tolerate_failures_until_deadline: Option<bool>,
    pub kube_context: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KubectlSection {
    /// Only in the old layout.
    pub manifests: Vec<String>,
    pub default_namespace: String,
    pub hooks: HooksSection,
}
