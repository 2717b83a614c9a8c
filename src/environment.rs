//! Reads the variables that only switch something on.

/// An empty variable is unset, since that is what CI systems make of one that nobody defined.
pub fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}
