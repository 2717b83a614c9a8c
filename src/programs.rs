//! Starts other programs, and sees to it that none that hangs outlives the run. No shell is involved.

use std::{
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::time::{sleep, timeout};

const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

/// Those that have not been seen to end. It is global, since the thread that waits for one may be stuck with it.
static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// Dropping it kills the program, unless that has ended.
pub struct Program {
    pub child: Child,
    pid: Pid,
}

impl Program {
    /// It gets a process group of its own, so that what it starts can be ended with it. In a terminal it stays in
    /// rollcheck's, since only there can it ask for a password.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        if io::stdin().is_terminal() { Self::spawn(command) } else { Self::start_apart(command) }
    }

    /// No signal that is meant for rollcheck's process group reaches it.
    pub fn start_apart(command: &mut Command) -> io::Result<Self> {
        Self::spawn(command.process_group(0))
    }

    fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut running = running();
        let child = command.spawn()?;
        let pid = Pid::from_child(&child);
        running.push(pid);
        Ok(Self { child, pid })
    }

    /// Nothing while it runs.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        let mut running = running();
        let status = self.child.try_wait()?;
        running.retain(|pid| status.is_none() || *pid != self.pid);
        Ok(status)
    }

    /// Blocks until it has ended.
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait();
        running().retain(|pid| *pid != self.pid);
        status
    }

    pub async fn end(&mut self) -> io::Result<ExitStatus> {
        loop {
            match self.status()? {
                Some(status) => return Ok(status),
                None => sleep(BETWEEN_LOOKS).await,
            }
        }
    }

    /// Asks it to stop, and kills it if it has not after `patience`.
    pub async fn stop(&mut self, patience: Duration) {
        for signal in [Signal::TERM, Signal::KILL] {
            if matches!(self.status(), Ok(None)) {
                send(self.pid, signal);
                let _ = timeout(patience, self.end()).await;
            }
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if matches!(self.status(), Ok(None)) {
            send(self.pid, Signal::KILL);
            running().retain(|pid| *pid != self.pid);
        }
    }
}

/// For the end of the run.
pub fn kill_all() {
    running().drain(..).for_each(|pid| send(pid, Signal::KILL));
}

fn running() -> MutexGuard<'static, Vec<Pid>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// To its group, if it leads one. It may have ended by now, which is as good.
fn send(pid: Pid, signal: Signal) {
    let _ = kill_process_group(pid, signal).or_else(|_| kill_process(pid, signal));
}
