//! What a rule can ask to have looked up, once, when the watched objects do not settle a case.

use http::StatusCode;
use serde_json::Value;

use crate::model::{HttpTarget, Kind, LogSource, ObjectId, group_of, text};

type Namespace = Option<String>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// The HorizontalPodAutoscalers.
    Autoscalers(Namespace),
    /// The events about the object with this UID.
    Events(Namespace, String),
    /// The definition of a custom kind, and some of its objects.
    Kind { api_version: String, kind: String },
    /// Whether this instance of a container runs, by its node's own word.
    IsRunning(LogSource),
    /// The metadata of the objects of a custom kind, for the sake of the one with this UID.
    Owners { api_version: String, kind: String, namespace: Namespace, uid: String },
    /// The Services of a namespace.
    Services(String),
    /// A ConfigMap or a Secret.
    Config(ObjectId),
    /// What a Service answers. Each attempt is another question.
    Http { service: ObjectId, target: HttpTarget, attempt: u32 },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Objects(Vec<Value>),
    Running,
    Stopped,
    /// The node did not answer.
    Silence,
    /// With the start of the body.
    Http {
        status: StatusCode,
        body: String,
    },
    /// Says why a Service gave no answer.
    NoHttp(String),
    /// It cannot be found out here, as for lack of a permission.
    Unavailable,
}

impl Question {
    /// What a dump holds about it.
    pub(super) fn answer_from(&self, objects: &[Value]) -> Answer {
        let is_asked_for = |object: &&Value| match self {
            Self::Autoscalers(namespace) => {
                object["kind"] == Kind::HorizontalPodAutoscaler.name() && ObjectId::of(object).namespace == *namespace
            }
            Self::Events(_, uid) => text(object, "/involvedObject/uid") == uid,
            Self::Kind { api_version, kind } => {
                let defines_it =
                    text(object, "/spec/group") == group_of(api_version) && text(object, "/spec/names/kind") == kind;
                let is_one = text(object, "/apiVersion") == api_version && text(object, "/kind") == kind;
                defines_it || is_one
            }
            Self::Owners { kind, .. } => object["kind"] == *kind,
            Self::Services(namespace) => {
                let id = ObjectId::of(object);
                id.is(Kind::Service) && id.namespace.as_ref() == Some(namespace)
            }
            Self::Config(id) => ObjectId::of(object) == *id,
            Self::IsRunning(_) | Self::Http { .. } => false,
        };
        Answer::Objects(objects.iter().filter(is_asked_for).cloned().collect())
    }
}
