//! Has Helm deploy a release, and judges that as if rollcheck had applied it.
//!
//! A `Prospect` is what Helm would do. A `Delivery` is a Helm that has been started for it. A `Scout` finds out what that
//! has done so far, and `Engine::deliver` hands each object to the gate as it comes.

mod delivery;
mod follow;
mod hazards;
mod objects;
mod process;
mod prospect;
mod record;
mod scout;

pub use delivery::Delivery;
pub use objects::stored_manifests;
pub use prospect::Prospect;
pub(super) use record::HelmRecord;
