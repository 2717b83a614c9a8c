//! Shows the logs of hooks, and under `--tail` of all new pods, as they are written.

mod follower;
mod transcript;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, timeout_at},
};

use super::secrets::SecretReader;
use crate::{
    cluster::Cluster,
    model::ObjectId,
    verdict::{NewContainer, Run, Tracker},
};
use follower::{Follower, Glimpse, Lanes};

/// Whose logs are shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    Nobodys,
    Hooks,
    All,
}

struct Stream {
    owner: ObjectId,
    is_of_hook: bool,
    glimpse: watch::Sender<Glimpse>,
    /// Says whether it has shown all that there was to read.
    task: JoinHandle<bool>,
}

/// A pod's UID, and a container's name.
type Key = (String, String);

#[derive(Default)]
pub struct Streams {
    open: HashMap<Key, Stream>,
    finished: HashSet<Key>,
    /// The objects of which a log could not be read to its end.
    cut_short: HashSet<ObjectId>,
    /// Hooks have their own, so that the pods of `--tail` cannot keep theirs waiting.
    lanes_of_hooks: Arc<Lanes>,
    lanes_of_others: Arc<Lanes>,
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Streams {
    /// Tells each container's follower how that is doing, and starts those that are missing.
    pub fn follow(
        &mut self,
        cluster: &Cluster,
        run: &Run,
        judged: &BTreeSet<usize>,
        shown: Shown,
        secrets: &Arc<SecretReader>,
    ) {
        let is_wanted = |tracker: &Tracker| shown == Shown::All || shown == Shown::Hooks && tracker.is_hook();
        let wanted: BTreeSet<_> = judged.iter().copied().filter(|&index| is_wanted(&run.trackers()[index])).collect();
        if wanted.is_empty() {
            return;
        }
        for container in run.new_containers(&wanted) {
            let key = (container.log.pod_uid.clone(), container.log.container.clone());
            let glimpse = Glimpse { instance: container.log.instance, life: container.life, is_last: false };
            if let Some(stream) = self.open.get(&key) {
                stream.glimpse.send_if_modified(|known| std::mem::replace(known, glimpse) != glimpse);
            } else if !self.finished.contains(&key) {
                let stream = self.start(cluster, container, glimpse, secrets.clone());
                self.open.insert(key, stream);
            }
        }
    }

    fn start(&self, cluster: &Cluster, container: NewContainer, first: Glimpse, secrets: Arc<SecretReader>) -> Stream {
        let (owner, is_of_hook) = (container.owner.id.clone(), container.owner.is_hook());
        let lanes = if is_of_hook { &self.lanes_of_hooks } else { &self.lanes_of_others };
        let follower = Follower::new(cluster.clone(), &container, lanes.clone(), secrets);
        let (glimpse, glimpses) = watch::channel(first);
        Stream { owner, is_of_hook, glimpse, task: tokio::spawn(follower.run(glimpses)) }
    }

    pub async fn finish_hooks(&mut self, until: Instant) {
        self.finish(|stream| stream.is_of_hook, until).await;
    }

    pub async fn finish_all(&mut self, until: Instant) {
        self.finish(|_| true, until).await;
    }

    /// Shows what these containers have written so far, and no more.
    async fn finish(&mut self, is_due: impl Fn(&Stream) -> bool, until: Instant) {
        let due: Vec<_> = self.open.iter().filter(|(_, stream)| is_due(stream)).map(|(key, _)| key.clone()).collect();
        for key in &due {
            self.open[key].glimpse.send_modify(|glimpse| glimpse.is_last = true);
        }
        for key in due {
            // It stays among the open ones meanwhile, since a signal may cancel this wait.
            let Some(stream) = self.open.get_mut(&key) else { continue };
            if !matches!(timeout_at(until, &mut stream.task).await, Ok(Ok(true))) {
                self.cut_short.insert(stream.owner.clone());
            }
            self.open.remove(&key);
            self.finished.insert(key);
        }
    }

    /// Whether some of the object's logs may not have been shown, so that deleting it would lose them.
    pub fn has_unread(&self, id: &ObjectId) -> bool {
        self.cut_short.contains(id) || self.open.values().any(|stream| stream.owner == *id)
    }
}
