//! The ways in which deployment tools have lost data. The last good revision's is in `apps.rs`.

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, objects::*, wait_until};

const PRUNE: &str = "--app shop --prune";
const GIZMOS: &str = "gizmos.$NS.example.com";

fn gizmos(sandbox: &Sandbox) -> Value {
    sandbox.remove_afterwards(&format!("crd/{GIZMOS}"));
    definition("$NS.example.com", "Gizmo", anything())
}

fn with_storage() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("storageclass/$NS");
    sandbox.given(&[on_demand_class()]);
    sandbox
}

#[test]
#[ignore = "needs a cluster"]
fn a_copy_of_the_labels_and_the_mark_gets_nothing_deleted() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[config_map("parent"), config_map("remade"), service("web")], "--app shop").exits(0);
    let copy = |name, of: &str| {
        let metadata = &sandbox.get(of)["metadata"];
        config_map(name)
            .with("/metadata/labels", metadata["labels"].clone())
            .with("/metadata/annotations", metadata["annotations"].clone())
    };
    sandbox.manifests("copies.yaml", &[copy("child", "configmap/parent"), copy("remade", "configmap/remade")]);
    sandbox.kubectl("delete configmap/remade");
    sandbox.kubectl("create -f copies.yaml");

    sandbox
        .deploy(&[service("web")], PRUNE)
        .exits(0)
        .says("configmap/parent deleted")
        .says("someone else has created it anew");
    sandbox.run("delete --app shop").exits(0).never_says("remade");
    assert!(sandbox.exists("configmap/child") && sandbox.exists("configmap/remade"));
    sandbox.deploy(&[config_map("child")], "--app blog").exits(0).never_says("OtherApp");
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_that_has_moved_to_another_app_or_tool_is_not_pruned() {
    let sandbox = Sandbox::new();
    let names = ["to-blog", "to-helm", "to-kubectl", "to-no-app"];
    sandbox.deploy(&names.map(config_map), "--app shop").exits(0);
    sandbox.deploy(&[config_map("to-blog")], "--app blog").exits(2).says("belongs to app shop").says("[OtherApp]");
    sandbox.deploy(&[config_map("to-blog")], "--app blog --allow OtherApp").exits(0);
    sandbox.deploy(&[config_map("to-no-app")], "").exits(0).says("takes it out of that");
    sandbox.kubectl("annotate configmap/to-helm meta.helm.sh/release-name=other");
    sandbox.given(&[config_map("to-kubectl")]);

    sandbox
        .deploy(&[service("web")], PRUNE)
        .exits(0)
        .says("it belongs to app blog")
        .says("managed by Helm, as its meta.helm.sh/release-name says")
        .never_says(" deleted");
    assert!(names.iter().all(|name| sandbox.exists(&format!("configmap/{name}"))));
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_that_has_moved_to_another_api_group_is_not_pruned() {
    // Events are the one kind that today's servers have in two groups.
    let sandbox = Sandbox::new();
    let about = json!({"kind": "Pod", "namespace": "$NS", "name": "web"});
    let event = |api_version| object(api_version, "Event", "note").with("/reason", "Test").with("/type", "Normal");
    sandbox.deploy(&[event("v1").with("/involvedObject", about.clone())], "--app shop").exits(0);
    let uid = sandbox.get("event/note")["metadata"]["uid"].take();
    sandbox.deploy(&[event("events.k8s.io/v1").with("/regarding", about)], PRUNE).exits(0).never_says("deleted");
    assert_eq!(sandbox.get("event/note")["metadata"]["uid"], uid);
}

#[test]
#[ignore = "needs a cluster"]
fn a_hashed_config_map_stays_until_no_pod_needs_it() {
    let sandbox = Sandbox::new();
    let release = |hash: &str| {
        let name = format!("settings-{hash}");
        [
            config_map(&name),
            workload("StatefulSet", "db", reading(&name, server("true"))).with("/spec/updateStrategy/type", "OnDelete"),
        ]
    };
    let flags = format!("{PRUNE} --stable-for 0");
    sandbox.deploy(&release("a"), &flags).exits(0);
    sandbox.deploy(&release("b"), &flags).exits(0).says("Kept: configmap/settings-a: pod/db-0 uses it");
    assert!(sandbox.exists("configmap/settings-a"));
    sandbox.kubectl("delete pod/db-0 --wait=false");
    sandbox.deploy(&release("b"), &flags).exits(0).says("configmap/settings-a deleted");
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_first_install_is_left_and_a_claim_goes_only_on_request() {
    let sandbox = with_storage();
    let undo = "--app shop --rollback-on-failure --allow DataLoss";
    let first = [claim("data", "1Mi"), config_map("settings"), failing_check()];
    sandbox.deploy(&first, undo).exits(1).says("Not rolled back: there is no earlier release");
    sandbox
        .deploy(&[&first[..], &[claim("more", "1Mi")]].concat(), undo)
        .exits(1)
        .says("Kept: persistentvolumeclaim/more");
    sandbox.deploy(&first[1..2], PRUNE).exits(0).says("it may hold data; --allow DataLoss deletes it all the same");
    sandbox.run("delete --app shop").exits(0).says("and 2 kept");
    assert!(sandbox.exists("pvc/data") && sandbox.exists("pvc/more") && !sandbox.exists("configmap/settings"));
    sandbox.run("delete --app shop --allow DataLoss").exits(0);
    assert_eq!(sandbox.kubectl("get pvc,secrets -o name"), "");
}

#[test]
#[ignore = "needs a cluster"]
fn a_claim_that_has_grown_and_an_immutable_field_stop_nothing_else_from_being_restored() {
    let sandbox = with_storage();
    sandbox.remove_afterwards("pv/$NS");
    let spec = json!({"storageClassName": "$NS", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Mi"}, "hostPath": {"path": "/nowhere"}});
    sandbox.given(&[object("v1", "PersistentVolume", "$NS").with("/spec", spec)]);
    let release = |size, mode: &str| {
        let frozen = config_map("frozen").with("/data/mode", mode).with("/immutable", mode == "2");
        vec![
            claim("data", size).with("/spec/volumeName", "$NS"),
            frozen,
            config_map("settings").with("/data/mode", mode),
        ]
    };
    sandbox.deploy(&release("1Mi", "1"), "").exits(0);
    wait_until("the claim is bound", || sandbox.get("pvc/data")["status"]["phase"] == "Bound");

    let outcome =
        sandbox.deploy(&[release("2Mi", "2"), vec![failing_check()]].concat(), "--rollback-on-failure -o json");
    outcome
        .exits(1)
        .says("Not restored: persistentvolumeclaim/data: spec.resources")
        .says("Not restored: configmap/frozen: ");
    assert_eq!(
        outcome.says("with 2 objects left").never_says("serving again").report()["rollback"]["verdict"],
        "incomplete"
    );
    assert_eq!(sandbox.get("configmap/settings")["data"]["mode"], "1");
}

#[test]
#[ignore = "needs a cluster"]
fn an_operator_outlives_its_resources() {
    let sandbox = Sandbox::new();
    let bucket = unchecked_gizmo("bucket").with("/metadata/finalizers", json!(["example.com/bucket"]));
    sandbox.deploy(&[gizmos(&sandbox), idle_deployment("operator"), bucket], "--app shop").exits(0);
    sandbox
        .run("delete --app shop")
        .exits(0)
        .says("Kept: deployment/operator: gizmo/bucket stays")
        .says("0 objects deleted");

    let delete = Running::start(&mut sandbox.rollcheck("delete --app shop --allow DataLoss"));
    let delete = delete.until_it_says("Waiting for gizmo/bucket to go: its finalizer example.com/bucket");
    assert!(sandbox.get("deployment/operator")["metadata"]["deletionTimestamp"].is_null());
    sandbox.kubectl(&format!(r#"patch {GIZMOS}/bucket --type=merge -p {{"metadata":{{"finalizers":null}}}}"#));
    delete.finish().exits(0).says("3 objects deleted");
}

#[test]
#[ignore = "needs a cluster"]
fn a_resource_that_owns_a_claim_is_protected() {
    let sandbox = with_storage();
    sandbox.given(&[gizmos(&sandbox)]);
    sandbox.deploy(&[unchecked_gizmo("database"), unchecked_gizmo("plain")], "--app shop").exits(0);
    let uid = sandbox.get(&format!("{GIZMOS}/database"))["metadata"]["uid"].take();
    let owner = json!([{"apiVersion": "$NS.example.com/v1", "kind": "Gizmo", "name": "database", "uid": uid}]);
    sandbox.given(&[claim("data", "1Mi").with("/metadata/ownerReferences", owner)]);
    sandbox
        .deploy(&[service("web")], PRUNE)
        .exits(0)
        .says("gizmo/plain deleted")
        .says("Kept: gizmo/database: it owns persistentvolumeclaim/data");
}

#[test]
#[ignore = "needs a cluster"]
fn an_api_version_that_the_cluster_has_dropped_blocks_no_deploy_prune_or_rollback() {
    let sandbox = Sandbox::new();
    let in_version = |version: &str, name, size| {
        unchecked_gizmo(name).with("/apiVersion", format!("$NS.example.com/{version}")).with("/spec/size", size)
    };
    let mut definition = gizmos(&sandbox);
    let second = definition["spec"]["versions"][0].clone().with("/name", "v2").with("/storage", false);
    definition["spec"]["versions"].as_array_mut().unwrap().push(second);
    sandbox.given(std::slice::from_ref(&definition));
    sandbox.deploy(&[in_version("v1", "stays", 1), in_version("v1", "leaves", 1)], "--app shop").exits(0);
    sandbox.given(&[definition.with("/spec/versions/0/served", false)]);
    wait_until("v1 has gone", || {
        !sandbox.kubectl("api-versions").contains(&format!("{}.example.com/v1", sandbox.namespace))
    });

    sandbox
        .deploy(&[in_version("v2", "stays", 2)], PRUNE)
        .exits(0)
        .says("gizmo/leaves deleted")
        .never_says("gizmo/stays deleted");
    sandbox.run("rollback --app shop").exits(0).says("gizmo/leaves created");
    assert_eq!(sandbox.get(&format!("{GIZMOS}/stays"))["spec"]["size"], 1);
}

#[test]
#[ignore = "needs a cluster"]
fn an_owner_of_one_of_the_runs_objects_is_not_pruned() {
    let sandbox = Sandbox::new();
    sandbox.given(&[gizmos(&sandbox)]);
    sandbox.deploy(&[unchecked_gizmo("sealed")], "--app shop").exits(0);
    let uid = sandbox.get(&format!("{GIZMOS}/sealed"))["metadata"]["uid"].take();
    let owner = json!([{"apiVersion": "$NS.example.com/v1", "kind": "Gizmo", "name": "sealed", "uid": uid, "controller": true}]);
    let login = secret(json!({"password": "hunter2"}));
    sandbox.manifests("unsealed.yaml", &[login.clone().with("/metadata/ownerReferences", owner)]);
    sandbox.kubectl("create -f unsealed.yaml");
    sandbox.deploy(&[login], PRUNE).exits(0).says("Kept: gizmo/sealed: secret/login would go with it");
}

#[test]
#[ignore = "needs a cluster"]
fn a_resource_whose_definition_serves_no_version_for_a_while_stays_listed() {
    let sandbox = Sandbox::new();
    let serve = |served: bool| {
        sandbox.given(&[definition("$NS.example.com", "Gizmo", anything()).with("/spec/versions/0/served", served)]);
        wait_until("the API has changed", || sandbox.kubectl("api-versions").contains(&sandbox.namespace) == served);
    };
    sandbox.deploy(&[gizmos(&sandbox)], "").exits(0);
    sandbox.deploy(&[unchecked_gizmo("dormant")], "--app shop").exits(0);
    serve(false);
    sandbox.run("delete --app shop").exits(0).says("Kept: gizmo/dormant: its definition serves no version");
    serve(true);
    sandbox.run("delete --app shop").exits(0).says("gizmo/dormant deleted");
}
