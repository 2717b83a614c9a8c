//! Narrows down what a selector may match, so that thousands of Services are not each held against every workload.

use std::collections::HashMap;

use crate::model::Labels;

/// Kubernetes gives pods these labels, so no template shows them.
const GIVEN_BY_KUBERNETES: [&str; 4] =
    ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", "job-name", "batch.kubernetes.io/job-name"];

/// Positions in some list of the caller's, by namespace and label.
#[derive(Default)]
pub struct LabelIndex(HashMap<String, InNamespace>);

#[derive(Default)]
struct InNamespace {
    all: Vec<usize>,
    by_label: HashMap<(String, String), Vec<usize>>,
}

impl LabelIndex {
    /// It is found under each label of any of these sets, such as those before and after a change.
    pub fn insert<'a>(&mut self, position: usize, namespace: &str, sets: impl IntoIterator<Item = &'a Labels>) {
        let own = self.0.entry(namespace.into()).or_default();
        own.all.push(position);
        for (key, value) in sets.into_iter().flatten() {
            let positions = own.by_label.entry((key.clone(), value.clone())).or_default();
            if positions.last() != Some(&position) {
                positions.push(position);
            }
        }
    }

    /// All whose pods have every one of these labels, and maybe others too, in the order of their insertion.
    pub fn candidates<'a>(
        &self,
        namespace: &str,
        wanted: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> &[usize] {
        let Some(own) = self.0.get(namespace) else { return &[] };
        let having = |(key, value): (&String, &String)| {
            own.by_label.get(&(key.clone(), value.clone())).map_or(&[][..], Vec::as_slice)
        };
        let telling = wanted.into_iter().filter(|(key, _)| !GIVEN_BY_KUBERNETES.contains(&key.as_str()));
        telling.map(having).min_by_key(|positions| positions.len()).unwrap_or(&own.all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(list: &str) -> Labels {
        list.split(',')
            .filter_map(|label| label.split_once('='))
            .map(|(key, value)| (key.into(), value.into()))
            .collect()
    }

    #[test]
    fn the_rarest_label_narrows_the_search_unless_no_template_shows_it() {
        let mut index = LabelIndex::default();
        index.insert(0, "shop", [&labels("team=a,app=web"), &labels("team=a,app=www")]);
        index.insert(1, "shop", [&labels("team=a,app=db")]);
        index.insert(2, "other", [&labels("team=a,app=db")]);
        for (selector, expected) in [
            ("team=a", &[0, 1][..]),
            ("team=a,app=www", &[0]),
            ("team=a,app=cache", &[]),
            ("app=db,apps.kubernetes.io/pod-index=0", &[1]),
            ("job-name=migrate", &[0, 1]),
            ("", &[0, 1]),
        ] {
            assert_eq!(index.candidates("shop", &labels(selector)), expected, "{selector}");
        }
    }
}
