//! Says why a container ended.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ContainerStateTerminated;

use super::{
    container::Container,
    probes::{CHECK_LIVENESS, probe_output},
};
use crate::verdict::{
    code::Code,
    runtime::{CHECK_COMMAND, cannot_start},
    scene::Scene,
};

/// The cause, what to say after the container's name, and the next step.
pub fn explain(
    scene: &Scene,
    container: &Container,
    ended: &ContainerStateTerminated,
    started: Timestamp,
    repeatedly: bool,
) -> (Code, String, String) {
    let (exit, reason) = (ended.exit_code, ended.reason.as_deref().unwrap_or_default());
    let (exited, killed) = if repeatedly { ("keeps exiting", "keeps being killed") } else { ("exited", "was killed") };
    let limits = container.spec.resources.as_ref().and_then(|resources| resources.limits.as_ref());
    let memory_limit = limits.and_then(|limits| limits.get("memory")).map(|limit| &limit.0);

    if reason == "OOMKilled" {
        let (limit, hint) = match memory_limit {
            Some(limit) => (format!("its limit is {limit}"), "Raise resources.limits.memory, or make it use less."),
            None => ("it has no limit, so its node ran out".into(), "Set resources.requests.memory to what it needs."),
        };
        return (Code::OutOfMemory, format!("{killed} for running out of memory (OOMKilled); {limit}"), hint.into());
    }
    if matches!(reason, "StartError" | "ContainerCannotRun") {
        let (code, what, hint) = cannot_start(ended.message.as_deref().unwrap_or(reason));
        return (code, what, hint.into());
    }
    if let Some((code, why, hint)) = killed_by_kubelet(scene, container, started) {
        return (code, format!("{killed} because {why}"), hint.into());
    }
    let (code, meaning, hint) = match (exit, memory_limit) {
        (0, _) => {
            (Code::ExitedZero, String::new(), "A server must stay in the foreground. Work that ends belongs in a Job.")
        }
        (126, _) => (Code::CannotStart, " (command cannot be executed)".into(), CHECK_COMMAND),
        (127, _) => (Code::CommandNotFound, " (command not found)".into(), CHECK_COMMAND),
        (137, Some(limit)) => (
            Code::CrashLoop,
            format!(" (SIGKILL), possibly out of memory; its limit is {limit}"),
            "Check its memory use against resources.limits.memory.",
        ),
        _ => (Code::CrashLoop, signal(exit).map(|name| format!(" ({name})")).unwrap_or_default(), ""),
    };
    (code, format!("{exited} with code {exit}{meaning}"), hint.into())
}

/// The probe or hook for which the kubelet killed the instance that started then. Only events tell of that.
fn killed_by_kubelet(scene: &Scene, container: &Container, started: Timestamp) -> Option<(Code, String, &'static str)> {
    let check_startup = "Check the probe's port and path. If the app is slow to start, raise failureThreshold.";
    for (code, probe, event_prefix, hint) in [
        (Code::LivenessProbeFailed, "liveness", "Liveness probe", CHECK_LIVENESS),
        (Code::StartupProbeFailed, "startup", "Startup probe", check_startup),
    ] {
        let kill = format!("failed {probe} probe");
        if container.last_event(scene, |event| event.at > started && event.message.contains(&kill)).is_some() {
            let failure = container.last_event(scene, |event| event.message.starts_with(event_prefix));
            let detail = failure.map(|event| format!(": {}", probe_output(&event.message))).unwrap_or_default();
            return Some((code, format!("its {probe} probe fails{detail}"), hint));
        }
    }
    let hook = container.last_event(scene, |event| event.at >= started && event.reason == "FailedPostStartHook")?;
    let hint = "Check lifecycle.postStart. The kubelet's log has the hook's output.";
    Some((Code::PostStartHookFailed, format!("its postStart hook fails: {}", hook.message), hint))
}

fn signal(exit_code: i32) -> Option<&'static str> {
    Some(match exit_code.checked_sub(128)? {
        1 => "SIGHUP",
        2 => "SIGINT",
        3 => "SIGQUIT",
        4 => "SIGILL",
        6 => "SIGABRT",
        7 => "SIGBUS",
        8 => "SIGFPE",
        9 => "SIGKILL",
        11 => "SIGSEGV",
        13 => "SIGPIPE",
        15 => "SIGTERM",
        _ => return None,
    })
}
