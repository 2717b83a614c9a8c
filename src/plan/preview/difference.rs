//! Finds the fields in which two states of an object differ.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
};

use serde::Serialize;
use serde_json::Value;

/// What the items of a list may be known by. The first that tells all of them apart counts.
const ITEM_KEYS: [&str; 8] = ["mountPath", "name", "containerPort", "port", "host", "path", "ip", "key"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathStep {
    Member(String),
    /// An item of a list, by its name or the like.
    Item(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldPath(pub Vec<PathStep>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum How {
    Added,
    Changed,
    Removed,
    /// The items of a list change places. Before and after hold their names.
    Reordered,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// The map or list that holds the field.
    pub parent: FieldPath,
    pub field: PathStep,
    pub how: How,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl PathStep {
    /// Empty for an item.
    pub fn name(&self) -> &str {
        match self {
            Self::Member(name) => name,
            Self::Item(_) => "",
        }
    }
}

impl FieldPath {
    /// The name of the field, or of the list that the item is in.
    pub fn last_name(&self) -> &str {
        self.0.iter().map(PathStep::name).rfind(|name| !name.is_empty()).unwrap_or_default()
    }

    pub fn find_in<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(object, |value, step| match step {
            PathStep::Member(name) => value.get(name),
            PathStep::Item(wanted) => {
                let mut items = ITEM_KEYS.iter().filter_map(|key| by_key(value.as_array()?, key)).flatten();
                items.find(|(name, _)| name == wanted).map(|(_, item)| item)
            }
        })
    }

    pub fn join(&self, step: &PathStep) -> Self {
        Self(self.0.iter().chain([step]).cloned().collect())
    }
}

/// Such as `spec.template.spec.containers[app].image` or `data["app.conf"]`.
impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_a_word = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        for (position, step) in self.0.iter().enumerate() {
            match step {
                PathStep::Member(name) if !is_a_word(name) => write!(f, "[{}]", Value::from(&**name))?,
                PathStep::Member(name) if position == 0 => f.write_str(name)?,
                PathStep::Member(name) => write!(f, ".{name}")?,
                PathStep::Item(key) => write!(f, "[{key}]")?,
            }
        }
        Ok(())
    }
}

pub fn between(before: &Value, after: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    compare_maps(&FieldPath::default(), before, after, &mut found);
    found
}

fn compare_maps(path: &FieldPath, before: &Value, after: &Value, found: &mut Vec<Difference>) {
    let names: BTreeSet<_> =
        [before, after].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    for name in names {
        compare(path, PathStep::Member(name.clone()), before.get(name), after.get(name), found);
    }
}

fn compare(
    parent: &FieldPath,
    field: PathStep,
    before: Option<&Value>,
    after: Option<&Value>,
    found: &mut Vec<Difference>,
) {
    let how = match (before, after) {
        _ if before == after => return,
        (None, _) => How::Added,
        (_, None) => How::Removed,
        (Some(before), Some(after)) if before.is_object() && after.is_object() => {
            return compare_maps(&parent.join(&field), before, after, found);
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) => {
            match ITEM_KEYS.iter().find_map(|key| by_key(before, key).zip(by_key(after, key))) {
                Some((before, after)) => return compare_items(parent, field, &before, &after, found),
                None => How::Changed,
            }
        }
        _ => How::Changed,
    };
    found.push(Difference { parent: parent.clone(), field, how, before: before.cloned(), after: after.cloned() });
}

type Keyed<'a> = Vec<(String, &'a Value)>;

/// Nothing unless each item has the key, with a value of its own.
fn by_key<'a>(items: &'a [Value], key: &str) -> Option<Keyed<'a>> {
    let keyed = |item: &'a Value| match item.get(key)? {
        Value::String(name) => Some((name.clone(), item)),
        Value::Number(number) => Some((number.to_string(), item)),
        _ => None,
    };
    let items: Keyed = items.iter().map(keyed).collect::<Option<_>>()?;
    let distinct: BTreeSet<_> = items.iter().map(|(name, _)| name).collect();
    (distinct.len() == items.len()).then_some(items)
}

fn compare_items(parent: &FieldPath, field: PathStep, before: &Keyed, after: &Keyed, found: &mut Vec<Difference>) {
    let list = parent.join(&field);
    let (old, new): (HashMap<_, _>, HashMap<_, _>) =
        (before.iter().cloned().collect(), after.iter().cloned().collect());
    let removed = before.iter().filter(|(name, _)| !new.contains_key(name));
    for (name, _) in removed.chain(after) {
        compare(&list, PathStep::Item(name.clone()), old.get(name).copied(), new.get(name).copied(), found);
    }

    // Order matters to init containers and variables, and a new one restarts pods.
    let order_of_shared = |items: &Keyed| -> Value {
        let names = items.iter().map(|(name, _)| name);
        names.filter(|name| old.contains_key(*name) && new.contains_key(*name)).cloned().collect()
    };
    let (before, after) = (Some(order_of_shared(before)), Some(order_of_shared(after)));
    if before != after {
        found.push(Difference { parent: parent.clone(), field, how: How::Reordered, before, after });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn differences(before: Value, after: Value) -> Vec<String> {
        let describe = |found: Difference| format!("{:?} {}", found.how, found.parent.join(&found.field));
        between(&before, &after).into_iter().map(describe).collect()
    }

    #[test]
    fn items_are_matched_by_name_wherever_they_stand() {
        let env = |entries: &[(&str, u8)]| json!({"env": entries.iter().map(|(name, value)| json!({"name": name, "value": value})).collect::<Value>()});
        let (before, after) = (env(&[("A", 1), ("B", 2), ("C", 3)]), env(&[("N", 0), ("A", 1), ("C", 4)]));
        assert_eq!(differences(before.clone(), after), ["Removed env[B]", "Added env[N]", "Changed env[C].value"]);
        assert_eq!(differences(before, env(&[("B", 2), ("A", 1), ("C", 3)])), ["Reordered env"]);
    }

    #[test]
    fn a_list_whose_items_have_no_names_of_their_own_is_one_value() {
        let (before, after) = (json!([{"port": 53}, {"port": 53, "protocol": "UDP"}]), json!([{"port": 53}]));
        assert_eq!(
            differences(json!({"a.b": {"ports": before}}), json!({"a.b": {"ports": after}})),
            [r#"Changed ["a.b"].ports"#]
        );
    }
}
