//! Decides which of a config's profiles are active.

use regex::Regex;

use super::{
    config::Config,
    spec::{Activation, Profile},
    variables::Variables,
};
use crate::{
    manifests::Sources,
    model::{Concern, Finding, InputError},
};

pub struct ActiveProfiles<'a> {
    /// Into the config's `profiles`, in the order in which they apply.
    pub indexes: Vec<usize>,
    /// Those that activated themselves, and have a condition on the context.
    by_context: Vec<&'a Profile>,
}

impl<'a> ActiveProfiles<'a> {
    /// The profiles that activate themselves, then the `named` ones that the config has. `-name` turns one off.
    pub fn of(
        config: &'a Config,
        named: &[String],
        sources: &Sources,
        variables: &Variables,
    ) -> Result<Self, InputError> {
        let profiles = &config.spec.profiles;
        let mut automatic = Vec::new();
        for (index, profile) in profiles.iter().enumerate() {
            let locate = |message| config.error(&format!("profiles.{index}.activation"), message);
            if activates_itself(profile, sources, variables).map_err(locate)? {
                automatic.push(index);
            }
        }

        let mut indexes = automatic.clone();
        for name in named {
            match profiles.iter().position(|profile| profile.name == name.trim_start_matches('-')) {
                Some(index) if name.starts_with('-') => indexes.retain(|other| *other != index),
                Some(index) if !indexes.contains(&index) => indexes.push(index),
                _ => {}
            }
        }

        automatic.retain(|index| indexes.contains(index));
        let by_context =
            automatic.into_iter().map(|index| &profiles[index]).filter(|profile| depends_on_context(profile));
        Ok(Self { indexes, by_context: by_context.collect() })
    }

    /// For each profile that was activated for one context, if the config that came of them deploys to another.
    pub fn context_doubts(&self, result: &Config, sources: &Sources) -> Vec<Finding> {
        let (current, target) = (current_context(sources), &result.spec.deploy.kube_context);
        if sources.context_is_explicit || target.is_empty() || target == current {
            return Vec::new();
        }
        let doubt = |profile: &&Profile| {
            let message = format!(
                "profile {} was activated for the context {current}, but without --context this deploys to {target}",
                profile.name
            );
            let next_step = "name the context that is meant with --context, or correct deploy.kubeContext";
            Finding::doubt(Concern::OtherContext, message, next_step).at(&result.lines.of("deploy.kubeContext"))
        };
        self.by_context.iter().map(doubt).collect()
    }
}

fn current_context(sources: &Sources) -> &str {
    sources.kube_context.as_deref().unwrap_or_default()
}

fn depends_on_context(profile: &Profile) -> bool {
    profile.activation.iter().any(|condition| condition.kube_context.is_some())
}

fn activates_itself(profile: &Profile, sources: &Sources, variables: &Variables) -> Result<bool, String> {
    let mut met = 0;
    for condition in &profile.activation {
        if is_met(condition, sources, variables)? {
            met += 1;
        }
    }
    let needed = if profile.requires_all_activations { profile.activation.len().max(1) } else { 1 };
    Ok(met >= needed)
}

fn is_met(condition: &Activation, sources: &Sources, variables: &Variables) -> Result<bool, String> {
    let context_pattern = condition.kube_context.as_deref().unwrap_or_default();
    Ok(variable_matches(&condition.env, variables)?
        && matches(&condition.command, sources.command)
        && matches(context_pattern, current_context(sources)))
}

/// `NAME=PATTERN`. `NAME=` asks for a variable that is empty or unset.
fn variable_matches(setting: &str, variables: &Variables) -> Result<bool, String> {
    if setting.is_empty() {
        return Ok(true);
    }
    let (name, pattern) = setting.split_once('=').ok_or("an activation's env must be NAME=PATTERN")?;
    let value = variables.get(name)?.unwrap_or_default();
    Ok(if pattern.is_empty() { value.is_empty() } else { matches(pattern, &value) })
}

/// The same text or an unanchored regular expression, negated by a leading `!`.
fn matches(pattern: &str, value: &str) -> bool {
    let is_found = |pattern: &str| pattern == value || Regex::new(pattern).is_ok_and(|regex| regex.is_match(value));
    match pattern.strip_prefix('!') {
        Some(negated) => !is_found(negated),
        None => is_found(pattern),
    }
}
