//! Moves an image into the repository that `--default-repo` names, to where `skaffold build` has pushed it.

use super::overrides::Reference;

const LONGEST_NAME: usize = 255;

pub fn moved_into(default_repo: &str, reference: &str) -> String {
    let name = Reference::parse(reference).repository;
    if name.starts_with(default_repo) {
        return reference.into();
    }
    let inner = match google_project(default_repo) {
        // Only Google's registries are taken to allow names of several levels.
        Some(project) => name.strip_prefix(project).and_then(|rest| rest.strip_prefix('/')).unwrap_or(name).into(),
        None => name.replace(['/', '.', ':'], "_"),
    };
    let moved: String = format!("{default_repo}/{inner}").chars().take(LONGEST_NAME).collect();
    moved + &reference[name.len()..]
}

/// Such as `gcr.io/my-project`.
fn google_project(repo: &str) -> Option<&str> {
    let mut parts = repo.split('/');
    let (host, project) = (parts.next()?, parts.next()?);
    (host.ends_with("gcr.io") || host.ends_with("-docker.pkg.dev")).then(|| &repo[..host.len() + 1 + project.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_keeps_its_version_and_is_moved_only_once() {
        for (repo, reference, expected) in [
            ("localhost:5000", "web:v2", "localhost:5000/web:v2"),
            ("r.example/team", "old.example:80/shop/web@sha256:0f", "r.example/team/old_example_80_shop_web@sha256:0f"),
            ("gcr.io/shop-prod", "gcr.io/shop-test/web:v2", "gcr.io/shop-prod/gcr.io/shop-test/web:v2"),
            ("gcr.io/shop-prod/ci", "gcr.io/shop-prod/web:v2", "gcr.io/shop-prod/ci/web:v2"),
            ("eu-docker.pkg.dev/shop-prod/ci", "shop/web:v2", "eu-docker.pkg.dev/shop-prod/ci/shop/web:v2"),
        ] {
            assert_eq!(moved_into(repo, reference), expected);
            assert_eq!(moved_into(repo, expected), expected);
        }
    }
}
