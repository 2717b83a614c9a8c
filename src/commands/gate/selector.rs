//! Lets several workloads share one watch.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

/// A selector that matches at least what each of these does.
pub fn covering_selector(selectors: &[&LabelSelector]) -> String {
    /// Keeps the URL short enough for any proxy.
    const MOST_VALUES: usize = 50;
    let [first, others @ ..] = selectors else { return String::new() };
    let mut terms = Vec::new();
    for key in first.match_labels.iter().flat_map(BTreeMap::keys) {
        let values: Option<std::collections::BTreeSet<_>> =
            selectors.iter().map(|selector| Some(selector.match_labels.as_ref()?.get(key)?.as_str())).collect();
        terms.extend(values.map(|values| match Vec::from_iter(values) {
            values if values.len() == 1 => format!("{key}={}", values[0]),
            values if values.len() > MOST_VALUES || values.contains(&"") => key.clone(),
            values => format!("{key} in ({})", values.join(",")),
        }));
    }
    for expression in first.match_expressions.iter().flatten().filter(|_| others.is_empty()) {
        let (key, values) = (&expression.key, expression.values.as_deref().unwrap_or_default().join(","));
        terms.push(match &*expression.operator {
            "Exists" => key.clone(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({values})", operator.to_lowercase()),
        });
    }
    terms.join(",")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn covering(selectors: Value) -> String {
        let selectors: Vec<LabelSelector> = serde_json::from_value(selectors).unwrap();
        covering_selector(&selectors.iter().collect::<Vec<_>>())
    }

    #[test]
    fn one_selector_is_kept_whole() {
        let expressions = json!([{"key": "tier", "operator": "NotIn", "values": ["a", "b"]}, {"key": "old", "operator": "DoesNotExist"}]);
        assert_eq!(
            covering(json!([{"matchLabels": {"app": "web"}, "matchExpressions": expressions}])),
            "app=web,tier notin (a,b),!old"
        );
    }

    #[test]
    fn several_selectors_keep_only_the_keys_that_they_share() {
        let (web, db) = (
            json!({"matchLabels": {"app": "web", "team": "x", "own": "1"}}),
            json!({"matchLabels": {"app": "db", "team": "x"}}),
        );
        assert_eq!(covering(json!([web, db])), "app in (db,web),team=x");
        assert_eq!(covering(json!([web, {"matchLabels": {"other": "1"}}])), "");
    }
}
