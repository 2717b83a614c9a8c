//! One stream of events and one final report, as text, JSON, JUnit and GitHub annotations.

mod cause;
mod clean;
mod console;
mod deletions;
mod diagnosis;
mod diff;
mod ending;
mod findings;
mod github;
mod history;
mod junit;
mod live;
mod log_quote;
mod outcome;
mod printer;
mod progress;
mod repeats;
mod secrets;
mod serving;
mod shorten;
mod style;
mod summary;
mod tally;
mod text;
mod unescape;
mod way_back;

pub use console::{Console, Format, OutputSettings};
pub use diff::Diff;
pub use github::is_running as on_github;
pub use history::RevisionReport;
pub use outcome::{AppReport, ObjectReport, ReleaseReport, Report, RollbackReport, SkippedObject, Verdict};
pub use style::place;
