//! The benchmark that `scripts/bench` runs. docs/performance.md gives the method.

mod api;
mod delay;
mod many;
mod measure;
mod objects;
mod outage;

use std::time::{Duration, Instant};

use futures::future::join;

use api::Api;
use delay::{Distance, ROUND_TRIP};
use measure::{Table, kubectl, rollcheck};

const SCENARIOS: [&str; 10] =
    ["exit", "one", "outage", "600", "600-remote", "6000", "diff", "namespaces", "busy", "2000-pods"];
const ROUNDS: usize = 5;
const SHORT_ROUNDS: usize = 15;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let asked: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    assert!(asked.iter().all(|name| SCENARIOS.contains(&&**name)), "the scenarios are {SCENARIOS:?}");
    Table::print_heading();
    for name in SCENARIOS.into_iter().filter(|name| asked.is_empty() || asked.iter().any(|asked| asked == name)) {
        api::fresh_cluster();
        let mut table = Table::default();
        match name {
            "exit" => ready_to_exit(&mut table).await,
            "one" => one_unchanged(&mut table).await,
            "outage" => outage::play(&mut table).await,
            "600" => many::hundreds(&mut table, Distance::Near).await,
            "600-remote" => many::hundreds(&mut table, Distance::Far).await,
            "6000" => many::thousands(&mut table).await,
            "diff" => many::diff(&mut table).await,
            "namespaces" => many::namespaces(&mut table).await,
            "busy" => busy_namespace(&mut table).await,
            _ => many_pods(&mut table, 2000).await,
        }
        table.print();
    }
}

/// From the moment when a watch shows the Deployment available.
async fn ready_to_exit(table: &mut Table) {
    let web = [objects::deployment("web", 1)];
    for _ in 0..ROUNDS {
        for tool in ["kubectl", "rollcheck"] {
            let api = Api::in_new_namespace().await;
            let gate =
                async { if tool == "kubectl" { kubectl(&api, &web).await } else { rollcheck(&api, &web).await } };
            let (ready, sample) = join(api.until_available(), gate).await;
            table.add("ready to exit", tool, sample.since(ready));
        }
    }
}

async fn one_unchanged(table: &mut Table) {
    let (near, far) = ("1 unchanged Deployment", "1 unchanged Deployment, 50 ms away");
    let web = [objects::deployment("web", 1)];
    let (mut theirs, mut ours) = (Api::in_new_namespace().await, Api::in_new_namespace().await);
    join(kubectl(&theirs, &web), rollcheck(&ours, &web)).await;
    for (work, distance) in [(near, Distance::Near), (far, Distance::Far)] {
        theirs.move_to(distance).await;
        ours.move_to(distance).await;
        // kubectl caches what it has discovered for each address.
        kubectl(&theirs, &web).await;
        for _ in 0..SHORT_ROUNDS * 3 {
            table.add(work, "kubectl", kubectl(&theirs, &web).await);
            table.add(work, "rollcheck", rollcheck(&ours, &web).await);
        }
    }
    for tool in ["kubectl", "rollcheck"] {
        let round_trips = (table.median(far, tool) - table.median(near, tool)) / ROUND_TRIP.as_secs_f64();
        table.remark(format!("{tool} waits for {round_trips:.1} round trips."));
    }
}

async fn busy_namespace(table: &mut Table) {
    let (empty, busy) = (Api::in_new_namespace().await, Api::in_new_namespace().await);
    busy.apply_all(&(0..5000).flat_map(objects::bystander).collect::<Vec<_>>(), "").await;
    busy.until_quiet().await;
    let places = [("rollcheck, alone", &empty), ("rollcheck, beside 5,000 pods", &busy)];
    for round in 0..SHORT_ROUNDS {
        // A rollout that takes longer than 3 s also has its events watched.
        let (work, start_up) = if round % 3 == 2 {
            ("1 new Deployment, ready after 4 s", 4)
        } else {
            ("1 new Deployment, ready at once", 0)
        };
        let name = format!("web-{round}");
        let web = [objects::unscheduled(&name, 1)];
        for (tool, api) in places {
            let kubelet = api.mark_pods_ready(&name, 1, Duration::from_secs(start_up));
            table.add(work, tool, join(kubelet, rollcheck(api, &web)).await.1);
            table.add("1 unchanged Deployment", tool, rollcheck(api, &web).await);
        }
    }
}

async fn many_pods(table: &mut Table, replicas: usize) {
    let api = Api::in_new_namespace().await;
    let web = [objects::unscheduled("web", replicas)];
    let kubelet = async {
        api.mark_pods_ready("web", replicas, Duration::ZERO).await;
        api.until_available().await
    };
    let (ready, sample): (Instant, _) = join(kubelet, rollcheck(&api, &web)).await;
    table.add("2,000 pods, first deploy", "rollcheck", sample);
    table.add("2,000 pods, ready to exit", "rollcheck", sample.since(ready));
    table.add("2,000 pods, unchanged", "rollcheck", rollcheck(&api, &web).await);
}
