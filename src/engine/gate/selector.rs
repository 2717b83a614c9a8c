//! Lets several workloads share one watch.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};

/// Keeps the URL short enough for any proxy.
const MOST_VALUES: usize = 50;

/// A selector that matches at least what each of these does.
pub fn covering_selector(selectors: &[LabelSelector]) -> Selector {
    match selectors {
        [] => Selector::default(),
        [only] => only.clone().try_into().unwrap_or_default(),
        [first, ..] => {
            first.match_labels.iter().flatten().filter_map(|(key, _)| covering_term(key, selectors)).collect()
        }
    }
}

/// Nothing unless all the selectors have the key.
fn covering_term(key: &str, selectors: &[LabelSelector]) -> Option<Expression> {
    let values = selectors.iter().map(|selector| selector.match_labels.as_ref()?.get(key).cloned());
    let mut values: BTreeSet<_> = values.collect::<Option<_>>()?;
    Some(if values.len() == 1 {
        Expression::Equal(key.into(), values.pop_first()?)
    } else if values.len() > MOST_VALUES || values.contains("") {
        Expression::Exists(key.into())
    } else {
        Expression::In(key.into(), values)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn covering(selectors: Value) -> String {
        let selectors: Vec<LabelSelector> = serde_json::from_value(selectors).unwrap();
        covering_selector(&selectors).to_string()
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
