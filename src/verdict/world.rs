//! The objects that surround a run's own: their workloads, ReplicaSets, revisions, pods, nodes and events.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use k8s_openapi::{
    Metadata,
    api::{
        apps::v1::{ControllerRevision, ReplicaSet},
        core::v1::{Event as ApiEvent, Node as ApiNode, Pod, Volume},
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde_json::from_str;

use super::{
    meta::{controller, created},
    owners::{Owners, Workload},
    peers::Peers,
    questions::{Answer, Question},
    sight::Sight,
};
use crate::model::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Related {
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    ControllerRevision,
    Pod,
    Node,
    Event,
}

impl Related {
    pub fn of_kind(kind: Kind) -> Option<Self> {
        match kind {
            Kind::Deployment => Some(Self::Deployment),
            Kind::StatefulSet => Some(Self::StatefulSet),
            Kind::DaemonSet => Some(Self::DaemonSet),
            Kind::ReplicaSet => Some(Self::ReplicaSet),
            Kind::ControllerRevision => Some(Self::ControllerRevision),
            Kind::Pod => Some(Self::Pod),
            Kind::Node => Some(Self::Node),
            Kind::Event => Some(Self::Event),
            _ => None,
        }
    }
}

/// What the rules read of a Kubernetes Event.
#[derive(Clone, Debug)]
pub struct KubeEvent {
    pub reason: String,
    pub message: String,
    pub warning: bool,
    /// The container that it is about, if any.
    pub container: Option<String>,
    /// When it last happened.
    pub at: Timestamp,
    pub count: i32,
}

/// What the rules read of a Node.
pub struct NodeState {
    uid: String,
    pub created: Timestamp,
    /// Since when it has not been ready.
    pub down_since: Option<Timestamp>,
    /// Whether that is for lack of a network plugin.
    pub lacks_network: bool,
}

/// Objects filed under the UID of their controller or, for events, of their subject.
type ByParent<T> = HashMap<String, BTreeMap<String, Box<T>>>;

struct Link {
    parent: String,
    version: Option<u64>,
}

impl Link {
    /// Also drops the object's `managedFields`, which are most of it.
    fn new(meta: &mut ObjectMeta, parent: Option<String>) -> Option<Self> {
        meta.managed_fields = None;
        Some(Self {
            parent: parent?,
            version: meta.resource_version.as_deref().and_then(|version| version.parse().ok()),
        })
    }
}

#[derive(Default)]
pub struct World {
    /// Only those that a custom resource owns.
    workloads: ByParent<Workload>,
    replica_sets: ByParent<ReplicaSet>,
    revisions: ByParent<ControllerRevision>,
    pods: ByParent<Pod>,
    events: ByParent<KubeEvent>,
    links: HashMap<String, Link>,
    /// The most telling event about each claim, by namespace and name, which is how pods refer to it.
    claim_events: HashMap<(String, String), KubeEvent>,
    nodes: HashMap<String, NodeState>,
    pub answers: HashMap<Question, (Answer, Timestamp)>,
    pub owners: Owners,
    pub peers: Peers,
    pub sight: Sight,
    /// Set when nodes cannot be read.
    pub without_nodes: bool,
    /// Set when ControllerRevisions cannot be read.
    pub without_revisions: bool,
    /// Set when events cannot be read.
    pub without_events: bool,
    /// The kinds that cannot be searched for what custom resources own.
    pub unsearched: HashSet<Related>,
    /// Set once a pod that nothing owns may matter, as a dependency.
    pub keeps_bare_pods: bool,
    /// Set for a dump: nothing more will arrive, and pods may have been left out.
    pub frozen: bool,
}

impl World {
    /// Stores an object, and returns its UID if it was of use.
    pub fn put(&mut self, kind: Related, json: &str) -> serde_json::Result<Option<String>> {
        Ok(match kind {
            Related::Deployment => self.put_workload(Workload::Deployment(from_str(json)?)),
            Related::StatefulSet => self.put_workload(Workload::StatefulSet(from_str(json)?)),
            Related::DaemonSet => self.put_workload(Workload::DaemonSet(from_str(json)?)),
            Related::ReplicaSet => self.put_child(from_str(json)?, None, |world| &mut world.replica_sets),
            Related::ControllerRevision => self.put_child(from_str(json)?, None, |world| &mut world.revisions),
            Related::Pod => {
                let no_owner = self.keeps_bare_pods.then(String::new);
                self.put_child(slim(from_str(json)?), no_owner, |world| &mut world.pods)
            }
            Related::Node => self.put_node(from_str(json)?),
            Related::Event => self.put_event(from_str(json)?),
        })
    }

    fn put_workload(&mut self, mut workload: Workload) -> Option<String> {
        let parent = self.owners.note_owned(workload.meta());
        let link = Link::new(workload.meta_mut(), parent);
        self.file(workload.meta().uid.clone()?, link, workload, |world| &mut world.workloads)
    }

    /// `no_owner` is where to file it if it has none.
    fn put_child<T: Metadata<Ty = ObjectMeta>>(
        &mut self,
        mut child: T,
        no_owner: Option<String>,
        shelf: fn(&mut Self) -> &mut ByParent<T>,
    ) -> Option<String> {
        let meta = child.metadata_mut();
        let parent = self.owners.note_owned(meta).or(controller(meta).map(|owner| owner.uid.clone())).or(no_owner);
        let link = Link::new(meta, parent);
        self.file(child.metadata().uid.clone()?, link, child, shelf)
    }

    /// Without a link, the object is only forgotten.
    fn file<T>(
        &mut self,
        uid: String,
        link: Option<Link>,
        child: T,
        shelf: fn(&mut Self) -> &mut ByParent<T>,
    ) -> Option<String> {
        // Selectors can overlap, so a second watch may deliver an older version.
        let version = link.as_ref().and_then(|link| link.version);
        if self.links.get(&uid).is_some_and(|known| version.is_some() && known.version > version) {
            return Some(uid);
        }
        self.remove(&uid);
        let link = link?;
        shelf(self).entry(link.parent.clone()).or_default().insert(uid.clone(), Box::new(child));
        self.links.insert(uid.clone(), link);
        Some(uid)
    }

    fn put_node(&mut self, node: ApiNode) -> Option<String> {
        let (uid, created) = (node.metadata.uid.clone()?, created(&node.metadata));
        let conditions = node.status.and_then(|status| status.conditions).unwrap_or_default();
        let ready = conditions.into_iter().find(|condition| condition.type_ == "Ready").unwrap_or_default();
        let down_since = (ready.status != "True").then(|| ready.last_transition_time.map_or(created, |time| time.0));
        let lacks_network = ready.message.is_some_and(|message| message.to_lowercase().contains("network"));
        self.nodes.insert(node.metadata.name?, NodeState { uid: uid.clone(), created, down_since, lacks_network });
        Some(uid)
    }

    fn put_event(&mut self, event: ApiEvent) -> Option<String> {
        let count = event.series.as_ref().and_then(|series| series.count).or(event.count).unwrap_or(1);
        let is_about_claim = event.involved_object.kind.as_deref() == Some(Kind::PersistentVolumeClaim.name());
        let claim = event.involved_object.namespace.zip(event.involved_object.name).filter(|_| is_about_claim);
        let (uid, parent) = (event.metadata.uid.or(event.metadata.name)?, event.involved_object.uid?);
        let times = [
            event.series.and_then(|series| series.last_observed_time).map(|time| time.0),
            event.last_timestamp.map(|time| time.0),
            event.event_time.map(|time| time.0),
            event.metadata.creation_timestamp.map(|time| time.0),
        ];
        let path = event.involved_object.field_path.unwrap_or_default();
        let event = KubeEvent {
            reason: event.reason?,
            message: event.message.unwrap_or_default(),
            warning: event.type_.as_deref() == Some("Warning"),
            container: path.split(['{', '}']).nth(1).map(Into::into),
            at: times.into_iter().flatten().next()?,
            count,
        };
        if let Some(claim) = claim
            && self.claim_events.get(&claim).is_none_or(|known| (known.warning, known.at) <= (event.warning, event.at))
        {
            self.claim_events.insert(claim, event.clone());
        }
        self.events.entry(parent.clone()).or_default().insert(uid.clone(), Box::new(event));
        self.links.insert(uid.clone(), Link { parent, version: None });
        Some(uid)
    }

    pub fn remove(&mut self, uid: &str) {
        fn take<T>(shelf: &mut ByParent<T>, parent: &str, uid: &str) {
            shelf.get_mut(parent).map(|children| children.remove(uid));
        }
        if let Some(Link { parent, .. }) = self.links.remove(uid) {
            take(&mut self.workloads, &parent, uid);
            take(&mut self.replica_sets, &parent, uid);
            take(&mut self.revisions, &parent, uid);
            take(&mut self.pods, &parent, uid);
            take(&mut self.events, &parent, uid);
        }
    }

    pub fn remove_node(&mut self, uid: &str) {
        self.nodes.retain(|_, node| node.uid != uid);
    }

    /// The object's parent, that one's parent, and so on. From an event up to a Deployment's owner is four steps.
    pub fn ancestors<'a>(&'a self, uid: &'a str) -> impl Iterator<Item = &'a str> {
        let parents = std::iter::successors(Some(uid), |uid| self.links.get(*uid).map(|link| link.parent.as_str()));
        parents.skip(1).take(4).flat_map(|parent| self.owners.chain(parent))
    }

    pub fn workloads_of(&self, owner: &ObjectMeta) -> impl Iterator<Item = &Workload> + use<'_> {
        children(&self.workloads, owner)
    }

    pub fn replica_sets_of(&self, owner: &ObjectMeta) -> impl Iterator<Item = &ReplicaSet> + use<'_> {
        children(&self.replica_sets, owner)
    }

    pub fn revisions_of(&self, owner: &ObjectMeta) -> impl Iterator<Item = &ControllerRevision> + use<'_> {
        children(&self.revisions, owner)
    }

    pub fn pods_of(&self, owner: &ObjectMeta) -> impl Iterator<Item = &Pod> + use<'_> {
        children(&self.pods, owner)
    }

    pub fn all_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().flat_map(BTreeMap::values).map(Box::as_ref)
    }

    pub fn node(&self, name: &str) -> Option<&NodeState> {
        self.nodes.get(name)
    }

    pub fn claim_event(&self, namespace: &str, claim: &str) -> Option<&KubeEvent> {
        self.claim_events.get(&(namespace.into(), claim.into()))
    }

    pub fn events_about(&self, subject: &ObjectMeta) -> impl Iterator<Item = &KubeEvent> + use<'_> {
        children(&self.events, subject)
    }

    /// The latest event about an object that passes the test.
    pub fn last_event(&self, about: &ObjectMeta, test: impl Fn(&KubeEvent) -> bool) -> Option<&KubeEvent> {
        self.events_about(about).filter(|event| test(event)).max_by_key(|event| event.at)
    }
}

fn children<'a, T>(shelf: &'a ByParent<T>, parent: &ObjectMeta) -> impl Iterator<Item = &'a T> + use<'a, T> {
    parent.uid.as_ref().and_then(|uid| shelf.get(uid)).into_iter().flat_map(BTreeMap::values).map(Box::as_ref)
}

/// Drops the bulk of a pod, which no rule reads.
fn slim(mut pod: Pod) -> Pod {
    pod.metadata.annotations = None;
    if let Some(spec) = &mut pod.spec {
        spec.tolerations = None;
        // Only a pod that has no node yet can be waiting for a claim.
        let is_claim = |volume: &Volume| volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some();
        let volumes = spec.volumes.take().filter(|_| spec.node_name.is_none()).unwrap_or_default();
        spec.volumes = Some(volumes.iter().filter(|volume| is_claim(volume)).cloned().collect());
        spec.containers.shrink_to_fit();
        for container in spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten()) {
            (container.env, container.args, container.command, container.volume_mounts) = (None, None, None, None);
        }
    }
    pod
}
