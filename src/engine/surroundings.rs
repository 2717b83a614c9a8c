//! Reads the live objects that the graph of links asks for. A run does without those that it may not read.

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
        let found = |kind: &Arc<ApiKind>, object: Value| graph.borrow_mut().add(&lookup, kind, &object);
        let result = read(cluster, &lookup, found).await;
        let was_answered = result.is_ok();
        match result {
            Ok(()) => {}
            // Names only make a message better.
            Err(_) if lookup.which == Which::Names => {}
            Err(error) if matches!(error.code(), Some(403 | 405)) => {
                forbidden.borrow_mut().push(plural(cluster, &lookup))
            }
            // Its conversion webhook may be what this run is to repair.
            Err(error) if is_custom(&lookup) => {
                cluster
                    .events()
                    .warn(format!("links to and from {} are not checked: {error}", plural(cluster, &lookup)));
            }
            Err(error) => return Err(error),
        }
        for lookup in also_answers.into_iter().chain([lookup]) {
            graph.borrow_mut().finish(lookup, was_answered);
        }
        Ok::<_, Error>(())
    };
    stream::iter(requests).map(Ok).try_for_each_concurrent(CONCURRENCY, make).await?;
    Ok(forbidden.take())
}

fn is_custom(lookup: &Lookup) -> bool {
    !is_built_in(group_of(&lookup.shelf.api_version))
}

/// The kind itself if even its discovery failed.
fn plural(cluster: &Cluster, Lookup { shelf, .. }: &Lookup) -> String {
    cluster.catalog().find(&shelf.api_version, &shelf.kind).map_or(shelf.kind.clone(), |kind| kind.plural.clone())
}

/// A kind that the cluster does not serve has no objects.
async fn read(cluster: &Cluster, lookup: &Lookup, found: impl Fn(&Arc<ApiKind>, Value)) -> Result<(), Error> {
    let (shelf, is_custom) = (&lookup.shelf, is_custom(lookup));
    let Some(kind) = cluster.side_kind(&shelf.api_version, &shelf.kind).await? else { return Ok(()) };
    let found = |object| found(&kind, object);
    let all = Query::all(kind.clone(), Some(&shelf.namespace));
    let all = if is_custom { all.optional(CUSTOM_PATIENCE) } else { all };
    match &lookup.which {
        Which::All => cluster.list_each(&all.without_records(), found).await,
        Which::Names => cluster.list_each(&all.without_records().metadata_only(), found).await,
        Which::One(name) if is_custom => cluster.list_each(&all.named(name), found).await,
        Which::One(name) => {
            let object = cluster.get(&kind, &shelf.id(name)).await?;
            object.into_iter().for_each(found);
            Ok(())
        }
    }
}
