//! An API server in the test's own process, for tests on tokio's paused clock.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::Frame;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    api::Cluster,
    client::Client,
    connect::{Login, Target},
};
use crate::model::Events;

pub enum Scripted {
    Json(Value),
    /// The API server's own failure, with this code.
    Status(u16),
    /// A body that comes in these pieces.
    Stream(Vec<String>),
    /// A body that never comes.
    Silence,
}

pub struct Server {
    client: kube::Client,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `answer` gets each request as `METHOD /path?query`.
    pub fn new(mut answer: impl FnMut(&str) -> Scripted + Send + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let line = format!("{} {}", request.method(), request.uri());
            let (code, pieces) = match answer(&line) {
                Scripted::Json(body) => (200, stream::iter([body.to_string()]).boxed()),
                Scripted::Status(code) => (code, stream::iter([json!({"kind": "Status"}).to_string()]).boxed()),
                Scripted::Stream(pieces) => (200, stream::iter(pieces).boxed()),
                Scripted::Silence => (200, stream::pending().boxed()),
            };
            seen.lock().unwrap().push(line);
            let body = StreamBody::new(pieces.map(|piece| Ok::<_, Infallible>(Frame::data(Bytes::from(piece)))));
            std::future::ready(http::Response::builder().status(code).body(body))
        });
        Self { client: kube::Client::new(service, "default"), requests }
    }

    /// With ten minutes until its deadline.
    pub fn cluster(&self) -> Cluster {
        let target = Target::in_cluster(kube::Config::new("http://127.0.0.1:1".parse().unwrap()));
        let login = Login { client: self.client.clone(), config: target.config.clone() };
        let client = Client::new(target, login, Duration::from_secs(30), Events::to(drop));
        Cluster { client: Arc::new(client), deadline: Instant::now() + Duration::from_secs(600) }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
