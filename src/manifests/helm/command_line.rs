//! Reads a command line that was written for Helm, as far as rollcheck needs to, and writes it out again.

use std::time::Duration;

use strum::{Display, EnumString};

use crate::model::duration;

/// Helm 3's and 4's flags that take the next word as their value. Any other is passed on as a switch.
const WITH_VALUE: [&str; 41] = [
    "burst-limit",
    "ca-file",
    "cert-file",
    "color",
    "colour",
    "content-cache",
    "description",
    "history-max",
    "key-file",
    "keyring",
    "kube-apiserver",
    "kube-as-group",
    "kube-as-user",
    "kube-ca-file",
    "kube-context",
    "kube-tls-server-name",
    "kube-token",
    "kubeconfig",
    "labels",
    "name-template",
    "namespace",
    "output",
    "password",
    "post-render-strategy",
    "post-renderer",
    "post-renderer-args",
    "qps",
    "registry-config",
    "repo",
    "repository-cache",
    "repository-config",
    "server-side",
    "set",
    "set-file",
    "set-json",
    "set-literal",
    "set-string",
    "timeout",
    "username",
    "values",
    "version",
];
const SHORT: [(char, &str); 7] = [
    ('f', "values"),
    ('g', "generate-name"),
    ('h', "help"),
    ('i', "install"),
    ('l', "labels"),
    ('n', "namespace"),
    ('o', "output"),
];
const ROLLS_BACK: [&str; 2] = ["atomic", "rollback-on-failure"];
/// These become rollcheck's, with those of `ROLLS_BACK`.
const TAKEN: [&str; 4] = ["wait", "wait-for-jobs", "timeout", "dry-run"];
/// The flags of an upgrade that its rollback needs too, besides those that say where the cluster is.
const FOR_ROLLBACK: [&str; 9] = [
    "burst-limit",
    "force",
    "force-conflicts",
    "force-replace",
    "history-max",
    "namespace",
    "no-hooks",
    "qps",
    "server-side",
];

#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    Install,
    Upgrade,
    Rollback,
}

#[derive(Clone)]
pub struct CommandLine {
    pub verb: Verb,
    items: Vec<Item>,
}

#[derive(Clone)]
struct Item {
    /// The long name. Absent for an operand, and empty for `--`.
    flag: Option<String>,
    value: Option<String>,
    written: Vec<String>,
}

impl CommandLine {
    /// No error quotes a value, since that may be a password.
    pub fn parse(words: &[String]) -> Result<Self, String> {
        let items = split(words)?;
        let verb = items.iter().find(|item| item.flag.is_none()).and_then(|item| item.written[0].parse().ok());
        let verb = verb.ok_or("rollcheck gates Helm's install, upgrade and rollback; for all else, run helm itself")?;
        let line = Self { verb, items };
        line.timeout()?;
        if line.is_set("help") {
            return Err(format!(
                "see `rollcheck helm --help` for rollcheck's flags, and `helm {verb} --help` for Helm's"
            ));
        }
        Ok(line)
    }

    fn flags(&self, name: &str) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.flag.as_deref() == Some(name))
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.flags(name).filter_map(|item| item.value.as_deref())
    }

    /// The last one counts, and an empty one is none.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).last().filter(|value| !value.is_empty())
    }

    /// Whether the flag is there, and not turned off.
    pub fn is_set(&self, name: &str) -> bool {
        let is_off = |value: &str| ["false", "f", "0", "none", "hookonly"].contains(&&*value.to_lowercase());
        self.flags(name).last().is_some_and(|item| !item.value.as_deref().is_some_and(is_off))
    }

    /// Whether it says itself which cluster or namespace to use, or as whom.
    pub fn names_a_place(&self) -> bool {
        self.items
            .iter()
            .filter_map(|item| item.flag.as_deref())
            .any(|flag| flag.starts_with("kube") || flag == "namespace")
    }

    /// Those after the verb.
    fn operands(&self) -> Vec<&str> {
        self.items.iter().filter(|item| item.flag.is_none()).skip(1).map(|item| &*item.written[0]).collect()
    }

    /// Absent if Helm is to generate it.
    pub fn release_name(&self) -> Option<&str> {
        let operands = self.operands();
        operands.first().copied().filter(|_| self.verb != Verb::Install || operands.len() > 1)
    }

    /// The one that a rollback names. Helm takes 0 for none.
    pub fn revision(&self) -> Result<Option<u64>, String> {
        let number = self.operands().get(1).map(|word| word.parse().map_err(|_| "the revision must be a number"));
        Ok(number.transpose()?.filter(|number| *number > 0))
    }

    /// For a rollback that names none.
    pub fn with_revision(mut self, number: u64) -> Self {
        let zero = self.items.iter().enumerate().filter(|(_, item)| item.flag.is_none()).nth(2).map(|(index, _)| index);
        zero.map(|index| self.items.remove(index));
        self.items.push(Item::operand(&number.to_string()));
        self
    }

    pub fn timeout(&self) -> Result<Option<Duration>, String> {
        let timeout = self.value("timeout").map(duration::parse).transpose();
        Ok(timeout.map_err(|fault| format!("Helm's --timeout {fault}"))?.filter(|timeout| !timeout.is_zero()))
    }

    pub fn rolls_back(&self) -> bool {
        ROLLS_BACK.iter().any(|flag| self.is_set(flag))
    }

    /// Absent unless Helm's output is a document for another program.
    pub fn document_format(&self) -> Option<&str> {
        self.value("output").filter(|format| *format != "table")
    }

    /// Whether it asks for this very version of the chart, by a flag or in the chart's address.
    pub fn names_version(&self, version: &str) -> bool {
        let is_it = |named: &str| named.trim_start_matches(['v', '=']) == version.trim_start_matches('v');
        let is_fixed = |chart: &&str| {
            chart.starts_with("http") || chart.rsplit('/').next().is_some_and(|name| name.contains([':', '@']))
        };
        self.value("version").is_some_and(is_it) || self.operands().last().is_some_and(is_fixed)
    }

    /// It comes after any that the user has given, and so counts.
    pub fn set(&mut self, flag: &str, value: &str) {
        self.items.insert(self.end_of_flags(), long_flag(&format!("{flag}={value}")));
    }

    fn end_of_flags(&self) -> usize {
        self.items.iter().position(|item| item.flag.as_deref() == Some("")).unwrap_or(self.items.len())
    }

    /// The flags with which Helm would hold its post hooks back, if the user has asked for a wait. Going back on
    /// failure implies one, as it does in Helm.
    pub fn wait_flags(&self, rolls_back: bool) -> Vec<String> {
        let written = |name| self.flags(name).last().filter(|_| self.is_set(name)).map(|item| item.written[0].clone());
        let is_implied = rolls_back && self.flags("wait").next().is_none();
        let wait = written("wait").or(is_implied.then(|| "--wait".into()));
        wait.map(|wait| [wait].into_iter().chain(written("wait-for-jobs")).collect()).unwrap_or_default()
    }

    /// The rollback that undoes this command.
    pub fn rollback(&self, release: &str, revision: u64) -> Self {
        let is_carried = |item: &&Item| {
            let flag = item.flag.as_deref().unwrap_or_default();
            // For an install it is a switch, and a rollback takes the method from its revision.
            let is_switch = flag == "server-side" && item.value.is_none();
            let is_needed = FOR_ROLLBACK.contains(&flag) || flag.starts_with("kube") || flag.starts_with("wait");
            is_needed && !is_switch
        };
        let operands = ["rollback", release, &revision.to_string()].map(Item::operand);
        Self {
            verb: Verb::Rollback,
            items: operands.into_iter().chain(self.items.iter().filter(is_carried).cloned()).collect(),
        }
    }

    /// The files that values are read from. `-` is stdin.
    pub fn input_files(&self) -> Vec<String> {
        let listed = |name| self.values(name).flat_map(|list| list.split(','));
        let of_set_file = listed("set-file").filter_map(|setting| Some(setting.split_once('=')?.1));
        listed("values").chain(of_set_file).map(|file| file.trim_matches('"').into()).collect()
    }

    pub fn replace_input_file(&mut self, old: &str, new: &str) {
        let is_input = |item: &&mut Item| matches!(item.flag.as_deref(), Some("values" | "set-file"));
        for word in self.items.iter_mut().filter(is_input).flat_map(|item| &mut item.written) {
            let replace = |part: &str| part.strip_suffix(old).map_or(part.into(), |start| format!("{start}{new}"));
            *word = word.split(',').map(replace).collect::<Vec<_>>().join(",");
        }
    }

    /// All but the flags that rollcheck has taken, in their order, and then `more`.
    pub fn words(&self, more: Vec<String>) -> Vec<String> {
        let is_taken = |flag: &str| TAKEN.contains(&flag) || ROLLS_BACK.contains(&flag);
        let (before, after) = self.items.split_at(self.end_of_flags());
        let written = |items: &[Item]| -> Vec<String> {
            let passed = items.iter().filter(|item| !item.flag.as_deref().is_some_and(is_taken));
            passed.flat_map(|item| item.written.clone()).collect()
        };
        [written(before), more, written(after)].concat()
    }
}

impl Item {
    fn operand(word: &str) -> Self {
        Self { flag: None, value: None, written: vec![word.into()] }
    }
}

fn split(words: &[String]) -> Result<Vec<Item>, String> {
    let (mut items, mut words) = (Vec::<Item>::new(), words.iter());
    while let Some(word) = words.next() {
        let is_past_flags = items.iter().any(|item| item.flag.as_deref() == Some(""));
        let flags = match word.strip_prefix('-').filter(|rest| !rest.is_empty() && !is_past_flags) {
            None => vec![Item::operand(word)],
            Some(rest) => rest.strip_prefix('-').map_or_else(|| short_flags(rest), |long| vec![long_flag(long)]),
        };
        items.extend(flags);
        let is_install = items.iter().find(|item| item.flag.is_none()).is_some_and(|verb| verb.written == ["install"]);
        let Some(Item { flag: Some(flag), value: value @ None, written }) = items.last_mut() else { continue };
        if WITH_VALUE.contains(&&**flag) && !(is_install && flag == "server-side") {
            let next = words.next().ok_or_else(|| format!("Helm's --{flag} needs a value"))?;
            *value = Some(next.clone());
            written.push(next.clone());
        }
    }
    Ok(items)
}

/// From `name` or `name=value`.
fn long_flag(text: &str) -> Item {
    let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value.into())));
    Item { flag: Some(name.into()), value, written: vec![format!("--{text}")] }
}

/// From `n`, `nshop`, `n=shop`, or switches before one of those, as in `in`.
fn short_flags(mut text: &str) -> Vec<Item> {
    let mut items = Vec::new();
    while let Some(letter) = text.chars().next() {
        let name = SHORT.iter().find(|(short, _)| *short == letter).map_or("unknown", |(_, long)| long);
        let rest = &text[letter.len_utf8()..];
        let takes_the_rest = WITH_VALUE.contains(&name) || rest.starts_with('=') || name == "unknown";
        if takes_the_rest && !rest.is_empty() {
            let value = rest.strip_prefix('=').unwrap_or(rest);
            items.push(Item { flag: Some(name.into()), value: Some(value.into()), written: vec![format!("-{text}")] });
            break;
        }
        items.push(Item { flag: Some(name.into()), value: None, written: vec![format!("-{letter}")] });
        text = rest;
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> CommandLine {
        CommandLine::parse(&Vec::from_iter(line.split(' ').map(String::from))).unwrap()
    }

    fn passed_on(line: &CommandLine) -> String {
        line.words(vec!["--more".into()]).join(" ")
    }

    #[test]
    fn all_but_the_flags_about_waiting_are_passed_on_as_written() {
        for (line, expected) in [
            ("upgrade -i --wait a ./c --timeout 5m -fv.yaml --atomic", "upgrade -i a ./c -fv.yaml --more"),
            ("--debug upgrade a c --wait=legacy --timeout=1s --set a=$(b)", "--debug upgrade a c --set a=$(b) --more"),
            (
                "install --description --wait --future=1 -- a --wait",
                "install --description --wait --future=1 --more -- a --wait",
            ),
            ("upgrade -in shop a c -f -", "upgrade -i -n shop a c -f - --more"),
        ] {
            assert_eq!(passed_on(&parsed(line)), expected);
        }
    }

    #[test]
    fn the_release_and_its_namespace_are_found_however_they_are_written() {
        for line in [
            "upgrade -n shop web c",
            "-nshop upgrade --version 1 web c",
            "upgrade --server-side true web c -n other -n=shop",
            "install --server-side web c --namespace=shop",
            "rollback -in shop web",
        ] {
            let line = parsed(line);
            assert_eq!((line.release_name(), line.value("namespace")), (Some("web"), Some("shop")));
        }
        assert_eq!(parsed("install -g ./chart").release_name(), None);
    }

    #[test]
    fn a_wait_is_only_what_the_user_has_asked_for() {
        for (flags, rolls_back, expected) in [
            ("--wait-for-jobs", false, ""),
            ("--wait=legacy --wait-for-jobs", false, "--wait=legacy --wait-for-jobs"),
            ("--debug", true, "--wait"),
            ("--wait=false", true, ""),
            ("--wait --wait=hookOnly", false, ""),
        ] {
            assert_eq!(parsed(&format!("upgrade a c {flags}")).wait_flags(rolls_back).join(" "), expected);
        }
        assert!(parsed("upgrade --atomic a c").rolls_back() && !parsed("upgrade --atomic=false a c").rolls_back());
    }

    #[test]
    fn a_rollback_goes_to_the_same_cluster_and_keeps_as_much_history() {
        let upgrade = parsed("upgrade a c --set x=1 --kube-context prod --history-max 0 --cleanup-on-fail -n shop");
        assert_eq!(
            passed_on(&upgrade.rollback("a", 3)),
            "rollback a 3 --kube-context prod --history-max 0 -n shop --more"
        );
        assert_eq!(passed_on(&parsed("rollback a 0 -n shop").with_revision(2)), "rollback a -n shop 2 --more");
    }
}
