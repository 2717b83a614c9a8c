//! Shows each line of one container's log once, and no more of a flood than a pipeline's log can bear.

use std::{cmp::Ordering, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    cluster::{LogPart, LogPiece},
    model::{Event, Events},
};

/// In bytes. A container may write this much at once, and earns it back at this rate.
const BURST: f64 = 2_000_000.0;
const EARNED_PER_SECOND: f64 = 8_000.0;
/// What a line costs besides its text, for its prefix.
const LINE_COST: usize = 32;
/// The rest of an overlong line is only read, so this many of its bytes cost as much as one that is shown.
const UNSHOWN_PER_SHOWN: usize = 16;
/// After a flood the log is taken up again this many lines from its end, and those are free.
const LINES_AFTER_A_FLOOD: i64 = 20;
const FREE_AFTER_A_FLOOD: f64 = 200_000.0;
const LEFT_OUT: &str = "... (it writes too fast, so lines are left out)";

const USUAL_BATCH: usize = 200;
const LARGEST_BATCH: usize = 1000;
const LONGEST_DELAY: Duration = Duration::from_millis(250);
/// A line that ends in a word of this length may hold the start of a wrapped secret.
const WRAPPED_WORD: usize = 16;

/// A place in a log: the latest time so far, and how many lines have had that time.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Mark(Timestamp, usize);

pub struct Transcript {
    title: String,
    events: Events,
    /// Lines are redacted together, since a secret may be wrapped over several.
    batch: Vec<String>,
    shown_at: Instant,
    taken: Option<Mark>,
    /// How far the present reading has come, while it only repeats what was taken.
    repeating: Option<Mark>,
    credit: f64,
    credited_at: Instant,
    is_flooded: bool,
    /// How many of the next lines are free.
    free_lines: i64,
    free_bytes: f64,
}

impl Transcript {
    pub fn new(title: String, events: Events) -> Self {
        Self {
            title,
            events,
            batch: Vec::new(),
            shown_at: Instant::now(),
            taken: None,
            repeating: None,
            credit: BURST,
            credited_at: Instant::now(),
            is_flooded: false,
            free_lines: 0,
            free_bytes: 0.0,
        }
    }

    /// What to ask for next.
    pub fn resume(&mut self, follow: bool) -> LogPart {
        self.repeating = self.taken.map(|_| Mark::START);
        if self.is_flooded {
            (self.free_lines, self.free_bytes) = (LINES_AFTER_A_FLOOD, FREE_AFTER_A_FLOOD);
        }
        let last_lines = self.is_flooded.then_some(LINES_AFTER_A_FLOOD);
        LogPart { follow, since: self.taken.map(|Mark(time, _)| time), last_lines }
    }

    /// False if the container has written too much, so that this reading is to end.
    pub fn take(&mut self, piece: LogPiece) -> bool {
        let cost = match piece {
            LogPiece::Line(time, _) if self.is_repeat(time) => 0,
            LogPiece::Line(time, line) => {
                let cost = line.len() + LINE_COST;
                self.add(time, line);
                cost
            }
            LogPiece::Other(_) if self.repeating.is_some() && !self.is_flooded => 0,
            LogPiece::Other(bytes) => bytes / UNSHOWN_PER_SHOWN,
        };
        let is_affordable = self.pay(cost as f64);
        self.is_flooded |= !is_affordable;
        is_affordable
    }

    fn is_repeat(&mut self, time: Timestamp) -> bool {
        self.repeating = self.repeating.map(|mark| mark.then(time)).filter(|mark| Some(*mark) <= self.taken);
        self.repeating.is_some()
    }

    fn add(&mut self, time: Timestamp, line: String) {
        if std::mem::take(&mut self.is_flooded) {
            self.batch.push(LEFT_OUT.into());
        }
        self.taken = Some(self.taken.unwrap_or(Mark::START).then(time));
        self.free_lines -= 1;
        let may_go_on = line.rsplit(' ').next().is_some_and(|word| word.len() >= WRAPPED_WORD);
        self.batch.push(line);
        let has_waited = self.shown_at.elapsed() >= LONGEST_DELAY && self.batch.len() > 1;
        let is_due = self.batch.len() >= USUAL_BATCH || has_waited;
        if is_due && !may_go_on || self.batch.len() >= LARGEST_BATCH {
            self.show();
        }
    }

    fn pay(&mut self, cost: f64) -> bool {
        if self.free_lines >= 0 && self.free_bytes >= cost {
            self.free_bytes -= cost;
            return true;
        }
        let earned =
            std::mem::replace(&mut self.credited_at, Instant::now()).elapsed().as_secs_f64() * EARNED_PER_SECOND;
        self.credit = (self.credit + earned).min(BURST) - cost;
        self.credit >= 0.0
    }

    pub fn show(&mut self) {
        self.shown_at = Instant::now();
        if !self.batch.is_empty() {
            self.events.send(Event::Output { source: self.title.clone(), lines: std::mem::take(&mut self.batch) });
        }
    }
}

impl Mark {
    const START: Self = Self(Timestamp::MIN, 0);

    /// With one more line. A container's stdout and stderr can be a little out of order.
    fn then(self, time: Timestamp) -> Self {
        match time.cmp(&self.0) {
            Ordering::Greater => Self(time, 1),
            Ordering::Equal => Self(time, self.1 + 1),
            Ordering::Less => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;

    fn transcript() -> (Transcript, Arc<Mutex<Vec<String>>>) {
        let shown = Arc::new(Mutex::new(Vec::new()));
        let all = shown.clone();
        let events = Events::to(move |event| {
            if let Event::Output { lines, .. } = event {
                all.lock().unwrap().extend(lines);
            }
        });
        (Transcript::new("pod".into(), events), shown)
    }

    /// Says whether all were taken.
    fn read(transcript: &mut Transcript, lines: impl IntoIterator<Item = (i64, String)>) -> bool {
        transcript.resume(false);
        let mut lines = lines.into_iter().map(|(time, line)| LogPiece::Line(Timestamp::constant(time, 0), line));
        let is_whole = lines.all(|line| transcript.take(line));
        transcript.show();
        is_whole
    }

    #[tokio::test(start_paused = true)]
    async fn a_log_that_is_read_again_goes_on_where_it_was_cut() {
        let log =
            [(1, "a"), (2, "b"), (2, "c"), (2, "d"), (4, "e"), (3, "f")].map(|(time, line)| (time, line.to_owned()));
        let (mut transcript, shown) = transcript();
        read(&mut transcript, log[..3].to_vec());
        read(&mut transcript, log[1..].to_vec());
        read(&mut transcript, log[4..].to_vec());
        assert_eq!(*shown.lock().unwrap(), ["a", "b", "c", "d", "e", "f"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_broken_off_and_its_last_lines_are_still_shown() {
        let (mut transcript, shown) = transcript();
        let lines = |times: std::ops::Range<i64>| times.map(|time| (time, format!("line {time}")));
        assert!(!read(&mut transcript, lines(0..1_000_000)));
        assert_eq!(transcript.resume(false).last_lines, Some(20));
        assert!(read(&mut transcript, lines(999_980..1_000_000)));
        let shown = shown.lock().unwrap();
        assert!((40_000..60_000).contains(&shown.len()), "{}", shown.len());
        assert_eq!([&shown[shown.len() - 21], &shown[shown.len() - 1]], [LEFT_OUT, "line 999999"]);
    }
}
