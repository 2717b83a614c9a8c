//! A deploy that has releases of Helm's: `rollcheck helm`, or a Skaffold config with `deploy.helm`.

mod checks;
mod deploy;
mod objects;
mod planning;
mod verdicts;

pub use deploy::run;
pub use objects::installed_manifests;
pub use planning::Releases;
