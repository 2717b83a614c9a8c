//! Bytes to JSON values and back, with the meaning that kubectl gives them.

mod compat;
mod diagnose;
mod document;
mod emit;
mod scalar;
mod split;
#[cfg(test)]
mod tests;
mod text;
mod tree;

pub use document::{Dialect, Document, Outline, YamlDoubt, YamlError};
pub use emit::write_yaml;
pub use split::{Chunk, chunks};
pub use text::decode;
pub use tree::parse;
