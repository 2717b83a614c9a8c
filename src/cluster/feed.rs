//! Keeps one query's objects flowing: a list, then a watch, and whatever it takes to get back to one.
//!
//! kube's watcher is not used because it never gives up on a 403, retries an expired version forever,
//! and cannot be asked to prove that its view is current.

use std::{io, sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::{Notify, mpsc},
    task::JoinHandle,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    api::Cluster,
    error::Error,
    query::{Header, Query},
    request::Request,
};

/// The server ends each watch after this long, so one that is silent for longer has stalled.
const WATCH_SECONDS: u32 = 10;
const STALLED: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 3);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Many runs are decided by their first lists, and then need no watch at all.
const AFTER_A_LIST: Duration = Duration::from_millis(50);
/// Keeps a server or proxy that ends every watch at once from being hammered.
const BETWEEN_WATCHES: Duration = Duration::from_millis(500);

pub struct Update {
    /// The number that the feed was started with.
    pub feed: usize,
    pub news: News,
}

pub enum News {
    /// A list begins. What it does not mention by `Listed` no longer exists.
    Listing,
    Page(Vec<Box<RawValue>>),
    /// The list ended at this instant, which may be long before anyone takes the news.
    Listed(Instant),
    Changed(Box<RawValue>),
    /// Carries the object's last state.
    Deleted(Box<RawValue>),
    /// The feed has ended, because trying again will not help or the deadline has come.
    Failed(Error),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Course {
    ListAndWatch,
    ListOnce,
    /// Replays every change since this version, instead of beginning with a list.
    ReplayFrom(u64),
}

pub struct Feed {
    task: JoinHandle<()>,
    refresh: Arc<Notify>,
}

impl Feed {
    pub fn start(cluster: Cluster, number: usize, query: Query, course: Course, updates: mpsc::Sender<Update>) -> Self {
        let (first, version) = match course {
            Course::ReplayFrom(version) => (Next::Watch, version.to_string()),
            Course::ListAndWatch | Course::ListOnce => (Next::List, String::new()),
        };
        let mut task = FeedTask { cluster, number, query, course, version, may_watch: true, updates };
        let refresh = Arc::new(Notify::new());
        let asked_to_refresh = refresh.clone();
        let task = tokio::spawn(async move {
            let Err(error) = task.run(first, &asked_to_refresh).await;
            task.send(News::Failed(error)).await;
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

/// What a feed does next.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    List,
    /// Waits a moment after a list.
    Rest,
    Watch,
}

struct FeedTask {
    cluster: Cluster,
    number: usize,
    query: Query,
    course: Course,
    /// The last version seen.
    version: String,
    /// Without the permission, it lists again and again.
    may_watch: bool,
    updates: mpsc::Sender<Update>,
}

/// kube's own type for this would parse the whole object, and most are never needed whole.
#[derive(Deserialize)]
struct WatchLine {
    r#type: String,
    object: Box<RawValue>,
}

impl FeedTask {
    async fn run(&mut self, mut next: Next, refresh: &Notify) -> Result<std::convert::Infallible, Error> {
        loop {
            // A list is never cut short, so a request to refresh that comes during one leads to another.
            next = tokio::select! {
                () = refresh.notified(), if next != Next::List => Next::List,
                after = self.step(next) => after?,
            };
        }
    }

    async fn step(&mut self, next: Next) -> Result<Next, Error> {
        match next {
            Next::List => {
                self.list().await?;
                Ok(Next::Rest)
            }
            Next::Rest if self.course == Course::ListOnce => std::future::pending().await,
            Next::Rest if self.may_watch => {
                sleep(AFTER_A_LIST).await;
                Ok(Next::Watch)
            }
            Next::Rest => {
                sleep(POLL_INTERVAL).await;
                Ok(Next::List)
            }
            Next::Watch => self.watch().await,
        }
    }

    async fn send(&self, news: News) {
        // The receiver goes only when the run is over.
        let _ = self.updates.send(Update { feed: self.number, news }).await;
    }

    async fn list(&mut self) -> Result<(), Error> {
        let mut token: Option<String> = None;
        loop {
            if token.is_none() {
                self.send(News::Listing).await;
            }
            let page = match self.cluster.page(&self.query, token.as_deref()).await {
                Err(error) if is_expired(&error) && token.is_some() => {
                    token = None;
                    continue;
                }
                page => page?,
            };
            token = page.next();
            self.send(News::Page(page.items.unwrap_or_default())).await;
            if token.is_none() {
                self.version = page.metadata.resource_version.unwrap_or_default();
                self.send(News::Listed(Instant::now())).await;
                return Ok(());
            }
        }
    }

    async fn watch(&mut self) -> Result<Next, Error> {
        let Some(_seat) = self.cluster.client.seats.take() else {
            self.cluster.events().warn("the limit on open files is too low to watch everything, so the rest is polled");
            sleep(POLL_INTERVAL).await;
            return Ok(Next::List);
        };
        let began = Instant::now();
        let opening = self.cluster.stream(Request::watch(&self.query, &self.version, WATCH_SECONDS)?, is_blocked);
        let next = match timeout(STALLED, opening).await {
            Ok(Ok(body)) => self.follow(body).await,
            // Some proxies hold a watch back whole.
            Err(_no_answer) => Next::List,
            Ok(Err(error)) if is_expired(&error) => Next::List,
            Ok(Err(error)) if is_blocked(&error) => {
                sleep(POLL_INTERVAL).await;
                Next::List
            }
            Ok(Err(error)) if matches!(error.code(), Some(403 | 405)) => {
                self.cluster.events().warn("watching is not permitted, so the cluster is polled every second");
                self.may_watch = false;
                return Ok(Next::List);
            }
            Ok(Err(error)) => return Err(error),
        };
        sleep_until(began + BETWEEN_WATCHES).await;
        Ok(next)
    }

    /// A watch that ends in any way but cleanly is followed by a list, which always catches up.
    async fn follow(&mut self, body: Body) -> Next {
        let mut lines = body.into_data_stream().map_err(io::Error::other).into_async_read().lines();
        loop {
            let line = match timeout(STALLED, lines.next()).await {
                Ok(Some(Ok(line))) if line.trim().is_empty() => continue,
                Ok(Some(Ok(line))) => line,
                Ok(Some(Err(_cut))) => return Next::List,
                Ok(None) => return Next::Watch,
                Err(_silence) => {
                    if self.cluster.client.health().note_stall() {
                        self.cluster.events().progress("A watch has stalled; reconnecting.");
                    }
                    return Next::List;
                }
            };
            let Ok(WatchLine { r#type, object }) = serde_json::from_str(&line) else { return Next::List };
            let Ok(header) = Header::of(&object) else { return Next::List };
            match &*r#type {
                "ADDED" | "MODIFIED" => self.send(News::Changed(object)).await,
                "DELETED" => self.send(News::Deleted(object)).await,
                "BOOKMARK" => {}
                _error => return Next::List,
            }
            self.version = header.resource_version;
        }
    }
}

/// Whether the server no longer has, or does not yet have, the version that was asked for.
fn is_expired(error: &Error) -> bool {
    matches!(error.code(), Some(410 | 504))
}

/// Some proxies refuse a watch, and still pass lists.
fn is_blocked(error: &Error) -> bool {
    matches!(error.gateway_code(), Some(400 | 403..=405))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        cluster::scripted::{Scripted, Server},
        model::ApiKind,
    };

    fn pod(name: &str, version: u32) -> Value {
        json!({"metadata": {"name": name, "resourceVersion": version.to_string()}})
    }

    fn list(version: u32) -> Scripted {
        Scripted::Json(json!({"metadata": {"resourceVersion": version.to_string()}, "items": [pod("a", version)]}))
    }

    fn line(r#type: &str, object: Value) -> String {
        json!({"type": r#type, "object": object}).to_string() + "\n"
    }

    struct Played {
        server: Server,
        feed: Feed,
        updates: mpsc::Receiver<Update>,
    }

    /// A feed from a server that gives these answers in turn.
    fn play(answers: Vec<Scripted>) -> Played {
        let mut answers = answers.into_iter();
        let server = Server::new(move |_| answers.next().unwrap_or(Scripted::Silence));
        let (sender, updates) = mpsc::channel(16);
        let feed = Feed::start(
            server.cluster(),
            0,
            Query::all(ApiKind::of::<Pod>(), Some("shop")),
            Course::ListAndWatch,
            sender,
        );
        Played { server, feed, updates }
    }

    impl Played {
        /// The next news, less the beginnings and pages of lists.
        async fn next(&mut self) -> String {
            loop {
                let update = timeout(Duration::from_secs(60), self.updates.recv()).await.expect("the feed is stuck");
                return match update.unwrap().news {
                    News::Listing | News::Page(_) => continue,
                    News::Listed(_) => "listed".into(),
                    News::Changed(object) => format!("changed {}", Header::of(&object).unwrap().name),
                    News::Deleted(object) => format!("deleted {}", Header::of(&object).unwrap().name),
                    News::Failed(error) => format!("failed {}", error.code().unwrap()),
                };
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_that_ends_cleanly_is_resumed_from_the_last_version_seen() {
        let event = line("MODIFIED", pod("a", 6));
        let (head, tail) = event.split_at(20);
        let first = Scripted::Stream(vec![head.into(), tail.into(), line("BOOKMARK", pod("", 9))]);
        let mut played = play(vec![list(5), first, Scripted::Stream(vec![line("DELETED", pod("a", 10))])]);
        for expected in ["listed", "changed a", "deleted a"] {
            assert_eq!(played.next().await, expected);
        }
        let requests = played.server.requests();
        assert!(
            requests[1].ends_with("resourceVersion=5") && requests[2].ends_with("resourceVersion=9"),
            "{requests:?}"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_that_expires_is_cut_or_stalls_is_followed_by_a_list() {
        for fault in [
            Scripted::Status(410),
            Scripted::Stream(vec![line("ERROR", json!({"kind": "Status", "metadata": {}, "code": 410}))]),
            Scripted::Stream(vec![r#"{"type": "MODIFIED", "obj"#.into()]),
            Scripted::Silence,
        ] {
            let mut played = play(vec![list(5), fault, list(8), Scripted::Stream(vec![line("ADDED", pod("b", 9))])]);
            for expected in ["listed", "listed", "changed b"] {
                assert_eq!(played.next().await, expected);
            }
            assert!(played.server.requests()[3].ends_with("resourceVersion=8"));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_refresh_does_not_wait_for_the_watch_to_end() {
        let mut played = play(vec![list(5), Scripted::Silence, list(6)]);
        played.next().await;
        sleep(Duration::from_secs(1)).await;
        let asked = Instant::now();
        played.feed.refresh();
        assert_eq!((played.next().await, asked.elapsed()), ("listed".into(), Duration::ZERO));
    }

    #[tokio::test(start_paused = true)]
    async fn without_the_permission_to_watch_it_lists_every_second() {
        let mut played = play(vec![list(5), Scripted::Status(403), list(6), list(7)]);
        played.next().await;
        played.next().await;
        let listed = Instant::now();
        assert_eq!((played.next().await, listed.elapsed()), ("listed".into(), POLL_INTERVAL));
    }

    #[tokio::test(start_paused = true)]
    async fn a_list_is_retried_after_a_server_fault_and_not_after_a_403() {
        assert_eq!(play(vec![Scripted::Status(503), list(5)]).next().await, "listed");
        assert_eq!(play(vec![Scripted::Status(403), list(5)]).next().await, "failed 403");
    }
}
