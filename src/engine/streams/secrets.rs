//! Reads the Secrets that a pod uses before its log is shown, so that their values can be hidden.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{Pod, Secret};
use tokio::sync::Mutex;

use crate::{
    cluster::{Cluster, Error, Query},
    model::{ApiKind, Kind, LogSource, ObjectId, uses},
};

#[derive(Default)]
pub struct SecretReader {
    /// It is locked while one is being read, so that no log is shown meanwhile.
    read: Mutex<HashSet<ObjectId>>,
}

impl SecretReader {
    /// Passes over those that may not be read. It goes by the pod itself, since an operator or a webhook may have made that.
    pub async fn read_those_of(&self, cluster: &Cluster, log: &LogSource) -> Result<(), Error> {
        let pods = cluster.list(&Query::all(ApiKind::of::<Pod>(), Some(&log.namespace)).named(&log.pod)).await?;
        let secrets = pods.iter().flat_map(|pod| uses::of_pod(&pod["spec"])).filter(|used| used.kind == Kind::Secret);
        let kind = ApiKind::of::<Secret>();
        let ids: Vec<_> = secrets.map(|used| kind.id(Some(&log.namespace), &used.name)).collect();
        let mut read = self.read.lock().await;
        for id in ids {
            if read.contains(&id) {
                continue;
            }
            match cluster.get(&kind, &id).await {
                Ok(secret) => secret.iter().for_each(|secret| cluster.events().saw(secret)),
                Err(error) if error.code() == Some(403) => {}
                Err(error) => return Err(error),
            }
            read.insert(id);
        }
        Ok(())
    }
}
