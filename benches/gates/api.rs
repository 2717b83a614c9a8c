//! One namespace of the cluster, as the benchmark itself and the floor see it.

use std::{
    collections::HashSet,
    path::PathBuf,
    time::{Duration, Instant},
};

use futures::{AsyncBufReadExt, StreamExt, stream};
use http::Method;
use kube::{Client, Config, config::Kubeconfig};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    delay::{self, Distance},
    objects,
};

/// Requests with this user agent set the scene, and are not counted.
pub const SCENERY: &str = "bench-scenery";
const MOST_WATCHES: usize = 20;
pub const CONCURRENCY: usize = 16;

pub struct Api {
    client: Client,
    agent: &'static str,
    /// How many applies are sent at once.
    in_flight: usize,
    pub namespace: String,
    /// The tools' home, with their kubeconfig and kubectl's cache.
    pub home: TempDir,
}

fn kubeconfig() -> Kubeconfig {
    Kubeconfig::read_from(std::env::var("TEST_KUBECONFIG").expect("run scripts/bench")).unwrap()
}

/// What one measurement leaves would slow the next down.
pub fn fresh_cluster() {
    for command in ["down", "up"] {
        let script = std::env::var("OWN_CLUSTER").expect("run scripts/bench");
        let output = std::process::Command::new(script).arg(command).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Api {
    fn new(namespace: String, agent: &'static str, config: Kubeconfig) -> Self {
        let client = Client::try_from(Config::try_from(config.clone()).unwrap()).unwrap();
        let api = Self { client, agent, in_flight: CONCURRENCY, namespace, home: tempfile::tempdir().unwrap() };
        std::fs::write(api.kubeconfig(), json!(config).to_string()).unwrap();
        api
    }

    pub async fn in_new_namespace() -> Self {
        let api = Self::new(format!("bench-{}", &uuid::Uuid::new_v4().to_string()[..8]), SCENERY, kubeconfig());
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": api.namespace}});
        api.patch(&format!("/api/v1/namespaces/{}", api.namespace), "", "apply-patch+yaml", &namespace).await;
        api.watch(&api.path("v1", "ServiceAccount"), "0", |_| true).await;
        api
    }

    /// The same namespace as the tools reach it, over new connections whose requests are counted.
    pub fn as_floor(&self, in_flight: usize) -> Self {
        Self {
            in_flight,
            ..Self::new(self.namespace.clone(), "floor", Kubeconfig::read_from(self.kubeconfig()).unwrap())
        }
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.home.path().join("kubeconfig")
    }

    /// Sets how far the tools are from the cluster.
    pub async fn move_to(&mut self, distance: Distance) {
        let mut config = kubeconfig();
        let server = config.clusters[0].cluster.as_mut().unwrap().server.as_mut().unwrap();
        if distance == Distance::Far {
            *server = format!("https://{}", delay::relay(server.trim_start_matches("https://").into()).await);
        }
        std::fs::write(self.kubeconfig(), json!(config).to_string()).unwrap();
    }

    fn path(&self, api_version: &str, kind: &str) -> String {
        let root = if api_version == "v1" { "api" } else { "apis" };
        format!("/{root}/{api_version}/namespaces/{}/{}s", self.namespace, kind.to_lowercase())
    }

    fn request(&self, method: Method, url: &str) -> http::request::Builder {
        http::Request::builder().method(method).uri(url).header("user-agent", self.agent)
    }

    async fn get(&self, url: &str) -> Value {
        self.client.request(self.request(Method::GET, url).body(Vec::new()).unwrap()).await.unwrap()
    }

    async fn patch(&self, path: &str, parameters: &str, kind: &str, body: &Value) {
        let request = self.request(Method::PATCH, &format!("{path}?fieldManager=bench{parameters}"));
        let body = body.to_string().replace("$NS", &self.namespace).into_bytes();
        let request = request.header("content-type", format!("application/{kind}")).body(body).unwrap();
        self.client.request_text(request).await.unwrap();
    }

    pub async fn apply_all(&self, objects: &[Value], parameters: &str) {
        let apply = async |object: &Value| {
            let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap();
            let path = format!("{}/{}", self.path(text("/apiVersion"), text("/kind")), text("/metadata/name"));
            self.patch(&path, parameters, "apply-patch+yaml", object).await;
        };
        stream::iter(objects).for_each_concurrent(self.in_flight, apply).await;
    }

    /// Returns once an object passes the test. `version` may be followed by further parameters.
    async fn watch(&self, path: &str, version: &str, mut test: impl FnMut(&Value) -> bool) {
        // The server ends a watch that falls behind a burst.
        for _ in 0..MOST_WATCHES {
            let request = self.request(Method::GET, &format!("{path}?watch=true&resourceVersion={version}"));
            let stream = self.client.request_stream(request.body(Vec::new()).unwrap()).await.unwrap();
            let mut lines = Box::pin(stream.lines());
            while let Some(line) = lines.next().await {
                if test(&serde_json::from_str::<Value>(&line.unwrap()).unwrap()["object"]) {
                    return;
                }
            }
        }
        panic!("the watch on {path} keeps ending");
    }

    /// Returns once one passes the test.
    pub async fn watch_deployments(&self, test: impl FnMut(&Value) -> bool) {
        self.watch(&self.path("apps/v1", "Deployment"), "0", test).await;
    }

    /// When the namespace's Deployment had all its replicas available.
    pub async fn until_available(&self) -> Instant {
        let available = |object: &Value| object["status"]["availableReplicas"] == object["spec"]["replicas"];
        self.watch_deployments(available).await;
        Instant::now()
    }

    /// Waits until the controller has seen every Deployment.
    pub async fn until_observed(&self) {
        let path = self.path("apps/v1", "Deployment");
        let list = self.get(&path).await;
        let observed = |object: &Value| object["status"]["observedGeneration"] == object["metadata"]["generation"];
        let uid = |object: &Value| object["metadata"]["uid"].clone();
        let mut left: HashSet<_> =
            list["items"].as_array().unwrap().iter().filter(|item| !observed(item)).map(uid).collect();
        if !left.is_empty() {
            let was_last = |object: &Value| observed(object) && left.remove(&uid(object)) && left.is_empty();
            self.watch(&path, list["metadata"]["resourceVersion"].as_str().unwrap(), was_last).await;
        }
    }

    /// Waits until the controllers have stopped writing, so that one sample does not pay for the one before it.
    pub async fn until_quiet(&self) {
        let mut last = 0;
        loop {
            let list = self.get(&format!("{}?limit=1", self.path("v1", "ServiceAccount"))).await;
            let version: u64 = list["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap();
            if version - std::mem::replace(&mut last, version) < 3 {
                return;
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    pub async fn mark_pods_ready(&self, app: &str, count: usize, start_up: Duration) {
        let (path, mut names) = (self.path("v1", "Pod"), HashSet::new());
        let is_last =
            |pod: &Value| names.insert(pod["metadata"]["name"].as_str().unwrap().to_owned()) && names.len() == count;
        self.watch(&path, &format!("0&labelSelector=app%3D{app}"), is_last).await;
        tokio::time::sleep(start_up).await;
        let mark = async |name: &String| {
            self.patch(&format!("{path}/{name}/status"), "", "merge-patch+json", &objects::ready_status()).await;
        };
        stream::iter(&names).for_each_concurrent(CONCURRENCY, mark).await;
    }
}
