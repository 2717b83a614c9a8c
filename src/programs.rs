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

use crate::environment;

const TO_CLEAN_UP: Duration = Duration::from_millis(200);
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

/// Those that have not been seen to end. It is global, since the thread that waits for one may be stuck with it.
static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// One that is dropped while it runs is left to `end_all`.
pub struct Program {
    pub child: Child,
    pid: Pid,
}

impl Program {
    /// It gets a process group of its own, so that what it starts can be ended with it. In someone's terminal it stays
    /// in rollcheck's, since only there can it ask for a password.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let is_watched = io::stdin().is_terminal() && !environment::is_set("CI");
        if is_watched { Self::spawn(command) } else { Self::start_apart(command) }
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

    /// Asks it to stop. Once it has, or after `patience`, all that is left of its group is killed.
    pub async fn stop(&mut self, patience: Duration) {
        if matches!(self.status(), Ok(None)) {
            send(self.pid, Signal::TERM);
            let _ = timeout(patience, self.end()).await;
            // The id of a group is not given to another while it has a member.
            let _ = kill_process_group(self.pid, Signal::KILL);
            let _ = self.child.kill();
            let _ = timeout(patience, self.end()).await;
        }
    }
}

/// For the end of the run. Each gets a moment to clean up.
pub fn end_all() {
    let running = std::mem::take(&mut *running());
    running.iter().for_each(|pid| send(*pid, Signal::TERM));
    if !running.is_empty() {
        std::thread::sleep(TO_CLEAN_UP);
    }
    running.iter().for_each(|pid| send(*pid, Signal::KILL));
}

fn running() -> MutexGuard<'static, Vec<Pid>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// To its group, if it leads one. It may have ended by now, which is as good.
fn send(pid: Pid, signal: Signal) {
    let _ = kill_process_group(pid, signal).or_else(|_| kill_process(pid, signal));
}
