//! Keeps one query's objects flowing: a list, then a watch, and whatever it takes to get back to one.
//!
//! kube's watcher is not used because it never gives up on a 403, retries an expired version forever,
//! and cannot be asked to prove that its view is current.

use std::{sync::Arc, time::Duration};

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::{Notify, mpsc},
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};

use super::{Cluster, Error, Header, Query, client::Request};

/// The server ends each watch after this long, so one that is silent for longer has stalled.
const WATCH_SECONDS: u64 = 10;
const STALLED: Duration = Duration::from_secs(WATCH_SECONDS + 3);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Many runs are decided by their first lists, and then need no watch at all.
const BEFORE_FIRST_WATCH: Duration = Duration::from_millis(50);
/// Keeps a server or proxy that ends every watch at once from being hammered.
const BETWEEN_WATCHES: Duration = Duration::from_millis(500);

pub struct Update {
    pub feed: usize,
    pub change: Change,
}

pub enum Change {
    /// A list begins. What it does not mention by `Listed` no longer exists.
    Listing,
    Page(Vec<Box<RawValue>>),
    Listed,
    Changed(Box<RawValue>),
    /// Carries the object's last state.
    Deleted(Box<RawValue>),
    /// The feed has ended, because trying again will not help or the deadline has come.
    Failed(Error),
}

pub struct Feed {
    task: JoinHandle<()>,
    refresh: Arc<Notify>,
}

impl Feed {
    /// With `resume_from`, the feed replays every change since that version instead of beginning with a list.
    pub fn start(
        cluster: Arc<Cluster>,
        index: usize,
        query: Query,
        resume_from: Option<String>,
        updates: mpsc::Sender<Update>,
    ) -> Self {
        let refresh = Arc::new(Notify::new());
        let step = if resume_from.is_some() { Step::Watch } else { Step::List };
        let version = resume_from.unwrap_or_default();
        let mut task = Task { cluster, index, query, version, polling: false, updates, refresh: refresh.clone() };
        let task = tokio::spawn(async move {
            let error = task.run(step).await;
            task.send(Change::Failed(error)).await;
        });
        Self { task, refresh }
    }

    /// Asks for a new list, to prove that the view is current.
    pub fn refresh(&self) {
        self.refresh.notify_one();
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

enum Step {
    List,
    Watch,
}

struct Task {
    cluster: Arc<Cluster>,
    index: usize,
    query: Query,
    /// The last version seen.
    version: String,
    polling: bool,
    updates: mpsc::Sender<Update>,
    refresh: Arc<Notify>,
}

#[derive(Deserialize)]
struct WatchEvent {
    r#type: String,
    object: Box<RawValue>,
}

impl Task {
    async fn send(&self, change: Change) {
        // The receiver goes only when the run is over.
        let _ = self.updates.send(Update { feed: self.index, change }).await;
    }

    async fn run(&mut self, mut step: Step) -> Error {
        let refresh = self.refresh.clone();
        loop {
            let listed = matches!(step, Step::List);
            if listed && let Err(error) = self.list().await {
                return error;
            }
            let follow = async {
                if listed {
                    sleep(if self.polling { POLL_INTERVAL } else { BEFORE_FIRST_WATCH }).await;
                }
                if self.polling { Ok(Step::List) } else { self.watch().await }
            };
            step = tokio::select! {
                () = refresh.notified() => Step::List,
                next = follow => match next {
                    Ok(step) => step,
                    Err(error) => return error,
                },
            };
        }
    }

    async fn list(&mut self) -> Result<(), Error> {
        let mut token = String::new();
        loop {
            if token.is_empty() {
                self.send(Change::Listing).await;
            }
            let page = match self.cluster.page(&self.query, &token, |request| request).await {
                Err(error) if matches!(error.code(), Some(410 | 504)) && !token.is_empty() => {
                    token.clear();
                    continue;
                }
                page => page?,
            };
            self.send(Change::Page(page.items.unwrap_or_default())).await;
            token = page.metadata.r#continue;
            if token.is_empty() {
                self.version = page.metadata.resource_version;
                self.send(Change::Listed).await;
                return Ok(());
            }
        }
    }

    async fn watch(&mut self) -> Result<Step, Error> {
        let began = Instant::now();
        let seconds = WATCH_SECONDS.to_string();
        let parameters = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &self.version),
            ("timeoutSeconds", &seconds),
        ];
        // Some proxies refuse a watch, or hold it back whole, and still pass lists.
        let is_blocked = |error: &Error| matches!(error.gateway_code(), Some(400 | 403..=405));
        let opening = self.cluster.stream(Request::get(self.query.url(&parameters)), is_blocked);
        let Ok(opened) = timeout(STALLED, opening).await else {
            return Ok(Step::List);
        };
        let next = match opened {
            Ok(body) => self.follow(body).await,
            Err(error) if matches!(error.code(), Some(410 | 504)) => Step::List,
            Err(error) if is_blocked(&error) => {
                sleep(POLL_INTERVAL).await;
                Step::List
            }
            Err(error) if matches!(error.code(), Some(403 | 405)) => {
                self.cluster.warn("watching is not permitted, so the cluster is polled every second".into());
                self.polling = true;
                return Ok(Step::List);
            }
            Err(error) => return Err(error),
        };
        sleep(BETWEEN_WATCHES.saturating_sub(began.elapsed())).await;
        Ok(next)
    }

    /// A watch that ends in any way but cleanly is followed by a list, which always catches up.
    async fn follow(&mut self, mut body: kube::client::Body) -> Step {
        let mut buffer = Vec::new();
        loop {
            let data = match timeout(STALLED, body.frame()).await {
                Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
                Ok(None) if buffer.is_empty() => return Step::Watch,
                Ok(_) => return Step::List,
                Err(_) => {
                    self.cluster
                        .progress(format!("The watch on {} has stalled; reconnecting.", self.query.resource.plural));
                    return Step::List;
                }
            };
            let searched = buffer.len();
            buffer.extend_from_slice(&data);
            let Some(end) = data.iter().rposition(|byte| *byte == b'\n') else { continue };
            let lines: Vec<u8> = buffer.drain(..=searched + end).collect();
            for event in serde_json::Deserializer::from_slice(&lines).into_iter::<WatchEvent>() {
                let Ok(event) = event else { return Step::List };
                let Ok(header) = Header::of(&event.object) else { return Step::List };
                match &*event.r#type {
                    "ADDED" | "MODIFIED" => self.send(Change::Changed(event.object)).await,
                    "DELETED" => self.send(Change::Deleted(event.object)).await,
                    "BOOKMARK" => {}
                    _ => return Step::List,
                }
                self.version = header.resource_version;
            }
        }
    }
}
