//! The names of the annotations that more than one layer reads.

pub const SKIP: &str = "rollcheck.dev/skip";
pub const CHECK_HTTP: &str = "rollcheck.dev/check-http";
pub const RESTART: &str = "rollcheck.dev/restart-on-config-change";
