//! Follows `requires` to the configs that a run uses, with their profiles applied.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    config::Config,
    profiles,
    schema::{list, suggestion, text, texts},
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

/// The configs in use, each once and after those that it requires.
pub fn resolve(
    reader: &mut Reader,
    roots: &[(PathBuf, Text)],
    sources: &Sources,
    variables: &Variables,
) -> Vec<Config> {
    let mut resolver = Resolver {
        reader,
        sources,
        variables,
        files: HashMap::new(),
        visited: HashMap::new(),
        module_names: BTreeSet::new(),
        profile_names: BTreeSet::new(),
        configs: Vec::new(),
    };
    for (path, text) in roots {
        let file = resolver.add_file(path, text, PathBuf::new());
        resolver.visit_file(&file, &[], &sources.profiles, sources.modules.is_empty(), 0);
    }
    if resolver.reader.errors.is_empty() {
        resolver.check_names();
    }
    resolver.configs
}

struct File {
    path: PathBuf,
    configs: Vec<Config>,
}

struct Resolver<'a> {
    reader: &'a mut Reader,
    sources: &'a Sources,
    variables: &'a Variables,
    /// By canonical path.
    files: HashMap<PathBuf, Rc<File>>,
    /// The active profiles of each file's configs. A config that was only searched for a module is visited again
    /// if it turns out to be in use.
    visited: HashMap<(PathBuf, usize, bool), BTreeSet<String>>,
    module_names: BTreeSet<String>,
    profile_names: BTreeSet<String>,
    configs: Vec<Config>,
}

impl Resolver<'_> {
    fn add_file(&mut self, path: &Path, text: &Text, base: PathBuf) -> Rc<File> {
        let file = self.files.entry(canonical(path)).or_insert_with(|| {
            let mut configs = Config::read_all(self.reader, text);
            configs.iter_mut().for_each(|config| config.base.clone_from(&base));
            Rc::new(File { path: path.to_owned(), configs })
        });
        file.clone()
    }

    /// Visits the configs with these names, or all if there are none.
    fn visit_file(&mut self, file: &Rc<File>, names: &[String], profiles: &[String], in_use: bool, depth: usize) {
        for (index, config) in file.configs.iter().enumerate() {
            if !self.reader.has_given_up() && (names.is_empty() || names.contains(&config.name())) {
                let in_use = in_use || self.sources.modules.contains(&config.name());
                let visit = self.visit(file, index, profiles, in_use, depth);
                self.reader.check(visit);
            }
        }
    }

    fn visit(
        &mut self,
        file: &Rc<File>,
        index: usize,
        profiles: &[String],
        in_use: bool,
        depth: usize,
    ) -> Result<(), InputError> {
        let mut config = file.configs[index].clone();
        self.module_names.insert(config.name());
        self.profile_names.extend(list(config.get("profiles")).iter().map(|profile| text(&profile["name"])));
        let active =
            BTreeSet::from_iter(profiles::apply(self.reader, &mut config, profiles, self.sources, self.variables)?);
        match self.visited.insert((file.path.clone(), index, in_use), active.clone()) {
            Some(earlier) if in_use && earlier != active => {
                return Err(config.error("", "this config is required twice, with different profiles"));
            }
            Some(_) => return Ok(()),
            None if depth > DEPTH => {
                return Err(config.error("", format!("requires go deeper than the limit of {DEPTH}")));
            }
            None if !config.check(self.reader, in_use) => return Ok(()),
            None => {}
        }
        for (number, requirement) in list(config.get("requires")).iter().enumerate() {
            let place = format!("requires.{number}");
            // A remote requirement gets this far only in a config that is not in use.
            if requirement["path"].is_null()
                && ["git", "googleCloudStorage", "googleCloudBuildRepoV2"]
                    .iter()
                    .any(|key| requirement[key].is_object())
            {
                continue;
            }
            let required = self
                .required_file(file, &text(&requirement["path"]))
                .map_err(|message| config.error(&place, message))?;
            let Some(required) = required else { continue };
            let names = texts(&requirement["configs"]);
            let known: Vec<_> = required.configs.iter().map(Config::name).filter(|name| !name.is_empty()).collect();
            if let Some(name) = names.iter().find(|name| self.reader.errors.is_empty() && !known.contains(name)) {
                let (path, advice) = (required.path.display(), suggestion(name, known.iter().map(String::as_str)));
                return Err(config.error(&place, format!("{path} has no config named {name}; {advice}")));
            }
            let passed_on = list(&requirement["activeProfiles"]).iter().filter(|profile| {
                let triggers = texts(&profile["activatedBy"]);
                triggers.is_empty() || triggers.iter().any(|trigger| active.contains(trigger))
            });
            let profiles: Vec<_> =
                passed_on.map(|profile| text(&profile["name"])).chain(self.sources.profiles.clone()).collect();
            self.visit_file(&required, &names, &profiles, in_use, depth + 1);
        }
        if in_use {
            self.configs.push(config);
        }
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
            path.push(super::DEFAULT_FILE);
        }
        if !path.is_file() {
            return Err(format!("the required config {} does not exist", path.display()));
        }
        if let Some(file) = self.files.get(&canonical(&path)) {
            return Ok(Some(file.clone()));
        }
        Ok(self.reader.open(&path).map(|text| self.add_file(&path, &text, path.with_file_name(""))))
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

fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
