//! The rule for deleting, case by case.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{deployment, object, owned, with, written_by};
use crate::{
    model::{
        Concern, DeletionState, ObjectId,
        app::{AppId, Choice, Listed},
    },
    plan::removal::{Candidate, Dependent, Neighbour, Purpose, Removal, Stay, Surroundings, Terms},
};

fn shop() -> AppId {
    AppId { namespace: "home".into(), name: "shop".parse().unwrap() }
}

fn terms(allowed: &[Concern]) -> Terms {
    Terms::new(Purpose::Prune, Some(shop()), allowed)
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

fn cluster_wide(api_version: &str, kind: &str, name: &str) -> Value {
    with(object(api_version, kind, name), json!({"metadata": {"namespace": null}}))
}

fn config(name: &str) -> Value {
    object("v1", "ConfigMap", name)
}

fn gizmo(name: &str, metadata: Value) -> Value {
    with(
        with(object("example.com/v1", "Gizmo", name), json!({"metadata": {"uid": name}})),
        json!({"metadata": metadata}),
    )
}

fn definition() -> Value {
    let spec = json!({"group": "example.com", "names": {"kind": "Gizmo"}});
    with(cluster_wide("apiextensions.k8s.io/v1", "CustomResourceDefinition", "gizmos"), json!({"spec": spec}))
}

/// The candidates get the app's mark.
fn removal(candidates: &[Value], others: &[Value], terms: Terms) -> (Removal, Surroundings) {
    let mark = |object: &Value| annotated(object.clone(), "rollcheck.dev/app", &shop().mark_for(&ObjectId::of(object)));
    let with_uid = |object: &Value| with(json!({"metadata": {"uid": object["metadata"]["name"]}}), object.clone());
    let [candidates, others] = [candidates, others].map(|objects| Vec::from_iter(objects.iter().map(with_uid)));
    let all = || candidates.iter().chain(&others);
    let surroundings = Surroundings {
        neighbours: all().filter_map(Neighbour::read).collect(),
        dependents: all().map(|object| Dependent::read(object, &terms)).collect(),
        ..Surroundings::default()
    };
    let candidates = candidates.iter().map(|object| Candidate::new(Arc::default(), &mark(object), None));
    (Removal::plan(candidates.collect(), &surroundings, terms), surroundings)
}

/// The names that go, in order, with a slash between the groups.
fn going(candidates: &[Value], others: &[Value], terms: Terms) -> String {
    let (removal, _) = removal(candidates, others, terms);
    let names = |group: &Vec<usize>| {
        Vec::from_iter(group.iter().map(|&position| &*removal.departures[position].candidate.id.name)).join(" ")
    };
    Vec::from_iter(removal.groups.iter().map(names)).join(" / ")
}

#[test]
fn each_tools_keep_marker_keeps_even_when_data_may_be_lost() {
    for (key, value) in [
        ("rollcheck.dev/keep", "true"),
        ("helm.sh/resource-policy", "keep"),
        ("argocd.argoproj.io/sync-options", "ServerSideApply=true, Prune=false"),
        ("argocd.argoproj.io/sync-options", "Delete=confirm"),
        ("kustomize.toolkit.fluxcd.io/prune", "Disabled"),
        ("kapp.k14s.io/delete-strategy", "orphan"),
        ("werf.io/resource-policy", "skip-delete"),
        ("werf.io/ownership", "anyone"),
        ("cli-utils.sigs.k8s.io/on-remove", "keep"),
        ("client.lifecycle.config.k8s.io/deletion", "detach"),
    ] {
        let labelled = with(config("labelled"), json!({"metadata": {"labels": {key: value}}}));
        let candidates = [annotated(config("marked"), key, value), labelled, annotated(config("other"), key, "no")];
        assert_eq!(going(&candidates, &[], terms(&[Concern::DataLoss])), "other", "{key}");
    }
}

#[test]
fn an_object_that_another_tool_has_taken_stays_and_one_that_a_client_only_adds_to_goes() {
    let ours = |name| written_by("rollcheck", &with(config(name), json!({"data": {"a": "1"}})));
    let applied_by = |name, data: Value| {
        let mut live = owned(with(ours(name), json!({"data": data})), "other", &json!({"data": data}));
        live["metadata"]["managedFields"][1]["operation"] = "Apply".into();
        live
    };
    let mut from_kubectl = owned(ours("from-kubectl"), "kubectl-client-side-apply", &json!({"data": {"a": "1"}}));
    from_kubectl["metadata"]["managedFields"][0]["time"] = "2026-01-02T00:00:00Z".into();
    from_kubectl["metadata"]["managedFields"][1]["time"] = "2026-01-01T00:00:00Z".into();
    let claim = json!({"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": "x"}}});
    let candidates = [
        owned(with(ours("argo"), claim.clone()), "argocd-controller", &claim),
        owned(ours("kubectl"), "kubectl-client-side-apply", &json!({"data": {"a": "1"}})),
        with(ours("adopted"), json!({"metadata": {"ownerReferences": [{"controller": true}]}})),
        applied_by("rival", json!({"a": "1"})),
        applied_by("added-to", json!({"b": "1"})),
        written_by("rollcheck", &with(config("exported"), claim)),
        from_kubectl,
    ];
    assert_eq!(going(&candidates, &[], terms(&[])), "added-to exported from-kubectl");
}

#[test]
fn an_object_of_the_run_under_another_api_group_is_not_pruned() {
    let old = with(object("extensions/v1beta1", "Ingress", "web"), json!({"metadata": {"uid": "same"}}));
    let (removal, _) = removal(&[old], &[], Terms { uids_of_run: ["same".into()].into(), ..terms(&[]) });
    assert_eq!(removal.staying().map(|(_, stay)| stay).collect::<Vec<_>>(), [&Stay::InRun]);
}

#[test]
fn a_resource_is_protected_by_what_it_owns_at_any_depth_or_may_own() {
    let owned_by = |uid: &str| json!({"ownerReferences": [{"apiVersion": "example.com/v1", "uid": uid}]});
    let claim = |owner| with(object("v1", "PersistentVolumeClaim", "data"), json!({"metadata": owned_by(owner)}));
    let resources = [gizmo("top", json!({})), gizmo("cloud", json!({})), gizmo("plain", json!({}))];
    let bucket = gizmo("bucket", with(owned_by("cloud"), json!({"finalizers": ["example.com/bucket"]})));
    let others = [gizmo("middle", owned_by("top")), claim("middle"), bucket];
    assert_eq!(going(&resources, &others, terms(&[])), "plain");
    assert_eq!(going(&resources, &[claim("unreadable")], terms(&[])), "");
    assert_eq!(going(&resources, &others, terms(&[Concern::DataLoss])), "top cloud plain");
}

#[test]
fn what_stays_keeps_what_it_uses_its_namespace_and_its_definition() {
    let reader =
        deployment(json!({"serviceAccountName": "account", "volumes": [{"configMap": {"name": "unmounted"}}]}));
    let keep = |object| annotated(object, "rollcheck.dev/keep", "true");
    let foundations = [cluster_wide("v1", "Namespace", "shop"), cluster_wide("v1", "Namespace", "other"), definition()];
    let rest = [config("unmounted"), object("v1", "ServiceAccount", "account"), config("unused")];
    let kept = [keep(reader.clone()), keep(gizmo("g", json!({})))];
    let allowed = || terms(&[Concern::DataLoss]);
    assert_eq!(going(&[&foundations[..], &rest, &kept].concat(), &[], allowed()), "unused / other");
    assert_eq!(
        going(&[&foundations[..], &rest, &[reader]].concat(), &[], allowed()),
        "web / unused / unmounted / account / shop other gizmos"
    );
    assert_eq!(
        going(&foundations, &[], Terms { of_run: vec![ObjectId::of(&gizmo("g", json!({})))], ..allowed() }),
        "other"
    );
}

#[test]
fn an_operator_goes_after_its_resources_and_stays_if_one_with_a_finalizer_does() {
    let bucket = annotated(gizmo("bucket", json!({"finalizers": ["example.com/bucket"]})), "rollcheck.dev/wave", "-1");
    let role = with(
        object("rbac.authorization.k8s.io/v1", "Role", "role"),
        json!({"rules": [{"apiGroups": ["example.com"]}]}),
    );
    let candidates = [deployment(json!({})), role, bucket.clone()];
    assert_eq!(going(&candidates, &[], terms(&[Concern::DataLoss])), "bucket / web / role");
    assert_eq!(going(&candidates, &[], terms(&[])), "");
    assert_eq!(going(&[deployment(json!({})), bucket], &[], terms(&[])), "web");
}

#[test]
fn an_operator_that_stays_does_not_hold_up_the_pruning_of_later_revisions() {
    let last_in = |(object, last): (Value, u64)| {
        let id = ObjectId::of(&object);
        let listed = Listed { last, ..Listed::new((&id).into(), false) };
        Candidate::new(Arc::default(), &annotated(object, "rollcheck.dev/app", &shop().mark_for(&id)), Some(&listed))
    };
    let bucket = gizmo("bucket", json!({"finalizers": ["example.com/bucket"]}));
    let candidates = [(bucket, 1), (definition(), 2), (deployment(json!({})), 2), (config("later"), 5)].map(last_in);
    let going_for = |purpose| {
        let removal = Removal::plan(candidates.to_vec(), &Surroundings::default(), Terms { purpose, ..terms(&[]) });
        Vec::from_iter(removal.going().map(|candidate| candidate.id.name.clone())).join(" ")
    };
    assert_eq!([Purpose::Prune, Purpose::Delete].map(going_for), ["later", ""]);
}

#[test]
fn phases_and_waves_go_in_reverse() {
    let candidates = [
        annotated(config("before"), "helm.sh/hook", "pre-upgrade"),
        config("main"),
        annotated(config("late"), "rollcheck.dev/wave", "1"),
        annotated(config("after"), "rollcheck.dev/phase", "after"),
    ];
    assert_eq!(going(&candidates, &[], terms(&[])), "after / late / main / before");
}

#[test]
fn a_running_job_is_not_pruned_and_no_job_is_undone() {
    let done = with(
        object("batch/v1", "Job", "done"),
        json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}}),
    );
    let jobs = [object("batch/v1", "Job", "running"), done];
    let going_for = |purpose| going(&jobs, &[], Terms { purpose, ..terms(&[]) });
    assert_eq!([Purpose::Prune, Purpose::GoBack, Purpose::Delete].map(going_for), ["done", "", "running done"]);
}

#[test]
fn pruning_is_a_mass_deletion_beyond_five_objects_and_half_or_with_another_choice() {
    let is_refused = |going: usize, listed: usize, modules: &[&str]| {
        let lasting: Vec<_> = (0..listed).map(|number| config(&format!("c{number}"))).collect();
        let hooks =
            (0..20).map(|number| with(config(&format!("h{number}")), json!({"metadata": {"generateName": "h"}})));
        let list = |object: Value| Listed {
            choice: Some(Choice::default()),
            ..Listed::new((&ObjectId::of(&object)).into(), false)
        };
        let inventory: Vec<_> = lasting.iter().cloned().chain(hooks.clone()).map(list).collect();
        let terms = Terms { of_run: lasting[going..].iter().map(ObjectId::of).collect(), ..terms(&[]) };
        let choice = Choice { modules: modules.iter().map(ToString::to_string).collect(), ..Choice::default() };
        let leftovers: Vec<_> = lasting[..going].iter().cloned().chain(hooks).collect();
        removal(&leftovers, &[], terms).0.mass_deletion(&inventory, &choice).is_some()
    };
    assert_eq!([is_refused(5, 6, &[]), is_refused(6, 12, &[]), is_refused(6, 11, &[])], [false, false, true]);
    assert_eq!([is_refused(0, 6, &["api"]), is_refused(1, 6, &["api"])], [false, true]);
}

#[test]
fn an_owner_stays_if_it_would_take_a_claim_or_what_is_kept_used_or_the_runs() {
    let owned_by =
        |uid: &str, object| with(object, json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "uid": uid}]}}));
    let secret = |name| object("v1", "Secret", name);
    let others = [
        owned_by("of-run", secret("unsealed")),
        owned_by("of-kept", annotated(secret("kept"), "rollcheck.dev/keep", "true")),
        owned_by("of-used", secret("used")),
        owned_by("of-claim", object("v1", "PersistentVolumeClaim", "data")),
        owned_by("of-nothing-needed", secret("unused")),
        deployment(json!({"imagePullSecrets": [{"name": "used"}]})),
    ];
    let owners = ["of-run", "of-kept", "of-used", "of-claim", "of-nothing-needed"].map(config);
    let terms = |allowed| Terms { of_run: vec![ObjectId::of(&others[0])], ..terms(allowed) };
    assert_eq!(going(&owners, &others, terms(&[])), "of-nothing-needed");
    assert_eq!(going(&owners, &others, terms(&[Concern::DataLoss])), "of-claim of-nothing-needed");
}

#[test]
fn an_operator_outlives_the_resources_of_others_too() {
    let (candidates, others) =
        ([deployment(json!({})), definition()], [gizmo("theirs", json!({"finalizers": ["example.com/bucket"]}))]);
    assert_eq!(going(&candidates, &others, terms(&[])), "");
    assert_eq!(going(&candidates, &others, terms(&[Concern::DataLoss])), "gizmos / web");
}

#[test]
fn an_accounts_pull_secret_and_a_cron_job_at_work_are_not_pruned() {
    let account = with(object("v1", "ServiceAccount", "default"), json!({"imagePullSecrets": [{"name": "registry"}]}));
    let owner = json!([{"apiVersion": "batch/v1", "kind": "CronJob", "name": "busy", "controller": true}]);
    let job = with(
        object("batch/v1", "Job", "busy-1"),
        json!({"metadata": {"ownerReferences": owner}, "spec": {"template": {}}}),
    );
    let candidates = [
        object("v1", "Secret", "registry"),
        object("batch/v1", "CronJob", "busy"),
        object("batch/v1", "CronJob", "idle"),
    ];
    assert_eq!(going(&candidates, &[account, job], terms(&[])), "idle");
}

#[test]
fn a_namespace_whose_contents_cannot_be_read_stays() {
    let namespace = cluster_wide("v1", "Namespace", "shop");
    let (readable, _) = removal(std::slice::from_ref(&namespace), &[], terms(&[Concern::DataLoss]));
    let unread =
        Surroundings { unread: [(ObjectId::of(&namespace), "timeout".into())].into(), ..Surroundings::default() };
    let candidates: Vec<_> = readable.going().cloned().collect();
    assert_eq!((candidates.len(), Removal::plan(candidates, &unread, readable.terms).going().count()), (1, 0));
}

#[test]
fn an_owner_whose_holdings_are_unseen_stays_alone_and_leaves_a_rollback_incomplete() {
    let (readable, _) = removal(&[gizmo("dark", json!({})), gizmo("lit", json!({}))], &[], terms(&[]));
    let candidates: Vec<_> = readable.going().cloned().collect();
    let unseen = Surroundings { unseen: [(candidates[0].id.clone(), "timeout".into())].into(), ..Default::default() };
    let states = |terms: Terms| {
        let removal = Removal::plan(candidates.clone(), &unseen, terms);
        Vec::from_iter(removal.staying().map(|(_, stay)| stay.state(removal.terms.purpose)))
    };
    assert_eq!(states(terms(&[])), [DeletionState::Kept]);
    assert_eq!(states(Terms { purpose: Purpose::GoBack, ..terms(&[]) }), [DeletionState::Failed]);
    assert_eq!(states(terms(&[Concern::DataLoss])), []);
}

#[test]
fn pruning_breaks_a_link_if_it_takes_a_services_last_pods_or_a_routes_service() {
    let serving = with(deployment(json!({})), json!({"status": {"readyReplicas": 1}}));
    let successor = with(deployment(json!({})), json!({"metadata": {"name": "next"}}));
    let service = with(object("v1", "Service", "web"), json!({"spec": {"selector": {"app": "web"}}}));
    let ingress = with(
        object("networking.k8s.io/v1", "Ingress", "web"),
        json!({"spec": {"defaultBackend": {"service": {"name": "web"}}}}),
    );
    let broken = |going: &[&Value], staying: &[&Value]| {
        let [going, staying] = [going, staying].map(|objects| Vec::from_iter(objects.iter().copied().cloned()));
        let (removal, surroundings) = removal(&going, &staying, terms(&[]));
        removal.broken_links(&surroundings).len()
    };
    assert_eq!([broken(&[&serving], &[&service]), broken(&[&service], &[&ingress])], [1, 1]);
    assert_eq!([broken(&[&serving], &[&service, &successor]), broken(&[&serving, &service, &ingress], &[])], [0, 0]);
}
