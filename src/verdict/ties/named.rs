//! Finds the Services that one workload names.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::Value;

use super::hosts::{self, Host};
use crate::{
    model::{
        Kind, Labels, ObjectId, items, labels, strings, text,
        uses::{self, Use},
    },
    verdict::{
        questions::{Answer, Question},
        world::World,
    },
};

/// How many namespaces besides its own are searched for a workload's Services.
const MOST_NAMESPACES: usize = 4;

pub struct NamedService {
    pub id: ObjectId,
    pub selector: Labels,
    pub is_certain: bool,
}

pub struct Named {
    pub services: Vec<NamedService>,
    /// Whether some of its configuration could not be read, so that it may name others too.
    pub is_partial: bool,
}

/// The Services, or what must be looked up first. `pod` is a pod's spec, and `spec` a custom resource's or null.
pub fn find_named(world: &World, namespace: &str, pod: &Value, spec: &Value) -> Result<Named, Vec<Question>> {
    let mut lookups = Lookups { world, open: Vec::new(), has_failed: false };
    let mut texts = own_texts(pod);
    texts.extend(strings(spec).into_iter().map(String::from));
    for used in uses::of_pod(pod) {
        let id = ObjectId {
            api_version: "v1".into(),
            kind: used.kind.name().into(),
            namespace: Some(namespace.into()),
            name: used.name.clone(),
        };
        texts.extend(lookups.objects(Question::Config(id)).iter().flat_map(|config| config_texts(config, &used)));
    }

    let is_partial = lookups.has_failed;

    let hosts: BTreeSet<Host> = texts.iter().flat_map(|text| hosts::find(text)).collect();
    let mut by_namespace: BTreeMap<&str, BTreeMap<&str, bool>> = BTreeMap::from([(namespace, BTreeMap::new())]);
    for host in &hosts {
        let namespace = host.namespace.as_deref().unwrap_or(namespace);
        if by_namespace.contains_key(namespace) || by_namespace.len() <= MOST_NAMESPACES {
            *by_namespace.entry(namespace).or_default().entry(&host.service).or_default() |= host.is_certain;
        }
    }
    let mut named = Vec::new();
    for (namespace, names) in by_namespace {
        for service in lookups.objects(Question::Services(namespace.into())) {
            if let Some(&is_certain) = names.get(text(service, "/metadata/name")) {
                let selector = labels::read(&service["spec"]["selector"]);
                named.push(NamedService { id: ObjectId::of(service), selector, is_certain });
            }
        }
    }
    named.retain(|service| !service.selector.is_empty());
    if lookups.open.is_empty() { Ok(Named { services: named, is_partial }) } else { Err(lookups.open) }
}

struct Lookups<'a> {
    world: &'a World,
    open: Vec<Question>,
    has_failed: bool,
}

impl<'a> Lookups<'a> {
    /// Empty until there is an answer, and if they cannot be read.
    fn objects(&mut self, question: Question) -> &'a [Value] {
        match self.world.answers.get(&question) {
            Some((Answer::Objects(objects), _)) => return objects,
            Some(_) => self.has_failed = true,
            None => self.open.push(question),
        }
        &[]
    }
}

fn own_texts(pod: &Value) -> Vec<String> {
    let mut texts = Vec::new();
    for container in uses::containers(pod) {
        let variables = items(container, "/env").iter();
        texts.extend(variables.map(|variable| format!("{}={}", text(variable, "/name"), text(variable, "/value"))));
        texts.push([strings(&container["command"]), strings(&container["args"])].concat().join(" "));
    }
    texts
}

fn config_texts(config: &Value, used: &Use) -> Vec<String> {
    let data = labels::read(&config["data"]).into_iter();
    let read = data.filter(|(key, _)| used.key.as_ref().is_none_or(|only| only == key));
    let decode = |value: String| match used.kind {
        Kind::Secret => String::from_utf8_lossy(&BASE64.decode(value).unwrap_or_default()).into(),
        _ => value,
    };
    read.map(|(key, value)| format!("{key}={}", decode(value))).collect()
}
