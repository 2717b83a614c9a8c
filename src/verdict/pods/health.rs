//! Judges one container.

use super::{
    container::{Container, Role},
    crashes::{count_crashes, crash_problem},
    probes,
    proof::{self, up_since},
    purpose::Purpose,
    start,
};
use crate::verdict::{
    code::Code,
    problem::{Class, Problem},
    scene::Scene,
    time::{ROUNDING, after},
};

#[derive(PartialEq)]
pub enum Health {
    Good,
    NotYet,
}

pub fn inspect(scene: &mut Scene, container: &Container, purpose: Purpose) -> Health {
    if container.is_done(purpose) {
        return Health::Good;
    }
    let named = |problem| Problem { container: Some(container.spec.name.clone()), ..problem };
    let old_starts = container.starts_with_old_image(scene);
    if container.running_since().is_some() && Some(container.status.restart_count) < old_starts {
        let message = format!("{} still runs its old image", container.title());
        scene.found.problems.push(named(Problem::new(Code::Initializing, Class::Waiting, message, "")));
        return Health::NotYet;
    }
    let (crashes, witnessed) = count_crashes(scene, container);
    let proving_time = proof::time_for(scene, container);
    let up_since = up_since(scene, container);
    let serving = container.role != Role::Init && container.status.ready;
    if serving && up_since.is_some_and(|since| proof::is_given(scene, container, since)) {
        if scene.world.frozen
            && crashes > scene.policy.max_restarts
            && up_since.is_some_and(|since| after(since, proving_time) > scene.now)
        {
            scene.note(format!(
                "{} has crashed {crashes} times, and the dump does not show that it now stays up",
                container.title()
            ));
        }
        let Some(problem) = probes::failing_liveness(scene, container) else { return Health::Good };
        scene.found.problems.push(named(problem));
        return Health::NotYet;
    }

    let running = container.running_since();
    // By its own timestamp it has recovered, as it may have while the cluster was out of sight.
    let recovered =
        serving && running.is_some_and(|since| after(scene.latest(since), proving_time + ROUNDING) <= scene.now);
    // An attempt that was already under way at the first look gets its chance.
    let excused = running.is_some() && (recovered || !witnessed);
    let crash = container
        .ended()
        .or(container.ended_before())
        .filter(|_| crashes > 0 || running.is_none() && old_starts.is_none());
    let problems = match (start::container_problem(scene, container), crash) {
        // It cannot even be started now, which matters more than how it last ended.
        (Some(blocked), _) if blocked.class != Class::Waiting => vec![blocked],
        (other, Some(ended)) => {
            let mut problem = crash_problem(scene, container, ended, crashes, purpose);
            if let Class::Crash { exhausted, .. } = &mut problem.class {
                *exhausted &= !excused;
                problem.message += if serving && !*exhausted { "; checking that it now stays up" } else { "" };
            }
            [problem].into_iter().chain(other.filter(|other| excused && !other.is_routine())).collect()
        }
        (other, None) => other.into_iter().collect(),
    };
    scene.found.problems.extend(problems.into_iter().map(named));
    Health::NotYet
}
