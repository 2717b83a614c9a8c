//! Finds the objects of later steps that a workload may be waiting for, which would make its step stall.

use std::collections::{BTreeSet, HashMap, HashSet};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::Value;

use super::{change::Change, draft::Plan};
use crate::model::{Kind, ObjectId, items, strings, uses};

/// An object that the run creates in its own step, and no sooner.
struct Newcomer<'a> {
    change: &'a Change,
    /// Of a custom resource. Its operator may make a Secret that is named there, as for an ExternalSecret.
    texts: HashSet<String>,
}

/// What a workload refers to.
struct Mentions {
    objects: Vec<(Kind, String)>,
    /// What could be a host's name in its commands, its variables and the run's configuration that it reads.
    words: HashSet<String>,
}

impl Plan {
    pub(super) fn find_stalls(&mut self) {
        let is_new = |change: &&Change| change.step > 0 && change.before.is_none() && !self.is_applied_early(change);
        let newcomers: Vec<_> = self.changes.iter().filter(is_new).filter_map(Newcomer::of).collect();
        let Some(last_step) = newcomers.iter().map(|newcomer| newcomer.change.step).max() else { return };
        let configs: HashMap<_, _> = self.changes.iter().map(|change| (change.id.identity(), change)).collect();

        let mut by_name = HashMap::<&str, Vec<usize>>::new();
        for (index, newcomer) in newcomers.iter().enumerate() {
            for name in newcomer.texts.iter().chain([&newcomer.change.id.name]) {
                by_name.entry(name).or_default().push(index);
            }
        }

        let mut stalls = Vec::new();
        for (position, workload) in self.changes.iter().enumerate() {
            if workload.step < last_step && workload.id.known_kind().is_workload() {
                let namespace = workload.id.namespace.as_deref();
                let config =
                    |kind: Kind, name: &str| Some(configs.get(&("", kind.name(), namespace, name))?.manifest.unpack());
                let mentions = Mentions::of(&workload.pod_spec(), config);
                let named: BTreeSet<_> = mentions.names().filter_map(|name| by_name.get(name)).flatten().collect();
                let awaited = named
                    .into_iter()
                    .map(|&index| &newcomers[index])
                    .filter(|newcomer| newcomer.may_be_awaited_by(workload, &mentions));
                stalls.push((position, awaited.map(|newcomer| newcomer.change.id.clone()).collect::<Vec<ObjectId>>()));
            }
        }
        stalls.into_iter().for_each(|(position, awaited)| self.changes[position].may_await = awaited);
    }

    /// A sentence for each workload that may be waiting for a later step.
    pub fn likely_stalls(&self) -> impl Iterator<Item = String> {
        self.changes.iter().filter(|change| !change.may_await.is_empty()).map(|workload| {
            let names = workload.may_await.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            format!("{} may need {names}, which only a later step creates.", workload.lasting_id())
        })
    }
}

impl<'a> Newcomer<'a> {
    /// Nothing for a kind that no pod waits for.
    fn of(change: &'a Change) -> Option<Self> {
        let texts = match change.id.known_kind() {
            Kind::Custom => strings(&change.manifest.unpack()["spec"]).into_iter().map(String::from).collect(),
            Kind::Service | Kind::ConfigMap | Kind::Secret | Kind::ServiceAccount | Kind::PersistentVolumeClaim => {
                HashSet::new()
            }
            _ => return None,
        };
        Some(Self { change, texts })
    }

    fn may_be_awaited_by(&self, workload: &Change, mentions: &Mentions) -> bool {
        let id = &self.change.id;
        let is_or_makes = |(kind, name): &(Kind, String)| match id.is_custom() {
            true => *kind == Kind::Secret && (name.starts_with(&id.name) || self.texts.contains(name)),
            false => id.is(*kind) && id.name == *name,
        };
        if self.change.step <= workload.step {
            false
        } else if id.is(Kind::Service) {
            mentions.words.contains(&id.name)
        } else {
            id.namespace == workload.id.namespace && mentions.objects.iter().any(is_or_makes)
        }
    }
}

impl Mentions {
    /// `config` gives the run's manifest of a ConfigMap or a Secret.
    fn of(pod: &Value, config: impl Fn(Kind, &str) -> Option<Value>) -> Self {
        let mut texts = Vec::new();
        for container in uses::containers(pod) {
            let variables = items(container, "/env").iter().map(|variable| &variable["value"]);
            texts.extend(
                variables.chain([&container["command"], &container["args"]]).flat_map(strings).map(String::from),
            );
        }
        for used in uses::of_pod(pod) {
            let data = config(used.kind, &used.name).unwrap_or_default()["data"].take();
            let values = strings(used.key.as_ref().map_or(&data, |key| &data[key]));
            texts.extend(
                values.into_iter().map(|value| if used.kind == Kind::Secret { decoded(value) } else { value.into() }),
            );
        }
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        let words = texts.iter().flat_map(|text| text.split(move |c| !is_in_word(c))).map(as_service_name).collect();
        Self { objects: uses::all_objects(pod), words }
    }

    /// All that a newcomer which it awaits could be called. An operator's Secret may only begin with its resource's name.
    fn names(&self) -> impl Iterator<Item = &str> {
        let of_objects = self.objects.iter().flat_map(|(_, name)| (1..=name.len()).filter_map(|end| name.get(..end)));
        of_objects.chain(self.words.iter().map(String::as_str))
    }
}

fn decoded(value: &str) -> String {
    String::from_utf8_lossy(&BASE64.decode(value).unwrap_or_default()).into_owned()
}

/// The kubelet gives each pod variables such as `ORDER_DB_SERVICE_HOST`.
fn as_service_name(word: &str) -> String {
    word.split_once("_SERVICE_").map_or_else(|| word.into(), |(name, _)| name.to_lowercase().replace('_', "-"))
}
