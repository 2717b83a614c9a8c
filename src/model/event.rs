//! What there is to tell while a command runs.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{
    id::ObjectId,
    run_id::RunId,
    state::{Action, State},
};

pub enum Event {
    Applying {
        run: RunId,
        objects: usize,
        namespaces: Vec<String>,
        context: Option<String>,
        dry_run: bool,
    },
    /// Helm is about to do this, such as `upgrades release shop`.
    Releasing {
        run: RunId,
        deed: String,
        namespace: String,
        context: Option<String>,
    },
    /// One of several steps begins.
    Step {
        number: usize,
        of: usize,
        title: String,
    },
    Applied {
        id: ObjectId,
        action: Action,
        dry_run: bool,
    },
    /// A workload was restarted because of this ConfigMap or Secret.
    Restarted {
        id: ObjectId,
        config: ObjectId,
    },
    Deleted {
        id: ObjectId,
        dry_run: bool,
    },
    Waiting,
    /// The last lines of a container whose crash is being held.
    Logs {
        id: ObjectId,
        container: String,
        lines: Vec<String>,
    },
    /// What a container has just written. `source` is its pod's name, with its own if the pod has several.
    Output {
        source: String,
        lines: Vec<String>,
    },
    /// An object's state has changed, or it has a new problem.
    Changed {
        id: ObjectId,
        state: State,
        message: String,
        pending: usize,
        checked: usize,
    },
    /// What is awaited now. It comes at a steady interval.
    Awaiting {
        objects: Vec<Awaited>,
        /// What is wrong with the API server, if anything.
        trouble: Option<String>,
        left: Duration,
    },
    /// What Helm has printed for another program to read.
    Document {
        content: Value,
        is_yaml: bool,
    },
    Progress(String),
    /// Shown once, however often it is sent.
    Warning(String),
    /// A token that no output may show.
    Credential(String),
    /// An object as the cluster has it, less its status and most metadata. If it is a Secret, no output may show its values.
    Seen(Value),
}

pub struct Awaited {
    pub id: ObjectId,
    /// Ready and desired.
    pub replicas: Option<(usize, usize)>,
    pub message: String,
    /// Why its failure is not being acted on yet.
    pub hold: Option<String>,
    pub elapsed: Duration,
}

/// Where events go. Sending one never waits for a reader.
#[derive(Clone)]
pub struct Events(Arc<dyn Fn(Event) + Send + Sync>);

impl Events {
    pub fn to(listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(listener))
    }

    pub fn send(&self, event: Event) {
        (self.0)(event);
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.send(Event::Warning(warning.into()));
    }

    pub fn progress(&self, line: impl Into<String>) {
        self.send(Event::Progress(line.into()));
    }

    pub fn saw(&self, object: &Value) {
        // The rest of its metadata and its status are most of an object, and hold no name or value that matters here.
        let mut seen =
            json!({"metadata": {"name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"]}});
        for (key, value) in object.as_object().into_iter().flatten() {
            if !matches!(key.as_str(), "metadata" | "status") {
                seen[key] = value.clone();
            }
        }
        self.send(Event::Seen(seen));
    }
}
