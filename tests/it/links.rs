//! The refusals and doubts that links give, on a cluster. src/plan/tests/links has each rule.

use serde_json::{Value, json};

use crate::support::{
    Sandbox,
    objects::*,
    proxy::{Fault, Request, behind_proxy},
};

fn misdirected() -> Value {
    service("web").with("/spec/selector/app", "wbe")
}

#[test]
#[ignore = "needs a cluster"]
fn a_broken_link_stops_deploy_diff_and_a_dry_run_alike() {
    let sandbox = Sandbox::new();
    sandbox.manifests("all.yaml", &[idle_deployment("web"), misdirected()]);
    for command in ["deploy", "deploy --dry-run", "diff"] {
        let outcome = sandbox.run(&format!("{command} -f all.yaml"));
        outcome.exits(2).says("all.yaml:4: service/web selects app=wbe; deployment/web has app=web").says("BrokenLink");
    }
    assert!(!sandbox.exists("deployment/web") && !sandbox.exists("service/web"));
    sandbox.run("deploy -f all.yaml --allow BrokenLink").exits(0).says("Warning: all.yaml:4: service/web");
}

#[test]
#[ignore = "needs a cluster"]
fn a_service_outside_the_run_keeps_the_label_that_it_selects() {
    let sandbox = Sandbox::new();
    let web = deployment("web", server("true"));
    sandbox.deploy(&[web.clone().with("/spec/template/metadata/labels/tier", "front")], "").exits(0);
    sandbox.given(&[service("front").with("/spec/selector", json!({"tier": "front"}))]);
    sandbox.deploy(&[web], "").exits(2).says("all.yaml:2: service/front selects tier=front").says("lose its pods");
    assert_eq!(sandbox.get("deployment/web")["metadata"]["generation"], 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_secrets_key_that_is_needed_stays_and_its_value_is_not_shown() {
    let sandbox = Sandbox::new();
    let variable = json!([{"name": "PW", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}]);
    sandbox.deploy(&[secret(json!({"password": "hunter-two"}))], "").exits(0);
    sandbox.given(&[deployment("web", container(IDLE).with("/env", variable))]);
    sandbox
        .deploy(&[secret(json!({"passwd": "hunter-two"}))], "")
        .exits(2)
        .says("deployment/web needs the key password of secret/login, which this run removes; the nearest is passwd")
        .never_says("hunter");
}

fn pulling(index: usize) -> Value {
    let names = json!([{"name": format!("registry-{index}")}]);
    let workload = idle_deployment(&format!("web-{index}")).with("/spec/template/spec/imagePullSecrets", names);
    workload.with("/spec/template/spec/serviceAccountName", format!("account-{index}"))
}

#[test]
#[ignore = "needs a cluster"]
fn reads_are_few_never_list_secrets_and_are_none_if_nothing_changes() {
    let (sandbox, proxy) = behind_proxy();
    let reads = |path: &str| proxy.count(|request| request.line.starts_with("GET") && request.line.contains(path));
    let workloads = Vec::from_iter((0..12).map(pulling));
    sandbox.deploy(&workloads, "").exits(0).says("runs as serviceaccount/account-11, which does not exist");
    let first = [reads("/serviceaccounts"), reads("/secrets"), reads("/secrets/registry-")];
    assert!(first[0] <= 2 && first[1..] == [12, 12], "{first:?}");

    sandbox.deploy(&workloads, "").exits(0).never_says("DanglingLink");
    assert_eq!([reads("/serviceaccounts"), reads("/secrets")], first[..2]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_custom_kind_that_cannot_be_listed_does_not_stop_the_run() {
    let (sandbox, proxy) = behind_proxy();
    let canaries =
        json!({"name": "canaries", "kind": "Canary", "namespaced": true, "singularName": "", "verbs": ["list"]});
    let group = json!({"kind": "APIResourceList", "groupVersion": "flagger.app/v1beta1", "resources": [canaries]});
    let version = json!({"groupVersion": "flagger.app/v1beta1", "version": "v1beta1"});
    let groups = json!({"kind": "APIGroupList", "groups": [{"name": "flagger.app", "versions": [version]}]});
    proxy.inject(move |request: &Request| match &request.line {
        line if line == "GET /apis" => Fault::Body(groups.to_string()),
        line if line.contains("/canaries") => Fault::Status(500),
        line if line.contains("/apis/flagger.app/v1beta1") => Fault::Body(group.to_string()),
        _ => Fault::None,
    });
    sandbox.deploy(&[idle_deployment("web")], "").exits(0);
    let release = idle_deployment("web").with("/spec/template/spec/containers/0/image", "busybox:1.37");
    sandbox.deploy(&[release], "").exits(0).says("links to and from canaries are not checked");
}

#[test]
#[ignore = "needs a cluster"]
fn a_custom_kind_that_the_cluster_lacks_is_not_asked_for_or_warned_of() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.deploy(&[idle_deployment("web")], "").exits(0);
    let release = idle_deployment("web").with("/spec/template/spec/containers/0/image", "busybox:1.37");
    sandbox.deploy(&[release], "").exits(0).never_says("Warning");
    assert_eq!(proxy.count(|request| request.line.contains("flagger.app")), 0);
}
