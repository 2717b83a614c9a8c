mod folder;

pub use folder::{Folder, Outcome};
