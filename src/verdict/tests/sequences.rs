use std::time::Duration;

use super::replay::{Sequence, sequence};
use crate::verdict::{Code::*, Conclusion, Problem};

pub const STABLE: Option<Conclusion> = Some(Conclusion::Stable);
pub const FAILED: Option<Conclusion> = Some(Conclusion::Failed);
const SUPERSEDED: Option<Conclusion> = Some(Conclusion::Superseded);
pub const PENDING: Option<Conclusion> = None;

/// Nothing more happens for a minute after the capture ends.
pub fn lasting(name: &str) -> Sequence {
    sequence(name).with(|sequence| sequence.overtime = 60.0)
}

fn tolerant(name: &str) -> Sequence {
    lasting(name).with(|sequence| sequence.policy.tolerate_failures = true)
}

#[test]
fn a_container_that_has_long_been_up_costs_no_wait() {
    sequence("no-probe").with(|sequence| sequence.first_look = 60.0).play().is(STABLE).between(60.0, 60.0);
}

#[test]
fn old_pods_never_count() {
    let strict = |name| lasting(name).with(|sequence| sequence.policy.max_restarts = 0).play();
    strict("old-pods-die-badly").is(STABLE).never_saw(CrashLoop);
    strict("fix-for-a-stalled-revision").is(STABLE).never_saw(CrashLoop).never_saw(ProgressDeadlineExceeded);
    strict("stateful-set-parallel-fix").is(STABLE).never_saw(CrashLoop);
    strict("daemon-set-rolled-back").is(STABLE).never_saw(CrashLoop);
}

#[test]
fn each_way_of_crashing_fails_on_the_third_crash_with_its_own_cause() {
    for (name, code, words) in [
        ("crash-loop", CrashLoop, "container app keeps exiting with code 7"),
        ("ready-then-crashes", CrashLoop, "code 7"),
        ("exits-zero", ExitedZero, "code 0"),
        ("segfault", CrashLoop, "code 139 (SIGSEGV)"),
        ("out-of-memory", OutOfMemory, "its limit is 24Mi"),
        ("no-such-command", CommandNotFound, "stat /bin/sevrer: no such file"),
        ("liveness", LivenessProbeFailed, "connection refused"),
        ("startup", StartupProbeFailed, "because its startup probe fails"),
        ("post-start", PostStartHookFailed, "because its postStart hook fails"),
        ("init-crashes", CrashLoop, "init container setup"),
        ("sidecar-crashes", CrashLoop, "sidecar container proxy"),
        ("second-container-crashes", CrashLoop, "container worker"),
        ("one-bad-replica", CrashLoop, "code 7"),
    ] {
        let ending = sequence(name).play();
        ending.is(FAILED).because(code, words);
        assert!((2..=3).contains(&ending.run.trackers()[0].problems()[0].restarts), "{name}");
    }
}

#[test]
fn max_restarts_sets_which_crash_fails() {
    let at = |most| sequence("crash-loop").with(|sequence| sequence.policy.max_restarts = most).play().is(FAILED).at;
    assert!(at(0) < at(1) && at(1) < at(2) && at(2) < at(3));
}

#[test]
fn pods_with_the_same_problem_are_one_problem() {
    let pods = |name| {
        sequence(name).play().run.trackers()[0].problems().iter().map(|problem| problem.pods.len()).collect::<Vec<_>>()
    };
    assert_eq!((pods("crash-loop"), pods("one-bad-replica")), (vec![2], vec![1]));
}

#[test]
fn a_later_look_believes_the_crashes_of_its_run_and_not_those_from_before_it() {
    let late = sequence("crash-loop").with(|sequence| sequence.first_look = 70.0);
    late.play().is(FAILED).between(70.0, 70.0);
    late.clone().with(|sequence| sequence.has_run = false).play().is(FAILED);
    late.with(|sequence| sequence.reapply_at(70.0)).play().is(PENDING).because(CrashLoop, "code 7");
}

#[test]
fn a_chain_comes_up_link_by_link() {
    let ending = lasting("chain").play();
    ending
        .is(STABLE)
        .said("deployment/api: waiting for deployment/db")
        .said("deployment/web: waiting for deployment/api");
    ending.said("it gets another try now that");
    sequence("chain").with(|sequence| sequence.policy.max_restarts = 0).play().is(FAILED).between(0.0, 10.0);
}

#[test]
fn a_running_job_holds_a_crash_until_the_attempt_after_it() {
    sequence("waits-for-a-job").play().is(FAILED).between(35.0, 62.0).said("waiting for job/migrate");
}

#[test]
fn the_problem_to_show_is_the_cause_and_not_its_effect() {
    let ending = sequence("job-gives-up").play();
    let problems = ending.run.trackers()[0].problems();
    assert_eq!((problems[0].code, Problem::most_telling(problems).unwrap().code), (JobFailed, CrashLoop));
}

#[test]
fn broken_workloads_do_not_hold_each_other() {
    sequence("two-crash").play().is(FAILED);
}

#[test]
fn a_hold_ends_after_two_minutes() {
    let ending = sequence("crash-beside-unschedulable").with(|sequence| sequence.overtime = 300.0).play();
    ending.is(FAILED).between(120.0, 122.0).because(CrashLoop, "code 7").because(Unschedulable, "Insufficient cpu");
}

#[test]
fn what_may_heal_fails_after_the_grace_period() {
    for (name, code, words) in [
        ("never-pull", ImageNeverPull, "absent:1"),
        ("missing-secret", MissingSecret, "secret \"login\" not found"),
        ("missing-key", MissingKey, "couldn't find key mode"),
        ("runs-as-root", ContainerConfig, "runAsNonRoot"),
        ("missing-volume", MissingConfigMap, "configmap \"site\" not found"),
        ("missing-host-path", MountFailed, "/absent is not a directory"),
        ("quota", QuotaExceeded, "exceeded quota: team"),
        ("pod-security", PodSecurityRefused, "violates PodSecurity"),
        ("missing-account", MissingServiceAccount, "serviceaccount \"absent\" not found"),
        ("stateful-set-blocked", BlockedByOldPod, "old pod db-0"),
    ] {
        lasting(name).play().is(FAILED).between(28.0, 40.0).because(code, words);
        tolerant(name).play().is(PENDING).because(code, words);
    }
}

#[test]
fn a_pull_fails_only_once_an_attempt_after_the_grace_period_has() {
    let with_grace =
        |seconds| lasting("registry-down").with(|sequence| sequence.policy.grace = Duration::from_secs(seconds));
    with_grace(0).play().is(FAILED).between(0.0, 5.0);
    with_grace(5).play().is(FAILED).between(10.0, 20.0);
    with_grace(25).play().is(FAILED).between(32.0, 50.0).because(RegistryUnreachable, "connection refused");
    let limited = with_grace(5).replacing("dial tcp 127.0.0.1:5001: connect: connection refused", "pull QPS exceeded");
    limited.play().is(PENDING).because(ImagePullRateLimited, "QPS");
}

#[test]
fn not_found_fails_on_the_second_attempt_with_or_without_events() {
    let not_found = || sequence("image-not-found");
    not_found().play().is(FAILED).between(10.0, 20.0);
    let without_events = not_found().with(|sequence| sequence.steps.retain(|step| step.object["kind"] != "Event"));
    without_events.play().is(FAILED).between(10.0, 35.0);
    not_found().with(|sequence| sequence.policy.grace = Duration::ZERO).play().is(FAILED).between(0.0, 5.0);
}

#[test]
fn pods_that_their_node_turns_away_are_no_evictions() {
    let rejected = lasting("evicted-again-and-again").replacing(r#""reason":"Evicted""#, r#""reason":"OutOfcpu""#);
    let ending = rejected.with(|sequence| sequence.policy.stable_for = Some(Duration::from_secs(600))).play();
    ending.is(PENDING).never_saw(Evicted).said("its node turned a pod away: OutOfcpu");
}

#[test]
fn pull_errors_are_told_apart() {
    let refused = "dial tcp 127.0.0.1:5001: connect: connection refused";
    for (answer, code, latest) in [
        ("pull access denied, repository does not exist or may require authorization", ImagePullDenied, 50.0),
        ("429 Too Many Requests - Server message: toomanyrequests", ImagePullRateLimited, 50.0),
        ("no match for platform in manifest: not found", WrongArchitecture, 10.0),
    ] {
        lasting("registry-down")
            .replacing(refused, answer)
            .play()
            .is(FAILED)
            .between(0.0, latest)
            .because(code, answer);
    }
    let full_disk = lasting("registry-down")
        .replacing(refused, "no space left on device")
        .replacing("failed to do request", "failed to extract layer");
    full_disk.play().is(FAILED).because(ImagePullFailed, "no space left");
}

#[test]
fn what_is_final_fails_at_once_and_only_what_cannot_recover_ends_a_tolerant_run() {
    for (name, code, words, when_tolerated) in [
        ("image-not-found", ImageNotFound, "localhost:5000/web:v9: not found", PENDING),
        ("progress-deadline", ProgressDeadlineExceeded, "progress deadline of 6s", PENDING),
        ("paused", Paused, "is paused", PENDING),
        ("image-invalid", InvalidImageName, "must be lowercase", FAILED),
        ("job-gives-up", JobFailed, "BackoffLimitExceeded", FAILED),
    ] {
        sequence(name).play().is(FAILED).because(code, words);
        tolerant(name).play().is(when_tolerated).because(code, words);
    }
}

#[test]
fn a_deadline_or_a_jobs_failure_does_not_replace_the_cause() {
    sequence("progress-deadline").play().because(ReadinessProbeFailed, "connection refused");
    sequence("job-gives-up").play().because(CrashLoop, "code 7");
    sequence("job-times-out").play().because(JobFailed, "DeadlineExceeded").because(MissingSecret, "login");
}

#[test]
fn what_only_waits_never_fails() {
    lasting("readiness").play().is(PENDING).because(ReadinessProbeFailed, "connection refused");
    lasting("readiness-gate").play().is(PENDING).because(ReadinessGate, "example.com/registered");
    lasting("job-kept-alive").play().is(PENDING).because(JobKeptAlive, "container istio-proxy keeps the pod running");
}

#[test]
fn a_failed_job_that_only_its_proxy_keeps_alive_fails() {
    lasting("job-kept-alive")
        .replacing("\"exitCode\":0", "\"exitCode\":1")
        .play()
        .is(FAILED)
        .because(CrashLoop, "code 1");
}

#[test]
fn evicted_pods_are_followed_until_it_keeps_happening() {
    let ending = sequence("evicted-again-and-again").play();
    ending
        .is(FAILED)
        .said("a pod was evicted")
        .because(Evicted, "3 pods were evicted: Evicted: Usage of EmptyDir")
        .never_saw(CrashLoop);
}

#[test]
fn a_job_has_its_own_retries_and_its_sidecars_end_is_no_failure() {
    sequence("job-retries").with(|sequence| sequence.policy.max_restarts = 0).play().is(STABLE);
    sequence("job-with-sidecar")
        .with(|sequence| sequence.policy.max_restarts = 0)
        .play()
        .is(STABLE)
        .never_saw(CrashLoop);
}

#[test]
fn on_delete_passes_with_a_warning() {
    lasting("on-delete").play().is(STABLE).said("were not updated, because its strategy is OnDelete");
}

#[test]
fn any_revert_supersedes_and_a_restart_does_not() {
    sequence("change-reverted")
        .play()
        .is(SUPERSEDED)
        .because(Superseded, "\"reverter\" changed its pod template (spec.containers[app].command)");
    sequence("removal-reverted")
        .play()
        .is(SUPERSEDED)
        .because(Superseded, "\"reverter\" changed its pod template (spec.containers[app].env[OLD]");
    sequence("addition-reverted")
        .play()
        .is(SUPERSEDED)
        .because(Superseded, "fields were removed from its pod template");
    tolerant("change-reverted").with(|sequence| sequence.has_run = false).play().is(SUPERSEDED);
    lasting("restarted-midway").play().is(STABLE);
}

#[test]
fn what_has_not_used_up_its_own_allowance_holds_what_depends_on_it() {
    lasting("database-secret-is-late").play().is(STABLE).said("deployment/web: waiting for deployment/db");
}

#[test]
fn a_failure_from_before_the_run_waits_for_the_next_attempt() {
    for name in ["volume-supplied-by-the-next-run", "account-supplied-by-the-next-run"] {
        lasting(name).play().is(STABLE).between(31.0, 95.0).said("waiting for the next");
    }
    let ending = sequence("image-still-not-found").play();
    ending
        .is(FAILED)
        .between(3.0, 35.0)
        .because(ImageNotFound, "not found")
        .said("To try again now: kubectl delete pod");
}

#[test]
fn a_quota_that_the_rollout_itself_frees_is_waited_for() {
    sequence("quota-frees-up").play().is(STABLE).said("exceeded quota");
}

#[test]
fn a_container_that_has_crashed_must_outlive_its_last_instance() {
    let late = sequence("crashes-after-nine-seconds").with(|sequence| sequence.first_look = 13.0);
    late.play().is(FAILED).because(CrashLoop, "code 7");
}

#[test]
fn a_ready_container_that_fails_its_liveness_probe_is_not_passed() {
    sequence("liveness-alone").play().is(FAILED).because(LivenessProbeFailed, "connection refused");
}
