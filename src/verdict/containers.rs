//! Lists the containers that a run has started, so that their logs can be shown.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

use super::{
    meta::{created, name, namespace},
    pods,
    run::Run,
    subject::Subject,
    tracker::Tracker,
};
use crate::model::{JobOutcome, Kind, LogSource};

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
    pub log: LogSource,
    pub life: Life,
    pub is_alone_in_pod: bool,
}

impl Run {
    /// Those of the trackers with these indexes.
    pub fn new_containers(&self, wanted: &BTreeSet<usize>) -> Vec<NewContainer<'_>> {
        let bare = wanted.iter().filter_map(|&index| match self.trackers[index].subject() {
            Some(Subject::Pod(pod)) => Some((index, &**pod)),
            _ => None,
        });
        let owned = self.world.all_pods().filter_map(|pod| Some((self.owner_of(pod.metadata.uid.as_ref()?)?, pod)));
        let pods = bare
            .chain(owned)
            .filter(|(index, _)| wanted.contains(index))
            .map(|(index, pod)| (&self.trackers[index], pod));
        pods.filter(|(owner, pod)| self.is_new(owner, pod)).flat_map(|(owner, pod)| containers_of(owner, pod)).collect()
    }

    /// Without a run, a pod is new if it has yet to become ready, or was created during the wait.
    fn is_new(&self, owner: &Tracker, pod: &Pod) -> bool {
        match &owner.applied {
            // Whoever recorded that has had its log, and later steps may have changed the Secrets that are in it.
            Some(applied) if applied.outcome == Some(JobOutcome::Succeeded) => false,
            Some(applied) if owner.id.is(Kind::Job) || owner.id.is(Kind::Pod) => applied.changed,
            Some(applied) => created(&pod.metadata) >= applied.at,
            None => Some(created(&pod.metadata)) >= self.started || pods::is_active(pod) && !pods::is_ready(pod),
        }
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
            namespace: namespace(&pod.metadata).into(),
            pod: name(&pod.metadata).into(),
            pod_uid: pod.metadata.uid.clone().unwrap_or_default(),
            container: container.clone(),
            instance: status.map_or(0, |status| status.restart_count),
            previous: false,
        };
        NewContainer { owner, log, life: status.map_or(Life::Waiting, life_of), is_alone_in_pod }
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
