//! The benchmark that `scripts/bench` runs. docs/performance.md gives the method.

mod api;
mod delay;
mod measure;
mod objects;
mod outage;

use std::time::{Duration, Instant};

use futures::future::join;
use serde_json::Value;

use api::Api;
use measure::{Sample, Table, kubectl, rollcheck, rollcheck_with};

const SCENARIOS: [&str; 8] = ["exit", "one", "remote", "outage", "600", "6000", "busy", "2000-pods"];
const AS_APP: &str = "rollcheck --app --rollback-on-failure";
const ROUNDS: usize = 5;
const SHORT_ROUNDS: usize = 15;
const ROUND_TRIP: Duration = Duration::from_millis(50);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let asked: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    assert!(asked.iter().all(|name| SCENARIOS.contains(&&**name)), "the scenarios are {SCENARIOS:?}");
    Table::print_heading();
    for name in SCENARIOS.into_iter().filter(|name| asked.is_empty() || asked.iter().any(|asked| asked == name)) {
        let mut table = Table::default();
        match name {
            "exit" => ready_to_exit(&mut table).await,
            "one" => one_unchanged(&mut table, Duration::ZERO).await,
            "remote" => one_unchanged(&mut table, ROUND_TRIP).await,
            "outage" => outage::play(&mut table).await,
            "600" => many_objects(&mut table, 200, ROUNDS * 2 - 1).await,
            "6000" => many_objects(&mut table, 2000, 1).await,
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

async fn one_unchanged(table: &mut Table, round_trip: Duration) {
    let web = [objects::deployment("web", 1)];
    let (mut theirs, mut ours) = (Api::in_new_namespace().await, Api::in_new_namespace().await);
    join(kubectl(&theirs, &web), rollcheck(&ours, &web)).await;
    let mut work = "1 unchanged Deployment";
    if !round_trip.is_zero() {
        work = "1 unchanged Deployment, 50 ms away";
        theirs.add_delay(round_trip).await;
        ours.add_delay(round_trip).await;
    }
    for _ in 0..SHORT_ROUNDS {
        table.add(work, "kubectl", kubectl(&theirs, &web).await);
        table.add(work, "rollcheck", rollcheck(&ours, &web).await);
    }
}

async fn many_objects(table: &mut Table, apps: usize, rounds: usize) {
    let objects: Vec<_> = (0..apps).flat_map(|number| objects::app(&format!("app-{number}"))).collect();
    for round in 0..rounds {
        let mut tools = vec!["floor", "rollcheck", AS_APP];
        // The cluster slows down as it fills, so none always goes first.
        tools.rotate_left(round % 3);
        // kubectl needs minutes for 600 objects, and would need most of an hour for 6,000.
        tools.extend((round == rounds / 2 && rounds > 1).then_some("kubectl"));
        for tool in tools {
            let api = Api::in_new_namespace().await;
            for (first, state) in [(true, "first deploy"), (false, "unchanged")] {
                api.until_quiet().await;
                let sample = match tool {
                    "floor" => floor(&api, &objects, first).await,
                    "kubectl" => kubectl(&api, &objects).await,
                    AS_APP => rollcheck_with(&api, &objects, " --app bench --rollback-on-failure").await,
                    _ => rollcheck(&api, &objects).await,
                };
                table.add(&format!("{} objects, {state}", objects.len()), tool, sample);
            }
        }
    }
}

/// The least that any validating gate must do: bare server-side applies, and a wait for the controller to see them.
async fn floor(api: &Api, objects: &[Value], first: bool) -> Sample {
    let (objects, floor) = (objects::relabelled(objects), api.as_floor());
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
