//! The report as JUnit XML: one case for each checked object.

use std::{path::Path, time::Duration};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{
    outcome::{Report, Verdict},
    style::Palette,
    text, way_back,
};
use crate::model::State;

pub fn write(report: &Report, path: &Path) -> std::io::Result<()> {
    let mut suite = TestSuite::new("rollcheck");
    suite.set_time(Duration::from_secs_f64(report.seconds));
    for resource in report.resources.iter().filter(|resource| resource.state != State::Unchecked) {
        let mut status = match resource.state {
            State::Ready => TestCaseStatus::success(),
            _ if resource.is_to_blame(report.verdict) => TestCaseStatus::non_success(NonSuccessKind::Failure),
            _ => TestCaseStatus::skipped(),
        };
        status.set_message(&resource.message).set_description(text::diagnosis(
            resource,
            &resource.title,
            usize::MAX,
            Palette::default(),
        ));
        if let Some(problem) = resource.problems.first() {
            status.set_type(format!("{:?}", problem.code));
        }
        let mut case = TestCase::new(resource.id.to_string(), status);
        case.set_classname(resource.id.namespace.as_deref().unwrap_or("cluster"));
        suite.add_test_case(case);
    }
    // A run that no object failed must still not read as a pass.
    if report.verdict != Verdict::Stable && suite.failures == 0 {
        let kind = if report.verdict == Verdict::Differs { NonSuccessKind::Failure } else { NonSuccessKind::Error };
        let mut status = TestCaseStatus::non_success(kind);
        status.set_message(report.error.clone().unwrap_or_else(|| text::summary(report, Palette::default())));
        suite.add_test_case(TestCase::new("run", status));
    }
    if let Some(rollback) = report.rollback.as_ref().filter(|rollback| rollback.resources.is_some()) {
        let is_restored = rollback.verdict == Verdict::Stable;
        let mut status =
            if is_restored { TestCaseStatus::success() } else { TestCaseStatus::non_success(NonSuccessKind::Failure) };
        status
            .set_message(way_back::summary(report, rollback))
            .set_description(way_back::what_is_left(report, rollback).join("\n"));
        suite.add_test_case(TestCase::new("rollback", status));
    }
    let mut document = quick_junit::Report::new("rollcheck");
    document.set_time(Duration::from_secs_f64(report.seconds)).add_test_suite(suite);
    std::fs::write(path, document.to_string().map_err(std::io::Error::other)?)
}
