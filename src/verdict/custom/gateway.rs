//! The Gateway API's gateways and routes.

use serde_json::Value;

use super::{reading::Reading, resource::CustomResource, rule::unmet};
use crate::{
    model::{items, text},
    verdict::{
        condition::{Condition, conditions, current},
        readiness::UNSEEN,
        scene::Scene,
    },
};

pub fn is_error(reason: &str) -> bool {
    !matches!(reason, "Pending" | "Waiting" | "NotReconciled" | "AddressNotAssigned" | "NoResources")
        && !reason.contains("Progress")
}

fn is_telling(condition: &Condition) -> bool {
    matches!(condition.kind(), "Accepted" | "ResolvedRefs" | "Programmed")
}

/// A Gateway is programmed even if some listeners are not. One may only be waiting for its certificate to be issued.
pub fn listeners(_: &mut Scene, gateway: &CustomResource) -> Option<Reading> {
    let object = &gateway.object;
    current(object, "Programmed", "True")?;
    let of_listener = items(object, "/status/listeners").iter().find_map(|listener| {
        let unmet = conditions(listener).find(|found| is_telling(found) && !found.is("True"))?;
        Some(format!("for listener {}, {unmet}", text(listener, "/name")))
    });
    of_listener.or(current(object, "ResolvedRefs", "False").map(|unmet| unmet.to_string())).map(Reading::Waiting)
}

/// A route has a set of conditions for each of its parents. Controllers leave behind those of former ones.
pub fn route(_: &mut Scene, route: &CustomResource) -> Option<Reading> {
    let (object, wanted) = (&route.object, items(&route.object, "/spec/parentRefs"));
    let namespace = text(object, "/metadata/namespace");
    let is_for = |entry: &Value, parent: &Value| is_same_parent(&entry["parentRef"], parent, namespace);
    let is_fresh =
        |entry: &&Value| conditions(entry).any(|found| found.kind() == "Accepted" && !found.is_stale(object));
    let entries = items(object, "/status/parents");
    let is_wanted = |entry: &&Value| wanted.is_empty() || wanted.iter().any(|parent| is_for(entry, parent));
    let answers: Vec<_> = entries.iter().filter(is_wanted).filter(is_fresh).collect();

    let mut telling = answers.iter().flat_map(|entry| conditions(entry)).filter(is_telling);
    let is_answered = |parent| answers.iter().any(|entry| is_for(entry, parent));
    Some(match telling.find_map(|found| unmet(object, found, is_error)) {
        Some(problem) => problem,
        None if !answers.is_empty() && wanted.iter().all(is_answered) => Reading::Ready,
        None if entries.iter().filter(is_wanted).count() > answers.len() => Reading::Waiting(UNSEEN.into()),
        None => Reading::Waiting("waiting for its Gateway to accept it".into()),
    })
}

/// Controllers differ in which defaults they write out, and in whether they repeat the section and the port.
fn is_same_parent(reported: &Value, wanted: &Value, namespace: &str) -> bool {
    let same = |field: &str, default: &str| {
        reported[field].as_str().unwrap_or(default) == wanted[field].as_str().unwrap_or(default)
    };
    let fits = |field: &str| reported[field].is_null() || wanted[field].is_null() || reported[field] == wanted[field];
    let is_same_object = same("name", "") && same("kind", "Gateway") && same("namespace", namespace);
    is_same_object && fits("sectionName") && fits("port")
}
