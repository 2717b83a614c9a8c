//! The one retry policy: which failures are tried again, for how long, and after what pause.

use std::time::Duration;

use super::error::Error;
use crate::model::{Reason, Rejection};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Writers of one object take turns, so with many of them a turn is long in coming.
const LONGEST_PAUSE_AFTER_CONFLICT: Duration = Duration::from_secs(5);
/// A server that has just restarted refuses valid users until it has loaded its roles and tokens.
const WARM_UP: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    Never,
    /// It may be a restart, or as well a fault that nobody is mending.
    ForGrace,
    UntilDeadline,
}

/// What the policy knows besides the error.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    /// How many times this request has failed before.
    pub failures: u32,
    /// How long ago a connection last failed, if one has.
    pub since_outage: Option<Duration>,
    /// Whether the server has accepted the credentials before.
    pub was_accepted: bool,
    /// Whether the credentials come from a file or a plugin, which may have newer ones.
    pub renewable: bool,
}

pub fn decide(error: &Error, now: Circumstances) -> Retry {
    let warming_up = now.since_outage.is_some_and(|since| since < WARM_UP);
    let may_be_renewed = now.renewable && (now.was_accepted || now.failures == 0);
    match (error, error.any_code()) {
        (Error::Transport(_), _) => Retry::UntilDeadline,
        (_, None) => Retry::Never,
        (_, Some(401)) if may_be_renewed || warming_up => Retry::UntilDeadline,
        (_, Some(401)) => Retry::Never,
        (Error::Rejected(_), Some(403)) if warming_up => Retry::UntilDeadline,
        (Error::Rejected(rejection), _) => after_rejection(rejection),
        (_, Some(code)) => after_gateway_answer(code),
    }
}

fn after_rejection(rejection: &Rejection) -> Retry {
    match (rejection.reason, rejection.code) {
        (Reason::QuotaBusy, _) => Retry::UntilDeadline,
        (Reason::QuotaUnready | Reason::WebhookDown, _) => Retry::ForGrace,
        (Reason::MistypedField, _) => Retry::Never,
        // The caller has to ask for another version.
        (Reason::VersionTooNew, _) => Retry::Never,
        (_, 500) => Retry::ForGrace,
        (_, 408 | 429 | 502..=504) => Retry::UntilDeadline,
        _ => Retry::Never,
    }
}

fn after_gateway_answer(code: u16) -> Retry {
    match code {
        // These are what gateways say while the server behind them is away.
        404 | 408 | 429 | 502..=504 => Retry::UntilDeadline,
        413 => Retry::Never,
        _ => Retry::ForGrace,
    }
}

/// How long to wait before trying again, after this many failures before the last.
pub fn pause(error: &Error, failures: u32) -> Duration {
    let doubled = FIRST_PAUSE.saturating_mul(1 << failures.min(8));
    if error.any_code() == Some(409) {
        // Those who collided would collide again if they waited equally long.
        return doubled.min(LONGEST_PAUSE_AFTER_CONFLICT).mul_f64(fastrand::f64());
    }
    doubled.min(LONGEST_PAUSE).max(error.retry_after())
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    use super::*;

    fn rejected(code: u16, message: &str) -> Error {
        Rejection::from(Status::failure(message, "").with_code(code)).into()
    }

    fn retry(code: u16, message: &str) -> Retry {
        decide(&rejected(code, message), Circumstances::default())
    }

    #[test]
    fn server_trouble_is_retried_and_bad_requests_are_not() {
        assert_eq!([429, 502, 503, 504].map(|code| retry(code, "")), [Retry::UntilDeadline; 4]);
        assert_eq!([400, 401, 403, 404, 409, 410, 422].map(|code| retry(code, "")), [Retry::Never; 7]);
    }

    #[test]
    fn a_500_gets_the_grace_period_unless_it_means_a_mistyped_field() {
        assert_eq!(retry(500, "failed calling webhook \"guard\": connection refused"), Retry::ForGrace);
        assert_eq!(
            retry(500, "failed to create typed patch object (a/b; apps/v1, Kind=Deployment): .spec.x"),
            Retry::Never
        );
    }

    #[test]
    fn a_quota_that_is_busy_or_new_is_retried_and_one_that_is_full_is_not() {
        assert_eq!(
            retry(409, "Operation cannot be fulfilled on resourcequotas \"team\": modified"),
            Retry::UntilDeadline
        );
        assert_eq!(retry(403, "services \"web\" is forbidden: status unknown for quota: team"), Retry::ForGrace);
        assert_eq!(retry(403, "services \"web\" is forbidden: exceeded quota: team"), Retry::Never);
    }

    #[test]
    fn pauses_double_up_to_a_limit_and_honour_retry_after() {
        assert_eq!([0, 1, 40].map(|failures| pause(&rejected(503, ""), failures).as_millis()), [100, 200, 2000]);
        let asked = Duration::from_secs(7);
        let busy = Rejection { retry_after: Some(asked), ..Status::default().with_code(429).into() }.into();
        assert_eq!(pause(&busy, 0), asked);
    }

    #[test]
    fn pauses_after_a_conflict_are_spread_out() {
        fastrand::seed(1);
        let seconds: std::collections::BTreeSet<_> =
            (0..100).map(|_| pause(&rejected(409, ""), 40).as_secs()).collect();
        assert_eq!(Vec::from_iter(seconds), [0, 1, 2, 3, 4]);
    }

    #[test]
    fn a_403_is_doubted_only_just_after_an_outage() {
        let after =
            |seconds| Circumstances { since_outage: Some(Duration::from_secs(seconds)), ..Circumstances::default() };
        assert_eq!(decide(&rejected(403, ""), after(1)), Retry::UntilDeadline);
        assert_eq!(decide(&rejected(403, ""), after(60)), Retry::Never);
    }
}
