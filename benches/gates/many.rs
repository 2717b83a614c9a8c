//! The scenarios with many objects.

use std::time::Duration;

use futures::future::{join, join_all};
use serde_json::{Value, json};

use crate::{
    ROUNDS,
    api::{self, Api},
    delay::Distance,
    measure::{self, Sample, Table, kubectl, rollcheck, rollcheck_with},
    objects,
};

const AS_APP: &str = "rollcheck --app --rollback-on-failure";
/// It keeps as many requests in flight as rollcheck, and like that puts unchanged Services last.
const TUNED_FLOOR: &str = "floor, tuned";
const STATES: [&str; 2] = ["first deploy", "unchanged"];

/// Three objects for each app.
fn apps(count: usize) -> Vec<Value> {
    (0..count).flat_map(|number| objects::app(&format!("app-{number}"))).collect()
}

pub async fn hundreds(table: &mut Table, distance: Distance) {
    let objects = apps(200);
    for round in 0..ROUNDS * 2 - 1 {
        let mut tools = vec!["floor", "rollcheck", TUNED_FLOOR];
        tools.extend((distance == Distance::Near).then_some(AS_APP));
        // The cluster slows down as it fills, so none always goes first.
        let turn = round % tools.len();
        tools.rotate_left(turn);
        for tool in tools {
            deploy_twice(table, tool, &objects, distance).await;
        }
    }
    // kubectl needs minutes, so it gets one run.
    if distance == Distance::Near {
        deploy_twice(table, "kubectl", &objects, distance).await;
    }
}

/// Each tool gets a cluster of its own, where it deploys 600 objects and then 6,000.
pub async fn thousands(table: &mut Table) {
    let (few, many) = (apps(200), apps(2000));
    for _ in 0..ROUNDS {
        for tool in ["floor", "rollcheck"] {
            api::fresh_cluster();
            for objects in [&few, &few, &many] {
                deploy_twice(table, tool, objects, Distance::Near).await;
            }
        }
    }
    for state in STATES {
        let seconds = |objects, tool| table.median(&work(objects, state, Distance::Near), tool);
        let [ours, floors] = ["rollcheck", "floor"].map(|tool| seconds(&many, tool) / seconds(&few, tool));
        let ratio = ours / floors;
        table.remark(format!(
            "{state}: rollcheck grows {ours:.1} times, the floor {floors:.1} times; ratio {ratio:.2}."
        ));
    }
}

fn work(objects: &[Value], state: &str, distance: Distance) -> String {
    let place = if distance == Distance::Far { ", 50 ms away" } else { "" };
    format!("{} objects, {state}{place}", objects.len())
}

async fn deploy_twice(table: &mut Table, tool: &'static str, objects: &[Value], distance: Distance) {
    let mut api = Api::in_new_namespace().await;
    api.move_to(distance).await;
    for state in STATES {
        api.until_quiet().await;
        let is_first = state == STATES[0];
        let sample = match tool {
            "floor" => floor(api.as_floor(api::CONCURRENCY), objects, is_first).await,
            TUNED_FLOOR if is_first => floor(api.as_floor(24), objects, is_first).await,
            TUNED_FLOOR => floor(api.as_floor(24), &with_services_last(objects), is_first).await,
            "kubectl" => kubectl(&api, objects).await,
            AS_APP => rollcheck_with(&api, objects, " --app bench --rollback-on-failure").await,
            _ => rollcheck(&api, objects).await,
        };
        table.add(&work(objects, state, distance), tool, sample);
    }
}

fn with_services_last(objects: &[Value]) -> Vec<Value> {
    let mut objects = objects.to_vec();
    objects.sort_by_key(|object| object["kind"] == "Service");
    objects
}

/// The least that any validating gate must do: bare server-side applies, and a wait for the controller to see them.
async fn floor(floor: Api, objects: &[Value], first: bool) -> Sample {
    let objects = objects::relabelled(objects);
    let work = async {
        if first {
            floor.apply_all(&objects, "&dryRun=All").await;
        }
        floor.apply_all(&objects, "").await;
        if first {
            floor.until_observed().await;
        }
        None
    };
    Sample::of(work).await
}

/// Each tool compares with what it has applied itself.
pub async fn diff(table: &mut Table) {
    let mut objects = apps(200);
    let (theirs, ours) = (Api::in_new_namespace().await, Api::in_new_namespace().await);
    rollcheck(&ours, &objects).await;
    measure::write_manifests(&theirs, &objects);
    measure::run(&theirs, "kubectl", "apply -f all.yaml", 0).await;
    objects[0]["data"]["mode"] = json!("b");
    let tools = [
        ("kubectl diff", &theirs, "kubectl", "diff -f all.yaml"),
        ("rollcheck diff", &ours, measure::ROLLCHECK, "diff -f all.yaml --exit-code"),
    ];
    for _ in 0..ROUNDS {
        for (tool, api, program, args) in tools {
            measure::write_manifests(api, &objects);
            api.until_quiet().await;
            let sample = Sample::of(async { Some(measure::run(api, program, args, 1).await) }).await;
            table.add("600 objects, one changed", tool, sample);
        }
    }
}

/// A Deployment in each. They take long enough to have their events watched too.
pub async fn namespaces(table: &mut Table) {
    let places = join_all((0..100).map(|_| Api::in_new_namespace())).await;
    let placed = |api: &Api| {
        let mut deployment = objects::unscheduled("web", 1);
        deployment["metadata"]["namespace"] = json!(api.namespace);
        deployment
    };
    measure::write_manifests(&places[0], &Vec::from_iter(places.iter().map(placed)));
    let kubelets = join_all(places.iter().map(|api| api.mark_pods_ready("web", 1, Duration::from_secs(8))));
    let (_, files) = join(kubelets, measure::most_open_files(&places[0], "deploy -f all.yaml --stable-for 0")).await;
    table.remark(format!("A deploy to 100 namespaces has at most {files} files open."));
}
