//! Applies manifests, and finds what is to be waited for.

pub mod apply;
pub mod search;
