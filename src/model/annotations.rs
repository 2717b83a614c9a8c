//! The names of the annotations that more than one layer reads.

pub const SKIP: &str = "rollcheck.dev/skip";
pub const CHECK_HTTP: &str = "rollcheck.dev/check-http";
pub const RESTART: &str = "rollcheck.dev/restart-on-config-change";
pub const PHASE: &str = "rollcheck.dev/phase";
pub const WAVE: &str = "rollcheck.dev/wave";
/// rollcheck's own mark on what it has applied before its own step, for a hook: `*`, or the keys.
pub const EARLY: &str = "rollcheck.dev/early";
pub const KEEP: &str = "rollcheck.dev/keep";
pub const IRREVERSIBLE: &str = "rollcheck.dev/irreversible";
/// rollcheck's own mark on each object of an app.
pub const APP: &str = "rollcheck.dev/app";
/// The same on a namespace that `--create-namespace` has made. It is empty if that was for no app.
pub const CREATED_FOR: &str = "rollcheck.dev/created-for";
