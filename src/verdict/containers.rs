//! Lists the containers that a run has started, so that their logs can be shown.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

use super::{
    kinds::Subject,
    meta::{created, name},
    pods,
    run::Run,
    tracker::Tracker,
};
use crate::model::{Kind, LogSource, ObjectId, uses};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Waiting,
    Running,
    /// It may be started again.
    Ended,
}

pub struct NewContainer<'a> {
    /// The object of the run that its pod belongs to.
    pub owner: &'a Tracker,
    pub pod_uid: &'a str,
    pub log: LogSource,
    pub life: Life,
    pub is_alone_in_pod: bool,
}

impl Run {
    /// Those of the objects that pass the test.
    pub fn new_containers(&self, is_wanted: impl Fn(&Tracker) -> bool) -> Vec<NewContainer<'_>> {
        let bare = self.trackers.iter().filter_map(|tracker| match tracker.subject() {
            Some(Subject::Pod(pod)) => Some((tracker, &**pod)),
            _ => None,
        });
        let owned = self.world.all_pods().filter_map(|pod| Some((self.owner_of(pod.metadata.uid.as_ref()?)?, pod)));
        let new = bare.chain(owned).filter(|(owner, pod)| is_wanted(owner) && self.is_new(owner, pod));
        new.flat_map(|(owner, pod)| containers_of(owner, pod)).collect()
    }

    /// Without a run, a pod is new if it has yet to become ready, or was created during the wait.
    fn is_new(&self, owner: &Tracker, pod: &Pod) -> bool {
        match &owner.applied {
            Some(applied) if owner.id.is(Kind::Job) || owner.id.is(Kind::Pod) => applied.changed,
            Some(applied) => created(&pod.metadata) >= applied.at,
            None => Some(created(&pod.metadata)) >= self.started || pods::is_active(pod) && !pods::is_ready(pod),
        }
    }
}

impl Tracker {
    pub fn is_hook(&self) -> bool {
        self.applied.as_ref().is_some_and(|applied| applied.hook)
    }

    /// The Secrets whose values its pods could log.
    pub fn secrets(&self) -> Vec<ObjectId> {
        let (pod, _) =
            self.subject().and_then(Subject::description).unwrap_or((Default::default(), &serde_json::Value::Null));
        let secrets = uses::of_pod(&pod).into_iter().filter(|used| used.kind == Kind::Secret);
        let id =
            |name| ObjectId { api_version: "v1".into(), kind: Kind::Secret.name().into(), name, ..self.id.clone() };
        let mut ids: Vec<_> = secrets.map(|used| id(used.name)).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }
}

fn containers_of<'a>(owner: &'a Tracker, pod: &'a Pod) -> Vec<NewContainer<'a>> {
    let specs = pod.spec.iter().flat_map(|spec| spec.init_containers.iter().flatten().chain(&spec.containers));
    let statuses = || {
        let of_pod = pod.status.iter();
        of_pod.flat_map(|status| status.init_container_statuses.iter().chain(&status.container_statuses).flatten())
    };
    let is_alone_in_pod = specs.clone().count() == 1;
    let container = |container: &String| {
        let status = statuses().find(|status| status.name == *container);
        let log = LogSource {
            namespace: pod.metadata.namespace.clone().unwrap_or_default(),
            pod: name(&pod.metadata).into(),
            container: container.clone(),
            instance: status.map_or(0, |status| status.restart_count),
            previous: false,
        };
        let pod_uid = pod.metadata.uid.as_deref().unwrap_or_default();
        NewContainer { owner, pod_uid, log, life: status.map_or(Life::Waiting, life_of), is_alone_in_pod }
    };
    specs.map(|spec| container(&spec.name)).collect()
}

fn life_of(status: &ContainerStatus) -> Life {
    if status.state.as_ref().is_some_and(|state| state.running.is_some()) {
        Life::Running
    } else if status.state.iter().chain(&status.last_state).any(|state| state.terminated.is_some()) {
        Life::Ended
    } else {
        Life::Waiting
    }
}
