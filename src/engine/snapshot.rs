//! Reads what a plan needs to know of the cluster.

use std::collections::{BTreeSet, HashMap};

use futures::future::{join, join_all};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde_json::Value;

use crate::{
    cluster::{Cluster, Error, Query},
    model::{ApiKind, Kind, Packed},
    plan::{Placed, Snapshot},
};

pub async fn take(cluster: &Cluster, placed: &[Placed]) -> Result<Snapshot, Error> {
    let (mut snapshot, mut objects) = (Snapshot::default(), HashMap::new());
    let wanted: Vec<_> = placed.iter().map(|object| (&object.kind, &object.id)).collect();
    let found = |position: usize, object: Value| {
        let id = &placed[position].id;
        if id.is(Kind::Secret) {
            cluster.events().saw(&object);
        }
        objects.insert(id.clone(), Packed::new(&object));
    };
    let (of_autoscalers, of_objects) =
        join(read_autoscalers(cluster, placed, &mut snapshot), cluster.read_each(&wanted, found)).await;
    of_autoscalers.and(of_objects)?;
    Ok(Snapshot { objects, ..snapshot })
}

async fn read_autoscalers(cluster: &Cluster, placed: &[Placed], snapshot: &mut Snapshot) -> Result<(), Error> {
    let mut namespaces = BTreeSet::new();
    for object in placed {
        if let Some(namespace) = object.id.namespace.as_deref()
            && !namespaces.contains(namespace)
            && object.is_scalable()
        {
            namespaces.insert(namespace);
        }
    }
    let list = async |namespace| {
        (namespace, cluster.list(&Query::all(ApiKind::of::<HorizontalPodAutoscaler>(), Some(namespace))).await)
    };
    for (namespace, listed) in join_all(namespaces.into_iter().map(list)).await {
        match listed {
            Ok(autoscalers) => snapshot.autoscalers.extend(autoscalers),
            Err(error) if matches!(error.code(), Some(403 | 404)) => {
                cluster.events().warn(format!(
                    "autoscalers are recognised only if they are in the manifests or have scaled before: {error}"
                ));
                snapshot.autoscalers_hidden_in.insert(namespace.into());
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
