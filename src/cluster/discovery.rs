//! Finds out where a kind is served. Only the groups in use are asked, so another being down does no harm.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::future::{join_all, try_join_all};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use tokio::time::{Instant, sleep};

use super::{api::Cluster, client::Reply, error::Error, request::Request};
use crate::model::{ApiKind, Catalog, group_of, is_built_in, is_possible_api_version};

/// How long a group that the run may not even need gets to answer.
const SIDE_GROUP_PATIENCE: Duration = Duration::from_secs(2);
/// How long the server may take to serve a kind that has just been defined.
const NEW_DEFINITION: Duration = Duration::from_millis(1500);
/// Every cluster serves these, and most objects are in them.
const USUAL_VERSIONS: [&str; 3] = ["v1", "apps/v1", "batch/v1"];

type Kinds = Vec<Arc<ApiKind>>;

impl Cluster {
    /// All that has been discovered so far.
    pub fn catalog(&self) -> Catalog {
        self.client.catalog().clone()
    }

    /// Whether the server served the kind when it was last asked.
    pub fn serves(&self, kind: &ApiKind) -> bool {
        self.client.catalog().serves(kind)
    }

    /// Adds these kinds, each with its API version, to the catalog if they are served. It asks about all at once.
    pub async fn discover(&self, kinds: impl IntoIterator<Item = (&str, &str)>) -> Result<(), Error> {
        let unknown =
            kinds.into_iter().filter(|(api_version, kind)| self.client.catalog().find(api_version, kind).is_none());
        let distinct: BTreeSet<_> = unknown.map(|(api_version, _)| api_version).collect();
        try_join_all(distinct.into_iter().map(|api_version| self.kinds_in(api_version, None))).await.map(drop)
    }

    /// Waits a moment for a custom kind to be served: the command before this one may only just have defined it.
    pub async fn await_kind(&self, api_version: &str, kind: &str) -> Result<(), Error> {
        let is_missing = || self.client.catalog().find(api_version, kind).is_none();
        let give_up = Instant::now() + NEW_DEFINITION;
        while !is_built_in(group_of(api_version)) && is_missing() && Instant::now() < give_up {
            sleep(NEW_DEFINITION / 10).await;
            self.ask_for_kinds(api_version, None).await?;
        }
        Ok(())
    }

    /// A kind that the run can do without, so a custom one's group gets little time to answer. Nothing if it is not served.
    pub async fn side_kind(&self, api_version: &str, kind: &str) -> Result<Option<Arc<ApiKind>>, Error> {
        let patience = patience_for(api_version);
        let is_known = self.client.catalog().kinds_in(api_version).is_some();
        // Most clusters lack the group, and their bare 404 for it could as well be a gateway's.
        if patience.is_some() && !is_known && !self.lists(api_version).await? {
            self.client.catalog().insert(api_version, Vec::new());
        }
        if self.client.catalog().find(api_version, kind).is_none() {
            self.kinds_in(api_version, patience).await?;
        }
        Ok(self.client.catalog().find(api_version, kind))
    }

    /// The kind that kubectl would take a word such as `deploy` for.
    pub async fn kind_called(&self, word: &str) -> Result<Option<Arc<ApiKind>>, Error> {
        let usual = try_join_all(USUAL_VERSIONS.map(|api_version| self.kinds_in(api_version, None))).await?;
        match usual.into_iter().flatten().find(|kind| kind.is_called(word)) {
            Some(kind) => Ok(Some(kind)),
            None => Ok(self.all_kinds().await?.into_iter().find(|kind| kind.is_called(word))),
        }
    }

    /// The kind in the most preferred version that has it. Nothing if none does.
    pub async fn kind_in_group(&self, group: &str, kind: &str) -> Result<Option<Arc<ApiKind>>, Error> {
        let mut versions: Vec<_> = USUAL_VERSIONS.map(String::from).into();
        if !USUAL_VERSIONS.iter().any(|version| group_of(version) == group) {
            versions = self.api_versions().await?;
        }
        for version in versions.iter().filter(|version| group_of(version) == group) {
            if let Some(found) = self.kinds_in(version, None).await?.into_iter().find(|served| served.kind == kind) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// As `all_kinds`, but a group that is down is an error.
    pub async fn every_kind(&self) -> Result<Kinds, Error> {
        let versions = self.api_versions().await?;
        try_join_all(versions.iter().map(|version| self.kinds_in(version, patience_for(version)))).await?;
        self.kinds_of_all(&versions).await
    }

    /// Every kind that the cluster serves, in its preferred version. A group that is down is left out, with a warning.
    pub async fn all_kinds(&self) -> Result<Kinds, Error> {
        self.kinds_of_all(&self.api_versions().await?).await
    }

    async fn kinds_of_all(&self, versions: &[String]) -> Result<Kinds, Error> {
        // Not every kind is in its group's preferred version.
        let answers = join_all(versions.iter().map(|version| self.kinds_in(version, patience_for(version)))).await;
        let (mut kinds, mut seen) = (Vec::new(), BTreeSet::new());
        for (version, answer) in versions.iter().zip(answers) {
            let group = group_of(version);
            match answer {
                Ok(found) => kinds.extend(found.into_iter().filter(|kind| seen.insert((group, kind.kind.clone())))),
                Err(error) if is_built_in(group) => return Err(error),
                Err(error) => self
                    .events()
                    .warn(format!("the API {version} is not answering, so its kinds are left out: {error}")),
            }
        }
        Ok(kinds)
    }

    /// Empty if the server does not serve the version.
    async fn kinds_in(&self, api_version: &str, patience: Option<Duration>) -> Result<Kinds, Error> {
        let known = self.client.catalog().kinds_in(api_version).map(<[_]>::to_vec);
        match known {
            Some(known) => Ok(known),
            None => self.ask_for_kinds(api_version, patience).await,
        }
    }

    async fn ask_for_kinds(&self, api_version: &str, patience: Option<Duration>) -> Result<Kinds, Error> {
        let entries = self.discovery_entries(api_version, patience).await?;
        let kind_of = |entry: &APIResource| ApiKind {
            api_version: api_version.into(),
            kind: entry.kind.clone(),
            plural: entry.name.clone(),
            namespaced: entry.namespaced,
            has_status: entries.iter().any(|other| other.name.strip_suffix("/status") == Some(&entry.name)),
            watchable: entry.verbs.iter().any(|verb| verb == "watch"),
            short_names: entry.short_names.clone().unwrap_or_default(),
        };
        let is_subresource = |entry: &APIResource| entry.name.contains('/');
        let kinds: Kinds = entries.iter().filter(|entry| !is_subresource(entry)).map(kind_of).map(Arc::new).collect();
        self.client.catalog().insert(api_version, kinds.clone());
        Ok(kinds)
    }

    /// Empty if the server does not serve the version.
    async fn discovery_entries(
        &self,
        api_version: &str,
        patience: Option<Duration>,
    ) -> Result<Vec<APIResource>, Error> {
        if !is_possible_api_version(api_version) {
            return Ok(Vec::new());
        }
        let root = if api_version == "v1" { "api" } else { "apis" };
        let mut request = Request::path(&format!("/{root}/{api_version}"))?;
        request.patience = patience;
        match self.send_if_served(request, || self.lists(api_version)).await {
            Ok(Some(reply)) => Ok(reply.json::<APIResourceList>()?.resources),
            Ok(None) => Ok(Vec::new()),
            Err(error) if error.code() != Some(404) => Err(error),
            Err(_) if USUAL_VERSIONS.contains(&api_version) => {
                Err(Error::NotAnApiServer { server: self.client.target.describe() })
            }
            Err(_) => Ok(Vec::new()),
        }
    }

    async fn lists(&self, api_version: &str) -> Result<bool, Error> {
        Ok(self.api_versions().await?.iter().any(|listed| listed == api_version))
    }

    /// A group's versions come in order of preference.
    async fn api_versions(&self) -> Result<Vec<String>, Error> {
        let list: APIGroupList = self.send(Request::path("/apis")?).await?.json()?;
        let versions = list.groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
        Ok(["v1".into()].into_iter().chain(versions).collect())
    }

    /// Sends a request about objects of a kind. Nothing if the server does not serve that.
    pub(super) async fn send_about(&self, kind: &ApiKind, request: Request) -> Result<Option<Reply>, Error> {
        if !kind.is_custom() {
            return self.send(request).await.map(Some);
        }
        let is_served = || async { self.ask_for_kinds(&kind.api_version, None).await.map(|_| self.serves(kind)) };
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
                // An optional request has used up its patience by now. Its kind may have been deleted since discovery.
                Err(error) if error.gateway_code() == Some(404) && matches!(is_served().await, Ok(false)) => {
                    return Ok(None);
                }
                result => return result.map(Some),
            }
            failures += 1;
        }
    }
}

fn patience_for(api_version: &str) -> Option<Duration> {
    (!is_built_in(group_of(api_version))).then_some(SIDE_GROUP_PATIENCE)
}
