//! Finds the object of a run whose applying may end the server's refusal of another.
//!
//! Such a refusal waits until that object is in place. The rules are narrow, because to be wrong is to find a real
//! fault only when half of the run has been applied.

use serde_json::Value;

use super::Item;
use crate::model::{Kind, Reason, Rejection, text};

pub fn find<'a>(status: &Rejection, item: &Item, all: &'a [Item]) -> Option<&'a Item> {
    let mut others = all.iter().filter(|other| other.id != item.id);
    let message = status.message.to_lowercase();
    if status.reason == Reason::WebhookDown {
        return others
            .find(|other| serves_the_webhook(other, &message) || other.changes() && is_the_judge(other, status));
    }
    others.find(|other| {
        is_what_is_missing(other, &message)
            || status.code == 403 && lifts_the_limit(other, item, &message)
            || frees_the_port(other, item, &message)
            || status.reason == Reason::Denied && may_sway_admission(other, item, status)
    })
}

fn serves_the_webhook(other: &Item, message: &str) -> bool {
    let (name, namespace) = (&other.id.name, other.id.namespace.as_deref().unwrap_or_default());
    // Many operators call theirs webhook-service, so the name alone counts only if the message has no address.
    let sign =
        if message.contains(".svc") { format!("//{name}.{namespace}.svc") } else { format!("service \"{name}\"") };
    other.id.is(Kind::Service) && message.contains(&sign)
}

fn is_what_is_missing(other: &Item, message: &str) -> bool {
    let absent = ["not found", "was found", "does not exist"].iter().any(|phrase| message.contains(phrase));
    if !absent || other.live.is_some() {
        return false;
    }
    let name = &other.id.name;
    // A new namespace gets its default service account a moment after it is created.
    let brings_account = other.id.is(Kind::Namespace) && message.contains(&format!("service account {name}/default"));
    let named = message.contains(&format!("\"{name}\"")) || message.contains(&format!("name {name} "));
    brings_account || named && message.contains(&other.id.kind.to_lowercase())
}

fn lifts_the_limit(other: &Item, item: &Item, message: &str) -> bool {
    let is_beside_it = other.id.namespace == item.id.namespace;
    let sets_it = match other.id.known_kind() {
        Kind::ResourceQuota => is_beside_it && message.contains(&format!("quota: {}", other.id.name)),
        Kind::LimitRange => is_beside_it && message.contains(" usage per "),
        Kind::Namespace => is_namespace_of(other, item) && message.contains("violates podsecurity"),
        _ => false,
    };
    sets_it && other.live.as_ref().is_none_or(|live| !live.matches)
}

/// A node port moves from one Service to another.
fn frees_the_port(other: &Item, item: &Item, message: &str) -> bool {
    let Some(live) = other.live.as_ref().filter(|_| message.contains("port is already allocated")) else {
        return false;
    };
    let (wanted, kept) = (super::live::node_ports(&item.manifest), super::live::node_ports(&other.manifest));
    !live.matches && live.node_ports.iter().any(|port| wanted.contains(port) && !kept.contains(port))
}

/// A webhook or a policy can judge an object by others, which the dry run shows it as they were.
fn may_sway_admission(other: &Item, item: &Item, status: &Rejection) -> bool {
    if is_namespace_of(other, item) {
        // A chart's labels change with each release, so a change alone says little.
        let blames_namespace = status.denial().to_lowercase().contains("namespace");
        return blames_namespace && other.live.as_ref().is_some_and(|live| !live.matches);
    }
    other.changes() && (is_the_judge(other, status) || is_named_in_denial(other, status) || refers_to(item, other))
}

fn is_the_judge(other: &Item, status: &Rejection) -> bool {
    match other.id.known_kind() {
        Kind::ValidatingWebhookConfiguration | Kind::MutatingWebhookConfiguration => {
            let mut webhooks = other.manifest["webhooks"].as_array().into_iter().flatten();
            webhooks.any(|webhook| status.message.contains(&format!("webhook \"{}\"", text(webhook, "/name"))))
        }
        Kind::ValidatingAdmissionPolicy | Kind::ValidatingAdmissionPolicyBinding => {
            status.message.contains(&format!("'{}'", other.id.name))
        }
        _ => false,
    }
}

/// As `deployment web` or `Deployment/NAMESPACE/web`, or by its name alone if it is a policy or a constraint.
fn is_named_in_denial(other: &Item, status: &Rejection) -> bool {
    let denial = status.denial().to_lowercase();
    let is_separator = |c: char| !c.is_alphanumeric() && !matches!(c, '-' | '.');
    let words = denial.split(is_separator).map(|word| word.trim_matches('.'));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let (kind, name) = (&*other.id.kind.to_lowercase(), &*other.id.name);
    if ["kyverno.io", "gatekeeper.sh"].iter().any(|engine| other.id.group().ends_with(engine)) {
        return words.contains(&name);
    }
    let namespace = other.id.namespace.as_deref().unwrap_or_default();
    words.windows(2).any(|pair| pair == [kind, name] && name != namespace)
        || words.windows(3).any(|triple| triple == [kind, namespace, name])
}

/// As an autoscaler does to its target. A workload's references are not followed: nearly every one has some.
fn refers_to(item: &Item, other: &Item) -> bool {
    let is_it = |target: &Value| {
        target["name"] == *other.id.name && target["kind"].as_str().is_none_or(|kind| kind == other.id.kind)
    };
    let in_reach = other.id.namespace.is_none() || other.id.namespace == item.id.namespace;
    let mut fields = item.manifest["spec"].as_object().into_iter().flatten();
    in_reach && fields.any(|(name, target)| name.ends_with("Ref") && is_it(target))
}

pub fn is_namespace_of(other: &Item, item: &Item) -> bool {
    other.id.is(Kind::Namespace) && item.id.namespace.as_ref() == Some(&other.id.name)
}
