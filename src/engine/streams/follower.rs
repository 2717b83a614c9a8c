//! Reads one container's log, across restarts and cut connections.
//!
//! A stream can end early without a sign, so the log is always read once more when the container has ended.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, sleep, timeout},
};

use super::transcript::Transcript;
use crate::{
    cluster::{Cluster, Error, LogStream},
    engine::secrets::{Clearance, SecretReader, warn_of_gone},
    model::LogSource,
    verdict::{Life, NewContainer},
};

/// How many logs are followed at once. Those of further containers are polled.
const MOST_FOLLOWED: usize = 32;
/// Leaves most of the connection to the verdict, even if a kubelet does not answer.
const MOST_REQUESTS: usize = 4;
const BETWEEN_READS: Duration = Duration::from_secs(2);
/// The lines that have come are shown after this much silence.
const LULL: Duration = Duration::from_millis(50);
/// A log that is not followed comes at once, so this much silence is a dead connection.
const STALLED: Duration = Duration::from_secs(5);
const ATTEMPTS_AT_THE_END: usize = 3;

/// What the run last saw of the container.
#[derive(Clone, Copy, PartialEq)]
pub struct Glimpse {
    pub instance: i32,
    pub life: Life,
    /// Whether the run wants what there is by now, and no more.
    pub is_last: bool,
}

/// The bounds that all followers share.
pub struct Lanes {
    followed: Semaphore,
    requests: Semaphore,
}

impl Default for Lanes {
    fn default() -> Self {
        Self { followed: Semaphore::new(MOST_FOLLOWED), requests: Semaphore::new(MOST_REQUESTS) }
    }
}

/// How one request for the log ended.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Whole,
    /// It was broken off, by a fault or because of a flood.
    Partial,
    /// The pod has gone, or its log may not be read or shown.
    Impossible,
}

pub struct Follower {
    cluster: Cluster,
    source: LogSource,
    transcript: Transcript,
    lanes: Arc<Lanes>,
    secrets: Arc<SecretReader>,
}

impl Follower {
    pub fn new(cluster: Cluster, container: &NewContainer, lanes: Arc<Lanes>, secrets: Arc<SecretReader>) -> Self {
        let LogSource { pod, container: name, .. } = &container.log;
        let title = if container.is_alone_in_pod { pod.clone() } else { format!("{pod}/{name}") };
        let transcript = Transcript::new(title, cluster.events().clone());
        Self { cluster, source: container.log.clone(), transcript, lanes, secrets }
    }

    /// Says whether all that could be read has been shown.
    pub async fn run(mut self, mut glimpses: watch::Receiver<Glimpse>) -> bool {
        // The instance whose log has been read to its end.
        let mut read_through = None;
        loop {
            let glimpse = *glimpses.borrow_and_update();
            let is_unread = read_through != Some(glimpse.instance);
            if glimpse.is_last {
                return !is_unread || self.read_the_rest(glimpse).await;
            }
            if is_unread && glimpse.life != Life::Waiting {
                let reading = tokio::select! {
                    reading = self.catch_up(glimpse) => reading,
                    () = until_last(glimpses.clone()) => continue,
                };
                match reading {
                    Reading::Impossible => return true,
                    Reading::Whole if glimpse.life == Life::Ended => read_through = Some(glimpse.instance),
                    Reading::Whole | Reading::Partial => {}
                }
            }
            tokio::select! {
                Ok(()) = glimpses.changed() => {}
                () = sleep(BETWEEN_READS) => {}
            }
        }
    }

    async fn read_the_rest(&mut self, glimpse: Glimpse) -> bool {
        for _ in 0..ATTEMPTS_AT_THE_END {
            if self.catch_up(glimpse).await != Reading::Partial {
                return true;
            }
        }
        false
    }

    async fn catch_up(&mut self, glimpse: Glimpse) -> Reading {
        match self.learn_secrets(glimpse.instance).await {
            Some(Clearance::Given) => {}
            Some(Clearance::SecretHasGone(secret)) if glimpse.life != Life::Waiting => {
                warn_of_gone(&self.cluster, &self.source, &secret);
                return Reading::Impossible;
            }
            Some(Clearance::SecretHasGone(_) | Clearance::PodHasGone) => return Reading::Impossible,
            None => return Reading::Partial,
        }
        // A pod's status lags, so the container may have been started again whatever that says.
        if self.read(LogSource { previous: true, ..self.source.clone() }, false).await == Reading::Partial {
            return Reading::Partial;
        }
        let lanes = self.lanes.clone();
        let may_write_more = glimpse.life == Life::Running && !glimpse.is_last;
        let lane = may_write_more.then(|| lanes.followed.try_acquire().ok()).flatten();
        self.read(self.source.clone(), lane.is_some()).await
    }

    async fn learn_secrets(&self, instance: i32) -> Option<Clearance> {
        let started = Instant::now();
        let _lane = self.lanes.requests.acquire().await;
        self.secrets.learn(&self.cluster, &LogSource { instance, ..self.source.clone() }, started).await
    }

    async fn read(&mut self, source: LogSource, follow: bool) -> Reading {
        let lanes = self.lanes.clone();
        let lane = lanes.requests.acquire().await;
        let opened = self.cluster.open_log(&source, self.transcript.resume(follow)).await;
        let _lane = (!follow).then_some(lane);
        let reading = match opened {
            Ok(log) => self.copy(log, follow).await.unwrap_or(Reading::Partial),
            Err(error) => self.after_refusal(&error),
        };
        self.transcript.show();
        reading
    }

    /// Nothing if the connection was cut.
    async fn copy(&mut self, mut log: LogStream, follow: bool) -> Option<Reading> {
        let patience = if follow { Duration::MAX } else { STALLED };
        loop {
            match timeout(LULL, log.ready()).await {
                Ok(ready) => ready.ok()?,
                Err(_lull) => self.transcript.show(),
            }
            let Some(piece) = timeout(patience, log.next()).await.ok()?.ok()? else { return Some(Reading::Whole) };
            if !self.transcript.take(piece) {
                return Some(Reading::Partial);
            }
            // The verdict shares this thread.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn after_refusal(&self, error: &Error) -> Reading {
        match error.code() {
            // The container has not started, has no previous log, or has been removed by the kubelet.
            Some(400) => Reading::Whole,
            Some(404) => Reading::Impossible,
            Some(403) => {
                self.cluster.events().warn("container logs are not shown, for lack of permission to get pods/log");
                Reading::Impossible
            }
            _ => Reading::Partial,
        }
    }
}

async fn until_last(mut glimpses: watch::Receiver<Glimpse>) {
    let _ = glimpses.wait_for(|glimpse| glimpse.is_last).await;
}
