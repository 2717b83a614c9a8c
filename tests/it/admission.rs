//! Webhooks, policies and quotas that stand between a valid manifest and the cluster.

use serde_json::{Value, json};

use crate::support::{
    Outcome, Sandbox,
    objects::*,
    proxy::{Fault, behind_proxy},
    wait_until,
};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn in_this_namespace() -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": "$NS"}})
}

fn wait_until_refused(sandbox: &Sandbox, probe: Value) {
    sandbox.manifests("probe.yaml", &[probe]);
    let mut dry_run = sandbox.kubectl_command("create -f probe.yaml --dry-run=server");
    wait_until("the probe is refused", || !dry_run.output().unwrap().status.success());
}

/// Makes new Secrets depend on the Service `guard`, which does not exist. busybox cannot serve TLS, so in these
/// tests the webhook comes up by going away.
fn with_dead_webhook() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("validatingwebhookconfiguration/$NS");
    let webhook = json!({
        "name": "guard.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 1,
        "clientConfig": {"service": {"namespace": "$NS", "name": "guard", "port": 8080}},
        "namespaceSelector": in_this_namespace(),
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
    });
    sandbox.given(&[object(ADMISSION, "ValidatingWebhookConfiguration", "$NS").with("/webhooks", json!([webhook]))]);
    wait_until_refused(&sandbox, secret(json!({})));
    sandbox
}

/// Has the creation of `resources` judged by a CEL expression, and waits until `probe` is denied for it.
fn enforce(sandbox: &Sandbox, resources: &str, validation: Value, probe: Value) {
    sandbox.remove_afterwards("validatingadmissionpolicy/$NS validatingadmissionpolicybinding/$NS");
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": [resources]});
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": in_this_namespace()},
        "validations": [validation],
    });
    sandbox.given(&[
        object(policy_api(), "ValidatingAdmissionPolicy", "$NS").with("/spec", policy),
        object(policy_api(), "ValidatingAdmissionPolicyBinding", "$NS")
            .with("/spec", json!({"policyName": "$NS", "validationActions": ["Deny"]})),
    ]);
    wait_until_refused(sandbox, probe);
}

#[test]
#[ignore = "needs a cluster"]
fn a_webhook_of_the_same_run_is_waited_for_beyond_the_grace_period() {
    let sandbox = with_dead_webhook();
    let deploy = sandbox.start_deploy(&[secret(json!({})), service("guard"), idle_deployment("guard")], "--grace 0");
    let deploy = deploy.until_it_says("Waiting for a webhook of this run").until_it_says("deployment/guard created");
    sandbox.kubectl("delete validatingwebhookconfiguration/$NS");
    deploy.finish().exits(0).says("secret/login created");
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_may_mend_the_dead_webhook_that_blocks_it() {
    let sandbox = with_dead_webhook();
    let mended = sandbox.get("validatingwebhookconfiguration/$NS").with("/webhooks/0/failurePolicy", "Ignore");
    sandbox.deploy(&[secret(json!({})), mended], "--grace 0").exits(0).says("secret/login created");
}

#[test]
#[ignore = "needs a cluster"]
fn a_service_of_the_same_name_elsewhere_is_not_the_webhooks() {
    let (sandbox, elsewhere) = (with_dead_webhook(), Sandbox::new());
    let place = |object: Value, sandbox: &Sandbox| object.with("/metadata/namespace", &*sandbox.namespace);
    let objects = [place(secret(json!({})), &sandbox), place(service("guard"), &elsewhere)];
    sandbox.deploy(&objects, "--grace 0").exits(4).says("cannot validate secret/login");
}

#[test]
#[ignore = "needs a cluster"]
fn neither_a_name_nor_a_relabelled_namespace_defers_a_denial() {
    let sandbox = Sandbox::new();
    let validation = json!({"expression": "false", "messageExpression": "object.metadata.name + ' needs an owner'"});
    enforce(&sandbox, "services", validation, service("probe"));
    let relabelled = object("v1", "Namespace", "$NS").with("/metadata/labels/version", "2");
    sandbox
        .deploy(&[relabelled, service("billing-dryrun")], "--dry-run")
        .exits(2)
        .says("billing-dryrun needs an owner");
}

#[test]
#[ignore = "needs a cluster"]
fn someone_elses_webhook_gets_the_grace_period_and_is_then_named() {
    let sandbox = with_dead_webhook();
    let objects = [secret(json!({})), config_map("settings")];
    let refused = sandbox.deploy(&objects, "--grace 3s");
    refused
        .exits(4)
        .says("cannot validate secret/login")
        .says("failed calling webhook \"guard.example.com\"")
        .says("within 3s (--grace)");
    assert!(!sandbox.exists("configmap/settings"));

    let patient = ["--grace 100s -v", "--grace 0 --tolerate-failures-until-deadline -v"].map(|flags| {
        let mut deploy = sandbox.start_deploy(&objects, flags);
        wait_until("it has tried six times", || deploy.so_far().stderr.matches(" 500 in ").count() >= 6);
        deploy
    });
    sandbox.kubectl("delete validatingwebhookconfiguration/$NS");
    for deploy in patient {
        deploy.finish().exits(0).says("Trouble with the API server, retrying");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn an_autoscaler_is_judged_against_the_deployment_of_its_own_run() {
    let (sandbox, proxy) = behind_proxy();
    let old = idle_deployment("web");
    let new = old.clone().with("/spec/template/spec/containers/0/resources/requests/cpu", "1m");
    sandbox.deploy(std::slice::from_ref(&old), "").exits(0);
    // The proxy plays a webhook whose cache of Deployments lags by two requests.
    let mut live = sandbox.kubectl_command("get deployment/web -o yaml");
    let mut lag = 0..2;
    proxy.inject(move |request| {
        let is_judged = request.line.starts_with("PATCH") && request.line.contains("/horizontalpodautoscalers/");
        if is_judged && (!Outcome::of(&mut live).stdout.contains("cpu: 1m") || lag.next().is_some()) {
            return Fault::refusal(
                403,
                "admission webhook \"scaler\" denied the request: its target has no cpu request",
            );
        }
        Fault::None
    });

    // Nothing here can change the answer.
    let refused = sandbox.deploy(&[old, autoscaler("web"), service("web"), idle_deployment("other")], "");
    refused.exits(2).says("its target has no cpu request").says("--validate=false").says("[DryRunDenied]");
    assert!(!sandbox.exists("service/web"));

    let outcome = sandbox.deploy(&[autoscaler("web"), new], "");
    outcome.exits(0).says("because deployment/web may change this answer").says("horizontalpodautoscaler/web created");
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_may_relax_the_policy_that_denies_it_and_no_other_change_defers_a_denial() {
    let sandbox = Sandbox::new();
    enforce(
        &sandbox,
        "deployments",
        json!({"expression": "false", "message": "web needs an owner"}),
        idle_deployment("a"),
    );
    let web = idle_deployment("web")
        .with("/spec/template/spec/containers/0/envFrom", json!([{"configMapRef": {"name": "web"}}]));
    sandbox.deploy(&[web.clone(), service("web"), config_map("web")], "").exits(2).says("web needs an owner");
    assert!(!sandbox.exists("service/web"));

    let relaxed = sandbox.get("validatingadmissionpolicy/$NS").with("/spec/validations/0/expression", "true");
    sandbox.deploy(&[web, relaxed.with("/status", json!({}))], "").exits(0).says("may change this answer");
}

#[test]
#[ignore = "needs a cluster"]
fn a_denial_of_dry_runs_is_passed_over_if_it_says_so_and_else_on_request() {
    for (message, flags) in
        [("dry runs are not supported", ""), ("no", "--validate=false"), ("no", "--allow DryRunDenied")]
    {
        let sandbox = Sandbox::new();
        enforce(&sandbox, "services", json!({"expression": "!request.dryRun", "message": message}), service("probe"));
        let objects = [service("a"), service("b")];
        if !flags.is_empty() {
            sandbox.deploy(&objects, "").exits(2).says(flags);
        } else {
            sandbox.deploy(&objects, "--dry-run").exits(0).says("0 objects are valid, and 2 cannot be checked");
        }
        let outcome = sandbox.deploy(&objects, flags);
        assert_eq!(
            outcome.exits(0).says("service/b created").stderr.matches("denies dry runs").count(),
            usize::from(flags.is_empty())
        );
    }
}

#[test]
#[ignore = "needs a cluster"]
fn without_validation_nothing_is_dry_run_and_conflicts_are_still_told() {
    let (sandbox, proxy) = behind_proxy();
    let objects = [idle_deployment("web")];
    sandbox.deploy(&objects, "--validate=false").exits(0);
    sandbox.kubectl("set image deploy/web app=busybox:1.37 --field-manager=hotfix");
    sandbox
        .deploy(&objects, "--validate=false --force-conflicts=false")
        .exits(4)
        .says(".image is managed by \"hotfix\"");
    sandbox.deploy(&objects, "--validate=false").exits(0).says(".image from \"hotfix\"");
    sandbox
        .deploy(&[idle_deployment("web").with("/spec/replicsa", 1)], "--validate=false")
        .exits(4)
        .says("unknown field");
    sandbox.deploy(&objects, "--validate=false --dry-run").exits(2).says("does not go with");
    assert_eq!(proxy.count(|request| request.line.contains("dryRun")), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_node_port_may_move_between_services_of_a_run() {
    let sandbox = Sandbox::new();
    let exposed = |name| service(name).with("/spec/type", "NodePort");
    sandbox.given(&[exposed("old")]);
    let port = sandbox.get("service/old")["spec"]["ports"][0]["nodePort"].take();
    let new = exposed("new").with("/spec/ports/0/nodePort", port);
    sandbox.deploy(&[new.clone(), exposed("old")], "").exits(2).says("already allocated");
    sandbox.deploy(&[new, service("old").with("/spec/type", "ClusterIP")], "").exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_conflict_on_the_quota_is_retried() {
    let (sandbox, proxy) = behind_proxy();
    let mut conflicts = 0..4;
    proxy.inject(move |request| {
        match request.applies() && request.line.contains("/services/") && conflicts.next().is_some() {
            true => Fault::refusal(
                409,
                "Operation cannot be fulfilled on resourcequotas \"team\": the object has been modified",
            ),
            false => Fault::None,
        }
    });
    sandbox.deploy(&[service("web"), idle_deployment("web")], "").exits(0).says("service/web created");
}

#[test]
#[ignore = "needs a cluster"]
fn a_definition_is_waited_for_until_it_is_established_or_its_names_are_refused() {
    let (sandbox, proxy) = behind_proxy();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com crd/rivals.$NS.example.com");
    let gizmos = definition("$NS.example.com", "Gizmo", anything());
    let (slow, mut applied) = (gizmos.to_string(), false);
    proxy.inject(move |request| {
        applied |= request.applies();
        let is_asked_for = request.line.starts_with("GET") && request.line.contains("/customresourcedefinitions/");
        if applied && is_asked_for { Fault::Body(slow.clone()) } else { Fault::None }
    });
    let deploy =
        sandbox.start_deploy(&[gizmos.clone(), unchecked_gizmo("g")], "--grace 0").until_it_says("to be established");
    assert_eq!(proxy.count(|request| request.line.contains("/gizmos/g?")), 0);
    // One of several API servers may still lag behind.
    let mut lags = 0..3;
    proxy.inject(move |request| match request.line.contains("/gizmos/g?") && lags.next().is_some() {
        true => Fault::Answer(404, "404 page not found".into()),
        false => Fault::None,
    });
    deploy.finish().exits(0).says("gizmo/g created");

    let rivals = definition("$NS.example.com", "Rival", anything()).with("/spec/names/shortNames", json!(["gizmos"]));
    let same_kind = definition("$NS.example.com", "Gizmo", anything()).with("/spec/names/plural", "others");
    sandbox.remove_afterwards("crd/others.$NS.example.com");
    let same_kind = same_kind.with("/metadata/name", "others.$NS.example.com");
    sandbox.deploy(&[same_kind, unchecked_gizmo("g")], "").exits(4).says("already in use");
    let rival = unchecked_gizmo("r").with("/kind", "Rival");
    sandbox.deploy(&[rivals, rival], "").exits(4).says("are not accepted").says("already in use");
}
