//! Judges the pods of a workload's current revision.

mod container;
mod count;
mod crashes;
mod exit;
mod health;
mod inspect;
mod liveness;
mod one_off;
mod probes;
mod proof;
mod pull;
mod purpose;
mod refusal;
mod start;
mod status;
mod stopped;
mod supply;
mod tally;

pub use count::count_serving;
pub use inspect::{inspect, inspect_one};
pub use liveness::await_first_runs;
pub use one_off::{is_about_to_start, is_at_work, is_one_shot, report_unfinished};
pub use proof::confirm_with_nodes;
pub use purpose::Purpose;
pub use refusal::{refusal_in_conditions, refusal_in_events, report_refusal};
pub use status::{is_active, is_leaving, is_ready, is_terminating, kubelet_reason, lost_its_node_at, node, phase};
pub use supply::as_supplier;
pub use tally::{PROVING, Tally, lingering};
