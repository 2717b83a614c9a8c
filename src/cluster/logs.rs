//! Reads containers' logs, which is also the one way to hear from a kubelet itself.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use kube::{api::LogParams, client::Body};
use tokio::time::{Instant, sleep, timeout};

use super::{api::Cluster, error::Error, request::Request};
use crate::model::LogSource;

/// How many last lines to ask for. The server cuts an oversized log at its end, and then fewer have to do.
const LOG_LINES: [i64; 3] = [100, 10, 1];
const LOG_BYTES: usize = 2_000_000;
/// Far more than a report shows of a line, even once its Secrets are taken out.
pub(super) const LOG_LINE_BYTES: usize = 8_000;
/// What the kubelet sends, as if it were the log, when it has just removed the instance that wrote it.
const LOG_REMOVED: [&str; 2] = ["unable to retrieve container logs", "failed to try resolving symlinks"];
/// The same when it has run out of file watches.
const CANNOT_FOLLOW: [&str; 2] = ["failed to create fsnotify watcher", "failed to watch file"];
const LOG_ATTEMPTS: usize = 4;
const BETWEEN_LOG_ATTEMPTS: Duration = Duration::from_millis(300);
/// The least time that a kubelet gets to end the log of a container that has stopped.
const SHORTEST_LISTEN: Duration = Duration::from_millis(300);
const LONGEST_LISTEN: Duration = Duration::from_secs(4);

/// What a kubelet says of a container.
pub enum Liveness {
    Running,
    Stopped,
    /// It does not answer.
    Silence,
    /// It cannot be asked here, as for lack of a permission.
    Unknown,
}

/// Whether a request for a log has had its answer, as opposed to the kubelet being slow or out of reach.
pub(super) fn is_final(error: &Error) -> bool {
    let message = error.rejection().map_or("", |rejection| &rejection.message);
    let may_pass = ["timeout", "connection", "EOF"].iter().any(|word| message.contains(word));
    error.any_code().is_some_and(|code| code != 429) && !may_pass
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
    pub async fn liveness(&self, source: &LogSource, patience: Duration) -> Liveness {
        let began = Instant::now();
        match self.ask_for_previous_log(source, began + patience).await {
            Ok(()) if source.instance == 0 => return Liveness::Stopped,
            Ok(()) => {}
            // This is the kubelet's word that there is no previous log.
            Err(error) if error.code() == Some(400) && is_final(&error) => {}
            Err(error) if !is_final(&error) || error.code() >= Some(500) => return Liveness::Silence,
            Err(_) => return Liveness::Unknown,
        }
        // A kubelet that was slow to answer may be as slow to end the log.
        self.listen(source, (began.elapsed() * 2).clamp(SHORTEST_LISTEN, LONGEST_LISTEN)).await
    }

    async fn ask_for_previous_log(&self, source: &LogSource, give_up: Instant) -> Result<(), Error> {
        let request = Request::log(source, LogParams { previous: true, tail_lines: Some(0), ..LogParams::default() })?;
        loop {
            let left = give_up.duration_since(Instant::now());
            match self.send_expecting(request.clone().optional(left), is_final).await {
                // A 500 is retried only for the grace period, which may be shorter.
                Err(error) if !is_final(&error) && Instant::now() < give_up => sleep(BETWEEN_LOG_ATTEMPTS).await,
                answer => return answer.map(drop),
            }
        }
    }

    async fn listen(&self, source: &LogSource, how_long: Duration) -> Liveness {
        let from_now_on = LogParams { follow: true, tail_lines: Some(0), ..LogParams::default() };
        let opening =
            async { self.stream(Request::log(source, from_now_on)?.optional(LONGEST_LISTEN), is_final).await };
        // Some proxies hold a stream back whole.
        let Ok(log) = opening.await else { return Liveness::Unknown };
        match timeout(how_long, ends_cleanly(log)).await {
            Ok(true) => Liveness::Stopped,
            Ok(false) => Liveness::Unknown,
            Err(_still_open) => Liveness::Running,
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
                    self.events().warn(format!("container logs are left out: {error}"));
                    break;
                }
            }
        }
        (!in_flux).then(Vec::new)
    }

    async fn log_tail(&self, source: &LogSource, previous: bool, patience: Duration) -> Result<Bytes, Error> {
        let mut tail = Bytes::new();
        for lines in LOG_LINES {
            let (tail_lines, limit_bytes) = (Some(lines), Some(LOG_BYTES as i64));
            let request =
                Request::log(source, LogParams { previous, tail_lines, limit_bytes, ..LogParams::default() })?;
            tail = self.send(request.optional(patience)).await?.body;
            if tail.len() < LOG_BYTES {
                break;
            }
        }
        Ok(tail)
    }
}
