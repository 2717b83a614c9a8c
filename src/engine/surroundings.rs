//! Reads the live objects that the graph of links asks for. A run can do without any of them.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::{
    cluster::{CONCURRENCY, Cluster, Error, Query, WORTH_A_LIST},
    model::{ApiKind, Kind, group_of, is_built_in},
    plan::{Graph, Lookup, Plan, Survey, Which},
};

const CUSTOM_PATIENCE: Duration = Duration::from_secs(4);

/// `autoscalers` are the live ones that the snapshot has read.
pub async fn survey(cluster: &Cluster, plan: &Plan, autoscalers: &[Value]) -> Result<Survey, Error> {
    let mut graph = Graph::new(plan);
    graph.add_autoscalers(autoscalers);
    let mut forbidden = BTreeSet::new();
    loop {
        let survey = Survey::of(&graph, plan);
        let wanted = graph.take_wanted();
        if wanted.is_empty() {
            warn_of(cluster, forbidden);
            return Ok(survey);
        }
        forbidden.extend(read_all(cluster, &mut graph, with_few_requests(wanted)).await?);
    }
}

fn warn_of(cluster: &Cluster, forbidden: BTreeSet<String>) {
    if !forbidden.is_empty() {
        let kinds = Vec::from_iter(forbidden).join(", ");
        cluster
            .events()
            .warn(format!("links to and from {kinds} are not checked, for lack of permission to read those"));
    }
}

/// Each request, with the lookups that it answers. Secrets are never listed.
fn with_few_requests(wanted: BTreeSet<Lookup>) -> Vec<(Lookup, Vec<Lookup>)> {
    let wanted = Vec::from_iter(wanted);
    let mut requests = Vec::new();
    for of_shelf in wanted.chunk_by(|a, b| a.shelf == b.shelf) {
        let all = Lookup { which: Which::All, ..of_shelf[0].clone() };
        let is_worth_a_list = of_shelf.len() >= WORTH_A_LIST && all.shelf.kind != Kind::Secret.name();
        if is_worth_a_list || of_shelf.contains(&all) {
            requests.push((all, of_shelf.to_vec()));
        } else {
            requests.extend(of_shelf.iter().map(|lookup| (lookup.clone(), Vec::new())));
        }
    }
    requests
}

/// Returns the plurals of the kinds that may not be read.
async fn read_all(
    cluster: &Cluster,
    graph: &mut Graph,
    requests: Vec<(Lookup, Vec<Lookup>)>,
) -> Result<Vec<String>, Error> {
    let (graph, forbidden) = (&RefCell::new(graph), &RefCell::new(Vec::new()));
    let make = async |(lookup, also_answers): (Lookup, Vec<Lookup>)| {
        let was_answered = match kind_of(cluster, &lookup).await? {
            // The cluster does not serve the kind, so it has no such objects.
            None => true,
            Some(kind) => {
                let found = |object: Value| graph.borrow_mut().add(&lookup, &kind, &object);
                match read(cluster, &kind, &lookup, found).await {
                    Ok(()) => true,
                    // Names only make a message better.
                    Err(_) if lookup.which == Which::Names => false,
                    Err(error) if matches!(error.code(), Some(403 | 405)) => {
                        forbidden.borrow_mut().push(kind.plural.clone());
                        false
                    }
                    // Its conversion webhook may be what this run is to repair.
                    Err(error) if !is_built_in(kind.group()) => {
                        cluster.events().warn(format!("links to and from {} are not checked: {error}", kind.plural));
                        false
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        for lookup in also_answers.into_iter().chain([lookup]) {
            graph.borrow_mut().finish(lookup, was_answered);
        }
        Ok::<_, Error>(())
    };
    stream::iter(requests).map(Ok).try_for_each_concurrent(CONCURRENCY, make).await?;
    Ok(forbidden.take())
}

async fn kind_of(cluster: &Cluster, lookup: &Lookup) -> Result<Option<Arc<ApiKind>>, Error> {
    let (api_version, kind) = (&*lookup.shelf.api_version, &lookup.shelf.kind);
    if is_built_in(group_of(api_version)) {
        cluster.discover([api_version]).await?;
        Ok(cluster.catalog().find(api_version, kind))
    } else {
        Ok(cluster.side_kind(api_version, kind).await)
    }
}

async fn read(cluster: &Cluster, kind: &Arc<ApiKind>, lookup: &Lookup, found: impl Fn(Value)) -> Result<(), Error> {
    let (all, is_custom) = (Query::all(kind.clone(), Some(&lookup.shelf.namespace)), !is_built_in(kind.group()));
    let all = if is_custom { all.optional(CUSTOM_PATIENCE) } else { all };
    match &lookup.which {
        Which::All => cluster.list_each(&all, found).await,
        Which::Names => cluster.list_each(&all.metadata_only(), found).await,
        Which::One(name) if is_custom => cluster.list_each(&all.named(name), found).await,
        Which::One(name) => {
            let object = cluster.get(kind, &lookup.shelf.id(name)).await?;
            object.into_iter().for_each(found);
            Ok(())
        }
    }
}
