//! Renders a local chart with `helm template`.

use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;

use super::{
    lookup, program,
    reader::{Reader, Text},
    yaml,
};
use crate::model::{Concern, Finding, Origin};

pub const LET_HELM_INSTALL: &str =
    "install the release with Helm and gate it with `helm get manifest RELEASE | rollcheck status -f -`";

pub struct Release {
    pub name: String,
    pub chart: PathBuf,
    /// Of `helm dependency build`, or `None` to skip that step.
    pub dependency_arguments: Option<Vec<String>>,
    pub template_arguments: Vec<String>,
    /// Those that `template_arguments` name.
    pub values_files: Vec<String>,
    /// A map of values that `template_arguments` may read from stdin, or null.
    pub piped_values: Value,
}

pub fn template(reader: &mut Reader, release: &Release) {
    let origin = Origin::whole(release.chart.display());
    if !release.chart.exists() {
        return reader.errors.push(origin.error("no such chart"));
    }
    // The leading ./ keeps a path from being taken for a chart in a repository.
    let chart = PathBuf::from(".").join(&release.chart);
    if let Some(arguments) = &release.dependency_arguments
        && has_dependencies(release)
    {
        let mut command = Command::new("helm");
        command.args(["dependency", "build"]).args(arguments).arg(&chart);
        if run(reader, &origin, &mut command, "").is_none() {
            return;
        }
    }
    let mut command = Command::new("helm");
    command.arg("template").args(&release.template_arguments).args(["--", &release.name]).arg(&chart);
    let values = if release.piped_values.is_null() { String::new() } else { release.piped_values.to_string() };
    let Some(output) = run(reader, &origin, &mut command, &values) else { return };
    if let Some(doubt) = lookup_doubt(release) {
        reader.doubts.add(doubt.at(&origin));
    }
    read_output(reader, &output);
}

/// `None` if it failed, which the reader then reports.
fn run(reader: &mut Reader, chart: &Origin, command: &mut Command, input: &str) -> Option<Text> {
    let result = program::run(reader, chart, command, input);
    reader.check(result.map_err(|_| chart.error("rendering a chart needs helm, which is not on PATH")))?
}

/// Each object's place is its template, which Helm names in a comment above it.
fn read_output(reader: &mut Reader, output: &Text) {
    let mut template = output.origin.clone();
    for chunk in yaml::chunks(&output.content) {
        if let Some(name) = chunk.text.lines().next().and_then(|line| line.strip_prefix("# Source: ")) {
            template = Origin::whole(name);
        }
        reader.chunk(&chunk, &|_| template.clone());
    }
}

fn lookup_doubt(release: &Release) -> Option<Finding> {
    let callers = lookup::callers(&release.chart, &release.values_files);
    let (first, others) = callers.split_first()?;
    let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    let message = format!(
        "this chart calls lookup ({first}{others}), which finds nothing here, so a password that it generates is \
         replaced on every deploy"
    );
    Some(Finding::doubt(Concern::HelmLookup, message, format!("set such values yourself, or {LET_HELM_INSTALL}")))
}

fn has_dependencies(release: &Release) -> bool {
    let declares = |file| fs::read_to_string(release.chart.join(file)).is_ok_and(|text| text.contains("dependencies"));
    declares("Chart.yaml") || declares("requirements.yaml")
}
