//! A plan as a reviewer needs it: the fields that change, and what follows from that. It holds no Secret's value.

mod difference;
mod effects;
mod masks;
mod objects;

pub use difference::{Difference, How, PathStep};
pub use objects::{ObjectPreview, Preview};
