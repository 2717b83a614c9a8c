//! The report as JUnit XML: one case for each checked object.

use std::{path::Path, time::Duration};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{
    diagnosis,
    outcome::{ObjectReport, Report, Verdict},
    repeats,
    style::Palette,
    summary,
    tally::Tally,
    way_back,
};
use crate::model::State;

pub fn write(report: &Report, path: &Path) -> std::io::Result<()> {
    let checked = report.resources.iter().filter(|object| object.state != State::Unchecked);
    let mut suite = TestSuite::new("rollcheck");
    suite.set_time(Duration::from_secs_f64(report.seconds));
    suite.add_test_cases(checked.map(|object| of_object(object, report.verdict)));
    suite.add_test_cases(of_run(report).into_iter().chain(of_rollback(report)));
    let mut document = quick_junit::Report::new("rollcheck");
    document.set_time(Duration::from_secs_f64(report.seconds)).add_test_suite(suite);
    std::fs::write(path, document.to_string().map_err(std::io::Error::other)?)
}

fn of_object(object: &ObjectReport, verdict: Verdict) -> TestCase {
    let mut status = match object.state {
        State::Ready => TestCaseStatus::success(),
        _ if object.is_to_blame(verdict) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::skipped(),
    };
    status.set_message(&object.message).set_description(diagnosis::of_one(object, usize::MAX));
    if let Some(problem) = object.problems.first() {
        status.set_type(format!("{:?}", problem.code));
    }
    let mut case = TestCase::new(object.id.to_string(), status);
    case.set_classname(object.id.namespace.as_deref().unwrap_or("cluster"));
    case
}

/// For a run that has failed through no object's fault, or has passed without checking any.
fn of_run(report: &Report) -> Option<TestCase> {
    let why_it_failed = || match &repeats::errors(&report.errors)[..] {
        [] => summary::text(report, Palette::default()),
        errors => errors.join("\n"),
    };
    let (mut status, message) = match report.verdict {
        Verdict::Stable if report.has_passed_gate() => {
            (TestCaseStatus::skipped(), Tally::of(report).nothing_checked()?)
        }
        Verdict::Stable => return None,
        _ if report.blamed().next().is_some() => return None,
        Verdict::Differs => (TestCaseStatus::non_success(NonSuccessKind::Failure), why_it_failed()),
        _ => (TestCaseStatus::non_success(NonSuccessKind::Error), why_it_failed()),
    };
    status.set_message(message);
    Some(TestCase::new("run", status))
}

fn of_rollback(report: &Report) -> Option<TestCase> {
    let rollback = report.rollback.as_ref().filter(|_| report.was_undone())?;
    let mut status = match rollback.verdict {
        Verdict::Stable => TestCaseStatus::success(),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    let left = way_back::what_is_left(report, rollback).join("\n");
    status.set_message(way_back::summary(report, rollback)).set_description(left);
    Some(TestCase::new("rollback", status))
}
