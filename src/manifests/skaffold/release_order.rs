//! Orders a config's releases by their `dependsOn`.

use super::{check::suggestion, spec::ReleaseSpec};

/// Their indexes, in the config's order as far as that is possible. A fault comes with the index of its release.
pub fn of(releases: &[ReleaseSpec]) -> Result<Vec<usize>, (usize, String)> {
    let names = || releases.iter().map(|release| &*release.name);
    for (index, release) in releases.iter().enumerate() {
        if let Some(unknown) = release.depends_on.iter().find(|name| !names().any(|known| known == *name)) {
            return Err((index, format!("dependsOn names no release {unknown}; {}", suggestion(unknown, names()))));
        }
    }
    let (mut order, mut waiting) = (Vec::new(), Vec::from_iter(0..releases.len()));
    while let Some(&first) = waiting.first() {
        let is_free =
            |index: &usize| waiting.iter().all(|other| !releases[*index].depends_on.contains(&releases[*other].name));
        let next = waiting.iter().position(is_free).ok_or((first, "dependsOn leads in a circle".to_owned()))?;
        order.push(waiting.remove(next));
    }
    Ok(order)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(releases: &[(&str, &[&str])]) -> Result<Vec<usize>, (usize, String)> {
        let spec = |(name, needs): &(&str, &[&str])| ReleaseSpec {
            name: name.to_string(),
            depends_on: needs.iter().map(ToString::to_string).collect(),
            ..ReleaseSpec::default()
        };
        of(&Vec::from_iter(releases.iter().map(spec)))
    }

    #[test]
    fn a_release_comes_after_those_that_it_depends_on() {
        assert_eq!(order(&[("web", &["db"]), ("cache", &[]), ("db", &[]), ("jobs", &[])]), Ok(vec![1, 2, 0, 3]));
        assert_eq!(order(&[("a", &[]), ("b", &["c"]), ("c", &["b"])]), Err((1, "dependsOn leads in a circle".into())));
        assert!(order(&[("web", &["dbb"]), ("db", &[])]).is_err_and(|(_, fault)| fault.ends_with("did you mean db?")));
    }
}
