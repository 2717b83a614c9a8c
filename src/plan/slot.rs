//! When an object is applied in this run.

use crate::model::timing::Phase;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slot {
    pub phase: Phase,
    pub wave: i64,
    /// Whether an annotation has given it the phase.
    pub has_phase: bool,
    /// Whether it runs anew on each deploy.
    pub is_hook: bool,
    /// Whether it is one of Helm's hooks, which run one at a time.
    pub runs_alone: bool,
    /// For a hook that has run in an earlier phase too, the position of that turn.
    pub first_turn: Option<usize>,
}
