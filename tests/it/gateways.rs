//! What a gateway says in the API server's place is never an answer about an object.

use std::collections::HashSet;

use serde_json::json;

use crate::support::{
    Sandbox, at_the_deadline,
    objects::*,
    proxy::{Fault, Proxy, behind_proxy},
};

const ANSWERS: [(u16, &str); 6] = [
    (404, "<html>Not Found</html>"),
    (404, "404 page not found\n"),
    (404, r#"{"message": "no route matched"}"#),
    (403, "<html>Blocked</html>"),
    (200, "<html>Log in</html>"),
    (200, "{}"),
];

/// Answers the first attempt at each distinct request.
fn answer_each_once(proxy: &Proxy, code: u16, body: &'static str) {
    let mut seen = HashSet::new();
    proxy.inject(move |request| match seen.insert(request.line.split("resourceVersion").next().map(String::from)) {
        true => Fault::Answer(code, body.into()),
        false => Fault::None,
    });
}

#[test]
#[ignore = "needs a cluster"]
fn an_autoscaled_count_is_not_reset() {
    let (sandbox, proxy) = behind_proxy();
    let web = deployment("web", server("true").with("/resources/requests/cpu", "999")).with("/spec/replicas", 1);
    sandbox.given(&[web.clone().with("/spec/replicas", 8), autoscaler("web")]);
    for (code, body) in ANSWERS {
        answer_each_once(&proxy, code, body);
        sandbox
            .deploy(std::slice::from_ref(&web), "--status-check=false")
            .exits(0)
            .never_says("Warning")
            .never_says("created");
        assert_eq!(sandbox.get("deployment/web")["spec"]["replicas"], 8, "{code} {body}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn status_neither_misses_a_deletion_nor_invents_one() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
    let gizmo = object("$NS.example.com/v1", "Gizmo", "g").with("/spec/size", 1);
    let gizmo = gizmo.with("/metadata/annotations/rollcheck.dev~1ready-when", "jsonpath={.spec.size}=1");
    sandbox.deploy(&[definition("$NS.example.com", "Gizmo", anything()), gizmo], "--run-id whole").exits(0);
    sandbox.deploy(&[idle_deployment("web"), service("web")], "--run-id broken").exits(0);
    sandbox.kubectl("delete service/web");
    for (code, body) in ANSWERS {
        answer_each_once(&proxy, code, body);
        sandbox.run("status --run-id broken").exits(5).says("service/web: was deleted");
        sandbox.run("status --run-id whole").exits(0).says("gizmo/g is ready");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_kind_that_the_server_does_not_serve_is_no_fault_of_a_gateway() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
    let objects = [definition("$NS.example.com", "Gizmo", anything()), unchecked_gizmo("g")];
    sandbox.deploy(&objects[1..], "").exits(2).says("does not serve").never_says("gateway");
    sandbox.manifests("all.yaml", &objects);
    sandbox.run("status -f all.yaml").exits(2).says("gizmo/g does not exist").never_says("gateway");
    sandbox.deploy(&objects, "--run-id a").exits(0).never_says("gateway");
    sandbox.kubectl("delete crd/gizmos.$NS.example.com");
    sandbox.run("status --run-id a").exits(5).never_says("gateway");
}

#[test]
#[ignore = "needs a cluster"]
fn a_gateway_that_stays_in_the_way_is_exit_4_and_is_named() {
    let (sandbox, proxy) = behind_proxy();
    let answer_with = |code| {
        proxy.inject(move |request| match request.line.contains("/deployments/") {
            true => Fault::Answer(code, "<html>".into()),
            false => Fault::None,
        })
    };
    let deploy = |flags: &str| sandbox.deploy(&[idle_deployment("web")], flags);
    answer_with(404);
    at_the_deadline(4, &["answered 404"], deploy).exits(4).says("gateway");
    answer_with(403);
    deploy("--grace 1s").exits(4).says("answered 403").says("gateway");
    assert_eq!(proxy.count(|request| request.applies()), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn behind_a_gateway_that_refuses_watches_the_cluster_is_polled() {
    let (sandbox, proxy) = behind_proxy();
    proxy.inject(|request| if request.is_watch() { Fault::Answer(403, "<html>".into()) } else { Fault::None });
    sandbox.deploy(&[deployment("web", server("true"))], "--grace 0").exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_list_whose_continue_token_has_expired_starts_again() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.deploy(&[idle_deployment("web")], "--label a=b").exits(0);
    let stale = json!({"metadata": {"continue": "old"}, "items": [idle_deployment("since-deleted")]});
    let mut answers = vec![Fault::Status(410), Fault::Body(stale.to_string())];
    proxy.inject(move |request| {
        answers
            .pop_if(|_| request.line.contains("/deployments?") && request.line.contains("labelSelector"))
            .unwrap_or(Fault::None)
    });
    sandbox.run("status -l a=b").exits(0).says("deployment/web is ready").never_says("since-deleted");
    assert_eq!(proxy.count(|request| request.line.contains("continue=old")), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_definition_in_the_run_does_not_let_a_404_stand_for_the_dry_run() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
    let gizmos =
        definition("$NS.example.com", "Gizmo", json!({"type": "object", "properties": {"size": {"type": "integer"}}}));
    sandbox.deploy(&[gizmos.clone(), unchecked_gizmo("g")], "").exits(0);
    answer_each_once(&proxy, 404, "<html>Not Found</html>");
    sandbox.deploy(&[gizmos, unchecked_gizmo("g").with("/spec/sizee", 1)], "--dry-run").exits(2).says("sizee");
}
