//! What a preview says.

use serde_json::{Value, json};

use super::{app, deployed, deployment, forecast_plan, object, with, written_by};
use crate::{
    model::Packed,
    plan::{Preview, forecast},
};

/// With a server that stores each object as it is forecast.
fn preview_over(live: &[Value], after: &[Value]) -> Preview {
    let mut plan = forecast_plan(after, live);
    for change in &mut plan.changes {
        change.after = Some(Packed::new(&forecast::expected(change)));
    }
    Preview::of(&plan)
}

fn preview(before: &[Value], after: &[Value]) -> Preview {
    preview_over(&before.iter().map(deployed).collect::<Vec<_>>(), after)
}

fn effects(before: &[Value], after: &[Value]) -> Vec<String> {
    preview(before, after).effects.into_iter().map(|effect| effect.message).collect()
}

fn settings(mode: &str) -> Value {
    with(object("v1", "ConfigMap", "settings"), json!({"data": {"mode": mode, "other": "same"}}))
}

#[test]
fn a_new_template_restarts_pods_unless_the_workload_keeps_them() {
    let (old, new) = (deployment(app(json!({}))), deployment(app(json!({"image": "web:2"}))));
    for (both, expected) in [
        (json!({}), vec!["Restarts"]),
        (json!({"spec": {"strategy": {"type": "Recreate"}}}), vec!["Restarts, stopping all old pods first"]),
        (json!({"spec": {"paused": true}}), vec!["Keeps its old pods, since it is paused"]),
        (json!({"kind": "ReplicaSet"}), vec!["Keeps its old pods, since a ReplicaSet never replaces them"]),
        (json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}), vec!["Restarts"]),
        (json!({"spec": {"replicas": 0}}), vec![]),
    ] {
        assert_eq!(effects(&[with(old.clone(), both.clone())], &[with(new.clone(), both)]), expected);
    }
    let relabelled = with(old.clone(), json!({"metadata": {"labels": {"team": "a"}}, "spec": {"replicas": 3}}));
    assert_eq!(effects(&[old], &[relabelled]), ["Scales from 2 to 3"]);
}

#[test]
fn old_configuration_is_kept_only_by_pods_that_read_a_changed_key_at_start() {
    const KEEPS: &str = "Keeps the old configmap/settings, which it reads only at start";
    let variable =
        |key| json!({"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": key}}}]});
    let mount = |file| json!({"volumeMounts": [{"name": "files", "subPath": file}]});
    for (reads, expected) in [
        (variable("mode"), vec![KEEPS]),
        (variable("other"), vec![]),
        (json!({"envFrom": [{"configMapRef": {"name": "settings"}}]}), vec![KEEPS]),
        (json!({"envFrom": [{"secretRef": {"name": "settings"}}]}), vec![]),
        (mount("mode"), vec![KEEPS]),
        (mount("other"), vec![]),
        (mount(""), vec!["Gets the new files of configmap/settings without a restart"]),
    ] {
        let web =
            deployment(with(app(reads), json!({"volumes": [{"name": "files", "configMap": {"name": "settings"}}]})));
        assert_eq!(effects(&[settings("a"), web.clone()], &[settings("b"), web]), expected);
    }
    let (old, new) =
        (deployment(app(variable("mode"))), deployment(app(with(variable("mode"), json!({"image": "web:2"})))));
    assert_eq!(effects(&[settings("a"), old], &[settings("b"), new]), ["Restarts"]);
}

#[test]
fn a_preview_holds_nothing_of_a_secret_but_its_keys() {
    let secret = |data: Value| {
        let annotations =
            json!({"kapp.k14s.io/original": data.to_string(), "sum": "VALUE0", "helm.sh/resource-policy": "keep"});
        with(object("v1", "Secret", "login"), json!({"metadata": {"annotations": annotations}, "data": data}))
    };
    let old = secret(json!({"same": "VALUE1", "changed": "VALUE2", "gone": "VALUE3"}));
    let new = secret(json!({"same": "VALUE1", "changed": "VALUE4", "added": "VALUE5"}));
    let said = |before: &[Value]| format!("{:?}", preview(before, std::slice::from_ref(&new)).objects[0].differences);
    let misspelt = with(object("v1", "Secret", "login"), json!({"stringdata": {"pin": "VALUE6"}}));
    assert!(!format!("{:?}", preview(&[], &[misspelt]).objects[0].differences).contains("VALUE"));
    let (updated, created) = (said(&[old]), said(&[]));
    assert!(
        ["changed", "gone", "added"].iter().all(|key| updated.contains(key)) && !updated.contains("same"),
        "{updated}"
    );
    assert!(created.contains("same") && created.contains("keep"), "{created}");
    assert!(!updated.contains("VALUE") && !created.contains("VALUE"));
}

#[test]
fn the_defaults_that_kubectl_owns_are_no_change_even_without_the_server() {
    let pod = |field: Value| app(json!({"env": [{"name": "POD", "valueFrom": {"fieldRef": field}}]}));
    let claims = |claim: Value| json!({"kind": "StatefulSet", "spec": {"volumeClaimTemplates": [claim]}});
    let manifest = with(deployment(pod(json!({"fieldPath": "metadata.name"}))), claims(json!({"spec": {}})));
    let pod =
        with(pod(json!({"fieldPath": "metadata.name", "apiVersion": "v1"})), json!({"dnsPolicy": "ClusterFirst"}));
    let stored =
        with(deployment(pod), claims(json!({"spec": {"volumeMode": "Filesystem"}, "status": {"phase": "Pending"}})));
    let preview = Preview::of(&forecast_plan(&[manifest], &[written_by("kubectl-client-side-apply", &stored)]));
    assert!(!preview.changes_anything() && preview.effects.is_empty(), "{:?}", preview.objects[0].differences);
}

#[test]
fn lifting_a_partition_restarts_the_pods_that_it_held_back() {
    let staged = |partition: u8| {
        let strategy = json!({"updateStrategy": {"rollingUpdate": {"partition": partition}}});
        with(deployment(app(json!({}))), json!({"kind": "StatefulSet", "spec": strategy}))
    };
    for (updated, partition, expected) in [(1, 0, vec!["Restarts"]), (2, 0, vec![]), (1, 2, vec![])] {
        let live = with(deployed(&staged(1)), json!({"status": {"replicas": 2, "updatedReplicas": updated}}));
        let effects = preview_over(&[live], &[staged(partition)]).effects;
        assert_eq!(effects.iter().map(|effect| &effect.message).collect::<Vec<_>>(), expected);
    }
}
