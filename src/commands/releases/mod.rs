//! A deploy that has releases of Helm's: `rollcheck helm`, or a Skaffold config with `deploy.helm`.

mod deploy;
mod foresight;
mod history;

pub use deploy::run;
pub use foresight::Foresight;
pub use history::installed_manifests;
