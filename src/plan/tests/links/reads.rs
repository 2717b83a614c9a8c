//! What is read from the cluster, and what happens if that is forbidden.

use super::*;
use crate::plan::Which;

fn lookups(manifests: &[Value], live: &[Value]) -> Vec<Lookup> {
    plan_with(manifests, live, &[], |_| {}).1
}

fn kinds(lookups: &[Lookup]) -> Vec<&str> {
    lookups.iter().map(|lookup| &*lookup.shelf.kind).collect()
}

#[test]
fn nothing_is_read_if_nothing_changes() {
    let broken = [service(json!({"selector": {"app": "wbe"}})), reader()];
    assert_eq!(lookups(&broken, &running(&broken)), []);
    assert_eq!(found(&broken, &running(&broken)), NOTHING);
}

#[test]
fn a_new_image_costs_only_the_look_for_canaries_and_checks() {
    let old = with_pod(reader(), json!({"spec": {"serviceAccountName": "web", "imagePullSecrets": [{"name": "a"}]}}));
    let mut new = old.clone();
    new["spec"]["template"]["spec"]["containers"][0]["image"] = "web:2".into();
    assert_eq!(
        kinds(&lookups(&[service(json!({})), new], &running(&[service(json!({})), old]))),
        ["Canary", "Service"]
    );
}

#[test]
fn the_lists_do_not_grow_with_the_run() {
    let lists = |count: usize| {
        let dangling = |index| named(service(json!({"selector": {"app": format!("a{index}")}})), &format!("s{index}"));
        lookups(&Vec::from_iter((0..count).map(dangling)), &serving())
    };
    assert_eq!(lists(1), lists(50));
}

#[test]
fn secrets_are_read_only_by_name() {
    let pulling = with_pod(web(), json!({"spec": {"imagePullSecrets": [{"name": "registry"}]}}));
    let lookups = lookups(&[pulling], &[]);
    let of_secrets = lookups.iter().filter(|lookup| lookup.shelf.kind == "Secret").map(|lookup| &lookup.which);
    assert_eq!(Vec::from_iter(of_secrets), [&Which::One("registry".into())]);
}

#[test]
fn what_may_not_be_read_gives_no_finding() {
    let blind = |manifest: Value, kind| findings_of(&plan_with(&[manifest], &serving(), &[kind], |_| {}).0);
    assert_eq!(blind(reader(), "ConfigMap"), NOTHING);
    assert_eq!(blind(service(json!({"selector": {"app": "wbe"}})), "Pod"), NOTHING);
}
