mod folder;
pub mod objects;
pub mod proxy;
pub mod rendered;
mod running;
mod sandbox;
pub mod tls;

pub use folder::{Folder, Outcome};
pub use running::{Running, wait_until};
pub use sandbox::Sandbox;
