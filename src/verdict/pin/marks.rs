//! Fields as short hashes, and who changed one.

use ring::digest::{SHA256, digest};
use serde_json::Value;

use crate::{fields, object::text};

/// One field: four bytes of its path's hash, then four of its value's.
pub type Mark = [u8; 8];

pub fn path_of(&[a, b, c, d, ..]: &Mark) -> [u8; 4] {
    [a, b, c, d]
}

pub struct Leaf {
    /// Such as `spec.containers[app].image`.
    pub path: String,
    pub mark: Mark,
}

impl Leaf {
    pub fn new(path: String, value: &str, salt: &str) -> Self {
        let hash = |text: &str| digest(&SHA256, [salt, text].concat().as_bytes());
        let mut mark = [0; 8];
        mark[..4].copy_from_slice(&hash(&path).as_ref()[..4]);
        mark[4..].copy_from_slice(&hash(value).as_ref()[..4]);
        Self { path, mark }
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
pub struct Change {
    /// Absent if the field was removed, since only its hash is left.
    pub field: Option<String>,
    /// The field manager that did it, if that can be told.
    pub manager: Option<String>,
}

impl Change {
    /// `depth` is how many steps lead from the object to where the leaves' paths begin.
    pub(super) fn of(changed: Option<&Leaf>, live: &Value, depth: usize) -> Self {
        let owns_it = |entry: &&Value| {
            let mut owns = false;
            fields::walk(&entry["fieldsV1"], live, &mut |path, value| {
                owns |= value.is_some() && changed.is_some_and(|leaf| leaf.is_under(path.get(depth..).unwrap_or(&[])));
            });
            owns
        };
        let writers = || fields::entries(live).iter().filter(|entry| entry["subresource"].is_null());
        let age = |entry: &&Value| (text(entry, "/time").to_owned(), !fields::is_ours(entry));
        // A removal leaves no owner, so it is put down to the last other writer.
        let writes_content =
            |entry: &Value| ["f:spec", "f:data"].iter().any(|root| entry["fieldsV1"].get(root).is_some());
        let others = || writers().filter(|entry| !fields::is_ours(entry) && writes_content(entry));
        let culprit = writers().filter(owns_it).max_by_key(age).or_else(|| others().max_by_key(age));
        Self {
            field: changed.map(|leaf| leaf.path.clone()),
            manager: culprit.map(|entry| text(entry, "/manager").into()),
        }
    }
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
