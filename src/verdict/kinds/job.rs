use k8s_openapi::api::batch::v1::{Job, JobCondition};
use serde_json::Value;

use crate::{
    model::{JobOutcome, Kind, ReleaseId, fields},
    verdict::{
        code::Code,
        meta::{annotation, created},
        pods::{self, Purpose, Tally},
        problem::{Class, Problem},
        readiness::Readiness,
        scene::Scene,
        status::{count, words},
    },
};

/// Parts of the labels and annotations that hand a Job to a queue.
const QUEUES: [&str; 3] = ["kueue.x-k8s.io/", "/queue", "koord-queue"];

pub fn ending(job: &Job) -> Option<(JobOutcome, &JobCondition)> {
    let conditions = job.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().filter(|condition| condition.status == "True").find_map(|condition| match &*condition.type_ {
        "Complete" => Some((JobOutcome::Succeeded, condition)),
        // FailureTarget is the same decision, made before the pods have been stopped.
        "Failed" | "FailureTarget" => Some((JobOutcome::Failed, condition)),
        _ => None,
    })
}

/// Whether the Job is suspended and nothing is going to start it. If the run applied it itself, that must be the
/// manifest's doing.
pub fn is_meant_to_wait(job: &Value, has_run: bool) -> bool {
    let is_asked_for = !has_run || fields::ours(job).is_none_or(|ours| fields::has(ours, &["f:spec", "f:suspend"]));
    let marks = ["labels", "annotations"].map(|map| job["metadata"][map].as_object());
    let names_a_queue =
        marks.into_iter().flatten().flatten().any(|(key, _)| QUEUES.iter().any(|queue| key.contains(queue)));
    let has_other_controller =
        job["spec"]["managedBy"].as_str().is_some_and(|name| !name.starts_with("kubernetes.io/"));
    let has_ended = ["completionTime", "failed"].iter().any(|field| job["status"].get(field).is_some());
    let is_suspended_on_purpose = job["spec"]["suspend"] == true && is_asked_for;
    let will_be_started = names_a_queue || has_other_controller;
    is_suspended_on_purpose && !will_be_started && !has_ended
}

pub fn judge(scene: &mut Scene, job: &Job) -> Readiness {
    let ending = ending(job);
    let ended_at = ending.and_then(|(_, condition)| condition.last_transition_time.as_ref()).map(|time| time.0);
    let earlier = !scene.during_run(created(&job.metadata)) && ended_at.is_some_and(|ended| !scene.after_apply(ended));
    if let Some((JobOutcome::Succeeded, _)) = ending {
        if earlier {
            scene.note("completed in an earlier run, and was not run again");
        }
        scene.found.ready_since = ended_at;
        return Readiness::Ready;
    }

    let tally = inspect_pods(scene, job);
    if let Some((_, condition)) = ending {
        let cause = words(condition.reason.as_deref(), condition.message.as_deref());
        let when = if earlier { " in an earlier run, and was not run again" } else { "" };
        let is_of_helm = annotation(&job.metadata, ReleaseId::NAME_KEY).is_some();
        let cron_job = job.metadata.owner_references.iter().flatten().find(|owner| owner.kind == Kind::CronJob.name());
        let hint = match scene.applied {
            _ if let Some(owner) = cron_job => {
                format!("It is a run of cronjob/{}, which will make the next.", owner.name)
            }
            Some(applied) if applied.hook && !earlier => String::new(),
            Some(applied) if applied.hook => format!("To run it again, first: {}", scene.id.kubectl("delete")),
            _ if is_of_helm => format!("A Job runs once. To run it again, first: {}", scene.id.kubectl("delete")),
            _ => format!(
                "A Job runs once. To run it again, deploy with --replace-jobs, or first: {}",
                scene.id.kubectl("delete")
            ),
        };
        let failure = Problem::new(Code::JobFailed, Class::Fatal, format!("failed{when}: {cause}"), hint);
        let log = scene.memory.job_log.clone().filter(|_| condition.reason.as_deref() == Some("DeadlineExceeded"));
        scene.found.problems.push(Problem { log, ..failure });
    } else if job.spec.as_ref().is_some_and(|spec| spec.suspend == Some(true)) {
        let hint = "Check the queue that is to start it, or who suspended it.";
        scene.report(Code::JobSuspended, Class::Waiting, "is suspended, so it runs no pods", hint);
    } else {
        pods::refusal_in_events(scene, &job.metadata, &tally, 1);
    }
    let succeeded = count(job.status.as_ref().and_then(|status| status.succeeded));
    let completions = count(job.spec.as_ref().and_then(|spec| spec.completions).or(Some(1)));
    scene.found.replicas = Some((succeeded, completions));
    Readiness::Pending(format!("running, {succeeded}/{completions} completions"))
}

fn inspect_pods(scene: &mut Scene, job: &Job) -> Tally {
    let mut tally = Tally::default();
    let mut pods: Vec<_> = scene.world.pods_of(&job.metadata).collect();
    // The latest attempt speaks for the earlier ones.
    pods.sort_by_key(|pod| std::cmp::Reverse(created(&pod.metadata)));
    for pod in pods {
        tally.newest = tally.newest.max(Some(created(&pod.metadata)));
        if let Some(reason) = pods::kubelet_reason(pod) {
            scene.report(Code::Evicted, Class::Waiting, format!("a pod was stopped: {reason}"), scene.describe());
        } else if pods::is_active(pod) {
            tally.active += 1;
            pods::inspect_one(scene, pod, Purpose::Job);
            pods::report_unfinished(scene, pod);
        } else if pods::phase(pod) == "Failed" && !pods::is_leaving(pod) {
            pods::inspect_one(scene, pod, Purpose::Job);
        }
    }
    // A Job need not be ready, only finish.
    scene.found.problems.retain(|problem| problem.code != Code::ReadinessProbeFailed);
    remember_causes(scene, &tally);
    tally
}

/// A Job that gives up may delete its pods, so what they showed is kept, and is reported once none is left to show it.
fn remember_causes(scene: &mut Scene, tally: &Tally) {
    if let Some(running) = scene.found.problems.iter().find(|problem| problem.code == Code::Running) {
        scene.memory.job_log.clone_from(&running.log);
    }
    let causes = scene.found.problems.iter().filter(|problem| !problem.is_routine());
    let causes: Vec<_> = causes.map(|problem| Problem { class: Class::Waiting, ..problem.clone() }).collect();
    if !causes.is_empty() {
        scene.memory.job_problems = causes;
    } else if tally.active > 0 {
        // A pod now runs untroubled, so whatever kept pods from starting is over.
        scene.memory.job_problems.retain(|problem| problem.exit_code.is_some());
    } else {
        scene.found.problems.extend(scene.memory.job_problems.clone());
    }
}
