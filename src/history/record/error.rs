//! Why a run record cannot be read or written.

use crate::cluster;

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("the run record in configmap/{name} was written by a newer rollcheck; upgrade this one")]
    TooNew { name: String },
    #[error("the run record in configmap/{name} is damaged; delete it and deploy again")]
    Damaged { name: String },
    #[error("a part of the run record in configmap/{name} is missing")]
    MissingPart { name: String },
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
}
