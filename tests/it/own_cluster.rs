//! Tests that disturb the whole cluster, or need what only the one of `scripts/cluster` has. They run one at a time.

use std::{path::PathBuf, process::Command};

use serde_json::json;

use crate::support::{Outcome, Sandbox, objects::*, wait_until};

fn variable(name: &str) -> PathBuf {
    std::env::var_os(name).unwrap_or_else(|| panic!("{name} is unset; run scripts/test")).into()
}

#[test]
#[ignore = "needs the cluster of scripts/cluster"]
fn the_verdict_survives_the_api_server_being_killed() {
    let sandbox = Sandbox::new();
    let deploy = sandbox.start_deploy(&[deployment("web", gated())], "").until_it_says("readiness probe says");
    Outcome::of(Command::new(variable("OWN_CLUSTER")).args(["restart-api", "2"])).exits(0);
    let deploy = deploy.until_it_says("Trouble with the API server");
    sandbox.open_gate("deploy/web");
    deploy.finish().exits(0).says("The API server answers again").never_says("Warning");
}

#[test]
#[ignore = "needs the cluster of scripts/cluster"]
fn an_image_that_the_registry_does_not_have_fails_without_the_grace_period() {
    let web = deployment("web", server("true").with("/image", "localhost:5000/web:v9"));
    Sandbox::new().deploy(&[web], "--grace 1h").exits(1).says("cannot pull localhost:5000/web:v9: not found");
}

/// While it is dead, the garbage collector stalls for the whole cluster, and no namespace can be seen to be empty.
#[test]
#[ignore = "needs the cluster of scripts/cluster"]
fn a_dead_conversion_webhook_is_named_after_the_grace_period() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
    let plain = definition("$NS.example.com", "Gizmo", anything());
    let first = plain["spec"]["versions"][0].clone();
    let plain = plain.with("/spec/versions", json!([first, first.clone().with("/name", "v2").with("/storage", false)]));
    sandbox.deploy(&[plain.clone(), unchecked_gizmo("g")], "").exits(0);
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"namespace": "$NS", "name": "convert"}}});
    sandbox
        .deploy(&[plain.clone().with("/spec/conversion", json!({"strategy": "Webhook", "webhook": webhook}))], "")
        .exits(0);
    wait_until("it is in force", || {
        !sandbox.kubectl_command("get gizmos.v2.$NS.example.com/g").output().unwrap().status.success()
    });

    let outcome = sandbox.deploy(&[unchecked_gizmo("g").with("/apiVersion", "$NS.example.com/v2")], "--grace 2s");
    sandbox.kubectl(r#"patch crd/gizmos.$NS.example.com --type=merge -p {"spec":{"conversion":{"strategy":"None","webhook":null}}}"#);
    outcome.exits(4).says("conversion webhook for").says("service \"convert\" not found").says("within 2s (--grace)");
}

/// While an APIService is down, no namespace can finish being deleted.
#[test]
#[ignore = "needs the cluster of scripts/cluster"]
fn an_api_service_is_awaited_until_it_is_available() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("apiservice/v1.$NS.example.com");
    let local = object("apiregistration.k8s.io/v1", "APIService", "v1.$NS.example.com").with(
        "/spec",
        json!({"group": "$NS.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}),
    );
    let remote = local
        .clone()
        .with("/spec/service", json!({"namespace": "$NS", "name": "absent"}))
        .with("/spec/insecureSkipTLSVerify", true);
    let deploy = sandbox.start_deploy(&[remote], "").until_it_says("is not available: ServiceNotFound");
    sandbox.kubectl(
        r#"patch apiservice/v1.$NS.example.com --type=merge -p {"spec":{"service":null,"insecureSkipTLSVerify":null}}"#,
    );
    deploy.finish().exits(0);
}

#[test]
#[ignore = "needs the cluster of scripts/cluster"]
fn a_client_certificate_logs_in_from_files_or_from_a_plugin() {
    let sandbox = Sandbox::new();
    let state = variable("CLUSTER_STATE");
    let mut openssl = sandbox.command("openssl");
    openssl.args("req -x509 -newkey rsa:2048 -nodes -subj /O=system:masters/CN=ci -addext basicConstraints=CA:FALSE -keyout key -out certificate".split(' '));
    Outcome::of(openssl.arg("-CA").arg(state.join("ca.crt")).arg("-CAkey").arg(state.join("ca.key"))).exits(0);
    sandbox.write(
        "credential",
        json!({"status": {"clientCertificateData": sandbox.read("certificate"), "clientKeyData": sandbox.read("key")}})
            .to_string(),
    );
    for user in [
        json!({"client-certificate": "certificate", "client-key": "key"}),
        json!({"exec": {"command": "cat", "args": ["credential"]}}),
    ] {
        sandbox.log_in_as(user);
        sandbox.deploy(&[config_map("settings")], "").exits(0);
    }
}

#[test]
#[ignore = "needs the cluster of scripts/cluster"]
fn a_version_1_client_certificate_logs_in() {
    let (sandbox, state) = (Sandbox::new(), variable("CLUSTER_STATE"));
    sandbox.openssl("req -newkey rsa:2048 -nodes -subj /O=system:masters/CN=ci -keyout key -out request");
    sandbox
        .openssl(&format!("x509 -req -in request -CA {0}/ca.crt -CAkey {0}/ca.key -out certificate", state.display()));
    assert!(sandbox.openssl("x509 -in certificate -text").contains("Version: 1"), "this openssl is too new");
    sandbox.log_in_as(json!({"client-certificate": "certificate", "client-key": "key"}));
    sandbox.deploy(&[config_map("settings")], "").exits(0);
}

#[test]
#[ignore = "needs the cluster of scripts/cluster"]
fn in_a_pod_without_a_kubeconfig_the_service_account_is_used() {
    let sandbox = Sandbox::new();
    sandbox.write("role.yaml", include_str!("../../examples/role.yaml"));
    sandbox.kubectl("apply -f role.yaml");
    wait_until("the Role is in force", || {
        sandbox
            .kubectl_command("auth can-i patch services --as system:serviceaccount:$NS:rollcheck")
            .status()
            .unwrap()
            .success()
    });
    sandbox.write("account/token", sandbox.kubectl("create token rollcheck"));
    sandbox.write("account/namespace", &sandbox.namespace);
    sandbox.write("account/ca.crt", std::fs::read(variable("CLUSTER_STATE").join("ca.crt")).unwrap());
    sandbox.manifests("all.yaml", &[service("web")]);

    // A private mount namespace puts the files where a pod has them.
    let script = "mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io && \
                  cp -r account /var/run/secrets/kubernetes.io/serviceaccount && exec \"$0\" deploy -f all.yaml";
    let server = sandbox.admin_config()["clusters"][0]["cluster"]["server"].take();
    let mut pod = sandbox.command("unshare");
    pod.args(["--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_rollcheck")]).env_remove("KUBECONFIG");
    pod.env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", server.as_str().unwrap().rsplit(':').next().unwrap());
    Outcome::of(&mut pod).exits(0).says(&format!("to namespace {}\n", sandbox.namespace));
}

/// The definition must have Argo's own name, so on any other cluster it could replace the real one.
#[test]
#[ignore = "needs the cluster of scripts/cluster"]
fn the_pods_of_an_argo_rollout_are_diagnosed() {
    variable("OWN_CLUSTER");
    let sandbox = Sandbox::new();
    let rollout = object("argoproj.io/v1", "Rollout", "web").with("/spec/selector/matchLabels/app", "web");
    let deploy = sandbox
        .start_deploy(&[definition("argoproj.io", "Rollout", anything()), rollout], "--max-restarts 0")
        .until_it_says("Waiting for");
    // The test plays the controller's part, which gives a ReplicaSet and its pods the same labels.
    let owner = json!([{"apiVersion": "argoproj.io/v1", "kind": "Rollout", "name": "web", "controller": true, "uid": sandbox.get("rollouts.argoproj.io/web")["metadata"]["uid"]}]);
    let labels = json!({"app": "web", "rollouts-pod-template-hash": "new"});
    sandbox.given(&[workload("ReplicaSet", "web", server(CRASH))
        .with("/metadata/ownerReferences", owner)
        .with("/metadata/labels", labels.clone())
        .with("/spec/template/metadata/labels", labels)]);
    sandbox.set_status(
        "rollouts.argoproj.io/web",
        json!({"observedGeneration": "1", "phase": "Progressing", "currentPodHash": "new"}),
    );
    deploy.finish().exits(1).says("rollout/web: container app").says("> fatal: no such table orders");
}

/// Other tests' DaemonSets would be sent to the node too.
#[test]
#[ignore = "needs the cluster of scripts/cluster"]
fn a_daemon_set_does_not_wait_for_a_node_that_was_dead() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("node/$NS");
    sandbox.given(&[object("v1", "Node", "$NS")]);
    sandbox.set_status("node/$NS", json!({"conditions": [{"type": "Ready", "status": "Unknown"}]}));
    let agent = workload("DaemonSet", "agent", server("true"))
        .with("/spec/template/spec/tolerations", json!([{"operator": "Exists"}]));
    sandbox.deploy(&[agent], "").exits(0).says(&format!("was not waited for on node {} (not ready", sandbox.namespace));
}
