//! Sends requests: a bounded number at a time, each with a time limit, retried by the one policy.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, Method, header};
use jiff::Timestamp;
use kube::client::Body;
use serde::de::DeserializeOwned;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until, timeout_at},
};

use super::{
    Error, Target, answer,
    connect::Login,
    retry::{self, Circumstances, Retry},
};
use crate::model::duration;

/// The most requests in flight, watches aside.
pub const CONCURRENCY: usize = 16;
/// How long a cluster that has never answered is tried for.
const FIRST_CONTACT: Duration = Duration::from_secs(8);
/// How long a request may still take after the deadline, for a last look and for logs.
const OVERTIME: Duration = Duration::from_secs(6);
/// Even under `--grace 0`, a single 500 does not end a run.
const SHORTEST_GRACE: Duration = Duration::from_secs(1);
/// An API server cannot restart faster than this. A shorter fault is a cut connection.
const SHORTEST_OUTAGE: Duration = Duration::from_millis(1500);

/// Something that the user should hear of as it happens.
pub enum Notice {
    Warning(String),
    Progress(String),
    /// A credential that no output may show.
    Secret(String),
}

#[derive(Clone)]
pub struct Request {
    method: Method,
    path: String,
    accept: &'static str,
    body: Option<(&'static str, Bytes)>,
    patience: Option<Duration>,
}

impl Request {
    pub fn new(method: Method, path: String) -> Self {
        Self { method, path, accept: "application/json", body: None, patience: None }
    }

    pub fn get(path: String) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn body(self, content_type: &'static str, body: &serde_json::Value) -> Self {
        Self { body: Some((content_type, body.to_string().into())), ..self }
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Asks for the object without its spec, status and data.
    pub fn metadata_only(self) -> Self {
        self.accept("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json")
    }

    pub fn is_optional(&self) -> bool {
        self.patience.is_some()
    }

    fn wants_json(&self) -> bool {
        self.accept.starts_with("application/json")
    }

    /// Gives up after this long, and in silence, because the run can do without the answer.
    pub fn optional(self, patience: Duration) -> Self {
        Self { patience: Some(patience), ..self }
    }
}

pub struct Reply {
    pub body: Bytes,
    /// When the server answered, by its own clock, cut to the second.
    pub date: Timestamp,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        Ok(serde_json::from_slice(&self.body)?)
    }
}

#[derive(Default)]
struct Health {
    answered: bool,
    accepted: bool,
    outage: Option<Instant>,
    /// The last moment of the latest time in which reads failed for long enough to miss something.
    last_blind: Option<Instant>,
    /// What is being retried now.
    trouble: Option<String>,
    paused_until: Option<Instant>,
    /// Request slots given up after a 429.
    withheld: usize,
    successes: usize,
    /// The server's time at some instant. Never later than the truth.
    clock: Option<(Timestamp, Instant)>,
    warned: HashSet<String>,
}

pub struct Cluster {
    pub target: Target,
    pub deadline: Instant,
    /// How long a fault that may never end is retried.
    pub(super) grace: Duration,
    notify: Box<dyn Fn(Notice) + Send + Sync>,
    login: tokio::sync::Mutex<Arc<Login>>,
    slots: Semaphore,
    opened: Instant,
    health: Mutex<Health>,
    pub(super) discovered: Mutex<super::discovery::Cache>,
}

impl Cluster {
    pub async fn open(
        target: Target,
        deadline: Instant,
        grace: Duration,
        notify: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Result<Arc<Self>, Error> {
        let login = open_login(&target, deadline, &notify).await?;
        Ok(Arc::new(Self {
            target,
            deadline,
            grace: grace.max(SHORTEST_GRACE),
            notify: Box::new(notify),
            login: Arc::new(login).into(),
            slots: Semaphore::new(CONCURRENCY),
            opened: Instant::now(),
            health: Mutex::default(),
            discovered: Mutex::default(),
        }))
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The server's time now. The local clock serves only if the server has never sent a date.
    pub fn now(&self) -> Timestamp {
        self.health().clock.map_or_else(Timestamp::now, |(time, at)| time + at.elapsed())
    }

    /// Shows a warning, once.
    pub fn warn(&self, warning: String) {
        if self.health().warned.insert(warning.clone()) {
            (self.notify)(Notice::Warning(warning));
        }
    }

    pub fn progress(&self, line: String) {
        (self.notify)(Notice::Progress(line));
    }

    /// When the API server was last found to have been out of reach for a while.
    pub fn last_outage(&self) -> Option<Instant> {
        self.health().last_blind
    }

    pub fn trouble(&self) -> Option<String> {
        self.health().trouble.clone()
    }

    pub(super) async fn send(&self, request: Request) -> Result<Reply, Error> {
        self.send_expecting(request, |_| false).await
    }

    /// An error that is `expected` is not retried, because the caller knows better what to do about it.
    pub(super) async fn send_expecting(
        &self,
        request: Request,
        expected: impl Fn(&Error) -> bool,
    ) -> Result<Reply, Error> {
        let wants_json = request.wants_json();
        let read = |date, body: Body| async move {
            let body = body.collect_bytes().await.map_err(|error| Error::transport(&error))?;
            if wants_json {
                answer::check_success(&body, || self.target.describe())?;
            }
            Ok(Reply { body, date })
        };
        self.with_retries(&request, expected, read).await
    }

    /// Returns as soon as the headers have come.
    pub(super) async fn stream(&self, request: Request, expected: impl Fn(&Error) -> bool) -> Result<Body, Error> {
        self.with_retries(&request, expected, |_, body| async move { Ok(body) }).await
    }

    async fn with_retries<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: &Request,
        expected: impl Fn(&Error) -> bool,
        read: impl Fn(Timestamp, Body) -> F,
    ) -> Result<T, Error> {
        let give_up = request.patience.map(|patience| Instant::now() + patience);
        let (mut failures, mut timeouts) = (0, 0);
        let (mut grace_began, mut down_since) = (None, None);
        loop {
            let slot = self.slots.acquire().await;
            let paused_until = self.health().paused_until;
            if let Some(until) = paused_until.filter(|until| *until > Instant::now()) {
                sleep_until(until.min(self.deadline)).await;
            }
            let login = self.login.lock().await.clone();
            let limit = self.time_limit(request, timeouts).min(give_up.unwrap_or(self.deadline + OVERTIME));
            let attempt = async {
                let (date, body) = self.attempt(&login, request).await?;
                read(date, body).await
            };
            let result = timeout_at(limit, attempt).await;
            let timed_out = result.is_err();
            if down_since.is_some_and(|since: Instant| since.elapsed() >= SHORTEST_OUTAGE) {
                self.health().last_blind = Some(Instant::now());
            }
            let error = match result.unwrap_or_else(|_| Err(Error::Transport("no answer in time".into()))) {
                Ok(value) => {
                    self.note_success();
                    return Ok(value);
                }
                Err(error) if expected(&error) => return Err(error),
                Err(error) => error,
            };
            let code = error.response().map(|status| status.code);
            if !request.is_optional() && matches!(code, None | Some(502..=504)) {
                down_since.get_or_insert_with(Instant::now);
            }
            if let (Some(429), Ok(slot)) = (code, slot) {
                self.back_off(slot, &error);
            }

            match retry::decide(&error, self.circumstances(&error, failures, request)) {
                Retry::Never => return Err(self.explain(error)),
                Retry::UntilDeadline => grace_began = None,
                Retry::ForGrace if grace_began.get_or_insert_with(Instant::now).elapsed() < self.grace => {}
                Retry::ForGrace => {
                    let grace = duration::show(self.grace);
                    return Err(Error::Setup(format!("{error}; this did not pass within {grace} (--grace)")));
                }
            }
            let resume = Instant::now() + retry::pause(&error, failures);
            if resume >= self.last_chance().min(give_up.unwrap_or(self.deadline)) {
                return Err(self.explain(error));
            }
            if !request.is_optional() {
                self.note_trouble(&error);
            }
            sleep_until(resume).await;
            if timed_out || code == Some(401) {
                self.replace_login(&login, !timed_out).await?;
            }
            (failures, timeouts) = (failures + 1, timeouts + u32::from(timed_out));
        }
    }

    /// Waits before the caller repeats what has failed, unless it is too late for that.
    pub(super) async fn pause_after(&self, error: Error, failures: u32) -> Result<(), Error> {
        let resume = Instant::now() + retry::pause(&error, failures);
        if resume >= self.last_chance() {
            return Err(self.explain(error));
        }
        sleep_until(resume).await;
        Ok(())
    }

    fn last_chance(&self) -> Instant {
        if self.health().answered { self.deadline } else { self.deadline.min(self.opened + FIRST_CONTACT) }
    }

    /// An outage is told each time. Any other fault is told once, since other requests succeed in between.
    fn note_trouble(&self, error: &Error) {
        let mut health = self.health();
        let begins = health.trouble.replace(error.to_string()).is_none();
        let is_news = begins && (matches!(error, Error::Transport(_)) || health.warned.insert(error.to_string()));
        drop(health);
        if is_news {
            self.progress(format!("Trouble with the API server, retrying: {error}"));
        }
    }

    fn note_success(&self) {
        let mut health = self.health();
        (health.answered, health.accepted, health.successes) = (true, true, health.successes + 1);
        if health.withheld > 0 && health.successes.is_multiple_of(CONCURRENCY) {
            health.withheld -= 1;
            self.slots.add_permits(1);
        }
        let recovered =
            health.trouble.take().is_some() && health.outage.is_some_and(|outage| outage.elapsed() < FIRST_CONTACT);
        drop(health);
        if recovered {
            self.progress("The API server answers again.".into());
        }
    }

    /// Short at first, so that a dead connection is noticed, and longer each time, so that a slow answer gets through.
    fn time_limit(&self, request: &Request, timeouts: u32) -> Instant {
        let first = Duration::from_secs(if request.method == Method::GET { 5 } else { 15 });
        let limit = Instant::now() + first * (1 << timeouts.min(3));
        if self.health().answered { limit } else { limit.min(self.opened + FIRST_CONTACT + Duration::from_secs(4)) }
    }

    fn circumstances(&self, error: &Error, failures: u32, request: &Request) -> Circumstances {
        let mut health = self.health();
        if matches!(error, Error::Transport(_)) && !request.is_optional() {
            health.outage = Some(Instant::now());
        }
        Circumstances {
            failures,
            since_outage: health.outage.map(|outage| outage.elapsed()),
            was_accepted: health.accepted,
            renewable: Login::is_renewable(&self.target.config),
        }
    }

    /// The API server is shared: when it says that it is busy, every request waits, and fewer are sent at once.
    fn back_off(&self, slot: tokio::sync::SemaphorePermit, error: &Error) {
        let mut health = self.health();
        let pause = error.response().and_then(|status| status.retry_after).unwrap_or_default();
        health.paused_until = health.paused_until.max(Some(Instant::now() + pause));
        if health.withheld < CONCURRENCY - 2 {
            health.withheld += 1;
            slot.forget();
        }
    }

    /// One request replaces the login, and the others that failed on it share the result.
    async fn replace_login(&self, failed: &Arc<Login>, new_credentials: bool) -> Result<(), Error> {
        let mut current = self.login.lock().await;
        if Arc::ptr_eq(&current, failed) {
            let renewed = if new_credentials {
                open_login(&self.target, self.deadline, &self.notify).await
            } else {
                failed.reconnect()
            };
            *current = Arc::new(renewed?);
        }
        Ok(())
    }

    fn explain(&self, error: Error) -> Error {
        let server = self.target.describe();
        match error {
            Error::Transport(cause) => Error::Transport(format!("cannot reach {server}: {cause}")),
            Error::Setup(cause) => Error::Setup(format!("cannot connect to {server}: {cause}")),
            Error::Refused(status) | Error::Gateway(status) if status.code == 401 => {
                Error::Setup(format!("cannot log in to {server}: {status}"))
            }
            error => error,
        }
    }

    async fn attempt(&self, login: &Login, request: &Request) -> Result<(Timestamp, Body), Error> {
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(&request.path)
            .header(header::ACCEPT, request.accept)
            .header(header::USER_AGENT, concat!("rollcheck/", env!("CARGO_PKG_VERSION")));
        if let Some((content_type, _)) = &request.body {
            builder = builder.header(header::CONTENT_TYPE, *content_type);
        }
        let body = request.body.as_ref().map_or_else(Body::empty, |(_, body)| body.clone().into());
        let http_request =
            builder.body(body).map_err(|error| Error::Setup(format!("cannot form a request: {error}")))?;
        let sent = Instant::now();
        let response = login.client.send(http_request).await.map_err(|error| match error {
            kube::Error::Auth(_) => Error::Setup("the kubeconfig's auth-provider failed; log in again".into()),
            error => Error::transport(&error),
        })?;
        let (head, body) = response.into_parts();
        tracing::debug!("{} {} {} in {:.0?}", request.method, request.path, head.status.as_u16(), sent.elapsed());

        let date = self.read_headers(&head.headers, head.status.is_success(), request);
        if head.status.is_success() {
            return Ok((date, body));
        }
        let body = body.collect_bytes().await.map_err(|error| Error::transport(&error))?;
        let error = answer::failure(&head, &body, &self.target.describe());
        // A gateway with nothing behind it is no sign that the cluster is there. One that limits its clients is.
        self.health().answered |= error.status().is_some() || error.gateway_code() == Some(429);
        Err(error)
    }

    fn read_headers(&self, headers: &HeaderMap, success: bool, request: &Request) -> Timestamp {
        for warning in headers.get_all(header::WARNING).iter().map(|value| String::from_utf8_lossy(value.as_bytes())) {
            // Reading a deprecated kind in passing is no concern of the user's.
            let quoted = warning.split_once('"').and_then(|(_, rest)| rest.rsplit_once('"'));
            if let Some((text, _)) = quoted.filter(|_| request.method != Method::GET) {
                self.warn(text.replace("\\\"", "\"").replace("\\\\", "\\"));
            }
        }
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        let date = headers.get(header::DATE).and_then(|value| parser.parse_timestamp(value.as_bytes()).ok());
        let mut health = self.health();
        if let Some(date) =
            date.filter(|date| health.clock.is_none_or(|(time, at)| success && *date > time + at.elapsed()))
        {
            health.clock = Some((date, Instant::now()));
        }
        drop(health);
        date.unwrap_or_else(|| self.now())
    }
}

async fn open_login(target: &Target, deadline: Instant, notify: &(impl Fn(Notice) + ?Sized)) -> Result<Login, Error> {
    let plugin = target.config.auth_info.exec.as_ref().and_then(|plugin| plugin.command.as_deref());
    let awaited =
        plugin.map_or("the refresh of the id-token".into(), |plugin| format!("the credential plugin {plugin}"));
    let mut opening = std::pin::pin!(Login::open(target));
    let login = match timeout_at(deadline.min(Instant::now() + Duration::from_secs(5)), &mut opening).await {
        Ok(login) => login?,
        Err(_) => {
            notify(Notice::Progress(format!("Waiting for {awaited}...")));
            let hung = |_| Error::Setup(format!("{awaited} for {} did not finish by the deadline", target.describe()));
            timeout_at(deadline, opening).await.map_err(hung)??
        }
    };
    login.token().into_iter().for_each(|token| notify(Notice::Secret(token.into())));
    Ok(login)
}
