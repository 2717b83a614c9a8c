//! Each kind and each class of problem, on the real cluster. The finer rules are tested on captured sequences.

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox, at_the_deadline, objects::*};

#[track_caller]
fn codes(outcome: &Outcome) -> Vec<String> {
    let report = outcome.report();
    let problems =
        report["resources"].as_array().unwrap().iter().flat_map(|resource| resource["problems"].as_array().unwrap());
    problems.map(|problem| problem["code"].as_str().unwrap().into()).collect()
}

#[test]
#[ignore = "needs a cluster"]
fn every_workload_kind_passes_when_healthy() {
    let sandbox = Sandbox::new();
    let mut objects = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"]
        .map(|kind| workload(kind, &kind.to_lowercase(), server("true")))
        .to_vec();
    objects.extend([
        job(container("true")),
        pod("once", container("true")).with("/spec/restartPolicy", "Never"),
        config_map("settings"),
    ]);
    let report = sandbox.deploy(&objects, "-o json").exits(0).report();
    let states: Vec<_> = report["resources"].as_array().unwrap().iter().map(|resource| &resource["state"]).collect();
    assert_eq!(states, ["ready", "ready", "ready", "ready", "ready", "ready", "unchecked"]);
}

#[test]
#[ignore = "needs a cluster"]
fn every_workload_kind_fails_when_it_crashes_and_all_are_waited_for_without_fail_fast() {
    let sandbox = Sandbox::new();
    let mut objects = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"]
        .map(|kind| workload(kind, &kind.to_lowercase(), server(CRASH)))
        .to_vec();
    objects.extend([pod("bare", server(CRASH)), deployment("good", gated())]);
    let deploy = sandbox.start_deploy(&objects, "-o json --max-restarts 0 --fail-fast=false").until_it_says(" failed.");
    sandbox.open_gate("deploy/good");
    let outcome = deploy.finish();
    outcome.exits(1).says("5/6 workloads failed").says("(1 workload ready)").says("daemonset/daemonset: on node ");
    assert_eq!(codes(&outcome), ["CrashLoop"; 5]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_job_keeps_its_logs_though_its_ttl_deletes_it() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.deploy(
        &[job(container(CRASH)).with("/spec/ttlSecondsAfterFinished", 0)],
        "--run-id a --tolerate-failures-until-deadline",
    );
    outcome.exits(1).says("BackoffLimitExceeded").says("> fatal: no such table orders");
    sandbox.kubectl("wait --for=delete job/migrate --timeout=60s");
    sandbox.run("status --run-id a").exits(1).says("has since been deleted");
}

#[test]
#[ignore = "needs a cluster"]
fn a_binary_for_another_cpu_is_recognised() {
    let sandbox = Sandbox::new();
    let binary = object("v1", "ConfigMap", "binary").with("/binaryData/app", "f0VMRgIBAQAAAAAAAAAAAAIA//8BAAAA");
    let app = container("")
        .with("/command", json!(["/v/app"]))
        .with("/volumeMounts", json!([{"name": "v", "mountPath": "/v"}]));
    let volumes = json!([{"name": "v", "configMap": {"name": "binary", "defaultMode": 0o755}}]);
    let outcome = sandbox.deploy(
        &[binary, deployment("web", app).with("/spec/template/spec/volumes", volumes)],
        "-o json --max-restarts 0",
    );
    assert_eq!(codes(outcome.exits(1).says("exec format error")), ["WrongArchitecture"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_missing_secret_fails_after_the_grace_that_its_annotation_sets() {
    let sandbox = Sandbox::new();
    let web = deployment("web", server("true").with("/envFrom", json!([{"secretRef": {"name": "absent"}}])));
    let outcome = sandbox.deploy(&[web.with("/metadata/annotations/rollcheck.dev~1grace", "1s")], "-o json --grace 1h");
    assert_eq!(codes(outcome.exits(1).says("secret \"absent\" not found")), ["MissingSecret"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_policy_that_refuses_pods_is_quoted() {
    let sandbox = Sandbox::new();
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]);
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": "$NS"}});
    let policy = json!({"matchConstraints": {"resourceRules": rules, "namespaceSelector": here}, "validations": [{"expression": "false", "message": "no pods on Fridays"}]});
    sandbox.remove_afterwards("validatingadmissionpolicy/$NS validatingadmissionpolicybinding/$NS");
    sandbox.given(&[
        object(policy_api(), "ValidatingAdmissionPolicy", "$NS").with("/spec", policy),
        object(policy_api(), "ValidatingAdmissionPolicyBinding", "$NS")
            .with("/spec", json!({"policyName": "$NS", "validationActions": ["Deny"]})),
    ]);
    let refused =
        || !sandbox.kubectl_command("run probe --image=x --dry-run=server").output().unwrap().status.success();
    crate::support::wait_until("the policy is in force", refused);
    let outcome = sandbox.deploy(&[workload("DaemonSet", "agent", server("true"))], "-o json --grace 1s");
    assert_eq!(codes(outcome.exits(1).says("no pods on Fridays")), ["AdmissionRefused"]);
}

#[test]
#[ignore = "needs a cluster"]
fn what_only_waits_is_explained_at_the_deadline() {
    let sandbox = Sandbox::new();
    let claim = json!({"storageClassName": "absent", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
    let objects = [
        deployment("huge", server("true").with("/resources/requests/cpu", "999")),
        job(container("true")).with("/spec/suspend", true).with("/metadata/labels/kueue.x-k8s.io~1queue-name", "a"),
        object("v1", "PersistentVolumeClaim", "data").with("/spec", claim),
        service("edge").with("/spec/type", "LoadBalancer").with("/spec/loadBalancerClass", "example.com/none"),
        deployment("ignored", server("true").with("/resources/requests/cpu", "999"))
            .with("/metadata/annotations/rollcheck.dev~1skip", "true"),
    ];
    let deploy =
        sandbox.start_deploy(&objects, "--run-id slow").until_it_says("Insufficient cpu").until_it_says("is not bound");
    drop(deploy);
    let signs = ["2/2 workloads and 2/2 other objects not ready at the deadline", "\"absent\" not found"];
    let outcome = at_the_deadline(2, &signs, |deadline| sandbox.run(&format!("status -f all.yaml {deadline} -o json")));
    outcome.exits(3);
    assert_eq!(codes(&outcome), ["Unschedulable", "JobSuspended", "ClaimPending", "NoAddress"]);
}

#[test]
#[ignore = "needs a cluster"]
fn claims_and_load_balancers_pass_once_they_have_what_they_can_get() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("storageclass/$NS persistentvolume/$NS");
    let size = json!({"storage": "1Mi"});
    let claim = |name, class| {
        object("v1", "PersistentVolumeClaim", name).with(
            "/spec",
            json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": size}}),
        )
    };
    let volume = json!({"storageClassName": "$NS-static", "accessModes": ["ReadWriteOnce"], "capacity": size, "hostPath": {"path": "/tmp"}});
    let objects = [
        object("storage.k8s.io/v1", "StorageClass", "$NS")
            .with("/provisioner", "example.com/none")
            .with("/volumeBindingMode", "WaitForFirstConsumer"),
        object("v1", "PersistentVolume", "$NS").with("/spec", volume),
        claim("unused", "$NS"),
        claim("bound", "$NS-static"),
        service("edge").with("/spec/type", "LoadBalancer").with("/spec/loadBalancerClass", "example.com/none"),
    ];
    let deploy = sandbox.start_deploy(&objects, "").until_it_says("has no address yet");
    sandbox.set_status("service/edge", json!({"loadBalancer": {"ingress": [{"hostname": "edge.example.com"}]}}));
    deploy
        .finish()
        .exits(0)
        .says("persistentvolumeclaim/bound is ready")
        .says("persistentvolumeclaim/unused: no pod uses it yet");
}

#[test]
#[ignore = "needs a cluster"]
fn a_daemon_set_that_matches_no_node_passes_with_a_warning() {
    let agent = workload("DaemonSet", "agent", server("true")).with("/spec/template/spec/nodeSelector/gpu", "none");
    Sandbox::new().deploy(&[agent], "").exits(0).says("Warning: daemonset/agent: no node matches it");
}

#[test]
#[ignore = "needs a cluster"]
fn the_command_for_a_stuck_stateful_set_frees_it() {
    let sandbox = Sandbox::new();
    sandbox.given(&[workload("StatefulSet", "db", gated())]);
    sandbox.exec("sts/db", "true");
    let stuck = sandbox.deploy(&[workload("StatefulSet", "db", server("true"))], "--run-id fix --grace 1s");
    let command = stuck.exits(1).stdout.split("free the update: kubectl ").nth(1).unwrap().lines().next().unwrap();
    sandbox.kubectl(command);
    sandbox.run("status --run-id fix").exits(0);
}

fn gizmo(name: &str) -> Value {
    object("$NS.example.com/v1", "Gizmo", name).with("/spec/size", 1)
}

#[test]
#[ignore = "needs a cluster"]
fn custom_resources_are_judged_by_annotation_by_convention_or_not_at_all() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
    let annotated = gizmo("annotated")
        .with("/metadata/annotations/rollcheck.dev~1ready-when", "jsonpath={.status.sync-state}=Settled");
    let objects = [definition("$NS.example.com", "Gizmo", anything()), annotated, gizmo("silent"), gizmo("usual")];
    let deploy = sandbox.start_deploy(&objects, "--run-id first").until_it_says("gizmo/silent is unchecked");
    sandbox.set_status(
        "gizmos.$NS.example.com/usual",
        json!({"conditions": [{"type": "Ready", "status": "False", "reason": "Starting"}]}),
    );
    let deploy = deploy.until_it_says("gizmo/usual: Ready is False: Starting");
    sandbox.set_status("gizmos.$NS.example.com/annotated", json!({"sync-state": "Settled"}));
    let deploy = deploy.until_it_says("gizmo/annotated is ready");
    sandbox.set_status("gizmos.$NS.example.com/usual", json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    deploy.finish().exits(0).says("3 objects ready, 1 object unchecked");

    sandbox.set_status(
        "gizmos.$NS.example.com/usual",
        json!({"conditions": [{"type": "Stalled", "status": "True", "message": "no licence"}]}),
    );
    sandbox
        .deploy(&objects, "--run-id second")
        .exits(1)
        .says("Stalled is True: no licence")
        .says("gizmo/usual unchanged");
    assert_eq!(sandbox.get("gizmos.$NS.example.com/usual")["metadata"]["labels"]["rollcheck.dev/run-id"], "first");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_gets_a_new_image_is_not_judged_by_its_old_container() {
    let sandbox = Sandbox::new();
    let with_image = |image: &str, flags| sandbox.deploy(&[pod("tool", server("true").with("/image", image))], flags);
    with_image("Not:Valid:", "").exits(1).says("invalid image name");
    with_image("busybox:1.36", "").exits(0).never_says("invalid");
    with_image("busybox:1.37", "--max-restarts 0").exits(0).never_says("exited");
    assert_eq!(sandbox.get("pod/tool")["status"]["containerStatuses"][0]["restartCount"], 1);
    with_image("Not:Valid:", "").exits(1).says("invalid image name");
}

#[test]
#[ignore = "needs a cluster"]
fn a_proxys_probe_does_not_excuse_a_one_shot_pod_from_finishing() {
    let sandbox = Sandbox::new();
    let containers = json!([container(&format!("{GATE}; {CRASH}")), server("true").with("/name", "sql-proxy")]);
    let once = pod("seed", Value::Null).with("/spec/containers", containers).with("/spec/restartPolicy", "Never");
    let deploy = sandbox.start_deploy(&[once], "--stable-for 0").until_it_says("Waiting for");
    sandbox.kubectl("wait --for=condition=Ready pod/seed --timeout=120s");
    sandbox.open_gate("pod/seed");
    deploy.finish().exits(1).says("> fatal: no such table orders");
}

#[test]
#[ignore = "needs a cluster"]
fn what_hangs_or_is_never_scheduled_says_why_at_the_deadline() {
    let sandbox = Sandbox::new();
    let web = |name, field: &str, value| {
        deployment(name, server("true")).with(&format!("/spec/template/spec/{field}"), value)
    };
    let objects = [
        job(container(&format!("echo waiting for the lock; {IDLE}"))),
        web("other", "schedulerName", json!("absent")),
        web("gated", "schedulingGates", json!([{"name": "example.com/budget"}])),
    ];
    sandbox.deploy(&objects, "--run-id a --status-check=false").exits(0);
    sandbox.kubectl("wait --for=jsonpath={.status.ready}=1 job/migrate --timeout=120s");
    let signs = ["not ready at the deadline", "> waiting for the lock", "scheduler absent", "gate example.com/budget"];
    let outcome = at_the_deadline(2, &signs, |deadline| sandbox.run(&format!("status --run-id a {deadline} -o json")));
    outcome.exits(3);
    assert_eq!(codes(&outcome), ["Running", "Unschedulable", "Unschedulable"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_replica_set_with_a_new_template_warns_that_its_pods_are_old() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[workload("ReplicaSet", "web", container(IDLE))], "").exits(0).never_says("Warning");
    sandbox.deploy(&[workload("ReplicaSet", "web", container(CRASH))], "").exits(0).says("were not updated");
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_its_own_deadline_stops_shows_its_last_lines() {
    let sandbox = Sandbox::new();
    let hung = job(container("echo waiting for the lock; sleep 9999"))
        .with("/spec/template/spec/terminationGracePeriodSeconds", 30);
    let deploy = sandbox.start_deploy(&[hung], "").until_it_says("Waiting for");
    sandbox.kubectl("wait --for=jsonpath={.status.ready}=1 job/migrate --timeout=120s");
    sandbox.kubectl(r#"patch job/migrate -p {"spec":{"activeDeadlineSeconds":1}}"#);
    deploy.finish().exits(1).says("DeadlineExceeded").says("> waiting for the lock");
}

#[test]
#[ignore = "needs a cluster"]
fn without_fail_fast_a_failure_stands_though_it_heals_while_others_are_awaited() {
    let sandbox = Sandbox::new();
    let once = server(&format!("[ -e /v/tried ] || {{ touch /v/tried; {CRASH}; }}"))
        .with("/volumeMounts", json!([{"name": "v", "mountPath": "/v"}]));
    let flaky = deployment("flaky", once).with("/spec/template/spec/volumes", json!([{"name": "v", "emptyDir": {}}]));
    let deploy = sandbox
        .start_deploy(&[flaky, deployment("slow", gated())], "--max-restarts 0 --fail-fast=false")
        .until_it_says("deployment/flaky failed.");
    sandbox.run("status deployment/flaky").exits(0);
    sandbox.open_gate("deploy/slow");
    deploy.finish().exits(1).says("> fatal: no such table orders").never_says("flaky is complete");
}

#[test]
#[ignore = "needs a cluster"]
fn pods_that_scaling_adds_below_a_partition_must_come_up() {
    let sandbox = Sandbox::new();
    let db = workload("StatefulSet", "db", server(&format!("[ $(hostname) = db-0 ] || {{ {CRASH}; }}")));
    sandbox.deploy(std::slice::from_ref(&db), "").exits(0);
    let scaled = db
        .with("/spec/template/metadata/annotations/version", "2")
        .with("/spec/replicas", 2)
        .with("/spec/updateStrategy/rollingUpdate/partition", 2);
    sandbox.deploy(&[scaled], "--max-restarts 0").exits(1).says("db-1");
    sandbox.run("status statefulset/db --max-restarts 0").exits(1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_replication_controller_is_judged_by_its_pods() {
    let controller = |container| {
        object("v1", "ReplicationController", "web")
            .with("/spec/template", deployment("web", container)["spec"]["template"].take())
    };
    Sandbox::new().deploy(&[controller(server("true"))], "").exits(0).says("replicationcontroller/web is ready");
    Sandbox::new().deploy(&[controller(server(CRASH))], "--max-restarts 0").exits(1).says("> fatal: no such table");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_waits_for_a_claim_says_what_the_claim_waits_for() {
    let sandbox = Sandbox::new();
    let spec = json!({"storageClassName": "quick", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
    let db = workload("StatefulSet", "db", server("true"))
        .with("/spec/volumeClaimTemplates", json!([{"metadata": {"name": "v"}, "spec": spec}]));
    let mut deploy = sandbox.start_deploy(&[db], "").until_it_says("its claim v-db-0 is not bound");
    deploy.so_far().says("\"quick\" not found");
}

#[test]
#[ignore = "needs a cluster"]
fn a_namespace_an_address_or_a_silent_resource_buys_a_crash_no_time() {
    let edge = service("edge").with("/spec/type", "LoadBalancer").with("/spec/loadBalancerClass", "example.com/none");
    let sandbox = Sandbox::without_namespace();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
    sandbox.given(&[definition("$NS.example.com", "Gizmo", anything())]);
    let objects = [object("v1", "Namespace", "$NS"), edge, gizmo("silent"), deployment("web", server(CRASH))];
    sandbox.deploy(&objects, "--max-restarts 1").exits(1).never_says("another try").never_says("before judging it");
}

#[test]
#[ignore = "needs a cluster"]
fn a_status_that_the_definition_promises_is_waited_for() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
    let column = json!([{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}]);
    sandbox
        .given(&[definition("$NS.example.com", "Gizmo", anything())
            .with("/spec/versions/0/additionalPrinterColumns", column)]);
    sandbox.deploy(&[gizmo("g")], "--grace 7s").exits(0).says("gizmo/g: its controller has reported nothing in 7s");
}

#[test]
#[ignore = "needs a cluster"]
fn a_workload_without_pods_says_so_and_warns_unless_its_manifest_asks_for_that() {
    let sandbox = Sandbox::new();
    sandbox.deploy(&[idle_deployment("a")], "").exits(0).says("with 0 replicas, so no pod ran").never_says("Warning");
    sandbox.given(&[deployment("b", server("true"))]);
    sandbox.kubectl("scale deploy/b --replicas=0");
    sandbox.deploy(&[deployment("b", server(CRASH))], "").exits(0).says("Warning: deployment/b: has 0 replicas");
}
