//! Reads the container runtime's errors about a command that it cannot start.

use super::code::Code;

pub const CHECK_COMMAND: &str =
    "Check the container's command, the image's entrypoint and any interpreter that it names.";

pub const CHECK_ARCHITECTURE: &str =
    "Build the image for the node's CPU architecture. If the command is a script, give it a #! line.";

/// Explains an error of the container runtime.
pub fn cannot_start(error: &str) -> (Code, String, &'static str) {
    // Each layer of the runtime adds a prefix that says only that it failed.
    let error = error.rsplit_once("unable to start container process: ").map_or(error, |(_, cause)| cause);
    let error = error.trim_end_matches(": unknown");
    let (code, hint) = if error.contains("exec format error") {
        (Code::WrongArchitecture, CHECK_ARCHITECTURE)
    } else if error.contains("exec") && (error.contains("no such file") || error.contains("not found")) {
        (Code::CommandNotFound, CHECK_COMMAND)
    } else if error.contains("error mounting") {
        (
            Code::MountFailed,
            "Check the mount's path and subPath: a file cannot be mounted over a folder, nor the reverse.",
        )
    } else {
        (Code::CannotStart, "Check the container's command, its file permissions and its securityContext.")
    };
    (code, format!("cannot start: {error}"), hint)
}

/// Recognises the line that the runtime writes to the log when the kernel refuses to run the command.
pub fn cause_in_log(line: &str) -> Option<(Code, &'static str)> {
    if line.to_lowercase().contains("exec format error") {
        Some((Code::WrongArchitecture, CHECK_ARCHITECTURE))
    } else if line.starts_with("exec ") && line.contains("no such file or directory") {
        Some((Code::CommandNotFound, CHECK_COMMAND))
    } else {
        None
    }
}
