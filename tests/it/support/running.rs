//! A program that runs while the test acts on it.

use std::{
    fs,
    process::{Child, Command},
    time::{Duration, Instant},
};

use tempfile::NamedTempFile;

use super::Outcome;

/// Only there so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(150);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// For a process that the test is not the parent of. Nobody may have collected it yet.
#[track_caller]
pub fn wait_for_end_of(pid: &str) {
    wait_until("the process has ended", || {
        let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
        state.trim_ascii().first().is_none_or(|letter| *letter == b'Z')
    });
}

/// How a command ends when its deadline comes in the state under test, which it shows by saying all of `signs`.
///
/// On a slow machine the deadline can come before that state. Such an attempt shows nothing, so it is made again with
/// twice the time. `attempt` is given the `--deadline` flag, and must be safe to repeat.
#[track_caller]
pub fn at_the_deadline(mut seconds: u64, signs: &[&str], mut attempt: impl FnMut(&str) -> Outcome) -> Outcome {
    loop {
        let outcome = attempt(&format!("--deadline {seconds}s"));
        let was_in_time = signs.iter().all(|sign| outcome.text().contains(sign));
        // Lack of time explains no pass, failure or revert.
        let has_verdict = matches!(outcome.code, Some(0 | 1 | 5));
        seconds *= 2;
        if was_in_time || has_verdict || seconds > PATIENCE.as_secs() / 2 {
            for sign in signs {
                outcome.says(sign);
            }
            return outcome;
        }
    }
}

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Self { child, stdout, stderr }
    }

    pub fn so_far(&mut self) -> Outcome {
        let code = self.child.try_wait().unwrap().and_then(|status| status.code());
        let read = |file: &NamedTempFile| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        Outcome { code, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }

    #[track_caller]
    pub fn wait_for_words_or_exit(&mut self, words: &str) {
        wait_until(&format!("it says {words:?}"), || {
            let so_far = self.so_far();
            so_far.code.is_some() || so_far.text().contains(words)
        });
    }

    #[track_caller]
    pub fn until_it_says(mut self, words: &str) -> Self {
        self.wait_for_words_or_exit(words);
        self.so_far().says(words);
        self
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("kill").args(["-s", name, &self.child.id().to_string()]).status().unwrap().success());
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        wait_until("it exits", || self.child.try_wait().unwrap().is_some());
        self.so_far()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
