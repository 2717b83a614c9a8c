//! Judges one container.

use jiff::Timestamp;

use super::{
    container::Container,
    crashes::{self, Crashes, Sequel},
    probes,
    proof::{self, Proof},
    purpose::Purpose,
    start,
};
use crate::verdict::{
    code::Code,
    problem::{Class, Problem},
    scene::Scene,
    time::after,
};

#[derive(PartialEq)]
pub enum Health {
    Good,
    NotYet,
}

/// Reports what is wrong with the container, and says whether its pod need wait for it.
pub fn inspect(scene: &mut Scene, container: &Container, purpose: Purpose) -> Health {
    if container.is_done(purpose) {
        return Health::Good;
    }
    if container.runs_old_image(scene) {
        let message = format!("{} still runs its old image", container.title());
        report(scene, container, Problem::new(Code::Initializing, Class::Waiting, message, ""));
        return Health::NotYet;
    }
    let crashes = crashes::record(scene, container);
    match proof::check(scene, container) {
        Proof::Given { up_since } => {
            mention_crashes_in_dump(scene, container, crashes, up_since);
            check_liveness(scene, container)
        }
        Proof::Lacking => {
            for problem in why_unproved(scene, container, crashes, purpose) {
                report(scene, container, problem);
            }
            Health::NotYet
        }
    }
}

fn report(scene: &mut Scene, container: &Container, problem: Problem) {
    let source = || problem.log.clone().unwrap_or_else(|| container.log(container.status.restart_count));
    let quoted = may_quote_container(problem.code).then(source);
    scene.found.problems.push(Problem { container: Some(container.spec.name.clone()), quoted, ..problem });
}

/// The kubelet puts a container's variables into its command, mounts, probes and hooks before it says that they failed.
fn may_quote_container(code: Code) -> bool {
    let is_of_runtime =
        matches!(code, Code::CannotStart | Code::CommandNotFound | Code::WrongArchitecture | Code::MountFailed);
    let is_of_probe = matches!(code, Code::StartupProbeFailed | Code::ReadinessProbeFailed | Code::LivenessProbeFailed);
    is_of_runtime || is_of_probe || code == Code::PostStartHookFailed
}

/// A dump is spared the wait for a proof, so a crash loop that is caught while it runs would pass in silence.
fn mention_crashes_in_dump(scene: &mut Scene, container: &Container, crashes: Crashes, up_since: Timestamp) {
    let was_spared = scene.world.frozen && after(up_since, proof::time_for(scene, container)) > scene.now;
    if was_spared && crashes.count > scene.policy.max_restarts {
        let (title, times) = (container.title(), crashes.count);
        scene.note(format!("{title} has crashed {times} times, and the dump does not show that it now stays up"));
    }
}

fn check_liveness(scene: &mut Scene, container: &Container) -> Health {
    let Some(problem) = probes::failing_liveness(scene, container) else { return Health::Good };
    report(scene, container, problem);
    Health::NotYet
}

/// There are two kinds of reason: what is in its way now, and how it last crashed.
fn why_unproved(scene: &mut Scene, container: &Container, crashes: Crashes, purpose: Purpose) -> Vec<Problem> {
    let obstacle = start::container_problem(scene, container);
    // If it cannot even be started now, that matters more than how it last ended.
    if obstacle.as_ref().is_some_and(|obstacle| obstacle.class != Class::Waiting) {
        return Vec::from_iter(obstacle);
    }
    let Some(ended) = crashes::last_to_report(scene, container, crashes) else { return Vec::from_iter(obstacle) };

    let sequel = crashes::sequel(scene, container, crashes);
    let mut problems = vec![crashes::problem(scene, container, ended, crashes, sequel, purpose)];
    // The crash cannot fail an attempt that is excused, so what that attempt waits for is worth knowing too.
    if sequel == Sequel::Excused {
        problems.extend(obstacle.filter(|obstacle| !obstacle.is_routine()));
    }
    problems
}
