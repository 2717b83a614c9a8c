//! The connection to one API server, and a single attempt at a request over it.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, header};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use kube::client::Body;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{
    answer,
    clock::ServerClock,
    connect::{ConnectError, Login, Target},
    error::Error,
    health::ServerHealth,
    request::Request,
    seats::Seats,
    throttle::Throttle,
};
use crate::model::{Catalog, Events};

/// Even under `--grace 0`, a single 500 does not end a run.
const SHORTEST_GRACE: Duration = Duration::from_secs(1);

/// A successful answer.
pub struct Reply<B = Bytes> {
    pub body: B,
    /// When the server answered, by its own clock, cut to the second.
    pub date: Timestamp,
    /// What the server wants the user to know, such as that a field is deprecated.
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        Ok(serde_json::from_slice(&self.body)?)
    }
}

pub struct Client {
    pub target: Target,
    pub events: Events,
    /// How long a fault that may never end is retried.
    pub grace: Duration,
    pub opened: Instant,
    pub throttle: Throttle,
    pub seats: Seats,
    pub clock: ServerClock,
    login: tokio::sync::Mutex<Arc<Login>>,
    health: Mutex<ServerHealth>,
    catalog: Mutex<Catalog>,
}

impl Client {
    pub fn new(target: Target, login: Login, grace: Duration, events: Events) -> Self {
        Self {
            target,
            events,
            grace: grace.max(SHORTEST_GRACE),
            opened: Instant::now(),
            throttle: Throttle::new(),
            seats: Seats::within_file_limit(),
            clock: ServerClock::default(),
            login: Arc::new(login).into(),
            health: Mutex::default(),
            catalog: Mutex::default(),
        }
    }

    pub fn health(&self) -> MutexGuard<'_, ServerHealth> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn catalog(&self) -> MutexGuard<'_, Catalog> {
        self.catalog.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn login(&self) -> Arc<Login> {
        self.login.lock().await.clone()
    }

    /// One request replaces the login, and the others that failed on it share the result.
    pub async fn replace_login(
        &self,
        failed: &Arc<Login>,
        renewed: impl Future<Output = Result<Login, Error>>,
    ) -> Result<(), Error> {
        let mut current = self.login.lock().await;
        if Arc::ptr_eq(&current, failed) {
            *current = Arc::new(renewed.await?);
        }
        Ok(())
    }

    /// Returns as soon as the headers of a success have come.
    pub async fn attempt(&self, login: &Login, request: &Request) -> Result<Reply<Body>, Error> {
        let sent = Instant::now();
        let response = login.client.send(request.to_http()).await.map_err(|error| match error {
            kube::Error::Auth(_) => ConnectError::AuthProvider.into(),
            error => Error::transport(&error, self.target.describe()),
        })?;
        let (head, body) = response.into_parts();
        tracing::debug!("{} {} {} in {:.0?}", request.method, request.uri, head.status.as_u16(), sent.elapsed());

        self.seats.note_protocol(head.version);
        let date = date_in(&head.headers).inspect(|date| self.clock.observe(*date, head.status.is_success()));
        if head.status.is_success() {
            let date = date.unwrap_or_else(|| self.clock.now());
            return Ok(Reply { body, date, warnings: answer::warnings(&head.headers) });
        }
        let error = answer::failure(&head, &self.collect(body).await?, self.target.describe());
        // A gateway with nothing behind it is no sign that the cluster is there. One that limits its clients is.
        self.health().has_answered |= error.rejection().is_some() || error.gateway_code() == Some(429);
        Err(error)
    }

    /// Reads the rest of a success.
    pub async fn finish(&self, request: &Request, reply: Reply<Body>) -> Result<Reply, Error> {
        let body = self.collect(reply.body).await?;
        if request.wants_json() {
            answer::check_success(&body, || self.target.describe())?;
        }
        Ok(Reply { body, date: reply.date, warnings: reply.warnings })
    }

    async fn collect(&self, body: Body) -> Result<Bytes, Error> {
        body.collect_bytes().await.map_err(|error| Error::transport(&error, self.target.describe()))
    }
}

fn date_in(headers: &HeaderMap) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(headers.get(header::DATE)?.as_bytes()).ok()
}
