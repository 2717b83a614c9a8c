//! A request to one of a Service's ports.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HttpTarget {
    pub port: i64,
    pub uses_tls: bool,
    /// It begins with a slash, and may have a query.
    pub path: String,
}

impl fmt::Display for HttpTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GET {} on port {}", self.path, self.port)
    }
}
