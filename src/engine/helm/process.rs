//! The Helm that changes a release.
//!
//! It has a process group of its own and writes to files, not pipes. So if rollcheck is killed, Helm goes on to its end
//! and leaves no revision pending.

use std::{
    fs::File,
    io::{self, Seek, Write},
    process::{Command, ExitStatus},
    time::Duration,
};

use serde_json::Value;
use tempfile::tempfile;
use tokio::time::timeout;

use crate::{
    manifests::{failure_of, helm::release_without_values, without_quoted_input},
    programs::Program,
};

/// For Helm to note in its history that it was cancelled.
const TO_STOP: Duration = Duration::from_secs(2);

pub struct HelmProcess {
    program: Program,
    output: File,
    messages: File,
    /// Whether it has been told to stop.
    pub was_stopped: bool,
}

impl HelmProcess {
    pub fn start(mut command: Command, input: &[u8]) -> io::Result<Self> {
        let (mut stdin, output, messages) = (tempfile()?, tempfile()?, tempfile()?);
        stdin.write_all(input)?;
        stdin.rewind()?;
        command.stdin(stdin).stdout(output.try_clone()?).stderr(messages.try_clone()?);
        Ok(Self { program: Program::start_apart(&mut command)?, output, messages, was_stopped: false })
    }

    /// Nothing while it runs.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.program.status()
    }

    /// Returns when it has ended, or after this long.
    pub async fn wait_for(&mut self, time: Duration) {
        let _ = timeout(time, self.program.end()).await;
    }

    pub async fn stop(&mut self) {
        self.was_stopped |= matches!(self.status(), Ok(None));
        self.program.stop(TO_STOP).await;
    }

    pub fn document(&self) -> Value {
        release_without_values(&read(&self.output))
    }

    /// Its stdout without the values and manifests that `--debug` adds.
    pub fn summary(&self) -> String {
        let output = read(&self.output);
        let Some((head, rest)) = output.split_once("USER-SUPPLIED VALUES:\n") else { return output };
        head.to_owned() + rest.rfind("\nNOTES:\n").map_or("", |start| &rest[start + 1..])
    }

    /// Its stderr, once it has succeeded.
    pub fn warnings(&self) -> String {
        without_quoted_input(&read(&self.messages)).lines().map(|line| format!("{line}\n")).collect()
    }

    /// Its error, without the warnings before that.
    pub fn failure(&self, title: &str) -> String {
        let messages = read(&self.messages);
        let error = messages.find("\nError: ").map_or(&*messages, |start| &messages[start..]);
        failure_of(title, error.trim())
    }
}

fn read(mut file: &File) -> String {
    let mut bytes = Vec::new();
    let _ = file.rewind().and_then(|()| io::copy(&mut file, &mut bytes));
    String::from_utf8_lossy(&bytes).into()
}
