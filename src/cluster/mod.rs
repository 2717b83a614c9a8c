//! The only code that talks to the API server. It knows how to send, read and watch, and not what to make of it.

mod answer;
mod api;
mod client;
mod clock;
mod connect;
mod discovery;
mod error;
mod feed;
mod health;
mod log_stream;
mod logs;
mod proxy;
mod query;
mod read;
mod read_each;
mod request;
mod retry;
#[cfg(test)]
pub mod scripted;
mod seats;
mod throttle;

pub use api::Cluster;
pub use client::Reply;
pub use connect::{ConnectError, Connection, Overrides};
pub use error::Error;
pub use feed::{Course, Feed, News, Update};
pub use log_stream::{LogPart, LogPiece, LogStream};
pub use logs::Liveness;
pub use proxy::Proxied;
pub use query::{Header, Query};
pub use read_each::WORTH_A_LIST;
pub use request::{Mode, Request};
pub use throttle::CONCURRENCY;
