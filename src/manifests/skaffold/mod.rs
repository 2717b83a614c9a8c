//! Reads Skaffold configs as `skaffold deploy` does. What would change the result and is not supported is refused.

mod check;
mod combine;
mod config;
mod env_file;
mod expander;
mod host_hooks;
mod overlay;
mod patch_paths;
mod patterns;
mod profiles;
mod release_order;
mod release_values;
mod releases;
mod render;
mod requires;
mod schema;
mod spec;
mod variables;
mod verify;

pub use combine::{Extras, read};
pub use config::{DEFAULT_FILE, is_config};
pub use render::DEFAULT_MANIFESTS;
