//! Finds out where a kind is served. Only the groups in use are asked, so another being down does no harm.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, PoisonError},
    time::Duration,
};

use futures::future::{join_all, try_join_all};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use tokio::time::{Instant, sleep};

use super::{Cluster, Error, client::Request};
use crate::object::{ObjectId, group_of, is_built_in};

/// How long a group that the run may not even need gets to answer.
pub(super) const SIDE_GROUP_PATIENCE: Duration = Duration::from_secs(2);

const NEW_DEFINITION: Duration = Duration::from_millis(1500);

pub type Cache = HashMap<String, Vec<Arc<Resource>>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
    pub watchable: bool,
    pub short_names: Vec<String>,
}

impl Resource {
    /// A namespaced kind that every cluster serves.
    pub fn built_in(api_version: &str, kind: &str) -> Arc<Self> {
        let plural = format!("{}s", kind.to_lowercase());
        Arc::new(Self {
            api_version: api_version.into(),
            kind: kind.into(),
            plural,
            namespaced: true,
            ..Self::default()
        })
    }

    pub fn id(&self, namespace: Option<&str>, name: &str) -> ObjectId {
        ObjectId {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            namespace: namespace.filter(|_| self.namespaced).map(Into::into),
            name: name.into(),
        }
    }

    pub(super) fn collection(&self, namespace: Option<&str>) -> String {
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!("{}/namespaces/{}/{}", root(&self.api_version), escape(namespace), self.plural),
            None => format!("{}/{}", root(&self.api_version), self.plural),
        }
    }

    pub(super) fn path(&self, id: &ObjectId) -> String {
        format!("{}/{}", self.collection(id.namespace.as_deref()), escape(&id.name))
    }

    /// Whether kubectl would take the word for this kind: `deploy`, `Deployment`, `deployments.apps`.
    pub(super) fn is_called(&self, word: &str) -> bool {
        let (name, qualifier) = word.split_once('.').unwrap_or((word, ""));
        let (group, version) = self.api_version.split_once('/').unwrap_or(("", &self.api_version));
        let in_group = qualifier.is_empty() || qualifier == group || qualifier == format!("{version}.{group}");
        in_group
            && [&self.kind, &self.plural].into_iter().chain(&self.short_names).any(|own| own.eq_ignore_ascii_case(name))
    }
}

fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

/// Makes any text one segment of a path, or one value of a query.
pub(super) fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

impl Cluster {
    /// Learns the kinds of these API versions, all at once, for `resource` to look up.
    pub async fn discover(&self, api_versions: impl IntoIterator<Item = &str>) -> Result<(), Error> {
        let distinct: BTreeSet<_> = api_versions.into_iter().collect();
        try_join_all(distinct.into_iter().map(|api_version| self.kinds_of(api_version, false))).await.map(drop)
    }

    /// Waits a moment for a custom kind to be served: the step before this one may only just have defined it.
    pub(super) async fn await_kind(&self, api_version: &str, kind: &str) -> Result<(), Error> {
        let give_up = Instant::now() + NEW_DEFINITION;
        while self.resource(api_version, kind).is_none()
            && !is_built_in(group_of(api_version))
            && Instant::now() < give_up
        {
            sleep(NEW_DEFINITION / 10).await;
            self.ask_for_kinds(api_version, false).await?;
        }
        Ok(())
    }

    pub fn resource(&self, api_version: &str, kind: &str) -> Option<Arc<Resource>> {
        self.known_kinds(api_version)?.into_iter().find(|resource| resource.kind == kind)
    }

    pub(super) fn known_kinds(&self, api_version: &str) -> Option<Vec<Arc<Resource>>> {
        self.discovered.lock().unwrap_or_else(PoisonError::into_inner).get(api_version).cloned()
    }

    /// Empty if the server does not serve the version.
    pub(super) async fn kinds_of(&self, api_version: &str, optional: bool) -> Result<Vec<Arc<Resource>>, Error> {
        match self.known_kinds(api_version) {
            Some(known) => Ok(known),
            None => self.ask_for_kinds(api_version, optional).await,
        }
    }

    async fn ask_for_kinds(&self, api_version: &str, optional: bool) -> Result<Vec<Arc<Resource>>, Error> {
        let request = Request::get(root(api_version));
        let not_a_cluster = || {
            Error::Setup(format!(
                "{} does not answer as a Kubernetes API server does; check its address",
                self.target.describe()
            ))
        };
        let list: APIResourceList =
            match self.send(if optional { request.optional(SIDE_GROUP_PATIENCE) } else { request }).await {
                Ok(reply) => reply.json().map_err(|_| not_a_cluster())?,
                Err(error) if error.code() == Some(404) && matches!(api_version, "v1" | "apps/v1" | "batch/v1") => {
                    return Err(not_a_cluster());
                }
                // `apiVersion: apps` asks for a path that only an administrator may find missing.
                Err(error)
                    if error.code() == Some(404)
                        || error.code() == Some(403) && api_version != "v1" && !api_version.contains('/') =>
                {
                    APIResourceList::default()
                }
                Err(error) => return Err(error),
            };
        let kinds: Vec<_> = (list.resources.iter().filter(|entry| !entry.name.contains('/')))
            .map(|entry| Resource {
                api_version: api_version.into(),
                kind: entry.kind.clone(),
                plural: entry.name.clone(),
                namespaced: entry.namespaced,
                has_status: list.resources.iter().any(|other| other.name.strip_suffix("/status") == Some(&entry.name)),
                watchable: entry.verbs.iter().any(|verb| verb == "watch"),
                short_names: entry.short_names.clone().unwrap_or_default(),
            })
            .map(Arc::new)
            .collect();
        self.discovered.lock().unwrap_or_else(PoisonError::into_inner).insert(api_version.into(), kinds.clone());
        Ok(kinds)
    }

    /// Every kind that the cluster serves, in its preferred version. A group that is down is left out, with a warning.
    pub(super) async fn all_kinds(&self) -> Result<Vec<Arc<Resource>>, Error> {
        let groups: APIGroupList = self.send(Request::get("/apis".into())).await?.json()?;
        // A group's versions come in order of preference, and not every kind is in the first.
        let versions = groups.groups.iter().flat_map(|group| &group.versions).map(|version| &*version.group_version);
        let versions: Vec<_> = ["v1"].into_iter().chain(versions).collect();
        let answers =
            join_all(versions.iter().map(|version| self.kinds_of(version, !is_built_in(group_of(version))))).await;
        let (mut kinds, mut seen) = (Vec::new(), BTreeSet::new());
        for (version, answer) in versions.into_iter().zip(answers) {
            match answer {
                Ok(found) => {
                    kinds.extend(found.into_iter().filter(|kind| seen.insert((group_of(version), kind.kind.clone()))))
                }
                Err(error) if is_built_in(group_of(version)) => return Err(error),
                Err(error) => {
                    self.warn(format!("the API {version} is not answering, so its kinds are left out: {error}"))
                }
            }
        }
        Ok(kinds)
    }
}
