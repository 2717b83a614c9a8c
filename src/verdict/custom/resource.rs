//! A custom resource as the rules see it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    model::text,
    verdict::condition::{conditions, generation},
};

pub struct CustomResource {
    pub object: Value,
    /// Only its UID and its age.
    pub meta: ObjectMeta,
    /// Whether `status.observedGeneration` counts this object's generations.
    has_own_generation: bool,
}

impl CustomResource {
    pub fn new(object: Value, has_own_generation: bool) -> Self {
        let uid = Some(text(&object, "/metadata/uid").into());
        let creation_timestamp = Deserialize::deserialize(&object["metadata"]["creationTimestamp"]).ok();
        let meta = ObjectMeta { uid, creation_timestamp, ..ObjectMeta::default() };
        Self { object, meta, has_own_generation }
    }

    pub fn observed_generation(&self) -> Option<i64> {
        generation(&self.object["status"]["observedGeneration"]).filter(|_| self.has_own_generation)
    }

    pub fn status_is_dated(&self) -> bool {
        let in_conditions =
            conditions(&self.object["status"]).any(|condition| condition.0.get("observedGeneration").is_some());
        self.observed_generation().is_some() || in_conditions
    }

    pub fn status_is_empty(&self) -> bool {
        self.object["status"].as_object().is_none_or(|status| status.is_empty())
    }
}
