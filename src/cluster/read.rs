//! Reads objects.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    Cluster, Error, Resource,
    client::{CONCURRENCY, Request},
    discovery::escape,
};
use crate::model::ObjectId;

const PAGE: usize = 500;
const SAMPLE_PATIENCE: Duration = Duration::from_secs(4);
/// With this many objects of one kind and namespace, one list is cheaper than a get for each.
const WORTH_A_LIST: usize = 8;

/// A set of objects to list or watch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub resource: Arc<Resource>,
    /// All namespaces if absent.
    pub namespace: Option<String>,
    pub labels: String,
    pub fields: String,
}

impl Query {
    pub fn all(resource: Arc<Resource>, namespace: Option<&str>) -> Self {
        Self { resource, namespace: namespace.map(Into::into), labels: String::new(), fields: String::new() }
    }

    pub(super) fn url(&self, more: &[(&str, &str)]) -> String {
        let parameters = [("labelSelector", &*self.labels), ("fieldSelector", &*self.fields)]
            .into_iter()
            .chain(more.iter().copied());
        let parameters: Vec<_> = parameters
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name}={}", escape(value)))
            .collect();
        format!("{}?{}", self.resource.collection(self.namespace.as_deref()), parameters.join("&"))
    }

    /// Items of a list lack their kind, which this adds.
    pub fn parse(&self, item: &RawValue) -> Result<Value, Error> {
        let mut fields: serde_json::Map<String, Value> = serde_json::from_str(item.get())?;
        fields.insert("apiVersion".into(), self.resource.api_version.clone().into());
        fields.insert("kind".into(), self.resource.kind.clone().into());
        Ok(fields.into())
    }
}

/// Items stay text until they are used, one at a time, which keeps a long list small.
#[derive(Default, Deserialize)]
pub(super) struct Page {
    #[serde(default)]
    pub metadata: PageMetadata,
    pub items: Option<Vec<Box<RawValue>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PageMetadata {
    pub resource_version: String,
    pub r#continue: String,
}

impl Cluster {
    pub(super) async fn get(&self, resource: &Resource, id: &ObjectId) -> Result<Option<Value>, Error> {
        match self.send_about(resource, Request::get(resource.path(id))).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            reply => reply?.map(|reply| reply.json()).transpose(),
        }
    }

    /// It names no resource version, since that would allow an answer from a cache that lags.
    pub(super) async fn page(&self, query: &Query, token: &str, tune: fn(Request) -> Request) -> Result<Page, Error> {
        let url = query.url(&[("limit", &PAGE.to_string()), ("continue", token)]);
        let reply = self.send_about(&query.resource, tune(Request::get(url))).await?;
        reply.map_or_else(|| Ok(Page::default()), |reply| reply.json())
    }

    pub(super) async fn list(&self, query: &Query, tune: fn(Request) -> Request) -> Result<Vec<Value>, Error> {
        let (mut objects, mut token) = (Vec::new(), String::new());
        let mut restarts = 0;
        loop {
            let page = match self.page(query, &token, tune).await {
                // The version that the earlier pages came from has been compacted away.
                Err(error) if error.code() == Some(410) && !token.is_empty() => {
                    self.pause_after(error, restarts).await?;
                    (objects, token, restarts) = (Vec::new(), String::new(), restarts + 1);
                    continue;
                }
                page => page?,
            };
            for item in page.items.iter().flatten() {
                objects.push(query.parse(item)?);
            }
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(objects);
            }
        }
    }

    /// The first objects of a list that the run can do without.
    pub async fn sample(&self, query: &Query, most: usize) -> Result<Vec<Value>, Error> {
        let request = Request::get(query.url(&[("limit", &most.to_string())])).optional(SAMPLE_PATIENCE);
        let page: Page = self.send(request).await?.json()?;
        page.items.iter().flatten().map(|item| query.parse(item)).collect()
    }

    /// Calls `found` with the position and the live state of each wanted object that exists.
    pub async fn read_each(
        &self,
        wanted: &[(&Arc<Resource>, &ObjectId)],
        found: impl FnMut(usize, Value),
    ) -> Result<(), Error> {
        let mut groups: BTreeMap<_, HashMap<&str, usize>> = BTreeMap::new();
        for (index, (resource, id)) in wanted.iter().enumerate() {
            groups.entry((*resource, id.namespace.as_deref())).or_default().insert(&id.name, index);
        }
        let found = &std::cell::RefCell::new(found);
        let read_group = |((resource, namespace), mut names): ((&Arc<Resource>, _), HashMap<_, _>)| {
            let query = Query::all(resource.clone(), namespace);
            async move {
                if names.len() >= WORTH_A_LIST {
                    self.read_by_list(&query, &mut names, |index, object| found.borrow_mut()(index, object)).await?;
                }
                let get = |index: usize| async move {
                    let object = self.get(wanted[index].0, wanted[index].1).await?;
                    object.into_iter().for_each(|object| found.borrow_mut()(index, object));
                    Ok::<_, Error>(())
                };
                stream::iter(names.into_values()).map(Ok).try_for_each_concurrent(CONCURRENCY, get).await
            }
        };
        stream::iter(groups).map(Ok).try_for_each_concurrent(CONCURRENCY, read_group).await
    }

    /// Leaves in `names` those that the list did not settle: it is abandoned if it is forbidden, or mostly other objects.
    async fn read_by_list(
        &self,
        query: &Query,
        names: &mut HashMap<&str, usize>,
        mut found: impl FnMut(usize, Value),
    ) -> Result<(), Error> {
        let mut token = String::new();
        for _ in 0..=names.len() * 2 / PAGE {
            let page = match self.page(query, &token, |request| request).await {
                Err(error) if matches!(error.code(), Some(403..=405 | 410)) => return Ok(()),
                page => page?,
            };
            for item in page.items.into_iter().flatten() {
                if let Some(index) = names.remove(&*Header::of(&item)?.name) {
                    found(index, query.parse(&item)?);
                }
            }
            token = page.metadata.r#continue;
            if token.is_empty() {
                names.clear();
            }
            if names.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

/// The little of an object that is needed to route it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
}

impl Header {
    pub fn of(object: &RawValue) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Header,
        }
        Ok(serde_json::from_str::<Object>(object.get())?.metadata)
    }
}
