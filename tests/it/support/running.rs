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
    pub fn until_it_says(mut self, words: &str) -> Self {
        wait_until(&format!("it says {words:?}"), || {
            let so_far = self.so_far();
            so_far.code.is_some() || so_far.text().contains(words)
        });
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
