//! Chooses the cluster and the credentials as kubectl would.

mod credentials;
mod error;
mod kubeconfig;
mod oidc;
mod overrides;
mod pool;
mod target;
mod tls;
mod transport;

pub(super) use credentials::Login;
pub use error::ConnectError;
pub use overrides::Overrides;
pub use target::{Connection, Target};
