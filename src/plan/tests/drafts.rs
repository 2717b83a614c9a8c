//! What is done to each object, and in what order.

use serde_json::{Value, json};

use super::{app, deployed, deployment, draft, object, owned, with};
use crate::{
    model::run_id,
    plan::{Operation, Plan},
};

fn kinds_of(plan: &Plan, positions: &[usize]) -> String {
    positions.iter().map(|&position| &*plan.changes[position].id.kind).collect::<Vec<_>>().join(" ")
}

fn of_each_stage() -> Plan {
    let kinds = [
        ("serving.knative.dev/v1", "Service"),
        ("autoscaling/v2", "HorizontalPodAutoscaler"),
        ("batch/v1", "Job"),
        ("apps/v1", "Deployment"),
        ("v1", "Service"),
        ("policy/v1", "PodDisruptionBudget"),
        ("v1", "ServiceAccount"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
        ("v1", "Namespace"),
    ];
    draft(&kinds.map(|(api_version, kind)| object(api_version, kind, "shop")), &[])
}

#[test]
fn what_others_need_comes_before_them_and_the_manifests_order_settles_the_rest() {
    let plan = of_each_stage();
    let stages: Vec<_> = plan.steps[0].stages.iter().map(|stage| kinds_of(&plan, stage)).collect();
    let expected = [
        "CustomResourceDefinition Namespace",
        "ServiceAccount",
        "Service PodDisruptionBudget",
        "Job Deployment",
        "HorizontalPodAutoscaler",
        "Service",
    ];
    assert_eq!(stages, expected);
}

#[test]
fn unchanged_services_go_last_only_in_a_step_that_changes_no_workload() {
    let (same, web) = (object("v1", "Service", "same"), deployment(app(json!({}))));
    let new = object("v1", "Service", "new");
    let stages_beside = |other: Value| {
        let plan = draft(&[same.clone(), new.clone(), web.clone(), other], &[deployed(&same), deployed(&web)]);
        let names = |stage: &Vec<usize>| Vec::from_iter(stage.iter().map(|&position| &*plan.changes[position].id.name));
        plan.steps.iter().flat_map(|step| &step.stages).map(|stage| names(stage).join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(stages_beside(object("v1", "ConfigMap", "settings")), ["new settings", "web same"]);

    let job = object("batch/v1", "Job", "job");
    assert_eq!(stages_beside(job.clone()), ["same new", "web job"]);
    let later_job = with(job, json!({"metadata": {"annotations": {"rollcheck.dev/wave": "1"}}}));
    assert_eq!(stages_beside(later_job), ["new", "web same", "job"]);
}

#[test]
fn only_the_namespace_that_holds_the_record_puts_anything_before_the_record() {
    let plan = of_each_stage();
    let (early, rest) = plan.steps[0].split_off_namespaces(&plan.changes, Some("shop"));
    assert_eq!((kinds_of(&plan, &early), rest.concat().len()), ("Namespace".into(), 8));
    for elsewhere in [Some("other"), None] {
        assert_eq!(
            plan.steps[0].split_off_namespaces(&plan.changes, elsewhere),
            (vec![], plan.steps[0].stages.clone())
        );
    }
}

#[test]
fn an_object_is_kept_only_if_the_manifest_adds_changes_and_drops_nothing() {
    let web = deployment(app(json!({"args": ["a", "b"]})));
    let operation = |manifest, live: &[_]| draft(&[manifest], live).changes[0].operation;
    let live = [with(deployed(&web), json!({"spec": {"revisionHistoryLimit": 10}, "status": {"replicas": 2}}))];
    assert_eq!(operation(web.clone(), &[]), Operation::Create);
    assert_eq!(operation(web.clone(), &live), Operation::Keep);
    for other in [json!({"args": ["a"]}), json!({}), json!({"args": ["a", "b"], "stdin": true})] {
        assert_eq!(operation(deployment(app(other)), &live), Operation::Update);
    }
    let leaving = with(deployed(&web), json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    assert_eq!(operation(web, &[leaving]), Operation::Create);
}

#[test]
fn an_autoscalers_count_is_not_sent_unless_it_has_switched_the_autoscaler_off() {
    let target = json!({"spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}}});
    let manifests =
        [deployment(app(json!({}))), with(object("autoscaling/v2", "HorizontalPodAutoscaler", "web"), target)];
    for (count, sent) in [(7, json!(null)), (0, json!(2))] {
        let plan = draft(&manifests, &[with(deployed(&manifests[0]), json!({"spec": {"replicas": count}}))]);
        assert_eq!(plan.changes[0].manifest.unpack()["spec"]["replicas"], sent);
    }
}

#[test]
fn only_a_custom_resource_keeps_its_first_run_id() {
    let manifests = [object("v1", "ConfigMap", "a"), object("example.com/v1", "Gizmo", "a")];
    let plan = draft(&manifests, &manifests.each_ref().map(deployed));
    let sent = |position: usize| plan.changes[position].manifest.unpack()["metadata"]["labels"][run_id::LABEL].take();
    assert_eq!([sent(0), sent(1)], ["now", "earlier"]);
}

#[test]
fn a_selector_that_another_manager_has_widened_is_not_up_to_date() {
    let service = with(object("v1", "Service", "web"), json!({"spec": {"selector": {"app": "web"}}}));
    let mut live = with(
        deployed(&object("v1", "Service", "web")),
        json!({"spec": {"selector": {"app": "web", "colour": "blue"}}}),
    );
    live = owned(live, "operator", &json!({"spec": {"selector": "as a whole"}}));
    assert_eq!(draft(&[service], &[live]).changes[0].operation, Operation::Update);
}
