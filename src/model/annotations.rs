//! The names of the annotations that more than one layer reads.

pub const SKIP: &str = "rollcheck.dev/skip";
pub const CHECK_HTTP: &str = "rollcheck.dev/check-http";
pub const RESTART: &str = "rollcheck.dev/restart-on-config-change";
pub const PHASE: &str = "rollcheck.dev/phase";
pub const WAVE: &str = "rollcheck.dev/wave";
/// rollcheck's own mark on what it has applied before its own step, for a hook: `*`, or the keys.
pub const EARLY: &str = "rollcheck.dev/early";
