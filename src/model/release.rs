//! Names one of Helm's releases.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

const NAME: &str = "meta.helm.sh/release-name";
const NAMESPACE: &str = "meta.helm.sh/release-namespace";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReleaseId {
    pub name: String,
    pub namespace: String,
}

impl ReleaseId {
    /// The release that an object's annotations name.
    pub fn of(object: &Value) -> Option<Self> {
        let annotation = |key| object["metadata"]["annotations"][key].as_str().map(String::from);
        Some(Self { name: annotation(NAME)?, namespace: annotation(NAMESPACE)? })
    }

    /// Adds what Helm adds as it applies an object.
    pub fn sign(&self, manifest: &mut Value) {
        let metadata = &mut manifest["metadata"];
        metadata["annotations"][NAME] = self.name.clone().into();
        metadata["annotations"][NAMESPACE] = self.namespace.clone().into();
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
