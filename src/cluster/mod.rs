//! The only code that talks to the API server.

mod answer;
pub mod apply;
mod client;
mod connect;
mod discovery;
mod error;
mod feed;
mod logs;
mod read;
pub mod record;
mod retry;
pub mod select;

pub use client::{Cluster, Notice};
pub use connect::{Connection, Target};
pub use discovery::Resource;
pub use error::Error;
pub use feed::{Change, Feed, Update};
pub use read::{Header, Query};
