//! Reads many named objects with few requests.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{
    api::Cluster,
    error::Error,
    query::{Header, Query},
    read::PAGE_SIZE,
    throttle::CONCURRENCY,
};
use crate::model::{ApiKind, Kind, ObjectId, run_id::RECORD_PREFIX};

/// With this many objects of one kind and namespace, one list is cheaper than a get for each.
pub const WORTH_A_LIST: usize = 8;

/// The position of each wanted object of one kind and namespace, by name.
type Positions<'a> = HashMap<&'a str, usize>;

impl Cluster {
    /// Calls `found` with the position and the live state of each wanted object that exists.
    pub async fn read_each(
        &self,
        wanted: &[(&Arc<ApiKind>, &ObjectId)],
        found: impl FnMut(usize, Value),
    ) -> Result<(), Error> {
        let mut groups: BTreeMap<_, Positions> = BTreeMap::new();
        for (position, (kind, id)) in wanted.iter().enumerate() {
            groups.entry((*kind, id.namespace.as_deref())).or_default().insert(&id.name, position);
        }
        let found = RefCell::new(found);
        let found = &|position, object| found.borrow_mut()(position, object);
        let queries =
            groups.into_iter().map(|((kind, namespace), names)| Ok((Query::all(kind.clone(), namespace), names)));
        stream::iter(queries)
            .try_for_each_concurrent(CONCURRENCY, |(query, names)| self.read_group(query, names, found))
            .await
    }

    async fn read_group(
        &self,
        query: Query,
        mut names: Positions<'_>,
        found: &impl Fn(usize, Value),
    ) -> Result<(), Error> {
        // A list of Secrets would hold the values of all the others too.
        if names.len() >= WORTH_A_LIST && query.kind.known_kind() != Kind::Secret {
            // Manifests that were saved from a cluster may have one, and kustomize may have given it a prefix.
            let wants_a_record = names.keys().any(|name| name.contains(RECORD_PREFIX));
            let list = if wants_a_record { query.clone() } else { query.clone().without_records() };
            self.read_by_list(&list, &mut names, found).await?;
        }
        let get = async |(name, position)| {
            if let Some(object) = self.get(&query.kind, &query.kind.id(query.namespace.as_deref(), name)).await? {
                found(position, object);
            }
            Ok(())
        };
        stream::iter(names).map(Ok).try_for_each_concurrent(CONCURRENCY, get).await
    }

    /// Leaves in `names` those that the list did not settle: it is abandoned if it is forbidden, or mostly other objects.
    async fn read_by_list(
        &self,
        query: &Query,
        names: &mut Positions<'_>,
        found: &impl Fn(usize, Value),
    ) -> Result<(), Error> {
        let most_pages = 1 + names.len() * 2 / PAGE_SIZE as usize;
        let mut token: Option<String> = None;
        for _ in 0..most_pages {
            let page = match self.page(query, token.as_deref()).await {
                Err(error) if matches!(error.code(), Some(403..=405 | 410)) => return Ok(()),
                page => page?,
            };
            token = page.next();
            for item in page.items.into_iter().flatten() {
                if let Some(position) = names.remove(&*Header::of(&item)?.name) {
                    found(position, query.parse(&item)?);
                }
            }
            if token.is_none() {
                // The list is complete, so the rest do not exist.
                names.clear();
            }
            if names.is_empty() {
                break;
            }
        }
        Ok(())
    }
}
