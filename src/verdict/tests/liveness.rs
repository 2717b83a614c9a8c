//! The wait for a liveness probe's first run. In these captures it comes 9 to 11 s after the start.

use std::time::Duration;

use super::sequences::{FAILED, STABLE, lasting};
use crate::verdict::Code::LivenessProbeFailed;

#[test]
fn a_pod_that_its_new_probe_will_kill_does_not_pass() {
    lasting("late-liveness-fails").play().is(FAILED).because(LivenessProbeFailed, "404");
}

#[test]
fn a_new_probe_is_waited_for_until_a_failure_would_have_shown() {
    lasting("late-liveness-passes").play().is(STABLE).between(11.0, 18.0);
}

#[test]
fn a_probe_that_the_run_did_not_change_costs_no_wait() {
    lasting("late-liveness-passes").with(|sequence| sequence.reapply_at(0.0)).play().is(STABLE).between(0.0, 9.0);
}

#[test]
fn a_probe_that_repeats_the_readiness_probe_costs_no_wait() {
    lasting("late-liveness-passes").replacing("/alive", "/").play().is(STABLE).between(0.0, 9.0);
}

#[test]
fn a_probe_that_is_not_waited_for_is_said_to_be_untested() {
    let passes = || lasting("late-liveness-passes");
    let late = passes().replacing(r#""initialDelaySeconds":9"#, r#""initialDelaySeconds":90"#);
    late.play().is(STABLE).between(0.0, 9.0).said("is untested, since its first run may come 1m32s after the start");
    let brief = passes().with(|sequence| sequence.policy.stable_for = Some(Duration::from_secs(1)));
    brief.play().is(STABLE).between(0.0, 9.0).said("--stable-for is shorter");
}
