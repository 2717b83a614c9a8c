//! The one retry policy: which failures are tried again, and after how long.

use std::time::Duration;

use super::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A server that has just restarted refuses valid users until it has loaded its roles and tokens.
const WARM_UP: Duration = Duration::from_secs(10);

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

/// How long to wait before trying again, if that is worth it.
pub fn pause(error: &Error, now: Circumstances) -> Option<Duration> {
    let backoff = FIRST_PAUSE.saturating_mul(1 << now.failures.min(8)).min(LONGEST_PAUSE);
    let status = match error {
        Error::Transport(_) => return Some(backoff),
        Error::Setup(_) | Error::Garbled(_) => return None,
        Error::Refused(status) => status,
    };
    let warming_up = now.since_outage.is_some_and(|since| since < WARM_UP);
    let worth_it = match status.code {
        401 if now.renewable && (now.was_accepted || now.failures == 0) => true,
        401 | 403 => warming_up,
        500 if status.is_mistyped_field() => false,
        // Whether a webhook is worth waiting for depends on what the run applies, so its caller decides.
        500 if status.is_webhook_down() => now.failures < 2,
        // The caller has to ask for another version.
        504 if status.message.contains("Too large resource version") => false,
        408 | 429 | 500 | 502..=504 => true,
        _ => false,
    };
    worth_it.then(|| status.retry_after.unwrap_or_default().max(backoff))
}

#[cfg(test)]
mod tests {
    use super::{super::error::Status, *};

    fn refused(code: u16, message: &str) -> Error {
        Error::Refused(Box::new(Status { code, message: message.into(), ..Status::default() }))
    }

    #[test]
    fn server_trouble_is_retried_and_bad_requests_are_not() {
        let retried = |code| pause(&refused(code, ""), Circumstances::default()).is_some();
        assert!([429, 500, 502, 503, 504].into_iter().all(retried));
        assert!(![400, 401, 403, 404, 409, 410, 422].into_iter().any(retried));
    }

    #[test]
    fn the_500_that_means_a_mistyped_field_is_not_retried() {
        let error = refused(500, "failed to create typed patch object (a/b; apps/v1, Kind=Deployment): .spec.x");
        assert_eq!(pause(&error, Circumstances::default()), None);
    }

    #[test]
    fn pauses_double_up_to_a_limit_and_honour_retry_after() {
        let after = |failures| pause(&refused(503, ""), Circumstances { failures, ..Circumstances::default() });
        assert_eq!([0, 1, 40].map(after), [100, 200, 2000].map(|ms| Some(Duration::from_millis(ms))));
        let asked = Some(Duration::from_secs(7));
        let busy = Error::Refused(Box::new(Status { code: 429, retry_after: asked, ..Status::default() }));
        assert_eq!(pause(&busy, Circumstances::default()), asked);
    }

    #[test]
    fn a_refusal_is_doubted_only_just_after_an_outage() {
        let after =
            |seconds| Circumstances { since_outage: Some(Duration::from_secs(seconds)), ..Circumstances::default() };
        assert!(pause(&refused(403, ""), after(1)).is_some());
        assert!(pause(&refused(403, ""), after(60)).is_none());
    }
}
