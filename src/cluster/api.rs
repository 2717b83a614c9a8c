//! Sends requests: each with a time limit, and again by the one retry policy, until a deadline.

use std::{sync::Arc, time::Duration};

use http::Method;
use jiff::Timestamp;
use kube::client::Body;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    client::{Client, Reply},
    connect::{Login, Target},
    error::Error,
    request::Request,
    retry::{self, Circumstances, Retry},
};
use crate::model::Events;

/// How long a cluster that has never answered is tried for.
const FIRST_CONTACT: Duration = Duration::from_secs(8);
/// How much longer than that the attempt then under way may take.
const LAST_ATTEMPT_AT_CONTACT: Duration = Duration::from_secs(4);
/// How long a request may still take after the deadline, for a last look and for logs.
const OVERTIME: Duration = Duration::from_secs(6);
/// An API server cannot restart faster than this. A shorter fault is a cut connection.
const SHORTEST_OUTAGE: Duration = Duration::from_millis(1500);

/// A connection, and the deadline that requests through this handle keep to. Clones share the connection.
#[derive(Clone)]
pub struct Cluster {
    pub(super) client: Arc<Client>,
    pub deadline: Instant,
}

/// What has happened to one request so far.
#[derive(Default)]
struct Attempts {
    failures: u32,
    timeouts: u32,
    /// When the faults began that are retried only for the grace period.
    grace_began: Option<Instant>,
    /// When the server was first found to be out of reach.
    down_since: Option<Instant>,
    /// When an optional request is given up.
    give_up: Option<Instant>,
}

impl Cluster {
    pub async fn open(target: Target, deadline: Instant, grace: Duration, events: Events) -> Result<Self, Error> {
        let login = Login::open_by(deadline, &target, &events).await?;
        Ok(Self { client: Arc::new(Client::new(target, login, grace, events)), deadline })
    }

    /// The same connection, for work with a deadline of its own.
    pub fn until(&self, deadline: Instant) -> Self {
        Self { client: self.client.clone(), deadline }
    }

    pub fn is_overdue(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Absent in a pod without a kubeconfig.
    pub fn context(&self) -> Option<&str> {
        self.client.target.context.as_deref()
    }

    /// The context's namespace, else the service account's, else `default`.
    pub fn context_namespace(&self) -> &str {
        self.client.target.namespace()
    }

    pub fn events(&self) -> &Events {
        &self.client.events
    }

    /// How long a fault that may never end is retried.
    pub fn grace(&self) -> Duration {
        self.client.grace
    }

    /// The time by the server's clock.
    pub fn now(&self) -> Timestamp {
        self.client.clock.now()
    }

    /// When the API server was last found to have been out of reach for a while.
    pub fn last_outage(&self) -> Option<Instant> {
        self.client.health().last_outage
    }

    /// What is being retried now.
    pub fn trouble(&self) -> Option<String> {
        self.client.health().trouble.clone()
    }

    pub async fn send(&self, request: Request) -> Result<Reply, Error> {
        self.send_expecting(request, |_| false).await
    }

    /// An error that is `expected` is not retried, because the caller knows better what to do about it.
    pub async fn send_expecting(&self, request: Request, expected: impl Fn(&Error) -> bool) -> Result<Reply, Error> {
        self.with_retries(&request, expected, |reply| self.client.finish(&request, reply)).await
    }

    /// Returns as soon as the headers have come.
    pub(super) async fn stream(&self, request: Request, expected: impl Fn(&Error) -> bool) -> Result<Body, Error> {
        self.with_retries(&request, expected, |reply| async move { Ok(reply.body) }).await
    }

    /// Waits before the caller repeats what has failed, unless it is too late for that.
    pub async fn pause_after(&self, error: Error, failures: u32) -> Result<(), Error> {
        let resume = Instant::now() + retry::pause(&error, failures);
        if resume >= self.last_chance() {
            return Err(error.given_up(self.client.target.describe()));
        }
        sleep_until(resume).await;
        Ok(())
    }

    async fn with_retries<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: &Request,
        expected: impl Fn(&Error) -> bool,
        read: impl Fn(Reply<Body>) -> F,
    ) -> Result<T, Error> {
        let client = &*self.client;
        let give_up = request.patience.map(|patience| Instant::now() + patience);
        let mut attempts = Attempts { give_up, ..Attempts::default() };
        loop {
            let slot = client.throttle.slot(self.deadline).await;
            let login = client.login().await;
            let attempt = async { read(client.attempt(&login, request).await?).await };
            let in_time = timeout_at(self.time_limit(request, &attempts), attempt).await;
            if attempts.down_since.is_some_and(|since| since.elapsed() >= SHORTEST_OUTAGE) {
                client.health().last_outage = Some(Instant::now());
            }

            let timed_out = in_time.is_err();
            let error = match in_time {
                Ok(Ok(value)) => {
                    self.note_success();
                    return Ok(value);
                }
                Ok(Err(error)) => error,
                Err(_) => Error::Transport("no answer in time".into()),
            };
            if expected(&error) {
                return Err(error);
            }
            let code = error.any_code();
            if code == Some(429) {
                client.throttle.back_off(slot, error.retry_after());
            } else {
                drop(slot);
            }

            sleep_until(self.next_attempt(request, error, &mut attempts)?).await;
            if timed_out {
                attempts.timeouts += 1;
                client.replace_login(&login, async { Ok(login.reconnect()?) }).await?;
            } else if code == Some(401) {
                let renewed = async { Ok(Login::open_by(self.deadline, &client.target, &client.events).await?) };
                client.replace_login(&login, renewed).await?;
            }
        }
    }

    /// When to try again after a failure, or the error that ends the request.
    fn next_attempt(&self, request: &Request, error: Error, attempts: &mut Attempts) -> Result<Instant, Error> {
        let (client, now) = (&*self.client, Instant::now());
        // An optional request may be for a kubelet or a side API, whose faults say nothing about the server.
        let tells_of_server = !request.is_optional();
        if tells_of_server && matches!(error.any_code(), None | Some(502..=504)) {
            attempts.down_since.get_or_insert(now);
        }
        if tells_of_server && matches!(error, Error::Transport(_)) {
            client.health().last_failed_connection = Some(now);
        }

        match retry::decide(&error, self.circumstances(attempts.failures)) {
            Retry::Never => return Err(error.given_up(client.target.describe())),
            Retry::UntilDeadline => attempts.grace_began = None,
            Retry::ForGrace if attempts.grace_began.get_or_insert(now).elapsed() < client.grace => {}
            Retry::ForGrace => return Err(Error::OutlastedGrace { last: Box::new(error), grace: client.grace }),
        }
        let resume = now + retry::pause(&error, attempts.failures);
        if resume >= self.last_chance().min(attempts.give_up.unwrap_or(self.deadline)) {
            return Err(error.given_up(client.target.describe()));
        }
        if tells_of_server {
            let news = client.health().note_retry(&error);
            news.into_iter().for_each(|line| client.events.progress(line));
        }
        attempts.failures += 1;
        Ok(resume)
    }

    fn note_success(&self) {
        self.client.throttle.note_success();
        let news = self.client.health().note_success();
        news.into_iter().for_each(|line| self.client.events.progress(line));
    }

    /// When the last attempt may begin.
    fn last_chance(&self) -> Instant {
        if self.client.health().has_answered {
            self.deadline
        } else {
            self.deadline.min(self.client.opened + FIRST_CONTACT)
        }
    }

    /// Short at first, so that a dead connection is noticed, and longer each time, so that a slow answer gets through.
    fn time_limit(&self, request: &Request, attempts: &Attempts) -> Instant {
        let first = Duration::from_secs(if request.method == Method::GET { 5 } else { 15 });
        let own = Instant::now() + first * (1 << attempts.timeouts.min(3));
        let limit = own.min(attempts.give_up.unwrap_or(self.deadline + OVERTIME));
        if self.client.health().has_answered {
            limit
        } else {
            limit.min(self.client.opened + FIRST_CONTACT + LAST_ATTEMPT_AT_CONTACT)
        }
    }

    fn circumstances(&self, failures: u32) -> Circumstances {
        let health = self.client.health();
        Circumstances {
            failures,
            since_outage: health.last_failed_connection.map(|time| time.elapsed()),
            was_accepted: health.has_accepted,
            renewable: Login::is_renewable(&self.client.target.config),
        }
    }
}
