//! Turns a config's Helm releases into charts for rollcheck to render, or into commands for Helm.

use serde_json::Value;

use super::{
    expander::Expander,
    release_order,
    release_values::{self, Values},
    spec::{HelmFlags, HelmSection, ReleaseSpec},
};
use crate::{
    manifests::{
        Sources,
        helm::{Chart, ChartSource, CommandLine, Release, Upgrades},
        reader::Reader,
    },
    model::InputError,
};

const TEMPLATED: &str = "manifests.helm";
const INSTALLED: &str = "deploy.helm";

/// Those under `manifests.helm`, unless the config deploys with Helm.
pub fn charts(reader: &mut Reader, expander: Expander, sources: &Sources) -> Vec<Chart> {
    let spec = &expander.config.spec;
    let Some(section) = spec.manifests.helm.as_ref().filter(|_| spec.deploy.helm.is_none()) else { return Vec::new() };
    let position = reader.manifests.len();
    let entries = entries(section, TEMPLATED, expander, sources);
    entries.iter().filter_map(|entry| reader.check(entry.templated(position))).collect()
}

/// Those that Helm installs, each after those that it depends on.
pub fn for_helm(reader: &mut Reader, expander: Expander, sources: &Sources) -> Vec<Release> {
    let spec = &expander.config.spec;
    let (section, key) = match (&spec.deploy.helm, &spec.manifests.helm) {
        (None, _) => return Vec::new(),
        // As in Skaffold, these replace the deployer's own.
        (Some(_), Some(section)) => (section, TEMPLATED),
        (Some(section), None) => (section, INSTALLED),
    };
    let entries = entries(section, key, expander, sources);
    let order =
        release_order::of(&section.releases).map_err(|(index, fault)| entries[index].error("dependsOn", &fault));
    let position = reader.manifests.len();
    let order = reader.check(order).unwrap_or_default();
    order.into_iter().filter_map(|index| reader.check(entries[index].installed(position))).collect()
}

fn entries<'a>(section: &'a HelmSection, key: &str, expander: Expander<'a>, sources: &'a Sources) -> Vec<Entry<'a>> {
    let entry = |(index, spec)| Entry {
        spec,
        key: format!("{key}.releases.{index}"),
        flags: &section.flags,
        expander,
        sources,
    };
    section.releases.iter().enumerate().map(entry).collect()
}

/// One of a config's `releases`.
struct Entry<'a> {
    spec: &'a ReleaseSpec,
    /// Where it is in its config.
    key: String,
    flags: &'a HelmFlags,
    expander: Expander<'a>,
    sources: &'a Sources,
}

impl Entry<'_> {
    fn templated(&self, position: usize) -> Result<Chart, InputError> {
        let chart = self.chart(position)?;
        match chart.namespace {
            Some(_) => Ok(chart),
            None => Ok(Chart { namespace: self.expander.default_namespace()?, ..chart }),
        }
    }

    fn installed(&self, position: usize) -> Result<Release, InputError> {
        let Self { spec, flags, .. } = self;
        let chart = self.chart(position)?;
        let switches =
            [("--create-namespace", spec.create_namespace || self.sources.create_namespace), ("--wait", spec.wait)];
        let switches = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned());
        let common = [self.chart_arguments()?.arguments, switches.collect()].concat();
        let line = |verb: &[&str], own_flags: &[String]| {
            let (verb, operands) =
                (verb.iter().map(ToString::to_string), ["--".into(), chart.name.clone(), chart.source.argument()]);
            self.command_line(
                &verb.chain([&flags.global, own_flags, &common].concat()).chain(operands).collect::<Vec<_>>(),
            )
        };
        // A release that was uninstalled may have kept its history.
        let upgrade: &[_] =
            if spec.recreate_pods { &["upgrade", "--install", "--recreate-pods"] } else { &["upgrade", "--install"] };
        let upgrades = match (spec.upgrade_on_change, &chart.source) {
            (Some(false), _) => Upgrades::Never,
            (None, ChartSource::Remote(_)) => Upgrades::IfAsked,
            (Some(true), _) | (None, ChartSource::Local(_)) => Upgrades::Always,
        };
        Ok(Release {
            origin: Some(self.expander.config.lines.of(&self.key)),
            namespace: chart.namespace.clone(),
            first_time: line(&["install"], &flags.install)?,
            later: line(upgrade, &flags.upgrade)?,
            input: chart.input(),
            upgrades,
            follows_manifests: false,
            _copies: Vec::new(),
            chart: Some(chart),
        })
    }

    fn command_line(&self, words: &[String]) -> Result<CommandLine, InputError> {
        let fault = match CommandLine::parse(words) {
            Ok(line) if line.names_a_place() => {
                "Helm's flags name a cluster, a user or a namespace; use deploy.kubeContext, the release's namespace \
                 or rollcheck's flags"
                    .into()
            }
            Ok(line) if line.is_set("dry-run") => {
                "Helm's flags ask for a dry run; pass --dry-run to rollcheck instead".into()
            }
            Ok(line) if line.document_format().is_some() => "Helm's flags have an --output; use rollcheck's own".into(),
            Ok(line) => return Ok(line),
            Err(fault) => fault,
        };
        Err(self.expander.config.error(&self.key, fault))
    }

    fn chart(&self, position: usize) -> Result<Chart, InputError> {
        let Self { spec, flags, .. } = self;
        let name = self.optional(&spec.name, "name")?.ok_or_else(|| self.needs("a name"))?;
        let source = self.source()?;
        let namespace = match &self.sources.namespace {
            Some(namespace) => Some(namespace.clone()),
            None => self.optional(&spec.namespace, "namespace")?,
        };
        let Values { arguments, files } = self.chart_arguments()?;
        let skip_tests = Vec::from_iter(spec.skip_tests.then(|| "--skip-tests".to_owned()));
        Ok(Chart {
            name,
            source,
            namespace,
            dependency_arguments: (!spec.skip_build_dependencies).then(|| [&*flags.global, &flags.dep_build].concat()),
            template_arguments: [&*flags.global, &flags.template, &arguments, &skip_tests].concat(),
            values_files: files,
            piped_values: spec.overrides.clone(),
            position,
        })
    }

    fn source(&self) -> Result<ChartSource, InputError> {
        let spec = self.spec;
        match (self.optional(&spec.chart_path, "chartPath")?, self.optional(&spec.remote_chart, "remoteChart")?) {
            (Some(name), None) if spec.remote || !spec.repo.is_empty() => Ok(ChartSource::Remote(name)),
            (Some(path), None) => Ok(ChartSource::Local(self.expander.config.base.join(path))),
            (None, Some(name)) => Ok(ChartSource::Remote(name)),
            (None, None) => Err(self.needs("a chartPath or a remoteChart")),
            (Some(_), Some(_)) => {
                Err(self.error("remoteChart", "a release has a chartPath or a remoteChart, not both"))
            }
        }
    }

    /// Which chart it is, and its values.
    fn chart_arguments(&self) -> Result<Values, InputError> {
        let mut values = release_values::read(self.spec, &self.key, self.expander)?;
        let version = match (&self.spec.version, self.source()?) {
            (Value::Null, _) | (_, ChartSource::Local(_)) => String::new(),
            (Value::String(version), _) => version.clone(),
            (whole, _) if whole.is_u64() => whole.to_string(),
            _ => return Err(self.error("version", "put the version in quotes, since YAML reads 1.10 as 1.1")),
        };
        for (flag, template) in [("repo", &self.spec.repo), ("version", &version)] {
            values.arguments.extend(self.optional(template, flag)?.map(|value| format!("--{flag}={value}")));
        }
        Ok(values)
    }

    fn optional(&self, template: &str, field: &str) -> Result<Option<String>, InputError> {
        self.expander.optional(template, &format!("{}.{field}", self.key))
    }

    fn needs(&self, what: &str) -> InputError {
        self.expander.config.error(&self.key, format!("this release needs {what}"))
    }

    fn error(&self, field: &str, message: &str) -> InputError {
        self.expander.config.error(&format!("{}.{field}", self.key), message)
    }
}
