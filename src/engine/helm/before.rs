//! Reads how a release is just before Helm is started, so that what Helm then changes can be told.

use std::collections::HashMap;

use super::{objects, release_plan::ReleasePlan};
use crate::{
    cluster::Cluster,
    engine::error::EngineError,
    history::helm::Listing,
    model::{ObjectId, Packed},
    plan::Placed,
};

pub struct Before {
    /// The objects of the revision that Helm starts from and of the new one, as far as they exist.
    pub live: HashMap<ObjectId, Packed>,
    /// Those of the revision that Helm starts from.
    pub manifests: HashMap<ObjectId, Packed>,
    /// The manifests of the newest revision that has not failed.
    pub proven: HashMap<ObjectId, Packed>,
}

impl Before {
    pub async fn read(cluster: &Cluster, plan: &ReleasePlan) -> Result<Self, EngineError> {
        let objects_of = async |listing: Option<&Listing>| match listing {
            Some(listing) => objects::read_placed(cluster, &plan.history, listing).await,
            None => Ok(Vec::new()),
        };
        let (from, good) = (plan.starting_point(), plan.history.newest_good());
        let old = objects_of(from).await?;
        let is_same = from.map(|from| from.number) == good.map(|good| good.number);
        let proven = if is_same { old.clone() } else { objects_of(good).await? };
        let new = plan.placed(cluster).await?;

        let all: HashMap<_, _> = old.iter().chain(&new).map(|object| (&object.id, object)).collect();
        let live = objects::read_live(cluster, all.into_values()).await?;
        let by_id = |objects: Vec<Placed>| objects.into_iter().map(|object| (object.id, object.manifest)).collect();
        Ok(Self { live, manifests: by_id(old), proven: by_id(proven) })
    }
}
