//! A release that Helm is to install, upgrade or roll back.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileTypeExt,
    path::Path,
    sync::{Arc, LazyLock},
    time::Duration,
};

use regex::Regex;
use tempfile::NamedTempFile;

use super::{
    binary::{Helm, NOT_INSTALLED},
    chart::Chart,
    command_line::CommandLine,
};
use crate::{
    manifests::{
        program::{self, Failure},
        reader::read_limited,
    },
    model::{InputError, Origin, group_of, is_built_in},
};

static UNKNOWN_KIND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"no matches for kind "[^"]*" in version "([^"]*)""#).expect("the pattern is valid"));

#[derive(Clone)]
pub struct Release {
    /// Its place in a Skaffold config. Absent if it is the user's own command line.
    pub origin: Option<Origin>,
    /// Absent for the context's.
    pub namespace: Option<String>,
    /// The command for a release without a history.
    pub first_time: CommandLine,
    pub later: CommandLine,
    /// Helm's stdin.
    pub input: Vec<u8>,
    /// A Skaffold release as a template, for where Helm cannot be asked what it would install.
    pub chart: Option<Chart>,
    pub upgrades: Upgrades,
    /// Whether the run's other manifests are applied before it.
    pub follows_manifests: bool,
    /// What the command lines name in place of pipes. They are deleted with it.
    pub _copies: Vec<Arc<NamedTempFile>>,
}

/// Whether a release that is deployed already is upgraded.
#[derive(Clone, Copy, PartialEq)]
pub enum Upgrades {
    Always,
    Never,
    /// Only for a version or values that the config has changed, and not because the repository has a newer chart.
    IfAsked,
}

pub enum DryRunError {
    /// The chart has objects of custom kinds that the cluster does not know yet.
    LacksKinds(String),
    Other(String),
}

impl Release {
    /// Helm is run twice, first as a dry run, so what can be read only once is copied. It blocks.
    pub(in crate::manifests) fn of_command_line(
        mut line: CommandLine,
        namespace: Option<String>,
    ) -> Result<Self, InputError> {
        let (mut input, mut copies) = (Vec::new(), Vec::new());
        for file in line.input_files() {
            let unreadable = |error: io::Error| Origin::whole(&file).error(format!("cannot be read: {error}"));
            if file == "-" {
                input.extend(read_limited(io::stdin()).map_err(unreadable)?);
            } else if file == "/dev/stdin" || fs::metadata(&file).is_ok_and(|file| file.file_type().is_fifo()) {
                let copy = copy_of(file.as_ref()).map_err(unreadable)?;
                line.replace_input_file(&file, &copy.path().display().to_string());
                copies.push(Arc::new(copy));
            }
        }
        let (first_time, later, upgrades) = (line.clone(), line, Upgrades::Always);
        Ok(Self {
            origin: None,
            namespace,
            first_time,
            later,
            input,
            chart: None,
            upgrades,
            follows_manifests: false,
            _copies: copies,
        })
    }

    pub fn name(&self) -> Option<&str> {
        self.later.release_name()
    }

    pub fn namespace_in<'a>(&'a self, of_context: &'a str) -> &'a str {
        self.namespace.as_deref().unwrap_or(of_context)
    }

    /// The longest that Helm's flags allow it.
    pub fn timeout(&self) -> Option<Duration> {
        [&self.first_time, &self.later].iter().filter_map(|line| line.timeout().ok()?).max()
    }

    pub fn error(&self, message: impl Into<String>) -> InputError {
        InputError { origin: self.origin.clone(), message: message.into() }
    }

    /// The revision that the command would make, as JSON. It blocks.
    pub fn dry_run(&self, helm: &Helm, line: &CommandLine) -> Result<String, DryRunError> {
        let words = line.words(vec!["--dry-run=server".into(), "--output=json".into()]);
        match program::output(helm.command().args(words), &self.input) {
            // Lines about charts that it has fetched come first.
            Ok(said) => Ok(String::from_utf8_lossy(&said.output).trim_end().lines().last().unwrap_or_default().into()),
            Err(Failure::NotInstalled) => Err(DryRunError::Other(NOT_INSTALLED.into())),
            Err(Failure::Failed(message)) if lacks_only_custom_kinds(&message) => Err(DryRunError::LacksKinds(message)),
            Err(Failure::Failed(message)) => Err(DryRunError::Other(message)),
        }
    }
}

/// No definition can bring a built-in kind that is misspelt, or that Kubernetes has removed.
fn lacks_only_custom_kinds(message: &str) -> bool {
    let mut versions = UNKNOWN_KIND.captures_iter(message).map(|found| found[1].to_owned()).peekable();
    versions.peek().is_some() && versions.all(|version| !is_built_in(group_of(&version)))
}

/// Only its owner can read it.
fn copy_of(pipe: &Path) -> io::Result<NamedTempFile> {
    let copy = NamedTempFile::new()?;
    fs::write(copy.path(), read_limited(File::open(pipe)?)?)?;
    Ok(copy)
}
