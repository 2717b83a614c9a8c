//! Has Helm deploy a release, and judges that as if rollcheck had applied it.
//!
//! A `ReleasePlan` is what Helm would do, and a `HelmRun` is a Helm that has been started for one. A `Scout` finds out
//! what that has done so far, and `Engine::run_helm` hands each object to the gate as it comes. A `Sequence` takes the
//! releases of a run and its other manifests in turn.

mod arrivals;
mod before;
mod follow;
mod hazards;
mod helm_run;
mod hook_doubts;
mod hooks;
mod objects;
mod planning;
mod process;
mod record;
mod release_plan;
mod scout;
mod sequence;
mod settle;
mod strays;
mod undo;

pub use helm_run::HelmRun;
pub use objects::stored_manifests;
pub(super) use record::HelmRecord;
pub use release_plan::{Intent, ReleasePlan};
pub use sequence::Sequence;
pub use strays::Stray;
pub use undo::Undone;
