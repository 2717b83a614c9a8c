//! What links need to know of a Flagger Canary.

use serde_json::Value;

use crate::model::{Analysis, ObjectId, text};

pub const CANARY: (&str, &str) = ("flagger.app/v1beta1", "Canary");

pub struct Canary {
    /// The kind and the name.
    pub target: (String, String),
    /// The names of its Services and routes.
    pub steers: Vec<String>,
    /// Absent until Flagger has set the Canary up.
    pub last: Option<Analysis>,
    /// The configuration whose changes start an analysis, as in `configmap/settings`.
    pub tracks: Vec<String>,
}

impl Canary {
    pub fn is_one(id: &ObjectId) -> bool {
        id.group() == "flagger.app" && id.kind == CANARY.1
    }

    pub fn read(canary: &Value) -> Self {
        let target = text(canary, "/spec/targetRef/name");
        let service = canary["spec"]["service"]["name"].as_str().unwrap_or(target);
        let mut steers = ["", "-primary", "-canary"].map(|suffix| format!("{service}{suffix}")).to_vec();
        steers.extend(canary["spec"]["ingressRef"]["name"].as_str().map(Into::into));
        let tracked = canary["status"]["trackedConfigs"].as_object().into_iter().flatten();
        let is_set_up = !matches!(text(canary, "/status/phase"), "" | "Initializing");
        let template = text(canary, "/status/lastAppliedSpec").into();
        Self {
            target: (text(canary, "/spec/targetRef/kind").into(), target.into()),
            steers,
            last: is_set_up.then(|| Analysis {
                template,
                has_new_config: false,
                was_running: !Analysis::is_over(canary),
            }),
            tracks: tracked.map(|(name, _)| name.clone()).collect(),
        }
    }
}
