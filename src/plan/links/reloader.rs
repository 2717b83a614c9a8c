//! Reads the annotations by which Reloader decides to restart a workload.

use regex::Regex;

use super::{facts::Workload, node::Node};

const DOMAIN: &str = "reloader.stakater.com";

/// Whether Reloader, if it runs, restarts the workload when this ConfigMap or Secret changes.
pub fn watches(node: &Node, workload: &Workload, config: &Node) -> bool {
    let kind = config.id.kind.to_lowercase();
    let switches = ["auto", "search"].map(|name| format!("{DOMAIN}/{name}"));
    let [auto_for_kind, by_name] = ["auto", "reload"].map(|name| format!("{kind}.{DOMAIN}/{name}"));
    let [auto, search] = &switches;

    // Those of the pod template count only if the workload itself has none.
    let own = &node.after.annotations;
    let has_own = [auto, search, &auto_for_kind, &by_name].iter().any(|key| own.contains_key(*key));
    let annotations = if has_own { own } else { &workload.pod_annotations };
    let is_on = |key: &String| annotations.get(key).is_some_and(|value| is_true(value));
    let config_says = |name: &str| config.after.annotation(&format!("{DOMAIN}/{name}")) == Some("true");

    let is_excluded = list(own.get(&format!("{kind}s.exclude.{DOMAIN}/reload"))).any(|name| name == config.id.name);
    let matches = |pattern| Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(&config.id.name));
    let is_named = list(annotations.get(&by_name)).any(matches);
    let is_found_by_search = is_on(search) && config_says("match");
    let is_chosen = is_named || is_found_by_search || is_on(auto) || is_on(&auto_for_kind);
    is_chosen && !is_excluded && !config_says("ignore")
}

fn list(value: Option<&String>) -> impl Iterator<Item = &str> {
    value.into_iter().flat_map(|value| value.split(',')).map(str::trim)
}

/// As Go parses a boolean.
fn is_true(value: &str) -> bool {
    matches!(value, "1" | "t" | "T" | "true" | "True" | "TRUE")
}
