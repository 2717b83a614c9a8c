use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    model::{
        Applied, ObjectId,
        State::{self, *},
        Template,
    },
    verdict::{Answer, Policy, Related, Run, Tracker},
};

pub fn resource(kind: &str, status: Value) -> Value {
    let (kind, group) = kind.split_once('.').unwrap();
    json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": "a", "uid": "a", "generation": 2}, "status": status})
}

/// Conditions from `Type=Status` or `Type=Status:Reason`, separated by spaces.
pub fn conditions(text: &str) -> Value {
    let condition = |text: &str| {
        let parts: Vec<_> = text.split(['=', ':']).collect();
        json!({"type": parts[0], "status": parts[1], "reason": parts.get(2)})
    };
    json!({"conditions": text.split(' ').map(condition).collect::<Vec<_>>()})
}

pub fn with(mut map: Value, key: &str, value: impl Into<Value>) -> Value {
    map[key] = value.into();
    map
}

pub fn watching(object: &Value, changed: bool) -> Run {
    let mut run = Run::new(None, Policy::default());
    let applied = Applied::new(object, &Template::default(), object, Timestamp::UNIX_EPOCH, changed);
    run.add(Tracker::new(ObjectId::of(object), Some(applied), true));
    run.observe(0, object.clone());
    run
}

/// The state at once, and a minute later.
pub fn states(mut run: Run) -> [State; 2] {
    [0, 60].map(|seconds| judge_at(&mut run, seconds, &[]))
}

/// Any question is answered with `known`.
pub fn judge_at(run: &mut Run, seconds: u64, known: &[Value]) -> State {
    let now = Timestamp::UNIX_EPOCH + Duration::from_secs(seconds);
    run.judge(now);
    for question in Vec::from_iter(run.trackers()[0].questions().cloned()) {
        run.answer(question, Answer::Objects(known.into()), now);
    }
    run.judge(now);
    run.trackers()[0].state()
}

/// Adds another object to the run.
fn beside(mut run: Run, object: Value) -> Run {
    let index = run.add(Tracker::new(ObjectId::of(&object), None, true));
    run.observe(index, object);
    run
}

#[track_caller]
fn check(cases: &[(&str, Value, [State; 2])]) {
    for (kind, status, expected) in cases {
        assert_eq!(states(watching(&resource(kind, status.clone()), false)), *expected, "{kind} with {status}");
    }
}

const READY: [State; 2] = [Ready, Ready];
const WAITS: [State; 2] = [Pending, Pending];
const FAILS: [State; 2] = [Failed, Failed];
const FAILS_AFTER_GRACE: [State; 2] = [Pending, Failed];

#[test]
fn known_kinds_follow_their_rules() {
    let route = |text| json!({"parents": [conditions(text)]});
    let listener = |text| json!({"conditions": conditions("Accepted=True Programmed=True")["conditions"], "listeners": [conditions(text)]});
    let build_failed = |generation: i64| {
        let ready =
            json!({"type": "Ready", "status": "False", "reason": "BuildFailed", "observedGeneration": generation});
        json!({"observedGeneration": -1, "conditions": [ready]})
    };
    let loading = |phase| json!({"conditions": [{"type": "Ready", "status": "True"}], "modelStatus": {"transitionStatus": phase}});
    let revisions = json!({"conditions": [{"type": "Ready", "status": "True"}], "latestCreatedRevisionName": "a-2", "latestReadyRevisionName": "a-1"});
    check(&[
        ("Service.serving.knative.dev", conditions("Ready=True"), READY),
        ("Service.serving.knative.dev", revisions, WAITS),
        ("Service.serving.knative.dev", conditions("Ready=False:RevisionFailed"), FAILS_AFTER_GRACE),
        ("InferenceService.serving.kserve.io", conditions("Ready=False"), WAITS),
        ("InferenceService.serving.kserve.io", loading("InProgress"), WAITS),
        ("InferenceService.serving.kserve.io", loading("UpToDate"), READY),
        ("InferenceService.serving.kserve.io", loading("InvalidSpec"), FAILS),
        ("Rollout.argoproj.io", json!({"phase": "Healthy", "observedGeneration": "2"}), READY),
        ("Rollout.argoproj.io", json!({"phase": "Degraded", "observedGeneration": "1"}), WAITS),
        ("Rollout.argoproj.io", json!({"phase": "Degraded", "observedGeneration": "2"}), FAILS),
        ("Rollout.argoproj.io", json!({"phase": "Paused"}), WAITS),
        ("Rollout.argoproj.io", json!({"phase": "Degraded", "message": "InvalidSpec: no template"}), FAILS_AFTER_GRACE),
        (
            "Rollout.argoproj.io",
            with(conditions("Progressing=False:ReplicaSetCreateError"), "phase", "Healthy"),
            FAILS_AFTER_GRACE,
        ),
        ("InferenceService.serving.kserve.io", with(conditions("Ready=True"), "observedGeneration", 1), READY),
        ("ExternalSecret.external-secrets.io", with(conditions("Ready=True"), "syncedResourceVersion", "1-ab"), WAITS),
        ("ExternalSecret.external-secrets.io", with(conditions("Ready=True"), "syncedResourceVersion", "2-ab"), READY),
        ("ScaledObject.keda.sh", conditions("Ready=True Active=Unknown"), [Pending, Ready]),
        ("ScaledObject.keda.sh", conditions("Ready=True Active=Unknown Paused=True"), READY),
        ("Rollout.argoproj.io", json!({"abort": true}), FAILS),
        ("Certificate.cert-manager.io", Value::Null, WAITS),
        ("Certificate.cert-manager.io", conditions("Ready=False:DoesNotExist Issuing=True"), WAITS),
        ("Certificate.cert-manager.io", conditions("Ready=False:DoesNotExist Issuing=False:Failed"), FAILS),
        ("ExternalSecret.external-secrets.io", conditions("Ready=False:SecretSyncedError"), FAILS_AFTER_GRACE),
        ("SealedSecret.bitnami.com", conditions("Synced=True"), READY),
        ("SealedSecret.bitnami.com", conditions("Synced=False"), FAILS_AFTER_GRACE),
        ("Kustomization.kustomize.toolkit.fluxcd.io", build_failed(2), FAILS_AFTER_GRACE),
        ("Kustomization.kustomize.toolkit.fluxcd.io", build_failed(1), WAITS),
        ("HelmRelease.helm.toolkit.fluxcd.io", conditions("Ready=False:DependencyNotReady"), WAITS),
        ("HelmRelease.helm.toolkit.fluxcd.io", conditions("Ready=False:InstallFailed"), FAILS_AFTER_GRACE),
        ("Gateway.gateway.networking.k8s.io", conditions("Accepted=True Programmed=False:AddressNotAssigned"), WAITS),
        ("Gateway.gateway.networking.k8s.io", conditions("Accepted=True Programmed=True"), READY),
        ("Gateway.gateway.networking.k8s.io", listener("Accepted=True Conflicted=False"), READY),
        ("Gateway.gateway.networking.k8s.io", listener("ResolvedRefs=False:InvalidCertificateRef"), WAITS),
        ("HTTPRoute.gateway.networking.k8s.io", json!({"parents": []}), WAITS),
        ("HTTPRoute.gateway.networking.k8s.io", route("Accepted=True ResolvedRefs=True"), READY),
        (
            "HTTPRoute.gateway.networking.k8s.io",
            route("Accepted=True ResolvedRefs=False:BackendNotFound"),
            FAILS_AFTER_GRACE,
        ),
        ("ScaledObject.keda.sh", conditions("Ready=True Active=False Fallback=False"), READY),
        ("ScaledObject.keda.sh", conditions("Ready=False:ScaledObjectCheckFailed"), FAILS_AFTER_GRACE),
    ]);
}

#[test]
fn a_guess_can_wait_and_only_stalled_can_fail() {
    let gizmo = |status, expected| ("Gizmo.example.com", status, expected);
    check(&[
        gizmo(conditions("Ready=True BackupCompleted=False"), READY),
        gizmo(conditions("Available=True Progressing=True:NewReplicaSetAvailable Degraded=False"), READY),
        gizmo(conditions("Available=True MonitoringReady=False:Disabled ContinuousArchiving=True"), READY),
        gizmo(json!({"phase": "Running", "lastPhase": "Failed", "replicas": 2, "readyReplicas": 2}), READY),
        gizmo(conditions("Ready=False:Error"), WAITS),
        gizmo(conditions("PartiallyReady=True"), WAITS),
        gizmo(conditions("Synced=True Accepted=False:NoValidKey"), WAITS),
        gizmo(conditions("Ready=True Degraded=True"), WAITS),
        gizmo(conditions("Ready=True Reconciling=True"), WAITS),
        gizmo(conditions("ClusterAvailable=Unknown"), WAITS),
        gizmo(json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}), WAITS),
        gizmo(json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}), WAITS),
        gizmo(json!({"clusterState": "UPDATE_FAILED"}), WAITS),
        gizmo(json!({"state": "NotReady"}), WAITS),
        gizmo(json!({"phase": "Provisioning"}), WAITS),
        gizmo(json!({"replicas": 3, "readyReplicas": 1}), WAITS),
        gizmo(json!({"readyToUse": false}), WAITS),
        gizmo(json!({"replicas": 3, "unavailableReplicas": 3}), WAITS),
        gizmo(conditions("Synced=True Ready=False:NoQuorum"), WAITS),
        gizmo(conditions("Synced=True Ready=False:Disabled"), WAITS),
        gizmo(conditions("Ready=True Available=False:Skipped"), WAITS),
        gizmo(conditions("Deployed=True StoreHealthy=False:NoLeader"), WAITS),
        gizmo(conditions("Reconciled=True ClusterReady=False:NoBackends"), WAITS),
        gizmo(json!({"phase": "NoQuorum"}), WAITS),
        gizmo(conditions("Reachable=False"), WAITS),
        gizmo(json!({"phase": "TimedOut"}), WAITS),
        gizmo(conditions("Throttled=False:WithinLimits"), [Pending, Unchecked]),
        gizmo(json!({"state": "Up", "reason": "AsExpected"}), [Pending, Unchecked]),
        gizmo(json!({"phase": "NotServing"}), WAITS),
        gizmo(json!({"scale": {"statusReplicas": "1/3"}}), WAITS),
        gizmo(json!({"state": 2, "reason": "the upstream is unknown"}), WAITS),
        gizmo(with(conditions("Ready=True"), "tasks", json!([{"state": "FAILED"}])), WAITS),
        gizmo(with(conditions("Ready=True"), "backups", json!([{"state": "FAILED"}])), READY),
        gizmo(conditions("Paused=False"), [Pending, Unchecked]),
        gizmo(conditions("Stalled=True"), FAILS),
        gizmo(Value::Null, [Pending, Unchecked]),
        gizmo(json!({"url": "x"}), [Pending, Unchecked]),
    ]);
}

#[test]
fn a_status_that_may_describe_the_old_spec_is_not_believed_at_once() {
    assert_eq!(states(watching(&resource("Gizmo.example.com", conditions("Ready=True")), true)), [Pending, Ready]);
    let dated = json!({"observedGeneration": 2, "phase": "Ready"});
    assert_eq!(states(watching(&resource("Gizmo.example.com", dated), true)), READY);
}

#[test]
fn ready_when_overrides_everything_else() {
    let status = json!({"conditions": [{"type": "Ready", "status": "False"}, {"type": "Warm", "status": "True"}], "a.b": {"sync-count": 3}});
    for (annotation, expected) in [
        ("condition=warm", READY),
        ("condition=Ready=False", READY),
        ("condition=Absent", WAITS),
        (r"jsonpath={.status.a\.b.sync-count}=3", READY),
        (r#"jsonpath='{.status.conditions[?(@.type=="Warm")].status}'=True"#, READY),
        ("jsonpath={.status.conditions[0].status}=True", WAITS),
        ("jsonpath={.status.conditions}", READY),
        ("jsonpath={.status.absent}", WAITS),
    ] {
        let mut object = resource("Gizmo.example.com", status.clone());
        object["metadata"]["annotations"]["rollcheck.dev/ready-when"] = annotation.into();
        assert_eq!(states(watching(&object, false)), expected, "{annotation}");
    }
}

#[test]
fn an_argo_rollout_must_have_seen_the_workload_that_it_refers_to() {
    for (observed, expected) in [("3", READY), ("2", WAITS)] {
        let mut object =
            resource("Rollout.argoproj.io", json!({"phase": "Healthy", "workloadObservedGeneration": observed}));
        object["metadata"]["annotations"]["rollout.argoproj.io/workload-generation"] = "3".into();
        object["spec"]["workloadRef"]["name"] = "a".into();
        assert_eq!(states(watching(&object, false)), expected);
        let workload =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a", "generation": 4}});
        assert_eq!(states(beside(watching(&object, false), workload)), WAITS);
    }
}

#[test]
fn a_knative_service_shows_the_cause() {
    let status = conditions("ConfigurationsReady=False:RevisionFailed Ready=False:RevisionMissing");
    let mut run = watching(&resource("Service.serving.knative.dev", status), false);
    assert_eq!(judge_at(&mut run, 0, &[]), Pending);
    assert_eq!(run.trackers()[0].message(), "ConfigurationsReady is False: RevisionFailed");
}

#[test]
fn an_external_secret_that_is_never_synced_again_is_not_waited_for() {
    for spec in [json!({"refreshPolicy": "CreatedOnce"}), json!({"refreshInterval": "0s"})] {
        let status = with(conditions("Ready=True"), "syncedResourceVersion", "1-ab");
        assert_eq!(
            states(watching(&with(resource("ExternalSecret.external-secrets.io", status), "spec", spec), false)),
            READY
        );
    }
}

#[test]
fn a_flux_release_must_have_tried_the_revision_of_its_source() {
    let by_digest = |digest| ("HelmRelease.helm", "chartRef", "lastAttemptedRevisionDigest", digest);
    let by_revision = |revision| ("Kustomization.kustomize", "sourceRef", "lastAttemptedRevision", revision);
    for ((kind, reference, field, value), source_generation, expected) in [
        (by_revision("v2@sha256:new"), 2, READY),
        (by_revision("v2@sha256:new"), 1, WAITS),
        (by_revision("v1@sha256:old"), 2, WAITS),
        (by_digest("sha256:new"), 2, READY),
        (by_digest("sha256:old"), 2, WAITS),
    ] {
        let mut release = resource(&format!("{kind}.toolkit.fluxcd.io"), with(conditions("Ready=True"), field, value));
        release["spec"][reference] = json!({"kind": "OCIRepository", "name": "a"});
        let fetched = json!({"observedGeneration": source_generation, "artifact": {"revision": "v2@sha256:new"}});
        let source = resource("OCIRepository.source.toolkit.fluxcd.io", fetched);
        assert_eq!(states(beside(watching(&release, false), source)), expected, "{kind} at {value}");
    }
}

#[test]
fn keda_is_not_ready_while_its_polls_fail() {
    let mut run = watching(&resource("ScaledObject.keda.sh", conditions("Ready=True Active=False")), false);
    let event = json!({
        "metadata": {"uid": "e"}, "involvedObject": {"uid": "a"}, "lastTimestamp": "1970-01-01T00:00:00Z",
        "type": "Warning", "reason": "KEDAScalerFailed", "message": "connection refused",
    });
    run.observe_related(Related::Event, &event.to_string()).unwrap();
    assert_eq!(judge_at(&mut run, 30, &[]), Pending);
    assert_eq!(run.trackers()[0].message(), "a trigger failed at its last poll: connection refused");
    assert_eq!(judge_at(&mut run, 36, &[]), Ready);
}

#[test]
fn a_route_is_judged_by_its_present_parents() {
    let entry = |name, text| with(conditions(text), "parentRef", json!({"name": name}));
    for (wanted, expected) in [("new", READY), ("old", FAILS_AFTER_GRACE), ("third", WAITS)] {
        let status = json!({"parents": [entry("old", "Accepted=False:NotAllowed"), entry("new", "Accepted=True")]});
        let route = with(
            resource("HTTPRoute.gateway.networking.k8s.io", status),
            "spec",
            json!({"parentRefs": [{"name": wanted}]}),
        );
        assert_eq!(states(watching(&route, false)), expected, "{wanted}");
    }
}

#[test]
fn silence_gets_the_grace_period_where_a_status_is_to_come() {
    let definition = |version| json!({"kind": "CustomResourceDefinition", "spec": {"versions": [version]}});
    let promising = definition(json!({"additionalPrinterColumns": [{"jsonPath": ".status.phase"}]}));
    let old_and_silent = json!({"metadata": {"name": "b", "creationTimestamp": "1969-01-01T00:00:00Z"}});
    for (known, after_ten_seconds) in [
        (vec![definition(json!({}))], Unchecked),
        (vec![promising.clone()], Pending),
        (vec![resource("Gizmo.example.com", conditions("Ready=True"))], Pending),
        (vec![promising, old_and_silent], Unchecked),
    ] {
        let mut run = watching(&resource("Gizmo.example.com", Value::Null), true);
        let states = [0, 10, 31].map(|seconds| judge_at(&mut run, seconds, &known));
        assert_eq!(states, [Pending, after_ten_seconds, Unchecked], "{known:?}");
        assert_eq!(run.trackers()[0].notes().count(), usize::from(after_ten_seconds == Pending));
    }
}
