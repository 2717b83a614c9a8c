//! Finds out where a kind is served. Only the groups in use are asked, so another being down does no harm.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, PoisonError},
    time::Duration,
};

use futures::future::{join_all, try_join_all};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use tokio::time::{Instant, sleep};

use super::{
    Cluster, Error,
    client::{Reply, Request},
};
use crate::model::{ObjectId, group_of, is_built_in};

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

    /// Whether the server served the kind when it was last asked.
    pub(super) fn serves(&self, resource: &Resource) -> bool {
        self.resource(&resource.api_version, &resource.kind).is_some_and(|served| served.plural == resource.plural)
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
        let list = self.resource_list(api_version, optional).await?;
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

    /// Empty if the server does not serve the version.
    async fn resource_list(&self, api_version: &str, optional: bool) -> Result<APIResourceList, Error> {
        let request = Request::get(root(api_version));
        let is_listed = || async { Ok(self.api_versions().await?.iter().any(|listed| listed == api_version)) };
        // `apiVersion: apps` asks for a path that only an administrator may find missing.
        let is_malformed = api_version != "v1" && !api_version.contains('/');
        let request = if optional { request.optional(SIDE_GROUP_PATIENCE) } else { request };
        match self.send_if_served(request, is_listed).await {
            Ok(Some(reply)) => reply.json(),
            Ok(None) => Ok(APIResourceList::default()),
            Err(error) if error.code() == Some(404) && matches!(api_version, "v1" | "apps/v1" | "batch/v1") => {
                let server = self.target.describe();
                Err(Error::Setup(format!(
                    "{server} does not answer as a Kubernetes API server does; check its address"
                )))
            }
            Err(error) if error.code() == Some(404) || error.code() == Some(403) && is_malformed => {
                Ok(APIResourceList::default())
            }
            Err(error) => Err(error),
        }
    }

    /// Sends a request about objects of a kind. Nothing if the server does not serve that.
    pub(super) async fn send_about(&self, resource: &Resource, request: Request) -> Result<Option<Reply>, Error> {
        if is_built_in(group_of(&resource.api_version)) {
            return self.send(request).await.map(Some);
        }
        let is_served =
            || async { self.ask_for_kinds(&resource.api_version, false).await.map(|_| self.serves(resource)) };
        self.send_if_served(request, is_served).await
    }

    /// For a path that it does not serve, the API server gives a bare 404 just as a gateway does. `is_served` asks
    /// the level above, whose answer tells which it was.
    async fn send_if_served<F: Future<Output = Result<bool, Error>>>(
        &self,
        request: Request,
        is_served: impl Fn() -> F,
    ) -> Result<Option<Reply>, Error> {
        let is_bare_404 = |error: &Error| error.gateway_code() == Some(404) && !request.is_optional();
        let mut failures = 0;
        loop {
            match self.send_expecting(request.clone(), is_bare_404).await {
                Err(error) if is_bare_404(&error) && !is_served().await? => return Ok(None),
                Err(error) if is_bare_404(&error) => self.pause_after(error, failures).await?,
                result => return result.map(Some),
            }
            failures += 1;
        }
    }

    /// A group's versions come in order of preference.
    async fn api_versions(&self) -> Result<Vec<String>, Error> {
        let list: APIGroupList = self.send(Request::get("/apis".into())).await?.json()?;
        let versions = list.groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
        Ok(["v1".into()].into_iter().chain(versions).collect())
    }

    /// Every kind that the cluster serves, in its preferred version. A group that is down is left out, with a warning.
    pub(super) async fn all_kinds(&self) -> Result<Vec<Arc<Resource>>, Error> {
        // Not every kind is in its group's preferred version.
        let versions = self.api_versions().await?;
        let answers =
            join_all(versions.iter().map(|version| self.kinds_of(version, !is_built_in(group_of(version))))).await;
        let (mut kinds, mut seen) = (Vec::new(), BTreeSet::new());
        for (version, answer) in versions.iter().zip(answers) {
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
