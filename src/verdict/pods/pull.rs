//! Says why an image cannot be pulled, and whether another attempt may do better.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use super::{container::Container, status::kubectl};
use crate::verdict::{
    code::Code,
    problem::{Class, Problem},
    runtime::CHECK_ARCHITECTURE,
    scene::Scene,
    world::KubeEvent,
};

/// By the words of containerd, CRI-O, Docker and the registries; the first that fits counts. The kubelet joins the
/// errors of all the credentials that it tried, and one that was told "not found" was not refused.
const CAUSES: [(&str, Code, &str); 7] = [
    ("no match for platform|no matching manifest|no image found in", Code::WrongArchitecture, CHECK_ARCHITECTURE),
    (
        "toomanyrequests|too many requests|rate limit|qps exceeded",
        Code::ImagePullRateLimited,
        "Pull with credentials or through a mirror, or try again later.",
    ),
    ("dial tcp|no such host|timeout|connection re|x509|tls:", Code::RegistryUnreachable, CHECK_NETWORK),
    // The image exists, and a cache lacks one of its layers.
    ("content descriptor|(reading|fetching) blob|blob unknown", Code::ImagePullFailed, CHECK_IMAGE),
    (
        r"not found\s*($|[,;\]])|code = notfound|(manifest|name) unknown|statuscode: 404|was deleted or has expired",
        Code::ImageNotFound,
        "Check the tag, and that the build pushed it.",
    ),
    (
        "denied|forbidden|authoriz|authentication|no basic auth",
        Code::ImagePullDenied,
        "Check the repository's name, and the pod's imagePullSecrets.",
    ),
    ("failed to do request|pinging container registry", Code::RegistryUnreachable, CHECK_NETWORK),
];
const CHECK_NETWORK: &str = "Check the registry's name, and that the node can reach and trust it.";
const CHECK_IMAGE: &str = "Check the image reference and the registry.";

static PATTERNS: LazyLock<[Regex; CAUSES.len()]> = LazyLock::new(|| CAUSES.map(|(words, ..)| pattern(words)));
/// Quotes and paths, so that an image named "timeout" misleads nothing.
static NAMES: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|\S*/\S*"#));
/// CRI-O lists its mirrors' errors before the one of the registry itself.
static MIRRORS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\(Mirrors also failed: .*?\]\): "));
/// The cause in containerd's first error.
static CAUSE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?s)failed to resolve reference "[^"]*": (.*?)(, (rpc error|failed to pull).*)?$"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub fn under_way(container: &Container) -> Problem {
    let message = format!("{} is pulling {}", container.title(), container.image());
    Problem::new(Code::Pulling, Class::Waiting, message, "A large image may need a longer --deadline.")
}

pub fn failed(scene: &mut Scene, container: &Container, reason: &str, message: &str, grace: Class) -> Problem {
    let image = container.image();
    let is_failure = |event: &KubeEvent| event.message.starts_with(&format!("Failed to pull image \"{image}"));
    let failure = container.last_event(scene, is_failure);
    // The status keeps showing the last error while a new attempt, which may well succeed, takes its time.
    let retry = container.last_event(scene, |event| event.reason == "Pulling");
    if retry.zip(failure).is_some_and(|(retry, failure)| retry.at > failure.at) {
        return under_way(container);
    }
    // A failure from before the apply says nothing about now, unless it is of an image that this run set.
    let is_from_before = container.starts_with_old_image(scene).is_none()
        && scene.awaits_retry(scene.applied_since(&container.pod.metadata), failure);
    let failures_in_events = container.events(scene).filter(|event| is_failure(event)).map(|event| event.count).sum();
    let memory = &mut scene.memory.containers.entry(container.key()).or_default().pulls;
    memory.observe(reason, message, scene.now);

    // Events are prompt and the status is late, but the kubelet drops events that repeat too often.
    let failures_in_status = memory.repeats + 1;
    let status_knows_more = failures_in_status > failures_in_events || is_from_before;
    let last_in_events = failure.map(|event| event.at);
    let last_pull = if status_knows_more { last_in_events.max(memory.last_repeat) } else { last_in_events };

    let error = memory.error.as_deref().or(failure.map(|event| &*event.message)).unwrap_or(message);
    let (code, hint) = cause(&error.replace(image, ""));
    let has_failed_twice = failures_in_status.max(failures_in_events) > 1;
    let class = match code {
        Code::WrongArchitecture => Class::Final,
        // Mirrors, caches and replicas that lag say "not found" too, so it takes a second attempt to be sure.
        Code::ImageNotFound if has_failed_twice || scene.policy.grace.is_zero() => Class::Final,
        // This is the kubelet's own limit, which lets every pull through in the end.
        _ if error.contains("pull QPS exceeded") => Class::Waiting,
        _ => grace,
    };
    let message = format!("{} cannot pull {image}: {}", container.title(), gist(error, code));
    let mut problem = Problem::new(code, class, message, hint);
    problem.last_pull = Some(last_pull.unwrap_or(Timestamp::MIN));
    if is_from_before && memory.repeats == 0 {
        return problem.awaiting_retry(&kubectl("delete", container.pod));
    }
    problem
}

fn cause(error: &str) -> (Code, &'static str) {
    let said = NAMES.replace_all(&MIRRORS.replace_all(error, ""), "").to_lowercase();
    let found = CAUSES.iter().zip(PATTERNS.iter()).find(|(_, pattern)| pattern.is_match(&said));
    found.map_or((Code::ImagePullFailed, CHECK_IMAGE), |((_, code, hint), _)| (*code, *hint))
}

/// The error without the layers that only repeat the image's name.
fn gist(error: &str, code: Code) -> &str {
    if code == Code::ImageNotFound && error.contains(": not found") {
        return "not found";
    }
    CAUSE.captures(error).and_then(|found| found.get(1)).map_or(error, |cause| cause.as_str())
}

#[cfg(test)]
mod tests {
    use super::{Code::*, *};

    #[test]
    fn each_runtimes_words_are_read() {
        let mirrors = |mirror: &str, own: &str| {
            format!("initializing source: (Mirrors also failed: [m.test/a: {mirror}]): {own}")
        };
        for (error, code) in [
            (
                "[failed to resolve reference \"\": : not found, failed to authorize: 401 Unauthorized]".into(),
                ImageNotFound,
            ),
            (
                "[failed to authorize: 401 Unauthorized, failed to resolve reference \"\": : not found]".into(),
                ImageNotFound,
            ),
            ("[: not found, failed to do request: dial tcp: i/o timeout]".into(), RegistryUnreachable),
            (
                "code = NotFound desc = could not fetch content descriptor sha256:7 from remote: not found".into(),
                ImagePullFailed,
            ),
            ("reading manifest v9 in quay.io/shop/denied-app: manifest unknown".into(), ImageNotFound),
            ("reading manifest v9 in r.test/a: requested access to the resource is denied".into(), ImagePullDenied),
            (
                "choosing image instance: no image found in image index for architecture \"arm64\"".into(),
                WrongArchitecture,
            ),
            (
                mirrors("dial tcp: connection refused", "reading manifest v9 in r.test/a: manifest unknown"),
                ImageNotFound,
            ),
            (mirrors("manifest unknown", "pinging container registry r.test: EOF"), RegistryUnreachable),
        ] {
            assert_eq!(cause(&error).0, code, "{error}");
        }
    }
}
