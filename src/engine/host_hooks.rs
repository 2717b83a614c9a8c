//! Runs a Skaffold config's commands on this machine, and shows their output as it comes.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader},
    process::{Command, Stdio},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::{
    task::spawn_blocking,
    time::{timeout, timeout_at},
};

use super::error::EngineError;
use crate::{
    cluster::Cluster,
    manifests::HostHook,
    model::{Event, Events},
    programs::Program,
};

const TO_STOP: Duration = Duration::from_secs(1);
/// A program that the hook has left running may keep its output open.
const FOR_LAST_LINES: Duration = Duration::from_millis(500);
const LINES_IN_ERROR: usize = 5;

pub struct HookRunner {
    /// They are added to rollcheck's own.
    pub variables: Vec<(&'static str, String)>,
    /// If so, a hook's lines are shown only if it fails.
    pub is_quiet: bool,
}

impl HookRunner {
    /// One after another, until one fails. `when` is `before` or `after`.
    pub async fn run(&self, cluster: &Cluster, hooks: &[HostHook], when: &'static str) -> Result<(), EngineError> {
        for hook in hooks {
            // Its arguments may hold a password.
            let title = format!("the {when} hook `{}` ({})", hook.program, hook.origin);
            cluster.events().progress(format!("Running {title}..."));
            self.run_one(cluster, hook, title).await?;
        }
        Ok(())
    }

    async fn run_one(&self, cluster: &Cluster, hook: &HostHook, title: String) -> Result<(), EngineError> {
        let failed = |how: String| EngineError::HostHook { title: title.clone(), how };
        let (mut program, output) = self.start(hook).map_err(|error| failed(format!("cannot be started: {error}")))?;
        let last_lines = Arc::new(Mutex::new(VecDeque::new()));
        let (events, kept) = ((!self.is_quiet).then(|| cluster.events().clone()), last_lines.clone());
        let showing = spawn_blocking(move || show(output, events, &kept));

        let status = timeout_at(cluster.deadline, program.end()).await;
        program.stop(TO_STOP).await;
        let _ = timeout(FOR_LAST_LINES, showing).await;
        let last_lines = last_lines.lock().unwrap_or_else(PoisonError::into_inner);
        let quoted: String =
            last_lines.iter().filter(|_| self.is_quiet).map(|line| format!("\n    > {line}")).collect();
        match status {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(Ok(status)) => Err(failed(format!("has failed, with {status}{quoted}"))),
            Ok(Err(error)) => Err(failed(format!("cannot be waited for: {error}"))),
            Err(_) => Err(EngineError::HostHookInTime { title, quoted }),
        }
    }

    fn start(&self, hook: &HostHook) -> io::Result<(Program, io::PipeReader)> {
        let (output, sink) = io::pipe()?;
        let mut command = Command::new(&hook.program);
        command.args(&hook.arguments).envs(self.variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(sink.try_clone()?).stderr(sink);
        if let Some(folder) = &hook.folder {
            if !folder.is_dir() {
                return Err(io::Error::other(format!("its dir {} does not exist", folder.display())));
            }
            command.current_dir(folder);
        }
        Ok((Program::start(&mut command)?, output))
    }
}

fn show(output: io::PipeReader, events: Option<Events>, last_lines: &Mutex<VecDeque<String>>) {
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line).into_owned();
        if let Some(events) = &events {
            events.send(Event::Output { source: "hook".into(), lines: vec![line.clone()] });
        }
        let mut last_lines = last_lines.lock().unwrap_or_else(PoisonError::into_inner);
        last_lines.push_back(line);
        if last_lines.len() > LINES_IN_ERROR {
            last_lines.pop_front();
        }
    }
}
