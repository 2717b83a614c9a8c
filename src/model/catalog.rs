//! The kinds that a cluster serves.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use k8s_openapi::{Resource, api};
use serde_json::Value;

use super::{
    id::ObjectId,
    json::{items, text},
    kinds::{Kind, group_of},
};

/// The common kinds that every supported cluster serves. Not asking about them saves most runs a round trip.
static STANDARD: LazyLock<[Arc<ApiKind>; 21]> = LazyLock::new(|| {
    [
        ApiKind::of::<api::apps::v1::DaemonSet>(),
        ApiKind::of::<api::apps::v1::Deployment>(),
        ApiKind::of::<api::apps::v1::ReplicaSet>(),
        ApiKind::of::<api::apps::v1::StatefulSet>(),
        ApiKind::of::<api::autoscaling::v2::HorizontalPodAutoscaler>(),
        ApiKind::of::<api::batch::v1::CronJob>(),
        ApiKind::of::<api::batch::v1::Job>(),
        ApiKind::of::<api::core::v1::ConfigMap>(),
        ApiKind::of::<api::core::v1::Namespace>(),
        ApiKind::of::<api::core::v1::PersistentVolumeClaim>(),
        ApiKind::of::<api::core::v1::Pod>(),
        ApiKind::of::<api::core::v1::Secret>(),
        ApiKind::of::<api::core::v1::Service>(),
        ApiKind::of::<api::core::v1::ServiceAccount>(),
        ApiKind::of::<api::networking::v1::Ingress>(),
        ApiKind::of::<api::networking::v1::NetworkPolicy>(),
        ApiKind::of::<api::policy::v1::PodDisruptionBudget>(),
        ApiKind::of::<api::rbac::v1::ClusterRole>(),
        ApiKind::of::<api::rbac::v1::ClusterRoleBinding>(),
        ApiKind::of::<api::rbac::v1::Role>(),
        ApiKind::of::<api::rbac::v1::RoleBinding>(),
    ]
});

/// A kind in one API version, and how it is served.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ApiKind {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
    pub watchable: bool,
    pub short_names: Vec<String>,
}

impl ApiKind {
    /// One that every cluster serves, so that there is no need to ask.
    pub fn of<R: Resource>() -> Arc<Self> {
        Arc::new(Self {
            api_version: R::API_VERSION.into(),
            kind: R::KIND.into(),
            plural: R::URL_PATH_SEGMENT.into(),
            namespaced: Kind::named(R::GROUP, R::KIND).facts().namespaced,
            watchable: true,
            ..Self::default()
        })
    }

    /// What a CustomResourceDefinition brings, one for each version.
    pub fn defined_by(definition: &Value) -> Vec<Arc<Self>> {
        let served = items(definition, "/spec/versions").iter().filter(|version| version["served"] == true);
        let kinds = served.map(|version| Self {
            api_version: format!("{}/{}", text(definition, "/spec/group"), text(version, "/name")),
            kind: text(definition, "/spec/names/kind").into(),
            plural: text(definition, "/spec/names/plural").into(),
            namespaced: definition["spec"]["scope"] != "Cluster",
            has_status: version["subresources"].get("status").is_some(),
            watchable: true,
            short_names: Vec::new(),
        });
        kinds
            .filter(|kind| is_possible_api_version(&kind.api_version) && is_dns_word(&kind.plural))
            .map(Arc::new)
            .collect()
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn known_kind(&self) -> Kind {
        Kind::named(self.group(), &self.kind)
    }

    pub fn is_custom(&self) -> bool {
        self.known_kind() == Kind::Custom
    }

    pub fn id(&self, namespace: Option<&str>, name: &str) -> ObjectId {
        ObjectId {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            namespace: namespace.filter(|_| self.namespaced).map(Into::into),
            name: name.into(),
        }
    }

    /// Whether kubectl would take the word for this kind: `deploy`, `Deployment`, `deployments.apps`.
    pub fn is_called(&self, word: &str) -> bool {
        let (name, qualifier) = word.split_once('.').unwrap_or((word, ""));
        let (group, version) = self.api_version.split_once('/').unwrap_or(("", &self.api_version));
        let in_group = qualifier.is_empty() || qualifier == group || qualifier == format!("{version}.{group}");
        let mut names = [&self.kind, &self.plural].into_iter().chain(&self.short_names);
        in_group && names.any(|own| own.eq_ignore_ascii_case(name))
    }
}

/// Whether any cluster could serve it. Anything else would be read as another path of the API.
pub fn is_possible_api_version(api_version: &str) -> bool {
    match api_version.split_once('/') {
        Some((group, version)) => is_dns_word(group) && is_dns_word(version),
        None => api_version == "v1",
    }
}

fn is_dns_word(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
}

/// The standard kinds, and those of each API version that the server has been asked about.
#[derive(Clone, Default)]
pub struct Catalog(HashMap<String, Vec<Arc<ApiKind>>>);

impl FromIterator<Arc<ApiKind>> for Catalog {
    fn from_iter<I: IntoIterator<Item = Arc<ApiKind>>>(kinds: I) -> Self {
        let mut catalog = Self::default();
        kinds.into_iter().for_each(|kind| catalog.0.entry(kind.api_version.clone()).or_default().push(kind));
        catalog
    }
}

impl Catalog {
    pub fn insert(&mut self, api_version: &str, kinds: Vec<Arc<ApiKind>>) {
        self.0.insert(api_version.into(), kinds);
    }

    /// Nothing if it has not been asked, and empty if it does not serve the version.
    pub fn kinds_in(&self, api_version: &str) -> Option<&[Arc<ApiKind>]> {
        self.0.get(api_version).map(Vec::as_slice)
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Option<Arc<ApiKind>> {
        let mut known = STANDARD.iter().chain(self.kinds_in(api_version).unwrap_or_default());
        known.find(|known| known.kind == kind && known.api_version == api_version).cloned()
    }

    pub fn serves(&self, kind: &ApiKind) -> bool {
        self.find(&kind.api_version, &kind.kind).is_some_and(|served| served.plural == kind.plural)
    }
}
