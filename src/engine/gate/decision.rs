//! Decides when to stop waiting. Nothing here does I/O or reads a clock.
//!
//! A watch can stall without a sign, so no verdict stands until every view behind it has been proved current. A failure
//! also waits a moment for the events that may explain it.

use std::time::Duration;

use tokio::time::Instant;

use crate::verdict::Conclusion;

/// A watch counts as current if it was listed this shortly before there was a reason to stop.
const JUST_LISTED: Duration = Duration::from_millis(250);
/// The same for the objects that are not watched.
const JUST_READ: Duration = Duration::from_secs(1);
/// How long the last look at the deadline may take.
const LAST_LOOK: Duration = Duration::from_secs(3);
/// How long a failure waits for the events that may explain it.
const EVENTS_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GateState {
    /// There is no reason to stop.
    Watching,
    /// There has been one since then, and it is being checked.
    Closing { since: Instant },
}

/// What the gate is to do now.
#[derive(Debug, PartialEq)]
pub enum Move {
    /// Tell what has changed, and wait for more.
    Watch,
    /// Decide again at once, in the new state.
    LookAgain,
    /// Have every view that is older than these read again, and wait for that.
    Confirm { listed_since: Instant, read_since: Instant, until: Instant },
    /// Let the failures so far stand, and go on for the other objects.
    SettleFailures,
    /// The run's conclusion stands. If it has none, it is out of time.
    Stop,
    /// The cluster cannot be observed, so there is no verdict.
    GiveUp,
}

/// All that the decision depends on.
#[derive(Clone, Copy)]
pub struct Situation {
    pub now: Instant,
    pub deadline: Instant,
    pub fail_fast: bool,

    pub conclusion: Option<Conclusion>,
    /// Whether some object has yet to reach a verdict of its own.
    pub is_pending: bool,
    pub has_unsettled_failure: bool,
    /// Whether something rules out a pass that no later observation can undo.
    pub is_lost: bool,

    /// When the oldest of the watches that a verdict rests on was listed. Absent if one has not been.
    pub listed_at: Option<Instant>,
    /// When the objects that are not watched were read. Absent while they are being read.
    pub read_at: Option<Instant>,
    pub has_events: bool,
    pub has_open_questions: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Concluded(Conclusion),
    /// Under `--fail-fast=false`, one object has failed while others are pending.
    PartlyFailed,
    Deadline,
}

impl GateState {
    pub fn step(self, situation: &Situation) -> (Self, Move) {
        match (self, situation.cause_to_stop()) {
            (_, None) => (Self::Watching, Move::Watch),
            (Self::Watching, Some(_)) => (Self::Closing { since: situation.now }, Move::LookAgain),
            (Self::Closing { since }, Some(cause)) => match situation.close(cause, since) {
                Move::SettleFailures => (Self::Watching, Move::SettleFailures),
                other => (self, other),
            },
        }
    }
}

impl Situation {
    fn cause_to_stop(&self) -> Option<Cause> {
        let is_overdue = self.now >= self.deadline;
        let waits_for_the_rest = !self.fail_fast && self.is_pending && !is_overdue;
        match self.conclusion {
            _ if waits_for_the_rest => self.has_unsettled_failure.then_some(Cause::PartlyFailed),
            Some(conclusion) => Some(Cause::Concluded(conclusion)),
            None => is_overdue.then_some(Cause::Deadline),
        }
    }

    fn close(&self, cause: Cause, since: Instant) -> Move {
        let (listed_since, read_since) = (since - JUST_LISTED, since - JUST_READ);
        let is_current = self.listed_at >= Some(listed_since) && self.read_at >= Some(read_since);
        // No other view can change what is lost, though without `fail_fast` the others' verdicts matter too.
        let is_confirmed = is_current || self.is_lost && self.fail_fast;
        let patience_ends = since + EVENTS_PATIENCE;
        let is_explained = self.has_details(cause) || self.now >= patience_ends;
        let last_look_ends = self.deadline + LAST_LOOK;

        if is_confirmed && is_explained {
            return if cause == Cause::PartlyFailed { Move::SettleFailures } else { Move::Stop };
        }
        if self.now >= last_look_ends {
            return if is_confirmed || self.is_lost { Move::Stop } else { Move::GiveUp };
        }
        let until = if self.now < patience_ends { patience_ends } else { last_look_ends };
        Move::Confirm { listed_since, read_since, until }
    }

    fn has_details(&self, cause: Cause) -> bool {
        match cause {
            Cause::Concluded(Conclusion::Stable) => true,
            Cause::Concluded(_) | Cause::PartlyFailed => self.has_events,
            // An answer may yet be all that an object is waiting for.
            Cause::Deadline => self.has_events && !self.has_open_questions,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// A run that has waited for a minute, with nine to go, and whose views are as old as that.
    fn pending() -> Situation {
        let began = Instant::now();
        Situation {
            now: began + 60 * SECOND,
            deadline: began + 600 * SECOND,
            fail_fast: true,
            conclusion: None,
            is_pending: true,
            has_unsettled_failure: false,
            is_lost: false,
            listed_at: Some(began),
            read_at: Some(began),
            has_events: true,
            has_open_questions: false,
        }
    }

    fn stable() -> Situation {
        Situation { conclusion: Some(Conclusion::Stable), is_pending: false, ..pending() }
    }

    fn failed() -> Situation {
        Situation { conclusion: Some(Conclusion::Failed), has_unsettled_failure: true, ..pending() }
    }

    fn current(situation: Situation) -> Situation {
        Situation { listed_at: Some(situation.now), read_at: Some(situation.now), ..situation }
    }

    /// The move after the cause to stop has been there for so long.
    fn after(span: Duration, situation: Situation) -> Move {
        let (closing, first) = GateState::Watching.step(&situation);
        assert_eq!(first, Move::LookAgain);
        closing.step(&Situation { now: situation.now + span, ..situation }).1
    }

    fn at_once(situation: Situation) -> Move {
        after(Duration::ZERO, situation)
    }

    #[test]
    fn a_pass_stands_only_once_every_view_is_current() {
        assert_eq!(at_once(current(stable())), Move::Stop);
        let fresh = current(stable());
        let old = Some(fresh.now - 2 * SECOND);
        for stale in [
            Situation { listed_at: old, ..fresh },
            Situation { listed_at: None, ..fresh },
            Situation { read_at: old, ..fresh },
            Situation { read_at: None, ..fresh },
        ] {
            assert!(matches!(at_once(stale), Move::Confirm { .. }));
        }
    }

    #[test]
    fn a_conclusion_that_a_new_list_undoes_is_dropped() {
        let (closing, _) = GateState::Watching.step(&stable());
        assert_eq!(closing.step(&current(pending())), (GateState::Watching, Move::Watch));
    }

    #[test]
    fn a_failure_waits_a_moment_for_events_and_a_pass_does_not() {
        let without_events = |situation| Situation { has_events: false, ..current(situation) };
        assert_eq!(at_once(without_events(stable())), Move::Stop);
        let failure = without_events(failed());
        assert!(matches!(at_once(failure), Move::Confirm { until, .. } if until == failure.now + EVENTS_PATIENCE));
        assert_eq!(after(EVENTS_PATIENCE, failure), Move::Stop);
    }

    #[test]
    fn what_is_lost_needs_no_confirming() {
        assert_eq!(at_once(Situation { is_lost: true, ..failed() }), Move::Stop);
    }

    #[test]
    fn without_fail_fast_a_failure_is_settled_and_the_rest_are_awaited() {
        let failure = Situation { fail_fast: false, ..current(failed()) };
        let (closing, _) = GateState::Watching.step(&failure);
        assert_eq!(closing.step(&failure), (GateState::Watching, Move::SettleFailures));
        let settled = Situation { has_unsettled_failure: false, is_lost: true, ..failure };
        assert_eq!(GateState::Watching.step(&settled).1, Move::Watch);
        assert_eq!(at_once(Situation { is_pending: false, ..settled }), Move::Stop);
    }

    #[test]
    fn the_deadline_gets_a_last_look_and_without_one_there_is_no_verdict() {
        let pending = pending();
        let overdue = Situation { now: pending.deadline, ..pending };
        assert_eq!(at_once(current(overdue)), Move::Stop);
        assert!(matches!(at_once(Situation { has_open_questions: true, ..current(overdue) }), Move::Confirm { .. }));
        assert!(matches!(after(LAST_LOOK - SECOND, overdue), Move::Confirm { .. }));
        assert_eq!(after(LAST_LOOK, overdue), Move::GiveUp);
    }
}
