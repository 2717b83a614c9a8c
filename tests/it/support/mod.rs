pub mod action;
mod admin;
pub mod charts;
mod folder;
pub mod objects;
pub mod proxy;
pub mod rendered;
pub mod repository;
mod running;
mod sandbox;
pub mod tls;

pub use folder::{Folder, Outcome};
pub use running::{Running, at_the_deadline, wait_for_end_of, wait_until};
pub use sandbox::Sandbox;
