//! Flagger's Canary.
//!
//! Its status has no generation, and Flagger looks at the target only once in each interval. Until then the status is
//! the result of the analysis before.

use serde_json::Value;

use super::{reading::Reading, resource::CustomResource};
use crate::{
    model::{Analysis, text},
    verdict::{condition::condition, scene::Scene, status::words},
};

pub fn read(scene: &mut Scene, CustomResource { object, .. }: &CustomResource) -> Option<Reading> {
    if object["spec"]["suspend"] == true {
        scene.note("is suspended, so Flagger rolls nothing out");
        return Some(Reading::Silent("is suspended"));
    }
    let phase = text(object, "/status/phase");
    let said = condition(object, "Promoted").and_then(|promoted| promoted.0["message"].as_str());
    if !Analysis::is_over(object) {
        scene.memory.has_seen_analysis = true;
        return Some(Reading::Waiting(match phase {
            "" => "waiting for Flagger to set it up".into(),
            _ => words(Some(&format!("its phase is {phase}")), said),
        }));
    }

    let last = scene.applied.and_then(|applied| applied.awaits.analysis_after.as_ref());
    let is_fresh = is_result_fresh(scene, object, last);
    let is_promoted = object["status"]["lastAppliedSpec"].is_string()
        && object["status"]["lastAppliedSpec"] == object["status"]["lastPromotedSpec"];
    // Flagger does not analyse the way back to the template that it last promoted, and leaves the phase as it was.
    let has_gone_back = last.is_none_or(|last| has_new_template(object, last) && !last.has_new_config);
    Some(if phase == "Failed" && is_promoted && has_gone_back && !is_fresh {
        scene.note("its last analysis failed, but its target's pod template is the promoted one");
        Reading::Ready
    } else if last.is_some_and(|last| !is_result_of_run(object, last, is_fresh)) {
        Reading::Waiting("waiting for Flagger to begin the analysis of this change".into())
    } else if phase == "Failed" {
        Reading::Failed(words(Some("its analysis failed"), said))
    } else {
        Reading::Ready
    })
}

fn has_new_template(canary: &Value, last: &Analysis) -> bool {
    text(canary, "/status/lastAppliedSpec") != last.template
}

/// Whether the result came during this run. After a failure Flagger notes each new template at once, and only the
/// condition keeps the time of the result.
fn is_result_fresh(scene: &Scene, canary: &Value, last: Option<&Analysis>) -> bool {
    let time = condition(canary, "Promoted").and_then(|promoted| text(promoted.0, "/lastUpdateTime").parse().ok());
    let by_status = match time {
        Some(time) => scene.applied.is_some() && scene.after_apply(time),
        None => last.is_some_and(|last| has_new_template(canary, last)),
    };
    by_status || scene.memory.has_seen_analysis
}

fn is_result_of_run(canary: &Value, last: &Analysis, is_fresh: bool) -> bool {
    if has_new_template(canary, last) {
        is_fresh || canary["status"]["phase"] != "Failed"
    } else {
        is_fresh && (last.has_new_config || !last.was_running)
    }
}
