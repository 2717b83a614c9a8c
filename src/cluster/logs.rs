//! Reads containers' logs, which is also the one way to hear from a kubelet itself.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use kube::client::Body;
use tokio::time::{Instant, sleep, timeout};

use super::{Cluster, Error, Resource, client::Request, discovery::escape};
use crate::{model::LogSource, verdict::Answer};

/// How many last lines to ask for. The server cuts an oversized log at its end, and then fewer have to do.
const LOG_LINES: [usize; 3] = [100, 10, 1];
const LOG_BYTES: usize = 2_000_000;
/// Far more than a report shows of a line, even once its Secrets are taken out.
const LOG_LINE_BYTES: usize = 8_000;
/// What the kubelet sends, as if it were the log, when it has just removed the instance that wrote it.
const LOG_REMOVED: [&str; 2] = ["unable to retrieve container logs", "failed to try resolving symlinks"];
/// The same when it has run out of file watches.
const CANNOT_FOLLOW: [&str; 2] = ["failed to create fsnotify watcher", "failed to watch file"];
const LOG_ATTEMPTS: usize = 4;
const BETWEEN_LOG_ATTEMPTS: Duration = Duration::from_millis(300);
/// The least time that a kubelet gets to end the log of a container that has stopped.
const SHORTEST_LISTEN: Duration = Duration::from_millis(300);
const LONGEST_LISTEN: Duration = Duration::from_secs(4);

fn log_url(source: &LogSource, options: &str) -> String {
    let pods = Resource::built_in("v1", "Pod");
    let path = pods.path(&pods.id(Some(&source.namespace), &source.pod));
    format!("{path}/log?container={}&{options}", escape(&source.container))
}

/// Waits for a followed log to end. False if it was cut, or the kubelet could not follow it.
async fn ends_cleanly(mut log: Body) -> bool {
    let mut is_refusal = false;
    while let Some(frame) = log.frame().await {
        let Ok(frame) = frame else { return false };
        is_refusal = frame
            .data_ref()
            .map_or(is_refusal, |data| CANNOT_FOLLOW.iter().any(|words| data.starts_with(words.as_bytes())));
    }
    !is_refusal
}

impl Cluster {
    /// The kubelet ends a followed log as soon as the runtime says that the container has stopped, whatever it has got
    /// round to reporting. If it has started the container again, there is a previous log.
    pub async fn is_running(&self, source: &LogSource, patience: Duration) -> Answer {
        let request = |option, patience| {
            Request::get(log_url(source, &format!("tailLines=0&{option}=true"))).accept("*/*").optional(patience)
        };
        let is_final = |error: &Error| {
            let may_pass = |message: &str| ["timeout", "connection", "EOF"].iter().any(|word| message.contains(word));
            error.response().is_some_and(|status| status.code != 429 && !may_pass(&status.message))
        };
        let began = Instant::now();
        let previous = loop {
            match self.send_expecting(request("previous", patience.saturating_sub(began.elapsed())), is_final).await {
                // A 500 is retried only for the grace period, which may be shorter.
                Err(error) if !is_final(&error) && began.elapsed() < patience => sleep(BETWEEN_LOG_ATTEMPTS).await,
                answer => break answer,
            }
        };
        match previous {
            Ok(_) if source.instance == 0 => return Answer::Stopped,
            Err(error) if !is_final(&error) || error.code() >= Some(500) => return Answer::Silence,
            // A 400 is the kubelet's word that there is no previous log.
            Err(error) if error.code() != Some(400) => return Answer::Unavailable,
            _ => {}
        }
        let listen = (began.elapsed() * 2).clamp(SHORTEST_LISTEN, LONGEST_LISTEN);
        // Some proxies hold a stream back whole.
        let Ok(log) = self.stream(request("follow", LONGEST_LISTEN), is_final).await else {
            return Answer::Unavailable;
        };
        match timeout(listen, ends_cleanly(log)).await {
            Ok(true) => Answer::Stopped,
            Ok(false) => Answer::Unavailable,
            Err(_still_open) => Answer::Running,
        }
    }

    /// The last lines of a container's log. The report can do without them, so failure is only a warning.
    pub async fn logs(&self, source: &LogSource, patience: Duration) -> Vec<String> {
        for _ in 0..LOG_ATTEMPTS {
            match self.try_logs(source, patience).await {
                Some(lines) => return lines,
                None => sleep(BETWEEN_LOG_ATTEMPTS).await,
            }
        }
        Vec::new()
    }

    /// Nothing if the kubelet is between two instances of the container, so that asking again may help.
    async fn try_logs(&self, source: &LogSource, patience: Duration) -> Option<Vec<String>> {
        let mut in_flux = false;
        // The container may have restarted since it was seen, which moves the crash to the other log.
        for previous in [source.previous, !source.previous] {
            match self.log_tail(source, previous, patience).await {
                Ok(tail) if tail.is_empty() && source.previous => break,
                Ok(tail) if tail.is_empty() => {}
                Ok(tail) if LOG_REMOVED.iter().any(|words| tail.starts_with(words.as_bytes())) => in_flux = true,
                Ok(tail) => {
                    let text = String::from_utf8_lossy(&tail);
                    let lines = text.lines().filter(|line| !line.trim().is_empty());
                    return Some(lines.map(|line| line[..line.floor_char_boundary(LOG_LINE_BYTES)].into()).collect());
                }
                Err(error) if matches!(error.code(), Some(400 | 404)) => {}
                Err(error) => {
                    self.warn(format!("container logs are left out: {error}"));
                    break;
                }
            }
        }
        (!in_flux).then(Vec::new)
    }

    async fn log_tail(&self, source: &LogSource, previous: bool, patience: Duration) -> Result<Bytes, Error> {
        let mut tail = Bytes::new();
        for lines in LOG_LINES {
            let url = log_url(source, &format!("tailLines={lines}&limitBytes={LOG_BYTES}&previous={previous}"));
            tail = self.send(Request::get(url).accept("*/*").optional(patience)).await?.body;
            if tail.len() < LOG_BYTES {
                break;
            }
        }
        Ok(tail)
    }
}
