//! Why an app cannot be read or written. None of these quotes what is stored.

use crate::{
    cluster,
    model::{
        Reason,
        app::{AppId, HISTORY_LABEL},
    },
};

#[derive(Debug, thiserror::Error)]
pub enum AppError {
    #[error("secret/{secret} was written by a newer rollcheck; upgrade this one")]
    TooNew { secret: String },
    #[error(
        "secret/{secret}, the inventory of {app}, is damaged. To begin a new history, which leaves the app's objects alone: kubectl delete secrets -n {} -l {HISTORY_LABEL}={}",
        app.namespace, app.name
    )]
    DamagedInventory { app: AppId, secret: String },
    #[error("revision {number} is damaged: secret/{secret} does not hold what it should")]
    DamagedRevision { number: u64, secret: String },
    #[error("revision {number} is incomplete: secret/{secret} is missing")]
    MissingRevision { number: u64, secret: String },
    #[error("cannot {doing} the history of {app}: {cause}{}", way_out(cause))]
    Access { doing: &'static str, app: AppId, cause: Box<cluster::Error> },
}

/// Nothing is applied before the history is written, so no deploy can mend what forbids that.
fn way_out(cause: &cluster::Error) -> &'static str {
    if cause.is(Reason::QuotaFull) {
        ". Raise that quota by hand or, if a release has brought it, roll that back"
    } else if cause.is(Reason::WebhookDown) {
        ". Mend that webhook by hand or, if a release has brought it, roll that back"
    } else {
        ""
    }
}
