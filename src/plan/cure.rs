//! Finds the object of a run whose applying may end the server's rejection of another.
//!
//! Such a rejection waits until that object is in place. The rules are narrow, because to be wrong is to find a real
//! fault only when half of the run has been applied.

use serde_json::Value;

use super::{change::Change, draft::Plan};
use crate::model::{Kind, Reason, Rejection, items, text};

pub fn find<'a>(rejection: &Rejection, rejected: &Change, plan: &'a Plan) -> Option<&'a Change> {
    let case = Symptom {
        rejection,
        message: rejection.message.to_lowercase(),
        rejected,
        manifest: rejected.manifest.unpack(),
    };
    let mut others = plan.changes.iter().filter(|other| other.id != rejected.id && plan.comes_in_time(other, rejected));
    others.find(|other| case.may_be_cured_by(other))
}

struct Symptom<'a> {
    rejection: &'a Rejection,
    /// In lower case.
    message: String,
    rejected: &'a Change,
    manifest: Value,
}

impl Symptom<'_> {
    fn may_be_cured_by(&self, other: &Change) -> bool {
        match self.rejection.reason {
            Reason::WebhookDown => self.is_served_by(other) || other.may_change() && self.is_judged_by(other),
            Reason::PortTaken => self.has_its_port_freed_by(other),
            Reason::Denied => self.lacks(other) || self.may_be_swayed_by(other),
            _ => self.lacks(other) || self.has_its_limit_lifted_by(other),
        }
    }

    fn says(&self, words: &str) -> bool {
        self.message.contains(words)
    }

    /// Whether `other` is the Service of the webhook that is down.
    fn is_served_by(&self, other: &Change) -> bool {
        if !other.id.is(Kind::Service) {
            return false;
        }
        let (name, namespace) = (&other.id.name, other.id.namespace.as_deref().unwrap_or_default());
        // Many operators call theirs webhook-service, so the name alone counts only if the message has no address.
        let sign = if self.says(".svc") { format!("//{name}.{namespace}.svc") } else { format!("service \"{name}\"") };
        self.says(&sign)
    }

    fn lacks(&self, other: &Change) -> bool {
        let is_about_absence = ["not found", "was found", "does not exist"].iter().any(|phrase| self.says(phrase));
        if !is_about_absence || other.before.is_some() {
            return false;
        }
        let name = &other.id.name;
        // A new namespace gets its default service account a moment after it is created.
        let brings_account = other.id.is(Kind::Namespace) && self.says(&format!("service account {name}/default"));
        let is_named = self.says(&format!("\"{name}\"")) || self.says(&format!("name {name} "));
        brings_account || is_named && self.says(&other.id.kind.to_lowercase())
    }

    fn has_its_limit_lifted_by(&self, other: &Change) -> bool {
        let is_beside_it = other.id.namespace == self.rejected.id.namespace;
        let sets_the_limit = match other.id.known_kind() {
            Kind::ResourceQuota => is_beside_it && self.says(&format!("quota: {}", other.id.name)),
            Kind::LimitRange => is_beside_it && self.says(" usage per "),
            Kind::Namespace => other.is_namespace_of(self.rejected) && self.says("violates podsecurity"),
            _ => false,
        };
        let may_set_another = other.before.is_none() || other.gets_new_values();
        self.rejection.code == 403 && sets_the_limit && may_set_another
    }

    /// A node port moves from one Service to another.
    fn has_its_port_freed_by(&self, other: &Change) -> bool {
        let Some(before) = other.before.as_ref().filter(|_| other.id.is(Kind::Service) && other.gets_new_values())
        else {
            return false;
        };
        let (wanted, kept) = (node_ports(&self.manifest), node_ports(&other.manifest.unpack()));
        node_ports(&before.object.unpack()).iter().any(|port| wanted.contains(port) && !kept.contains(port))
    }

    /// A webhook or a policy can judge an object by others, which the dry run shows it as they were.
    fn may_be_swayed_by(&self, other: &Change) -> bool {
        if other.is_namespace_of(self.rejected) {
            // A chart's labels change with each release, so a change alone says little.
            return self.rejection.denial().to_lowercase().contains("namespace") && other.gets_new_values();
        }
        other.may_change() && (self.is_judged_by(other) || self.names_in_denial(other) || self.refers_to(other))
    }

    fn is_judged_by(&self, other: &Change) -> bool {
        let message = &self.rejection.message;
        match other.id.known_kind() {
            Kind::ValidatingWebhookConfiguration | Kind::MutatingWebhookConfiguration => {
                let is_named = |webhook: &Value| message.contains(&format!("webhook \"{}\"", text(webhook, "/name")));
                items(&other.manifest.unpack(), "/webhooks").iter().any(is_named)
            }
            Kind::ValidatingAdmissionPolicy | Kind::ValidatingAdmissionPolicyBinding => {
                message.contains(&format!("'{}'", other.id.name))
            }
            _ => false,
        }
    }

    /// As `deployment web` or `Deployment/NAMESPACE/web`, or by its name alone if it is a policy or a constraint.
    fn names_in_denial(&self, other: &Change) -> bool {
        let denial = self.rejection.denial().to_lowercase();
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
    fn refers_to(&self, other: &Change) -> bool {
        let is_it = |target: &Value| {
            target["name"] == *other.id.name && target["kind"].as_str().is_none_or(|kind| kind == other.id.kind)
        };
        let in_reach = other.id.namespace.is_none() || other.id.namespace == self.rejected.id.namespace;
        let mut fields = self.manifest["spec"].as_object().into_iter().flatten();
        in_reach && fields.any(|(name, target)| name.ends_with("Ref") && is_it(target))
    }
}

fn node_ports(service: &Value) -> Vec<i64> {
    items(service, "/spec/ports").iter().filter_map(|port| port["nodePort"].as_i64()).collect()
}
