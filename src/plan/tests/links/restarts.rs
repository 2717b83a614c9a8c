//! What becomes of a workload whose configuration changes.

use super::*;
use crate::{model::OWED_RESTARTS, plan::Duty};

const RESTART: &str = "rollcheck.dev/restart-on-config-change";

fn old() -> Value {
    settings(json!({"mode": "a", "other": "a"}))
}

fn new() -> Value {
    settings(json!({"mode": "b", "other": "a"}))
}

fn mounting(mount: Value) -> Value {
    let workload = web_with(json!({"volumeMounts": [with(json!({"name": "v", "mountPath": "/v"}), mount)]}));
    with_pod(workload, json!({"spec": {"volumes": [{"name": "v", "configMap": {"name": "settings"}}]}}))
}

fn restarting(manifests: &[Value], live: &[Value]) -> Plan {
    plan_with(manifests, live, &[], |options| options.restart_on_config_change = true).0
}

fn restarts(plan: &Plan) -> Vec<String> {
    let restarts = plan.follow_ups.iter().filter(|follow_up| matches!(follow_up.duty, Duty::Restart { .. }));
    restarts.map(|follow_up| follow_up.id.to_string()).collect()
}

#[test]
fn a_value_that_is_read_only_at_start_goes_stale() {
    let whole = web_with(json!({"envFrom": [{"configMapRef": {"name": "settings"}}]}));
    for workload in [reader(), whole, mounting(json!({"subPath": "mode"}))] {
        finds_one(&[new()], &running(&[old(), workload]), &["Doubt StaleConfig: deployment/web reads configmap/"]);
    }
}

#[test]
fn nothing_is_stale_if_it_is_mounted_unread_or_restarted_anyway() {
    assert_eq!(found(&[new()], &running(&[old(), mounting(json!({}))])), NOTHING);
    let live = running(&[old(), reader()]);
    assert_eq!(found(&[settings(json!({"mode": "a", "other": "b"})), reader()], &live), NOTHING);
    assert_eq!(found(&[new(), with_pod(reader(), json!({"metadata": {"annotations": {"sum": "2"}}}))], &live), NOTHING);
}

#[test]
fn the_flag_restarts_every_reader_of_a_change_and_no_other() {
    let live = running(&[old(), reader(), named(mounting(json!({})), "files"), named(web(), "other")]);
    let plan = restarting(&[new(), reader()], &live);
    assert_eq!(restarts(&plan), ["deployment/web", "deployment/files"]);
    assert_eq!(findings_of(&plan), NOTHING);
    assert_eq!(restarts(&restarting(&[old(), reader()], &live)), NOTHING);
}

#[test]
fn the_annotation_wins_over_the_flag() {
    let live = |value| running(&[old(), annotated(reader(), RESTART, value)]);
    assert_eq!(restarts(&plan(&[new()], &live("true"))), ["deployment/web"]);
    assert_eq!(restarts(&restarting(&[new()], &live("false"))), NOTHING);
}

#[test]
fn a_restart_is_owed_until_the_pod_template_changes() {
    let written = restarting(&[new(), reader()], &running(&[old(), reader()])).changes[0].manifest.unpack();
    assert_eq!(restarts(&restarting(&[new(), reader()], &running(&[written.clone(), reader()]))), ["deployment/web"]);

    let restarted = with_pod(reader(), json!({"metadata": {"annotations": {"restartedAt": "noon"}}}));
    assert_eq!(restarts(&restarting(&[new()], &running(&[written, restarted]))), NOTHING);
}

#[test]
fn what_is_stored_does_not_depend_on_the_value() {
    let stored = |value: &str| {
        let plan = restarting(&[settings(json!({"mode": value}))], &running(&[old(), reader()]));
        plan.changes[0].manifest.unpack()["metadata"]["annotations"][OWED_RESTARTS].as_str().unwrap().to_owned()
    };
    assert_eq!(stored("b"), stored("c"));
}

#[test]
fn reloader_is_awaited_for_what_it_watches() {
    for (key, value, is_watched) in [
        ("reloader.stakater.com/auto", "true", true),
        ("configmap.reloader.stakater.com/reload", "other, sett.*", true),
        ("configmap.reloader.stakater.com/reload", "other", false),
        ("secret.reloader.stakater.com/auto", "true", false),
        ("reloader.stakater.com/search", "true", false),
    ] {
        let plan = plan(&[new()], &running(&[old(), annotated(reader(), key, value)]));
        let is_awaited = plan.follow_ups.iter().any(|follow_up| matches!(follow_up.duty, Duty::AwaitReloader { .. }));
        assert_eq!((is_awaited, findings_of(&plan).is_empty()), (is_watched, is_watched), "{key}: {value}");
    }
}

#[test]
fn a_canary_is_awaited_for_a_new_template_or_tracked_configuration() {
    let status = json!({"phase": "Succeeded", "trackedConfigs": {"configmap/settings": "1"}});
    let canary = json!({"spec": {"targetRef": {"kind": "Deployment", "name": "web"}}, "status": status});
    let canary = with(object("flagger.app/v1beta1", "Canary", "web"), canary);
    let awaited = |manifest: Value, canary: &Value| {
        let plan = plan(&[manifest], &[running(&[old(), reader()]), vec![canary.clone()]].concat());
        assert_eq!(findings_of(&plan), NOTHING);
        Vec::from_iter(plan.follow_ups.iter().map(|follow_up| follow_up.id.to_string()))
    };
    assert_eq!(awaited(web(), &canary), ["canary/web"]);
    assert_eq!(awaited(new(), &canary), ["canary/web"]);
    assert_eq!(awaited(annotated(reader(), "team", "shop"), &canary), NOTHING);
    assert_eq!(awaited(web(), &annotated(canary, "rollcheck.dev/skip", "true")), NOTHING);
}

#[test]
fn a_workload_that_would_keep_its_pods_is_doubted_instead_of_restarted() {
    let partitioned = json!({"updateStrategy": {"rollingUpdate": {"partition": 2}}});
    for spec in [json!({"paused": true}), json!({"updateStrategy": {"type": "OnDelete"}}), partitioned] {
        let plan = restarting(&[new()], &running(&[old(), with(reader(), json!({"spec": spec}))]));
        assert_eq!((restarts(&plan).len(), findings_of(&plan).len()), (0, 1), "{spec}");
    }
}
