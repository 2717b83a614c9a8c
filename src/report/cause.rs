//! Tells whether objects are in trouble for the same reason.

use std::sync::LazyLock;

use regex::Regex;

use super::{log_quote::telling_lines, outcome::ObjectReport};
use crate::{model::State, verdict::Problem};

/// A date, a time of day, or seconds since 1970.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d([.,]\d+)?|\d{10,}(\.\d+)?").expect("the pattern is valid")
});
/// An IP address before a port, and that port too if it is a connection's source.
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)(\d+(\.\d+){3}|\[[[:xdigit:]:]+\]):(\d+->)?").expect("the pattern is valid"));

/// All that a diagnosis would show of an object, less what differs from pod to pod. Any other difference counts, since
/// one object's log must not pass for another's.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Cause {
    state: State,
    messages: Vec<String>,
    logs: Vec<String>,
    may_await: Vec<String>,
}

impl Cause {
    pub fn of(object: &ObjectReport, log_lines: usize) -> Self {
        let troubles = object.problems.iter().filter(|problem| !problem.is_routine());
        let messages = [object.cause()].into_iter().chain(troubles.map(|problem| &*problem.message));
        // A probe's answer has the address of its pod.
        let messages = messages.map(|message| ADDRESS.replace_all(message, "").into()).collect();
        let logs = object.problems.iter().map(|problem| comparable_log(problem, log_lines)).collect();
        Self { state: object.state, messages, logs, may_await: object.may_await.clone() }
    }
}

fn comparable_log(problem: &Problem, lines: usize) -> String {
    comparable(&telling_lines(&problem.logs, lines).join("\n"), problem.log.as_ref().map(|log| &*log.pod))
}

fn comparable(log: &str, pod: Option<&str>) -> String {
    let nameless = pod.map_or(log.into(), |pod| log.replace(pod, ""));
    TIME.replace_all(&nameless, "").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_are_the_same_only_if_they_differ_in_no_more_than_times_and_pod_names() {
        let are_same = |a, b| comparable(a, Some("web-1")) == comparable(b, Some("api-2"));
        assert!(are_same("2026-01-01T10:00:59.123Z web-1 no db", "2026-01-02T10:01:00.5Z api-2 no db"));
        assert!(are_same(r#"{"ts":1767261659.12,"msg":"no db"}"#, r#"{"ts":1767261701.9,"msg":"no db"}"#));
        assert!(!are_same("missing DB_URL\nexiting", "bad cert\nexiting"));
        assert!(!are_same("dial tcp 10.0.0.5:5432: refused", "dial tcp 10.0.7.9:6379: refused"));
        assert!(!are_same("vault answered HTTP 403", "vault answered HTTP 503"));
    }

    #[test]
    fn a_probes_answer_is_compared_without_the_pods_address() {
        let cause = |message: &str| {
            let object = ObjectReport::example("Deployment", "web", State::Pending);
            Cause::of(&ObjectReport { message: message.into(), ..object }, 5)
        };
        assert_eq!(cause("dial tcp 10.0.0.5:80: refused"), cause("dial tcp [fd00::7]:80: refused"));
        assert_eq!(
            cause("read tcp 10.0.0.1:481->10.0.0.5:80: reset"),
            cause("read tcp 10.0.0.1:592->10.0.0.6:80: reset")
        );
        assert_ne!(cause("failed with statuscode: 404"), cause("failed with statuscode: 503"));
    }
}
