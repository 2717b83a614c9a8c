//! Why an object is not ready.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::{code::Code, runtime::cause_in_log};
use crate::model::LogSource;

/// When a problem ends the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// At the deadline.
    Waiting,
    /// Once it has lasted for the grace period, unless it is held.
    Grace { since: Timestamp },
    /// Once the restarts are exhausted, unless it is held.
    Crash {
        exhausted: bool,
        /// Whether the container is down, as opposed to making another attempt.
        down: bool,
        /// When the attempt that last crashed began.
        attempt: Timestamp,
    },
    /// At once, unless failures are tolerated.
    Final,
    /// At once: it can never recover.
    Fatal,
}

/// Why a failure is not being acted on yet. Each has the title of what the object may depend on.
#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    /// That is on its way.
    Until(String),
    /// That has become ready since the object's last attempt.
    AnotherTry(String),
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Until(other) => write!(f, "waiting for {other} before judging it"),
            Self::AnotherTry(other) => write!(f, "it gets another try now that {other} is ready"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    pub code: Code,
    #[serde(skip)]
    pub class: Class,
    pub message: String,
    pub hint: String,
    pub container: Option<String>,
    pub pods: Vec<String>,
    pub exit_code: Option<i32>,
    pub restarts: u32,
    #[serde(skip)]
    pub log: Option<LogSource>,
    pub logs: Vec<String>,
    /// The container whose command, probe or hook the message may quote, and with that a Secret's value.
    #[serde(skip)]
    pub quoted: Option<LogSource>,
    /// When the kubelet last failed to pull the image, if that is the problem.
    #[serde(skip)]
    pub last_pull: Option<Timestamp>,
}

impl Problem {
    pub(super) fn new(code: Code, class: Class, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            code,
            class,
            message: message.into(),
            hint: hint.into(),
            container: None,
            pods: Vec::new(),
            exit_code: None,
            restarts: 0,
            log: None,
            logs: Vec::new(),
            quoted: None,
            last_pull: None,
        }
    }

    /// The same problem as one that only waits, because what it tells of may be over.
    pub(super) fn awaiting_retry(self, to_hurry: &str) -> Self {
        let message = format!("{} (at its last attempt; waiting for the next)", self.message);
        Self { class: Class::Waiting, message, hint: format!("{}\nTo try again now: {to_hurry}", self.hint), ..self }
    }

    /// Whether this is an ordinary step of starting up rather than a sign of trouble.
    pub fn is_routine(&self) -> bool {
        matches!(self.code, Code::Pulling | Code::Initializing | Code::Running)
    }

    /// Whether it only says that other problems have had their effect.
    pub fn is_effect(&self) -> bool {
        matches!(self.code, Code::JobFailed | Code::ProgressDeadlineExceeded)
    }

    /// The one to show where there is room for no more. The gravest must come first.
    pub fn most_telling(problems: &[Self]) -> Option<&Self> {
        let gravest = problems.first()?;
        let cause = || problems.iter().find(|problem| !problem.is_effect() && !problem.is_routine());
        Some(if gravest.is_effect() { cause().unwrap_or(gravest) } else { gravest })
    }

    /// The message, or only the container and the code if it may quote a Secret's value.
    pub fn unquoted(&self) -> String {
        match &self.quoted {
            Some(source) => format!("container {}: {:?}", source.container, self.code),
            None => self.message.clone(),
        }
    }

    pub fn add_hint(&mut self, line: &str) {
        self.hint = format!("{}\n{line}", self.hint).trim_start().into();
    }

    /// Adds the container's last lines. The runtime reports some causes nowhere else.
    pub fn attach_logs(&mut self, lines: &[String]) {
        if lines.is_empty() {
            return;
        }
        self.logs = lines.to_vec();
        if matches!(self.code, Code::CrashLoop | Code::CommandNotFound)
            && let Some((code, hint)) = lines.last().and_then(|line| cause_in_log(line))
        {
            (self.code, self.hint) = (code, hint.into());
        }
    }
}

/// Shows pods with the same problem once, through the pod that has it worst. The gravest problem comes first.
pub(super) fn merge(mut problems: Vec<Problem>) -> Vec<Problem> {
    // Of two problems in their grace period, the older one is the graver.
    problems.sort_by(|a, b| match (a.class, b.class) {
        (Class::Grace { since: a }, Class::Grace { since: b }) => a.cmp(&b),
        _ => b.class.cmp(&a.class).then(a.is_routine().cmp(&b.is_routine())),
    });
    let mut merged: Vec<Problem> = Vec::new();
    for problem in problems {
        let same = |other: &&mut Problem| {
            (other.code, &other.container, other.exit_code) == (problem.code, &problem.container, problem.exit_code)
        };
        match merged.iter_mut().find(same) {
            Some(other) => other.pods.extend(problem.pods),
            None => merged.push(problem),
        }
    }
    merged
}
