//! Durations as flags and annotations spell them, and as reports show them.

use std::time::Duration;

pub const USUAL_DEADLINE: Duration = Duration::from_secs(600);
pub const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

pub fn parse(text: &str) -> Result<Duration, String> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => humantime::parse_duration(text).map_err(|_| "must be a duration such as 90, 90s or 1m30s")?,
    };
    if duration > LONGEST { Err("must be a year at most".into()) } else { Ok(duration) }
}

/// `4.2s`, `47s`, `3m05s`.
pub fn show(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ 0..10 if duration.subsec_nanos() == 0 => format!("{seconds}s"),
        0 => format!("{:.2}s", duration.as_secs_f64()),
        1..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds if seconds % 60 == 0 => format!("{}m", seconds / 60),
        seconds => format!("{}m{:02}s", seconds / 60, seconds % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_spellings_of_ninety_seconds_agree() {
        for spelling in ["90", "90s", "1m30s", "1.5m"] {
            assert_eq!(parse(spelling), Ok(Duration::from_secs(90)), "{spelling}");
        }
    }

    #[test]
    fn nonsense_and_overflow_are_refused() {
        for spelling in ["", "-1", "soon", "18446744073709551615", "10M0y999y"] {
            assert!(parse(spelling).is_err(), "{spelling}");
        }
    }

    #[test]
    fn precision_falls_as_the_duration_grows() {
        let shown = [42, 4200, 5000, 47_100, 120_000, 185_000].map(|ms| show(Duration::from_millis(ms)));
        assert_eq!(shown, ["0.04s", "4.2s", "5s", "47s", "2m", "3m05s"]);
    }
}
