//! Runs programs in a scratch folder, with nothing of the user's environment but `PATH`.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::LazyLock,
};

static REPORT_SCHEMA: LazyLock<(boon::Schemas, boon::SchemaIndex)> = LazyLock::new(|| {
    let (file, mut schemas) = (concat!(env!("CARGO_MANIFEST_DIR"), "/docs/report.schema.json"), boon::Schemas::new());
    let index = boon::Compiler::new().compile(file, &mut schemas).unwrap();
    (schemas, index)
});

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// Writes a shell script that can be run.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        // Another thread may fork while this one has the file open, which would make it busy. A copy is never open here.
        let (source, path) =
            (self.write(&format!("{name}.source"), format!("#!/bin/sh\n{body}\n")), self.path().join(name));
        assert!(Command::new("install").arg(source).arg(&path).status().unwrap().success());
        path
    }

    /// The only kubeconfig that the program can find is the folder's own file `kubeconfig`. What the folder has in `bin`
    /// comes first on its `PATH`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path())
            .env_clear()
            .env("PATH", format!("{}/bin:{}", self.path().display(), std::env::var("PATH").unwrap_or_default()))
            .env("HOME", self.path())
            // kubectl and Helm would spend much of their short lives collecting garbage and waking threads.
            .envs([("GOGC", "400"), ("GOMAXPROCS", "1")])
            .env("KUBECONFIG", self.path().join("kubeconfig"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// rollcheck with these arguments, which are split at spaces.
    pub fn rollcheck(&self, args: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_rollcheck"));
        command.args(args.split_whitespace());
        command
    }

    pub fn run(&self, args: &str) -> Outcome {
        Outcome::of(&mut self.rollcheck(args))
    }

    pub fn pipe(&self, input: impl AsRef<[u8]>, args: &str) -> Outcome {
        let mut child = self.rollcheck(args).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        child.wait_with_output().unwrap().into()
    }
}

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "wrong exit code:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.text().contains(words), "does not say {words:?}:\n{}", self.text());
        self
    }

    /// The JSON report, which must match its schema.
    #[track_caller]
    pub fn report(&self) -> serde_json::Value {
        let report = serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON:\n{}", self.text()));
        let (schemas, schema) = &*REPORT_SCHEMA;
        schemas.validate(&report, *schema).unwrap_or_else(|error| panic!("{error:#}\n{report:#}"));
        assert_eq!(report["exitCode"].as_i64(), self.code.map(Into::into));
        report
    }

    #[track_caller]
    pub fn never_says(&self, words: &str) -> &Self {
        assert!(!self.text().contains(words), "says {words:?}:\n{}", self.text());
        self
    }
}
