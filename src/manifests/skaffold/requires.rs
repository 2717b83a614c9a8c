//! Follows `requires` to the configs that a run uses, with their profiles applied.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    check::suggestion,
    config::{Config, ConfigRole, DEFAULT_FILE},
    overlay,
    profiles::ActiveProfiles,
    spec::RequiredConfig,
    variables::Variables,
};
use crate::{
    manifests::{
        Sources,
        limits::DEPTH,
        reader::{Reader, Text},
    },
    model::InputError,
};

pub struct Resolved {
    /// Those in use, each once and after those that it requires.
    pub configs: Vec<Config>,
    /// The images that any config builds, in use or not.
    pub all_artifacts: Vec<String>,
}

pub fn resolve(reader: &mut Reader, roots: &[(PathBuf, Text)], sources: &Sources, variables: &Variables) -> Resolved {
    let mut resolver = Resolver {
        reader,
        sources,
        variables,
        files: HashMap::new(),
        visited: HashMap::new(),
        module_names: BTreeSet::new(),
        profile_names: BTreeSet::new(),
        configs: Vec::new(),
        all_artifacts: Vec::new(),
    };
    let role = if sources.modules.is_empty() { ConfigRole::InUse } else { ConfigRole::Searched };
    for (path, text) in roots {
        let file = resolver.add_file(path, text, Path::new(""));
        resolver.visit_file(&file, &[], Visit { profiles: &sources.profiles, role, depth: 0 });
    }
    if resolver.reader.errors.is_empty() {
        resolver.check_names();
    }
    Resolved { configs: resolver.configs, all_artifacts: resolver.all_artifacts }
}

struct File {
    path: PathBuf,
    configs: Vec<Config>,
}

impl File {
    fn must_have(&self, names: &[String]) -> Result<(), String> {
        let known: Vec<_> = self.configs.iter().map(Config::name).filter(|name| !name.is_empty()).collect();
        let Some(missing) = names.iter().find(|name| !known.contains(&name.as_str())) else { return Ok(()) };
        let advice = suggestion(missing, known.into_iter());
        Err(format!("{} has no config named {missing}; {advice}", self.path.display()))
    }
}

/// What a config gets from the command line, or from the config that requires it.
#[derive(Clone, Copy)]
struct Visit<'a> {
    profiles: &'a [String],
    role: ConfigRole,
    depth: usize,
}

struct Resolver<'a> {
    reader: &'a mut Reader,
    sources: &'a Sources,
    variables: &'a Variables,
    /// By canonical path.
    files: HashMap<PathBuf, Rc<File>>,
    /// The active profiles of each file's configs. A config that was only searched for a module is visited again
    /// if it turns out to be in use.
    visited: HashMap<(PathBuf, usize, ConfigRole), BTreeSet<String>>,
    module_names: BTreeSet<String>,
    profile_names: BTreeSet<String>,
    all_artifacts: Vec<String>,
    configs: Vec<Config>,
}

impl Resolver<'_> {
    fn add_file(&mut self, path: &Path, text: &Text, base: &Path) -> Rc<File> {
        let read = || Rc::new(File { path: path.to_owned(), configs: Config::read_all(self.reader, text, base) });
        self.files.entry(canonical(path)).or_insert_with(read).clone()
    }

    /// Visits the configs with these names, or all if there are none.
    fn visit_file(&mut self, file: &Rc<File>, names: &[String], visit: Visit) {
        for (index, config) in file.configs.iter().enumerate() {
            if self.reader.has_given_up() {
                return;
            }
            let is_among = |names: &[String]| names.iter().any(|name| name == config.name());
            if names.is_empty() || is_among(names) {
                let role = if is_among(&self.sources.modules) { ConfigRole::InUse } else { visit.role };
                let result = self.visit_config(file, index, Visit { role, ..visit });
                self.reader.check(result);
            }
        }
    }

    fn visit_config(&mut self, file: &Rc<File>, index: usize, visit: Visit) -> Result<(), InputError> {
        let written = &file.configs[index];
        self.module_names.insert(written.name().to_owned());
        self.profile_names.extend(written.spec.profiles.iter().map(|profile| profile.name.clone()));

        let active = ActiveProfiles::of(written, visit.profiles, self.sources, self.variables)?;
        let active_names: BTreeSet<_> =
            active.indexes.iter().map(|index| written.spec.profiles[*index].name.clone()).collect();
        let start = written.lines.start();
        if let Some(earlier) = self.visited.insert((file.path.clone(), index, visit.role), active_names.clone()) {
            if visit.role == ConfigRole::InUse && earlier != active_names {
                return Err(start.error("this config is required twice, with different profiles"));
            }
            return Ok(());
        }
        if visit.depth > DEPTH {
            return Err(start.error(format!("requires go deeper than the limit of {DEPTH}")));
        }

        let json = overlay::apply(written, &active.indexes)?;
        let lines = written.lines.after_profiles(&active.indexes);
        let Some(config) = written.changed_to(self.reader, json, lines, visit.role) else { return Ok(()) };
        self.all_artifacts.extend(written.artifact_names().chain(config.artifact_names()));
        for doubt in active.context_doubts(&config, self.sources) {
            self.reader.doubts.add(doubt);
        }

        for (number, required) in config.spec.requires.iter().enumerate() {
            let profiles = [passed_on(required, &active_names), self.sources.profiles.clone()].concat();
            self.follow(file, required, Visit { profiles: &profiles, depth: visit.depth + 1, ..visit })
                .map_err(|message| config.error(&format!("requires.{number}"), message))?;
        }
        if visit.role == ConfigRole::InUse {
            self.configs.push(Config { active_profiles: active_names, ..config });
        }
        Ok(())
    }

    fn follow(&mut self, from: &Rc<File>, required: &RequiredConfig, visit: Visit) -> Result<(), String> {
        // A remote one gets this far only in a config that is not in use.
        if required.is_remote() {
            return Ok(());
        }
        let Some(file) = self.required_file(from, required.path.as_deref().unwrap_or_default())? else { return Ok(()) };
        // A config with faults is left out of its file, and would seem to be missing.
        if self.reader.errors.is_empty() {
            file.must_have(&required.configs)?;
        }
        self.visit_file(&file, &required.configs, visit);
        Ok(())
    }

    /// `None` if it is there but unreadable, which the reader then reports.
    fn required_file(&mut self, from: &Rc<File>, path: &str) -> Result<Option<Rc<File>>, String> {
        if path.is_empty() {
            return Ok(Some(from.clone()));
        }
        if path.contains("://") {
            return Err(
                "a URL under requires is not supported; fetch it in an earlier step and name the local path".into()
            );
        }
        let mut path = from.path.with_file_name(path.trim_start_matches("./"));
        if path.is_dir() {
            path.push(DEFAULT_FILE);
        }
        if !path.is_file() {
            return Err(format!("the required config {} does not exist", path.display()));
        }
        if let Some(file) = self.files.get(&canonical(&path)) {
            return Ok(Some(file.clone()));
        }
        Ok(self.reader.open(&path).map(|text| self.add_file(&path, &text, &path.with_file_name(""))))
    }

    fn check_names(&mut self) {
        for (kind, wanted, known) in [
            ("profile", &self.sources.profiles, &self.profile_names),
            ("module", &self.sources.modules, &self.module_names),
        ] {
            for name in wanted.iter().map(|name| name.trim_start_matches('-')).filter(|name| !known.contains(*name)) {
                let advice = suggestion(name, known.iter().map(String::as_str).filter(|name| !name.is_empty()));
                let message = format!("--{kind} {name}: the Skaffold config has no such {kind}; {advice}");
                self.reader.errors.push(InputError::general(message));
            }
        }
    }
}

/// The profiles to activate in a required config, given those that are active in the one that requires it.
fn passed_on(required: &RequiredConfig, active: &BTreeSet<String>) -> Vec<String> {
    let is_triggered = |triggers: &[String]| triggers.is_empty() || triggers.iter().any(|name| active.contains(name));
    let profiles = required.active_profiles.iter().filter(|profile| is_triggered(&profile.activated_by));
    profiles.map(|profile| profile.name.clone()).collect()
}

fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
