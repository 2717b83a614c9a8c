//! A plan as a reviewer needs it: the fields that change, and what follows from that. It holds no Secret's value.

mod defaults;
mod difference;
mod effects;
mod objects;
mod uses;

pub use difference::{Difference, How, PathStep};
pub use objects::{ObjectPreview, Preview};
