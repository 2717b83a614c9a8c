//! Says once what is said of many objects.

use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use regex::Regex;

use super::style::{group, some_of};
use crate::model::InputError;

const MOST_PLACES: usize = 3;

/// An object's title at the start of a message, perhaps after its file and line.
static SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?<place>(?:\S+:\d+: )?[a-z][a-z0-9.-]*/(?<name>[^\s/]*[^\s/:])):? ").expect("the pattern is valid")
});
/// How the server says where a permission is missing.
static NAMESPACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"in the namespace "([^"]+)""#).expect("the pattern is valid"));

/// A message, taken apart into what it is about and what it says of that.
struct Remark {
    whole: String,
    place: String,
    /// The same for all objects that have the same fault.
    cause: String,
}

impl Remark {
    fn read(message: &str) -> Self {
        let Some(subject) = SUBJECT.captures(message) else {
            return Self { whole: message.into(), place: String::new(), cause: message.into() };
        };
        let words = &message[subject.get_match().end()..];
        // The server names the object too, as in `configmaps "web" is forbidden`. Any other quote is the cause's own.
        let cause = words.replacen(&format!(" \"{}\" is ", &subject["name"]), " \"...\" is ", 1);
        Self { whole: message.into(), place: subject["place"].into(), cause }
    }

    fn of_error(error: &InputError) -> Self {
        let Self { place, cause, .. } = Self::read(&error.message);
        let origin = error.origin.iter().map(ToString::to_string);
        let place: Vec<_> = origin.chain(Some(place).filter(|place| !place.is_empty())).collect();
        Self { whole: error.to_string(), place: place.join(": "), cause }
    }

    /// A permission that is missing in many namespaces is one cause too.
    fn of_warning(warning: &str) -> Self {
        let remark = Self::read(warning);
        let Some(namespace) = NAMESPACE.captures(warning) else { return remark };
        let place = if remark.place.is_empty() { format!("namespace {}", &namespace[1]) } else { remark.place };
        Self { place, cause: NAMESPACE.replace(&remark.cause, "there").into(), ..remark }
    }
}

/// A line for each cause, which names the first few of its places.
pub fn errors(errors: &[InputError]) -> Vec<String> {
    let by_cause = group(errors.iter().map(Remark::of_error).map(|remark| (remark.cause.clone(), remark)));
    by_cause.into_iter().map(|(_, alike)| line(&alike)).collect()
}

fn line(alike: &[Remark]) -> String {
    let places: IndexSet<_> = alike.iter().map(|remark| &remark.place).filter(|place| !place.is_empty()).collect();
    match places.len() {
        0 | 1 => alike[0].whole.clone(),
        _ => format!("{}: {}", some_of(&Vec::from_iter(places), MOST_PLACES), alike[0].cause),
    }
}

/// The first error of each cause, with the number of others in its message, for a format that has one place for each.
pub fn first_errors(errors: &[InputError]) -> Vec<InputError> {
    let by_cause = group(errors.iter().map(|error| (Remark::of_error(error).cause, error)));
    let first = |alike: Vec<&InputError>| match alike.len() - 1 {
        0 => alike[0].clone(),
        others => InputError { message: format!("{} (and {others} more alike)", alike[0].message), ..alike[0].clone() },
    };
    by_cause.into_iter().map(|(_, alike)| first(alike)).collect()
}

/// The warnings of a command, which come one by one. Of those with the same cause, only the first is shown as it comes.
#[derive(Default)]
pub struct Warnings {
    all: IndexSet<String>,
    /// By cause, the places of those that have not been shown.
    unshown: IndexMap<String, Vec<String>>,
}

impl Warnings {
    /// Says whether to show it now.
    pub fn add(&mut self, warning: &str) -> bool {
        if !self.add_whole(warning) {
            return false;
        }
        let Remark { place, cause, .. } = Remark::of_warning(warning);
        match self.unshown.get_mut(&cause) {
            Some(places) if !place.is_empty() => {
                places.push(place);
                false
            }
            _ => {
                self.unshown.entry(cause).or_default();
                true
            }
        }
    }

    /// The same for one that names all of its places itself.
    pub fn add_whole(&mut self, warning: &str) -> bool {
        self.all.insert(warning.into())
    }

    /// A line for each cause that had more places than were shown.
    pub fn take_unshown(&mut self) -> Vec<String> {
        let repeated = self.unshown.drain(..).filter(|(_, places)| !places.is_empty());
        repeated.map(|(cause, places)| format!("likewise {}: {cause}", some_of(&places, MOST_PLACES))).collect()
    }

    pub fn all(&self) -> Vec<String> {
        self.all.iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Origin;

    fn said_of_fifty(message: impl Fn(usize) -> String) -> Vec<InputError> {
        (1..=50).map(|line| Origin::whole("all.yaml").at(line).error(message(line))).collect()
    }

    #[test]
    fn a_fault_of_many_objects_is_one_error() {
        let places = "all.yaml:1: configmap/c1, all.yaml:2: configmap/c2, all.yaml:3: configmap/c3 and 47 more";
        let missing = said_of_fifty(|n| format!("configmap/c{n}: namespace shop does not exist"));
        assert_eq!(errors(&missing), [format!("{places}: namespace shop does not exist")]);
        let denied = said_of_fifty(|n| format!("configmap/c{n}: configmaps \"c{n}\" is forbidden: no owner"));
        assert_eq!(errors(&denied), [format!("{places}: configmaps \"...\" is forbidden: no owner")]);
        let lacking = said_of_fifty(|n| format!("configmap/c{n} needs secret/login"));
        assert_eq!(errors(&lacking), [format!("{places}: needs secret/login")]);
        let absent = said_of_fifty(|n| format!("configmap/c{n} does not exist"));
        assert_eq!(errors(&absent), [format!("{places}: does not exist")]);
        assert_eq!(errors(&absent[..1]), ["all.yaml:1: configmap/c1 does not exist"]);

        let first: Vec<_> = first_errors(&absent).iter().map(ToString::to_string).collect();
        assert_eq!(first, ["all.yaml:1: configmap/c1 does not exist (and 49 more alike)"]);
    }

    #[test]
    fn faults_that_differ_stay_apart() {
        assert_eq!(errors(&said_of_fifty(|n| format!("deployment/c{n}: secret \"c{n}\" not found"))).len(), 50);
    }

    #[test]
    fn a_warning_about_many_objects_or_namespaces_is_shown_once_and_summed_up() {
        let mut warnings = Warnings::default();
        let mut shown = |warning: fn(usize) -> String| (0..50).filter(|n| warnings.add(&warning(*n))).count();
        assert_eq!(shown(|n| format!("job/j{n} is not cleaned up: \"ci\" may not, in the namespace \"shop\"")), 1);
        assert_eq!(shown(|n| format!("cannot list resource \"pods\" in the namespace \"n{n}\"")), 1);
        assert_eq!(shown(|n| format!("cannot list resource \"r{n}\" in the namespace \"shop\"")), 50);
        assert_eq!(
            warnings.take_unshown(),
            [
                "likewise job/j1, job/j2, job/j3 and 46 more: is not cleaned up: \"ci\" may not, there",
                "likewise namespace n1, namespace n2, namespace n3 and 46 more: cannot list resource \"pods\" there",
            ]
        );
        assert_eq!(warnings.all().len(), 150);
    }
}
