//! What stays of an object that others have written to.

use serde_json::{Value, json};

use super::{app, deployed, deployment, forecast_plan, object, owned, with, written_by};
use crate::{
    model::{ObjectId, RESTARTED_AT, Rejection, fields, items, text},
    plan::{
        forecast,
        takeover::{Spared, preparation},
    },
};

const KUBECTL: &str = "kubectl-client-side-apply";

fn with_env(names: &[&str]) -> Value {
    deployment(app(json!({"env": names.iter().map(|name| json!({"name": name, "value": "1"})).collect::<Value>()})))
}

fn after(manifest: &Value, live: Value) -> Value {
    forecast::expected(&forecast_plan(std::slice::from_ref(manifest), &[live]).changes[0])
}

fn env_of(deployment: &Value) -> Vec<&str> {
    items(deployment, "/spec/template/spec/containers/0/env").iter().map(|entry| text(entry, "/name")).collect()
}

/// Who wrote only this variable.
fn also_by(manager: &str, name: &str, live: Value) -> Value {
    let part = json!({"containers": [{"name": "app", "env": [{"name": name, "value": "1"}]}]});
    owned(live, manager, &json!({"spec": {"template": {"spec": part}}}))
}

#[test]
fn what_an_earlier_manifest_had_leaves_and_what_another_tool_set_stays() {
    for (manager, expected) in [(KUBECTL, vec!["A"]), ("kubectl", vec!["A"]), ("helm", vec!["A", "B"])] {
        assert_eq!(
            env_of(&after(&with_env(&["A"]), written_by(manager, &with_env(&["A", "B"])))),
            expected,
            "{manager}"
        );
    }
}

#[test]
fn what_was_added_by_hand_stays_in_its_place_and_what_was_only_edited_leaves() {
    let applied = owned(with_env(&["A", "ADDED", "EDITED", "B"]), KUBECTL, &with_env(&["A", "EDITED", "B"]));
    let live = also_by("kubectl-edit", "EDITED", also_by("kubectl-set", "ADDED", applied));
    assert_eq!(env_of(&after(&with_env(&["A", "B", "NEW"]), live)), ["A", "ADDED", "B", "NEW"]);
}

#[test]
fn a_takeover_is_needed_once_and_never_for_a_job() {
    let web = with_env(&["A"]);
    let (id, mut live) = (ObjectId::of(&web), written_by(KUBECTL, &web));
    preparation(&id, &web, &live, Spared::default()).unwrap().apply_to(&mut live);
    assert!(fields::entries(&live).iter().all(fields::is_ours));
    assert!(preparation(&id, &web, &live, Spared::default()).is_none());

    let job = with(web, object("batch/v1", "Job", "migrate"));
    assert!(preparation(&ObjectId::of(&job), &job, &written_by(KUBECTL, &job), Spared::default()).is_none());
}

#[test]
fn the_patch_fails_if_the_object_has_changed_since_it_was_read() {
    let web = with_env(&["A"]);
    let live = with(written_by(KUBECTL, &web), json!({"metadata": {"resourceVersion": "41"}}));
    let patch = preparation(&ObjectId::of(&web), &web, &live, Spared::default()).unwrap().patch(&live);
    assert_eq!(patch[0], json!({"op": "replace", "path": "/metadata/resourceVersion", "value": "41"}));
}

#[test]
fn an_autoscaled_count_is_let_go_so_that_leaving_it_out_does_not_reset_it() {
    let web = with_env(&["A"]);
    let mut live = deployed(&web);
    preparation(&ObjectId::of(&web), &web, &live, Spared { count: true, ..Spared::default() })
        .unwrap()
        .apply_to(&mut live);
    assert!(!fields::has(fields::ours(&live).unwrap(), &["f:spec", "f:replicas"]));
}

#[test]
fn the_mark_of_a_restart_is_let_go_since_removing_it_would_restart_again() {
    let web = with_env(&["A"]);
    let mark = json!({"spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: "then"}}}}});
    let after = after(&web, written_by("kubectl", &with(web.clone(), mark)));
    assert_eq!(after["spec"]["template"]["metadata"]["annotations"][RESTARTED_AT], "then");
}

#[test]
fn a_switch_to_recreate_removes_the_defaulted_rolling_update() {
    let web = with_env(&["A"]);
    let defaults = json!({"spec": {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}}});
    let recreate = with(web.clone(), json!({"spec": {"strategy": {"type": "Recreate"}}}));
    assert_eq!(after(&recreate, with(deployed(&web), defaults))["spec"]["strategy"], json!({"type": "Recreate"}));
}

#[test]
fn a_key_that_kubectl_applied_as_string_data_leaves_the_secret() {
    let secret = |data| with(object("v1", "Secret", "login"), json!({"data": data}));
    let live = owned(secret(json!({"a": "YQ==", "b": "Yg=="})), KUBECTL, &json!({"stringData": {"a": "a", "b": "b"}}));
    assert_eq!(after(&secret(json!({"a": "YQ=="})), live)["data"], json!({"a": "YQ=="}));
}

#[test]
fn a_conflict_counts_only_if_the_value_changes() {
    let web = |image: &str, cpu: Value| deployment(app(json!({"image": image, "resources": {"limits": {"cpu": cpu}}})));
    let container = r#"spec.template.spec.containers[name="app"]"#;
    let cause =
        |field| json!({"message": r#"conflict with "helm" using apps/v1"#, "field": format!(".{container}.{field}")});
    let status = json!({"code": 409, "details": {"causes": [cause("image"), cause("resources.limits.cpu")]}});
    let mut rejection = Rejection::from(serde_json::from_value::<kube::core::Status>(status).unwrap());

    let plan = forecast_plan(&[web("web:2", json!(0.5))], &[written_by("helm", &web("web:1", json!("500m")))]);
    plan.changes[0].drop_harmless_conflicts(&mut rejection, &web("web:2", json!("500m")));
    assert_eq!(Vec::from_iter(rejection.conflicts().map(|conflict| conflict.field)), [format!("{container}.image")]);
}
