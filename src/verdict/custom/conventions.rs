//! Guesses the health of an unknown kind from the habits that operators share.
//!
//! A guess can make a run wait but never fail it. Names are compared word by word, so that
//! `UpdateFailed`, `update_failed` and `FAILED` all read the same.

use serde_json::{Map, Value};

use super::reading::Reading;
use crate::verdict::{
    condition::{Condition, conditions},
    readiness::UNSEEN,
    status::words,
};

/// Something has gone wrong.
const BAD: &[&str] = &[
    "fail",
    "failed",
    "failing",
    "failure",
    "failures",
    "error",
    "errors",
    "errored",
    "degraded",
    "invalid",
    "unhealthy",
    "unavailable",
    "unready",
    "unreachable",
    "rejected",
    "terminal",
    "stalled",
    "aborted",
    "canceled",
    "cancelled",
    "broken",
    "denied",
    "crash",
    "crashed",
    "timeout",
    "expired",
    "lost",
    "red",
    "offline",
    "disconnected",
    "inconclusive",
    "blocked",
    "faulted",
    "misconfigured",
];
/// Something is not done yet. Most words that end in "ing" say the same.
const UNFINISHED: &[&str] =
    &["progress", "unknown", "new", "init", "queued", "wait", "yellow", "warning", "partial", "submitted", "missing"];
/// Condition types that are true only while a change is under way.
const UNDER_WAY: &[&str] = &[
    "progressing",
    "progress",
    "reconciling",
    "pending",
    "waiting",
    "creating",
    "updating",
    "upgrading",
    "deploying",
    "installing",
    "provisioning",
    "initializing",
    "issuing",
    "rolling",
    "deleting",
];
/// Words in "ing" that describe a steady state.
const STEADY: &[&str] =
    &["running", "serving", "listening", "streaming", "replicating", "working", "monitoring", "passing"];
/// All is well.
const GOOD: &[&str] = &[
    "ready",
    "available",
    "healthy",
    "succeeded",
    "success",
    "successful",
    "synced",
    "synchronized",
    "reconciled",
    "accepted",
    "programmed",
    "established",
    "valid",
    "resolved",
    "complete",
    "completed",
    "deployed",
    "installed",
    "provisioned",
    "bound",
    "compliant",
    "applied",
    "initialized",
    "configured",
    "admitted",
    "connected",
    "created",
    "green",
    "ok",
    "online",
];
/// Condition types that sum up all the others.
const SUMMARIES: &[&str] = &["ready", "available", "healthy", "succeeded"];
const SUCCESS_FLAGS: &[&str] = &["ready", "available", "healthy", "success", "succeeded", "synced", "pass", "passed"];
/// A field whose name ends in one of these holds a word for a state.
const STATE_FIELDS: &[&str] = &["phase", "state", "status", "health", "compliant", "result"];
/// Parts of a status that tell of the past or of other objects.
const NOT_NOW: &[&str] = &["last", "previous", "history", "desired", "target", "spec", "template", "inventory"];
/// Lists of what has happened, where a failure may be long past.
const RECORDS: &[&str] =
    &["backups", "runs", "jobs", "attempts", "events", "revisions", "results", "operations", "snapshots"];
/// A state that says that one of these is missing, such as `NoQuorum`, is bad.
const ESSENTIALS: &[&str] = &["sync", "found", "active", "operational", "quorum", "leader", "primary", "master"];
/// These are bad only as the whole of a state: `ScaledDown` and `DeadLetterSink` are not.
const BAD_STATES: &[&str] = &["down", "dead", "critical", "unschedulable", "timed out", "image pull back off"];

#[derive(Default)]
struct Evidence {
    good: bool,
    /// Plain statements that something is wrong or under way.
    against: Vec<String>,
    /// Doubts that a summary condition overrules.
    doubts: Vec<String>,
    /// A false condition that sounds like something to achieve. It counts if nothing else tells.
    unmet: Option<String>,
    summary_is_true: bool,
}

pub(super) fn read(object: &Value) -> Reading {
    let Some(status) = object["status"].as_object().filter(|status| !status.is_empty()) else {
        return Reading::Silent("has no status");
    };
    let mut evidence = Evidence::default();
    evidence.gather(object, &object["status"], "status", 0);
    evidence.doubts.extend(short_count(status, "status", object["spec"]["replicas"].as_i64()));
    if !evidence.good {
        // Operators write out a reason when something is amiss. A single word may name any state.
        let reason =
            object["status"]["reason"].as_str().filter(|reason| reason.contains(' ') && !has(&split(reason), GOOD));
        evidence.doubts.extend(reason.map(|reason| format!("status.reason is {reason}")).or(evidence.unmet.take()));
    }
    let doubt = evidence.doubts.into_iter().next().filter(|_| !evidence.summary_is_true);
    match evidence.against.into_iter().next().or(doubt) {
        Some(awaited) => Reading::Waiting(awaited),
        None if evidence.good => Reading::Ready,
        None => Reading::Silent("its status says nothing about readiness"),
    }
}

impl Evidence {
    fn gather(&mut self, object: &Value, value: &Value, path: &str, depth: usize) {
        let Some(fields) = value.as_object().filter(|_| depth < 3) else { return };
        self.weigh_conditions(object, value, depth);
        if depth > 0 {
            self.doubts.extend(short_count(fields, path, None));
        }
        for (name, inner) in fields {
            let (name_words, path) = (split(name), format!("{path}.{name}"));
            if name == "conditions" || has(&name_words, NOT_NOW) {
                continue;
            }
            match inner {
                Value::Object(details) if name == "error" && !details.is_empty() => {
                    self.doubts.push(words(Some(&format!("{path} is set")), inner["message"].as_str()));
                }
                Value::Object(_) => self.gather(object, inner, &path, depth + 1),
                Value::Array(list) => self.weigh_list(object, name, list, &path, depth),
                _ => self.weigh_field(&name_words, inner, &path, fields, depth),
            }
        }
    }

    /// An entry counts by its conditions, as in the Gateway API's policies, or if it says outright that it has failed.
    fn weigh_list(&mut self, object: &Value, name: &str, list: &[Value], path: &str, depth: usize) {
        list.iter().for_each(|entry| self.weigh_conditions(object, entry, depth + 1));
        if matches!(name, "ancestors" | "parents")
            && list.iter().all(|entry| entry["conditions"] == Value::Array(Vec::new()))
        {
            self.doubts.push(format!("{path} has no conditions"));
        }
        let states = list.iter().flat_map(|entry| ["phase", "state"].map(|field| entry[field].as_str())).flatten();
        let failed = states
            .filter(|_| !has(&split(name), RECORDS))
            .find(|state| has(&split(state), &["failed", "failure", "error"]));
        self.against.extend(failed.map(|state| format!("one of {path} is {state}")));
    }

    fn weigh_field(&mut self, name: &[String], value: &Value, path: &str, siblings: &Map<String, Value>, depth: usize) {
        let last = name.last().map_or("", String::as_str);
        match value {
            Value::String(state) if STATE_FIELDS.contains(&last) => {
                let state_words = split(state);
                let message = ["message", "reason", "description"].iter().find_map(|key| siblings.get(*key)?.as_str());
                let said = words(Some(&format!("{path} is {state}")), message);
                if is_bad(&state_words) && depth == 0 && name.len() == 1 {
                    self.against.push(said);
                } else if is_bad(&state_words) || is_unfinished(&state_words) {
                    self.doubts.push(said);
                } else {
                    self.good |= has(&state_words, GOOD) || has(&state_words, STEADY) || has(&state_words, &["active"]);
                }
            }
            Value::String(error) if !error.is_empty() && depth == 0 && has(name, &["error", "err", "failure"]) => {
                self.doubts.push(format!("{path} is {error}"));
            }
            Value::String(ratio) if has(name, &["replicas", "ready", "available"]) && is_short_ratio(ratio) => {
                self.doubts.push(format!("{path} is {ratio}"));
            }
            Value::Bool(flag) if has(name, SUCCESS_FLAGS) => {
                self.good |= flag;
                self.doubts.extend((!flag).then(|| format!("{path} is false")));
            }
            Value::Bool(true) if has(name, BAD) => self.doubts.push(format!("{path} is true")),
            Value::Number(count)
                if has(name, &["unavailable", "unready"]) && !has(name, &["max"]) && count.as_i64() > Some(0) =>
            {
                self.doubts.push(format!("{path} is {count}"));
            }
            Value::Number(ready) if has(name, &["ready", "available"]) => self.good |= ready.as_i64() > Some(0),
            _ => {}
        }
    }

    fn weigh_conditions(&mut self, object: &Value, holder: &Value, depth: usize) {
        let all: Vec<_> = conditions(holder).collect();
        let position = match (depth, all.len()) {
            (0, 1) => Position::Alone,
            (0, _) => Position::AmongOthers,
            _ => Position::Nested,
        };
        for (index, &condition) in all.iter().enumerate() {
            // Some controllers append conditions instead of updating them, so the last one counts.
            if all[index + 1..].iter().any(|later| later.kind() == condition.kind()) {
                continue;
            }
            match weigh_condition(object, condition, position) {
                Weight::Nothing => {}
                Weight::Good => self.good = true,
                Weight::SaysReady => (self.good, self.summary_is_true) = (true, true),
                Weight::Against(said) => self.against.push(said),
                Weight::Doubt(said) => self.doubts.push(said),
                Weight::Unmet(said) => self.unmet = Some(said),
            }
        }
    }
}

/// Where a condition stands in a status.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// It is the only one in `status.conditions`.
    Alone,
    AmongOthers,
    /// It describes a part, such as one of a policy's ancestors.
    Nested,
}

/// What one condition adds to the evidence.
enum Weight {
    Nothing,
    Good,
    /// It is the object's own `Ready` and is true, which overrules all doubts.
    SaysReady,
    Against(String),
    Doubt(String),
    Unmet(String),
}

fn weigh_condition(object: &Value, condition: Condition, position: Position) -> Weight {
    let name = split(condition.kind().rsplit('/').next().unwrap_or_default());
    if is_bad(&name) {
        weigh_bad_condition(object, condition, &name)
    } else if has(&name, GOOD) {
        weigh_good_condition(object, condition, &name, position)
    } else {
        weigh_neutral_condition(condition, &name)
    }
}

/// Such as `Degraded`.
fn weigh_bad_condition(object: &Value, condition: Condition, name: &[String]) -> Weight {
    if !condition.is("True") || condition.is_stale(object) {
        Weight::Nothing
    } else if name.len() <= 2 {
        Weight::Against(condition.to_string())
    } else {
        // A long name, such as LastBackupFailed, is about a part, which may be no reason to wait.
        Weight::Doubt(condition.to_string())
    }
}

/// Such as `Ready` or `CertificateValid`.
fn weigh_good_condition(object: &Value, condition: Condition, name: &[String], position: Position) -> Weight {
    let is_summary = matches!(name, [only] if SUMMARIES.contains(&only.as_str()));
    let is_essential = name == ["ready"] || name == ["synced"] || has(name, &["healthy"]);
    let is_false_summary = is_summary && condition.is("False");
    let is_decisive = position != Position::Nested && (is_essential || is_false_summary);
    let objection = if is_decisive { Weight::Against } else { Weight::Doubt };
    // Controllers do not always date a minor condition anew, so one of those may stay stale for good.
    let must_be_current = is_summary || position != Position::AmongOthers;

    if must_be_current && condition.is_stale(object) {
        objection(UNSEEN.into())
    } else if condition.is("True") {
        if position != Position::Nested && name == ["ready"] { Weight::SaysReady } else { Weight::Good }
    } else if is_summary || !is_switched_off(condition) {
        objection(condition.to_string())
    } else {
        Weight::Nothing
    }
}

/// Such as `Progressing` or `Reachable`, where the reason may say more than the name.
fn weigh_neutral_condition(condition: Condition, name: &[String]) -> Weight {
    let (reason, said) = (split(condition.reason()), condition.to_string());
    let is_under_way = condition.is("True") && has(name, UNDER_WAY) && !has(&reason, GOOD);
    let is_lacking = condition.is("False") && !is_switched_off(condition);
    if is_under_way && name == ["reconciling"] {
        Weight::Against(said)
    } else if is_under_way || is_lacking && has(&reason, &["failed", "error", "exceeded"]) {
        Weight::Doubt(said)
    } else if is_lacking && is_goal(name) {
        Weight::Unmet(said)
    } else {
        Weight::Nothing
    }
}

/// Whether a condition is false only because the feature that it describes is not in use.
fn is_switched_off(condition: Condition) -> bool {
    let reason = split(condition.reason());
    // `ClusterReady` that is false for `NoQuorum` lacks what it needs.
    let has_none = has(&reason, &["no"]) && !has(&split(condition.kind()), SUMMARIES);
    let is_disabled = (has_none || has(&reason, &["disabled", "skipped"])) && !has(&reason, GOOD);
    let is_unwanted =
        has(&reason, &["not"]) && has(&reason, &["required", "needed", "enabled", "applicable", "requested"]);
    is_disabled || is_unwanted
}

/// Such as `Reachable`.
fn is_goal(name: &[String]) -> bool {
    matches!(name, [only] if only.ends_with("able") && !only.starts_with("un"))
}

/// Such as `1/3`.
fn is_short_ratio(text: &str) -> bool {
    let numbers = text.split_once('/').and_then(|(part, whole)| part.parse::<u32>().ok().zip(whole.parse().ok()));
    numbers.is_some_and(|(part, whole)| part < whole)
}

/// Finds a count such as `readyReplicas` that is below the one that it should reach.
fn short_count(fields: &Map<String, Value>, path: &str, in_spec: Option<i64>) -> Option<String> {
    let numbers: Vec<_> =
        fields.iter().filter_map(|(name, value)| Some((name, split(name), value.as_i64()?))).collect();
    let is_target = |name: &[String]| match name {
        [only] => ["replicas", "members", "instances", "size", "nodes", "desired"].contains(&only.as_str()),
        _ => has(name, &["desired", "expected"]),
    };
    let goal = in_spec.or(numbers.iter().find(|(_, name, _)| is_target(name)).map(|(.., count)| *count))?;
    let short = numbers.iter().find(|(_, name, count)| {
        has(name, &["ready", "available", "updated", "healthy"]) && !has(name, &["not"]) && *count < goal
    });
    short.map(|(name, _, count)| format!("{path}.{name} is {count} of {goal}"))
}

fn is_bad(name: &[String]) -> bool {
    let negated = has(name, &["not", "non", "no", "out", "partially"]);
    if BAD_STATES.contains(&&*name.join(" ")) {
        true
    } else if negated {
        let is_desirable = has(name, GOOD) || has(name, STEADY) || has(name, ESSENTIALS);
        is_desirable && !has(name, BAD)
    } else {
        has(name, BAD)
    }
}

fn is_unfinished(name: &[String]) -> bool {
    let ongoing = |word: &String| word.len() > 5 && word.ends_with("ing") && !STEADY.contains(&word.as_str());
    let sounds_unfinished = has(name, UNFINISHED) || name.iter().any(ongoing);
    sounds_unfinished && !has(name, GOOD) && !has(name, &["no", "not"])
}

fn has(name: &[String], wanted: &[&str]) -> bool {
    name.iter().any(|word| wanted.contains(&word.as_str()))
}

/// The lower-case words of a name in any of the usual spellings.
fn split(name: &str) -> Vec<String> {
    let chars: Vec<char> = name.chars().collect();
    let mut spaced = String::new();
    for (index, &c) in chars.iter().enumerate() {
        let after_lower = index > 0 && chars[index - 1].is_lowercase();
        if c.is_uppercase() && (after_lower || chars.get(index + 1).is_some_and(|next| next.is_lowercase())) {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}
