//! Finds the objects of later steps that a workload may be waiting for, which would make its step stall.

use std::collections::HashSet;

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};

use super::{change::Change, draft::Plan};
use crate::model::{Kind, ObjectId, items, strings, uses};

impl Plan {
    /// A sentence for each workload that may be waiting for a later step.
    pub fn likely_stalls(&self) -> Vec<String> {
        let remark = |(position, workload): (usize, &Change)| {
            let awaited: Vec<_> = self.may_be_awaited_by(position).iter().map(ToString::to_string).collect();
            let (workload, names) = (workload.lasting_id(), awaited.join(", "));
            (!awaited.is_empty()).then(|| format!("{workload} may need {names}, which only a later step creates."))
        };
        self.changes.iter().enumerate().filter_map(remark).collect()
    }

    /// Those that do not exist yet, and whose name is in the workload's pod template or in the configuration it reads.
    pub fn may_be_awaited_by(&self, position: usize) -> Vec<&ObjectId> {
        let workload = &self.changes[position];
        if workload.step + 1 == self.steps.len() || !workload.id.known_kind().is_workload() {
            return Vec::new();
        }
        let advances = self.steps[..=workload.step].iter().flat_map(|step| &step.advances);
        let advanced: HashSet<_> = advances.map(|advance| advance.position).collect();
        let is_to_come = |(position, other): &(usize, &Change)| {
            other.step > workload.step && other.before.is_none() && !advanced.contains(position)
        };
        let (words, used) = (self.words_of(workload), uses::of_pod(&workload.pod_spec()));
        let is_named = |other: &&Change| match other.id.known_kind() {
            Kind::Service => words.contains(&other.id.name),
            Kind::ConfigMap | Kind::Secret => {
                used.iter().any(|used| other.id.is(used.kind) && used.name == other.id.name)
            }
            Kind::ServiceAccount | Kind::PersistentVolumeClaim => {
                strings(&workload.pod_spec()).contains(&&*other.id.name)
            }
            // Its operator may make the Secret, as for an ExternalSecret or a database.
            Kind::Custom => {
                let manifest = other.manifest.unpack();
                used.iter()
                    .any(|used| used.name.starts_with(&other.id.name) || strings(&manifest).contains(&&*used.name))
            }
            _ => false,
        };
        let to_come = self.changes.iter().enumerate().filter(is_to_come).map(|(_, other)| other);
        let in_reach =
            to_come.filter(|other| other.id.namespace == workload.id.namespace || other.id.is(Kind::Service));
        in_reach.filter(is_named).map(|other| &other.id).collect()
    }

    /// What could be a host's name in its commands, its variables and the run's configuration that it reads.
    fn words_of(&self, workload: &Change) -> HashSet<String> {
        let pod = workload.pod_spec();
        let mut texts = Vec::new();
        for container in uses::containers(&pod) {
            let variables = items(container, "/env").iter().map(|variable| &variable["value"]);
            texts.extend(
                variables.chain([&container["command"], &container["args"]]).flat_map(strings).map(String::from),
            );
        }
        for used in uses::of_pod(&pod) {
            let is_it = |other: &&Change| other.id.is(used.kind) && other.id.name == used.name;
            texts.extend(self.changes.iter().filter(is_it).flat_map(|config| values_of(config, used.key.as_deref())));
        }
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        texts.iter().flat_map(|text| text.split(move |c| !is_in_word(c))).map(as_service_name).collect()
    }
}

/// That of one key, or all.
fn values_of(config: &Change, key: Option<&str>) -> Vec<String> {
    let data = config.manifest.unpack()["data"].take();
    let text = |value: &str| match config.id.is(Kind::Secret) {
        true => String::from_utf8_lossy(&BASE64.decode(value).unwrap_or_default()).into_owned(),
        false => value.to_owned(),
    };
    strings(key.map_or(&data, |key| &data[key])).into_iter().map(text).collect()
}

/// The kubelet gives each pod variables such as `ORDER_DB_SERVICE_HOST`.
fn as_service_name(word: &str) -> String {
    word.split_once("_SERVICE_").map_or_else(|| word.into(), |(name, _)| name.to_lowercase().replace('_', "-"))
}
