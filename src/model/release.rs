//! Names one of Helm's releases.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReleaseId {
    pub name: String,
    pub namespace: String,
}

impl ReleaseId {
    pub const NAME_KEY: &str = "meta.helm.sh/release-name";
    const NAMESPACE_KEY: &str = "meta.helm.sh/release-namespace";

    /// The release that an object's annotations name.
    pub fn of(object: &Value) -> Option<Self> {
        let annotation = |key| object["metadata"]["annotations"][key].as_str().map(String::from);
        Some(Self { name: annotation(Self::NAME_KEY)?, namespace: annotation(Self::NAMESPACE_KEY)? })
    }

    /// Adds what Helm adds as it applies an object.
    pub fn sign(&self, manifest: &mut Value) {
        let metadata = &mut manifest["metadata"];
        metadata["annotations"][Self::NAME_KEY] = self.name.clone().into();
        metadata["annotations"][Self::NAMESPACE_KEY] = self.namespace.clone().into();
        metadata["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
    }

    pub fn command_to_roll_back(&self, revision: u64) -> String {
        format!("rollcheck helm rollback {} {revision} -n {}", self.name, self.namespace)
    }
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "release {}", self.name)
    }
}
