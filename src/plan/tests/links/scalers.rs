//! Autoscalers and disruption budgets.

use super::*;
use crate::plan::Duty;

fn autoscaler(target: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": target});
    let spec = json!({"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 9});
    with(object("autoscaling/v2", "HorizontalPodAutoscaler", "web"), json!({"spec": spec}))
}

fn requesting() -> Value {
    web_with(json!({"resources": {"requests": {"cpu": "10m"}}}))
}

fn budget(app: &str) -> Value {
    with(
        object("policy/v1", "PodDisruptionBudget", "web"),
        json!({"spec": {"selector": {"matchLabels": {"app": app}}}}),
    )
}

#[test]
fn an_autoscaler_without_a_target_is_doubted() {
    finds_one(&[autoscaler("wbe"), requesting()], &[], &["Doubt DanglingLink", "the nearest is deployment/web"]);
}

#[test]
fn a_utilisation_needs_a_request_from_somewhere() {
    let words = ["Doubt DanglingLink", "container app of deployment/web requests no cpu"];
    finds_one(&[autoscaler("web"), web()], &[], &words);
    finds_one(&[web()], &running(&[autoscaler("web"), requesting()]), &words);

    let limited = web_with(json!({"resources": {"limits": {"cpu": "1"}}}));
    assert_eq!(found(&[autoscaler("web"), limited], &[]), NOTHING);
    let limits = json!({"spec": {"limits": [{"type": "Container", "defaultRequest": {"cpu": "10m"}}]}});
    assert_eq!(found(&[autoscaler("web"), web()], &[with(object("v1", "LimitRange", "team"), limits)]), NOTHING);
}

#[test]
fn the_minimum_is_awaited_for_a_target_outside_the_run_unless_that_is_at_zero() {
    let duties = |replicas: i64| {
        let live = running(&[with(requesting(), json!({"spec": {"replicas": replicas}}))]);
        Vec::from_iter(plan(&[autoscaler("web")], &live).follow_ups.into_iter().map(|follow_up| follow_up.duty))
    };
    assert_eq!([duties(0), duties(1), duties(3)], [vec![], vec![Duty::AwaitReplicas(3)], vec![]]);
}

#[test]
fn a_budget_that_protects_nothing_is_doubted() {
    finds_one(&[budget("wbe"), web()], &[], &["Doubt DanglingLink", "selects app=wbe; deployment/web has app=web"]);
    assert_eq!(found(&[budget("web")], &serving()), NOTHING);
}

#[test]
fn a_target_in_the_wrong_group_is_doubted_and_not_awaited() {
    let outdated = with(autoscaler("web"), json!({"spec": {"scaleTargetRef": {"apiVersion": "extensions/v1beta1"}}}));
    finds_one(from_ref(&outdated), &running(&[requesting()]), &["Doubt DanglingLink", "outside the group apps"]);
    assert!(plan(&[outdated], &running(&[requesting()])).follow_ups.is_empty());
}
