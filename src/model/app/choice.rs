//! The Skaffold modules and profiles that a deploy was made with.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub modules: BTreeSet<String>,
    /// Those that are active, however that came about.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub profiles: BTreeSet<String>,
}

/// Such as `the modules api and the profiles dev, eu`.
impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |names: &BTreeSet<String>| Vec::from_iter(names.iter().cloned()).join(", ");
        match (&*list(&self.modules), &*list(&self.profiles)) {
            ("", "") => f.write_str("no choice of Skaffold modules or profiles"),
            (modules, "") => write!(f, "the modules {modules}"),
            ("", profiles) => write!(f, "the profiles {profiles}"),
            (modules, profiles) => write!(f, "the modules {modules} and the profiles {profiles}"),
        }
    }
}
