//! One stream of events and one final report, as text, JSON, JUnit and GitHub annotations.

mod clean;
mod console;
mod diff;
mod ending;
mod findings;
mod github;
mod junit;
mod live;
mod outcome;
mod printer;
mod progress;
mod secrets;
mod style;
mod text;
mod unescape;

pub use console::{Console, Format, OutputSettings};
pub use diff::Diff;
pub use github::is_running as on_github;
pub use outcome::{ObjectReport, Report, SkippedObject, Verdict};
