//! Judges one object: by the rule for its kind, and then by what a pass needs beyond that.

use super::{
    awaited::Outline,
    code::Code,
    pods,
    problem::Class,
    readiness::Readiness,
    reverts::{Baseline, Revert},
    scene::Scene,
    service_check,
    subject::Subject,
};
use crate::model::{Applied, JobOutcome};

pub fn judge_subject(
    scene: &mut Scene,
    subject: &Subject,
    outline: &Outline,
    baseline: Option<&Baseline>,
) -> Readiness {
    if !scene.policy.skip && baseline.is_some_and(|baseline| baseline.check_scale(scene) != Revert::RuledOut) {
        return Readiness::Pending("was scaled to zero".into());
    }
    let readiness = subject.judge(scene);
    // Flagger keeps its target at zero, except for an analysis.
    let is_meant_to_idle =
        baseline.is_some_and(Baseline::has_manifests_count) || scene.world.peers.is_analysed(scene.id);
    if scene.found.is_idle && !is_meant_to_idle {
        scene.note("has 0 replicas, so no pod ran to show that it works");
    }
    let is_check_put_off = scene.applied.is_some_and(|applied| applied.awaits.check_is_put_off);
    match (readiness, &scene.policy.check) {
        (Readiness::Pending(awaited), _) => Readiness::Pending(awaited),
        (_, Some(check)) if !scene.policy.skip && !is_check_put_off => service_check::judge(&check.target, scene),
        (Readiness::Ready, _) => outline.awaited(scene).unwrap_or_else(|| confirm(scene)),
        (unchecked, _) => unchecked,
    }
}

fn confirm(scene: &mut Scene) -> Readiness {
    if pods::confirm_with_nodes(scene) {
        Readiness::Ready
    } else {
        Readiness::Pending("asking its nodes whether it still runs".into())
    }
}

/// An object that has not been observed may be a Job that is gone, and whose outcome the run recorded.
pub fn judge_unseen(scene: &mut Scene, outcome: Option<JobOutcome>) -> Readiness {
    match outcome {
        Some(JobOutcome::Succeeded) => Readiness::Ready,
        Some(JobOutcome::Failed) => {
            let hint = "See the output of the deploy that waited for it.";
            scene.report(Code::JobFailed, Class::Fatal, "failed, and has since been deleted", hint);
            Readiness::Pending(String::new())
        }
        None if scene.applied.is_some_and(Applied::is_temporary) => {
            Readiness::Unchecked("was deleted once its hooks had run".into())
        }
        None => Readiness::Pending("not observed yet".into()),
    }
}
