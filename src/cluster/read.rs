//! Reads one object, or a list.

use std::time::Duration;

use kube::{api::ListParams, core::ListMeta};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{api::Cluster, error::Error, query::Query, request::Request};
use crate::model::{ApiKind, ObjectId};

pub(super) const PAGE_SIZE: u32 = 500;
const SAMPLE_PATIENCE: Duration = Duration::from_secs(4);

/// Items stay text until they are used, one at a time, which keeps a long list small.
#[derive(Default, Deserialize)]
pub(super) struct ListPage {
    #[serde(default)]
    pub metadata: ListMeta,
    pub items: Option<Vec<Box<RawValue>>>,
}

impl ListPage {
    /// The token for the next page, unless this is the last.
    pub fn next(&self) -> Option<String> {
        self.metadata.continue_.clone().filter(|token| !token.is_empty())
    }

    fn objects(&self, query: &Query) -> Result<Vec<Value>, Error> {
        self.items.iter().flatten().map(|item| query.parse(item)).collect()
    }
}

impl Cluster {
    pub async fn get(&self, kind: &ApiKind, id: &ObjectId) -> Result<Option<Value>, Error> {
        self.read_one(kind, Request::get(kind, id)?).await
    }

    /// Gives up after `patience`, and in silence, because the run can do without the answer.
    pub async fn get_within(&self, kind: &ApiKind, id: &ObjectId, patience: Duration) -> Result<Option<Value>, Error> {
        self.read_one(kind, Request::get(kind, id)?.optional(patience)).await
    }

    async fn read_one(&self, kind: &ApiKind, request: Request) -> Result<Option<Value>, Error> {
        match self.send_about(kind, request).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            reply => reply?.map(|reply| reply.json()).transpose(),
        }
    }

    /// It names no resource version, since that would allow an answer from a cache that lags.
    pub(super) async fn page(&self, query: &Query, token: Option<&str>) -> Result<ListPage, Error> {
        let part = ListParams { continue_token: token.map(Into::into), ..ListParams::default().limit(PAGE_SIZE) };
        let reply = self.send_about(&query.kind, Request::list(query, part)?).await?;
        reply.map_or_else(|| Ok(ListPage::default()), |reply| reply.json())
    }

    pub async fn list(&self, query: &Query) -> Result<Vec<Value>, Error> {
        self.gather(query, Vec::push).await
    }

    /// Holds one page at a time. If the list has to start again, an object is found a second time.
    pub async fn list_each(&self, query: &Query, mut found: impl FnMut(Value)) -> Result<(), Error> {
        self.gather(query, |(), object| found(object)).await
    }

    async fn gather<T: Default>(&self, query: &Query, mut add: impl FnMut(&mut T, Value)) -> Result<T, Error> {
        let (mut gathered, mut token, mut restarts) = (T::default(), None::<String>, 0);
        loop {
            match self.page(query, token.as_deref()).await {
                Ok(page) => {
                    for item in page.items.iter().flatten() {
                        add(&mut gathered, query.parse(item)?);
                    }
                    token = page.next();
                    if token.is_none() {
                        return Ok(gathered);
                    }
                }
                // The version that the earlier pages came from has been compacted away.
                Err(error) if error.code() == Some(410) && token.is_some() => {
                    self.pause_after(error, restarts).await?;
                    (gathered, token) = (T::default(), None);
                    restarts += 1;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// A list from the server's cache, which is cheap for it and may be out of date.
    pub async fn list_cached(&self, query: &Query) -> Result<Vec<Value>, Error> {
        self.send(Request::list(query, ListParams::default().at("0"))?).await?.json::<ListPage>()?.objects(query)
    }

    /// The first objects of a list that the run can do without.
    pub async fn sample(&self, query: &Query, most: u32) -> Result<Vec<Value>, Error> {
        let request = Request::list(query, ListParams::default().limit(most))?.optional(SAMPLE_PATIENCE);
        self.send(request).await?.json::<ListPage>()?.objects(query)
    }
}
