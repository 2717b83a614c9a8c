//! Fields as short hashes, and who changed one.

use ring::digest::{SHA256, digest};
use serde_json::Value;

use crate::model::{fields, json::text};

/// One field: four bytes of its path's hash, then four of its value's.
pub type Mark = [u8; 8];

pub fn path_of(&[a, b, c, d, ..]: &Mark) -> [u8; 4] {
    [a, b, c, d]
}

pub fn hash(bytes: &[u8]) -> [u8; 4] {
    let whole = digest(&SHA256, bytes);
    std::array::from_fn(|index| whole.as_ref()[index])
}

pub struct Leaf {
    /// Such as `spec.containers[app].image`.
    pub path: String,
    pub mark: Mark,
}

impl Leaf {
    pub fn new(path: String, value: &str, salt: &str) -> Self {
        let mut mark = [0; 8];
        mark[..4].copy_from_slice(&hash([salt, &path].concat().as_bytes()));
        mark[4..].copy_from_slice(&hash([salt, value].concat().as_bytes()));
        Self { path, mark }
    }

    pub fn is_owned_by(&self, entry: &Value, live: &Value, root: &[&str]) -> bool {
        let mut owns = false;
        fields::walk(&entry["fieldsV1"], live, &mut |path, value| {
            owns |= value.is_some() && path.strip_prefix(root).is_some_and(|steps| self.is_under(steps));
        });
        owns
    }

    /// Whether this leaf is, or is part of, the field at a `managedFields` path.
    fn is_under(&self, steps: &[&str]) -> bool {
        let mut path = String::new();
        for step in steps {
            match step.split_once(':') {
                Some(("f", name)) => path = join(&path, name),
                Some(("k", key)) => {
                    let key = serde_json::from_str(key).ok().and_then(|key| list_key(&key));
                    path = format!("{path}[{}]", key.unwrap_or_default());
                }
                _ => {}
            }
        }
        !path.is_empty()
            && self.path.strip_prefix(&path).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }
}

pub fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}

pub fn list_key(item: &Value) -> Option<String> {
    let key = ["mountPath", "devicePath", "containerPort", "name", "ip"].iter().find_map(|name| item.get(name))?;
    Some(key.as_str().map_or_else(|| key.to_string(), Into::into))
}

/// What someone did to a field that must stay.
pub struct Edit {
    /// Absent if the field was removed, since only its hash is left.
    pub field: Option<String>,
    /// The field manager that did it, if that can be told.
    pub manager: Option<String>,
}

impl Edit {
    /// One for each changed leaf or, if there is none, for a removal. `root` leads to where the leaves' paths begin.
    pub(super) fn of<'a>(changed: impl Iterator<Item = &'a Leaf>, live: &Value, root: &[&str]) -> Vec<Self> {
        let writers = || fields::entries(live).iter().filter(|entry| fields::is_direct(entry));
        let newest = |entries: &mut dyn Iterator<Item = &Value>| {
            let entry = entries.max_by_key(|entry| (text(entry, "/time"), !fields::is_ours(entry)))?;
            Some(text(entry, "/manager").to_owned())
        };
        // A removal leaves no owner, so it is put down to the last other writer of such fields.
        let last_other = newest(&mut writers().filter(|entry| !fields::is_ours(entry) && writes_under(entry, root)));
        let change = |leaf: &Leaf| {
            let owner = newest(&mut writers().filter(|entry| leaf.is_owned_by(entry, live, root)));
            Self { field: Some(leaf.path.clone()), manager: owner.or(last_other.clone()) }
        };
        let changes: Vec<_> = changed.map(change).collect();
        if changes.is_empty() { vec![Self { field: None, manager: last_other }] } else { changes }
    }
}

fn writes_under(entry: &Value, root: &[&str]) -> bool {
    let mut writes = false;
    fields::walk(&entry["fieldsV1"], &Value::Null, &mut |path, _| {
        writes |= path.starts_with(root) && !matches!(path, ["f:metadata" | "f:status", ..] | ["f:spec", "f:replicas"]);
    });
    writes
}

/// Marks as one base64 string.
pub mod packed {
    use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD as BASE64};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use super::Mark;

    pub fn serialize<S: Serializer>(marks: &[Mark], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64.encode(marks.as_flattened()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Mark>, D::Error> {
        let bytes = BASE64.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(bytes.as_chunks().0.to_vec())
    }
}
