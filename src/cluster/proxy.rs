//! Sends a request to a Service, through the API server's proxy.
//!
//! The answer is the app's, so it bypasses all that is done with the server's own: a 401 or a 429 says nothing about the
//! login or the load, and its `Date` is another clock's.

use std::time::Duration;

use http::StatusCode;
use http_body_util::BodyExt;
use kube::client::Body;
use tokio::time::timeout;

use super::{answer, api::Cluster, error::Error, request::Request};
use crate::model::{HttpTarget, ObjectId, duration};

const PATIENCE: Duration = Duration::from_secs(5);
/// Far more than a report shows.
const BODY_BYTES: usize = 8_000;
/// How the API server begins to say that it could not pass the request on.
const NOT_PASSED_ON: [&str; 3] = ["no endpoints available", "error trying to reach service", "no service port"];

pub enum Proxied {
    /// With the start of the body, unless it is a success.
    Answer(StatusCode, String),
    /// Says why there is none.
    NoAnswer(String),
    Forbidden,
}

impl Cluster {
    pub async fn get_from_service(&self, service: &ObjectId, target: &HttpTarget) -> Proxied {
        match timeout(PATIENCE, self.try_proxy(service, target)).await {
            Ok(Ok(proxied)) => proxied,
            Ok(Err(error)) => Proxied::NoAnswer(error.to_string()),
            Err(_) => Proxied::NoAnswer(format!("none came within {}", duration::show(PATIENCE))),
        }
    }

    async fn try_proxy(&self, service: &ObjectId, target: &HttpTarget) -> Result<Proxied, Error> {
        let (request, server) = (Request::proxy(service, target)?, self.client.target.describe());
        let sent = self.client.login().await.client.send(request.to_http()).await;
        let (head, body) = sent.map_err(|error| Error::transport(&error, server.clone()))?.into_parts();
        tracing::debug!("{} {} {}", request.method, request.uri, head.status.as_u16());
        if head.status.is_success() {
            return Ok(Proxied::Answer(head.status, String::new()));
        }
        let body = start_of(body).await;
        let error = answer::failure(&head, &body, server);
        let message = error.rejection().map_or("", |rejection| &rejection.message);
        Ok(if head.status == StatusCode::FORBIDDEN && message.contains("\"services/proxy\"") {
            Proxied::Forbidden
        } else if NOT_PASSED_ON.iter().any(|start| message.starts_with(start)) {
            Proxied::NoAnswer(message.into())
        } else {
            Proxied::Answer(head.status, String::from_utf8_lossy(&body).into())
        })
    }
}

async fn start_of(mut body: Body) -> Vec<u8> {
    let mut start = Vec::new();
    while start.len() < BODY_BYTES
        && let Some(Ok(frame)) = body.frame().await
    {
        start.extend(frame.data_ref().into_iter().flatten());
    }
    start.truncate(BODY_BYTES);
    start
}
