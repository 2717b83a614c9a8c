//! How long a crashing `Recreate` release keeps the old one from serving.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use futures::future::join;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    api::Api,
    measure::{Sample, Table, command, write_manifests},
    objects,
};

const ROUNDS: usize = 5;
const OUTAGE: &str = "crashing Recreate release, until the old one serves";
const CHART: &str = "apiVersion: v2\nname: web\nversion: 1.0.0\n";

fn release(crashes: bool) -> Value {
    let mut web = objects::deployment("web", 1);
    web["spec"]["strategy"] = json!({"type": "Recreate"});
    if crashes {
        web["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["sh", "-c", "echo fatal; exit 7"]);
    }
    web
}

/// Helm waits out its five minutes, which leaves nothing to vary, so it has one round.
pub async fn play(table: &mut Table) {
    let api = Api::in_new_namespace().await;
    let chart = api.home.path().join("chart");
    std::fs::create_dir_all(chart.join("templates")).unwrap();
    std::fs::write(chart.join("Chart.yaml"), CHART).unwrap();
    let write = |crashes| std::fs::write(chart.join("templates/web.yaml"), release(crashes).to_string()).unwrap();
    write(false);
    assert!(command(&api, "helm", "install web chart --wait").output().await.unwrap().status.success());
    write(true);
    table.add(OUTAGE, "helm", outage(&api, "helm", "upgrade web chart --rollback-on-failure").await.0);

    for _ in 0..ROUNDS {
        let (api, rollcheck) = (Api::in_new_namespace().await, env!("CARGO_BIN_EXE_rollcheck"));
        write_manifests(&api, &[release(false)]);
        assert!(command(&api, rollcheck, "deploy -f all.yaml").output().await.unwrap().status.success());
        write_manifests(&api, &[release(true)]);
        let (sample, diagnosed, restored) = outage(&api, rollcheck, "deploy -f all.yaml --rollback-on-failure").await;
        table.add(OUTAGE, "rollcheck", sample);
        let to_way_back =
            Sample { began: diagnosed.expect("it says that the Deployment failed"), ended: restored, ..sample };
        table.add("from the verdict to the first restored object", "rollcheck", to_way_back);
    }
}

/// Also returns when the tool said that the Deployment had failed, and when that had its old template again.
async fn outage(api: &Api, program: &str, args: &str) -> (Sample, Option<Instant>, Instant) {
    let (mut diagnosed, mut restored, mut serving) = (None, None, None);
    let tool = async {
        let mut child = command(api, program, args).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        while let Some(line) = lines.next_line().await.unwrap() {
            diagnosed = diagnosed.or((line == " - deployment/web failed.").then(Instant::now));
        }
        assert!(!child.wait().await.unwrap().success(), "{program} passed a release that crashes");
    };
    let is_serving_again = |web: &Value| {
        // The first change is the release, and the second the way back.
        if web["metadata"]["generation"].as_i64() >= Some(3) {
            restored.get_or_insert_with(Instant::now);
        }
        let is_observed = web["status"]["observedGeneration"] == web["metadata"]["generation"];
        serving = (restored.is_some() && is_observed && web["status"]["readyReplicas"] == 1).then(Instant::now);
        serving.is_some()
    };
    let watching = tokio::time::timeout(Duration::from_secs(600), api.watch_deployments(is_serving_again));
    let sample =
        Sample::of(async { join(tool, watching).await.1.map(|()| None).expect("the old release serves again") }).await;
    (Sample { ended: serving.unwrap(), ..sample }, diagnosed, restored.unwrap())
}
