//! Colours, and turns of phrase that all text output shares.

use std::time::Duration;

use anstyle::{AnsiColor, Style};

use crate::model::{ObjectId, duration};

const MOST_NAMESPACES: usize = 5;

#[derive(Clone, Copy, Default)]
pub struct Palette {
    pub good: Style,
    pub bad: Style,
    pub warning: Style,
    pub faint: Style,
    pub heading: Style,
    /// Where in an object a change is.
    pub place: Style,
    pub removed: Style,
}

impl Palette {
    pub fn new(color: bool) -> Self {
        if !color {
            return Self::default();
        }
        Self {
            good: AnsiColor::Green.on_default(),
            bad: AnsiColor::Red.on_default().bold(),
            warning: AnsiColor::Yellow.on_default(),
            faint: Style::new().dimmed(),
            heading: Style::new().bold(),
            place: AnsiColor::Cyan.on_default(),
            removed: AnsiColor::Red.on_default(),
        }
    }
}

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

pub fn painted_lines(style: Style, lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| paint(style, &line) + "\n").collect()
}

pub fn took(seconds: f64) -> String {
    duration::show(Duration::from_secs_f64(seconds))
}

/// How text refers to an object. One outside the `home` namespace is shown with its own.
pub fn title(id: &ObjectId, home: &str) -> String {
    match id.namespace.as_deref().filter(|namespace| *namespace != home) {
        Some(namespace) => format!("{namespace}:{id}"),
        None => id.to_string(),
    }
}

/// `namespace shop (context test)`.
pub fn place(namespaces: &[String], context: Option<&str>) -> String {
    let place = match namespaces {
        [] => "the cluster".into(),
        [namespace] => format!("namespace {namespace}"),
        _ => format!("namespaces {}", some_of(namespaces, MOST_NAMESPACES)),
    };
    match context {
        Some(name) => format!("{place} (context {name})"),
        None => place,
    }
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `a, b, c and 7 more`. A single further name takes no more room than "and 1 more".
pub fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let most = if names.len() == most + 1 { names.len() } else { most };
    let shown = names.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > most { format!("{shown} and {} more", names.len() - most) } else { shown }
}

/// Gathers values with equal keys, in the order of their first appearance.
pub fn group<K: Eq + std::hash::Hash, V>(keyed: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: indexmap::IndexMap<K, Vec<V>> = indexmap::IndexMap::new();
    for (key, value) in keyed {
        groups.entry(key).or_default().push(value);
    }
    groups.into_iter().collect()
}
