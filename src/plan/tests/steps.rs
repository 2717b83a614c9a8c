use super::*;
use crate::{model::timing::DeletePolicy, plan::Operation};

const PHASE: &str = "rollcheck.dev/phase";
const WAVE: &str = "rollcheck.dev/wave";
const HELM: &str = "helm.sh/hook";

fn annotated(object: Value, annotations: Value) -> Value {
    with(object, json!({"metadata": {"annotations": annotations}}))
}

fn job(name: &str, annotations: Value, pod: Value) -> Value {
    annotated(with(object("batch/v1", "Job", name), json!({"spec": {"template": {"spec": pod}}})), annotations)
}

fn migration(pod: Value) -> Value {
    job("migrate", json!({PHASE: "before"}), pod)
}

fn settings(data: Value) -> Value {
    with(object("v1", "ConfigMap", "settings"), json!({"data": data}))
}

fn reading(key: &str) -> Value {
    app(json!({"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": key}}}]}))
}

/// Each as `title: name name`.
fn steps(plan: &Plan) -> Vec<String> {
    let names =
        |positions: Vec<usize>| positions.iter().map(|&at| &*plan.changes[at].id.name).collect::<Vec<_>>().join(" ");
    plan.steps.iter().map(|step| format!("{}: {}", step.title(), names(step.positions()))).collect()
}

fn applied_early(plan: &Plan) -> Vec<String> {
    plan.steps[0].early.iter().map(|early| early.title(&plan.changes[early.position])).collect()
}

#[test]
fn steps_go_by_phase_and_wave_and_only_helms_hooks_run_one_at_a_time() {
    let manifests = [
        job("smoke", json!({"argocd.argoproj.io/hook": "PostSync"}), json!({})),
        job("load", json!({PHASE: "after"}), json!({})),
        annotated(deployment(json!({})), json!({"werf.io/weight": "10"})),
        settings(json!({})),
        job("b", json!({HELM: "pre-upgrade"}), json!({})),
        job("a", json!({HELM: "pre-upgrade"}), json!({})),
        annotated(object("v1", "Secret", "login"), json!({HELM: "pre-upgrade"})),
        job("z", json!({HELM: "pre-upgrade", "helm.sh/hook-weight": "-5"}), json!({})),
    ];
    let expected = [
        "before, wave -5: z",
        "before: a login",
        "before: b",
        "main: settings",
        "main, wave 10: web",
        "after: smoke load",
    ];
    let plan = draft_with(&manifests, &[], &Past::Installed, |options| options.wait = Some(false));
    assert_eq!(steps(&plan), expected);
    assert_eq!(plan.steps.iter().map(|step| step.waits).collect::<Vec<_>>(), [true, true, true, true, true, false]);

    let unordered = draft_with(&manifests, &[], &Past::Installed, |options| options.ignore_order = true);
    assert_eq!(steps(&unordered), ["main: smoke load web settings b a login z"]);
    assert!(unordered.changes.iter().all(|change| !change.slot.is_hook));
}

#[test]
fn the_occasion_decides_what_is_applied_and_when() {
    let login = annotated(object("v1", "Secret", "login"), json!({HELM: "pre-install"}));
    let manifests = [login.clone(), job("migrate", json!({HELM: "post-install,pre-upgrade,test"}), json!({}))];
    let of = |past| steps(&draft_with(&manifests, &[], &past, |_| {}));
    assert_eq!(of(Past::Nothing), ["before: login", "after: migrate"]);
    assert_eq!(of(Past::Installed), ["before: migrate"]);
    assert_eq!(of(Past::UnfinishedInstall(vec![ObjectId::of(&login)])), ["after: migrate"]);
    let tested = draft_with(&manifests, &[], &Past::Installed, |options| options.verify = true);
    assert_eq!(steps(&tested), ["before: migrate", "verify: migrate-verify"]);
}

#[test]
fn a_missing_namespace_comes_with_the_first_object_in_it() {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
    let manifests = [namespace.clone(), annotated(settings(json!({})), json!({WAVE: "-1"}))];
    assert_eq!(steps(&draft(&manifests, &[])), ["main, wave -1: shop settings"]);
    assert_eq!(steps(&draft(&manifests, &[namespace])), ["main, wave -1: settings", "main: shop"]);
}

#[test]
fn a_hook_gets_its_missing_account_and_roles_early_and_nothing_else() {
    let rbac = |kind, name| object("rbac.authorization.k8s.io/v1", kind, name);
    let binding = |name, account| {
        let subjects = json!([{"kind": "ServiceAccount", "name": account}]);
        with(rbac("RoleBinding", name), json!({"subjects": subjects, "roleRef": {"kind": "Role", "name": name}}))
    };
    let optional = json!({"envFrom": [{"configMapRef": {"name": "settings", "optional": true}}]});
    let manifests = [
        migration(with(app(optional), json!({"serviceAccountName": "migrator"}))),
        binding("migrates", "migrator"),
        rbac("Role", "migrates"),
        object("v1", "ServiceAccount", "migrator"),
        binding("serves", "web"),
        rbac("Role", "serves"),
        settings(json!({})),
    ];
    assert_eq!(
        applied_early(&draft(&manifests, &[])),
        ["role/migrates", "serviceaccount/migrator", "rolebinding/migrates"]
    );
    assert_eq!(applied_early(&draft(&manifests, &manifests[1..3])), ["serviceaccount/migrator"]);
}

#[test]
fn a_missing_key_comes_alone_and_counts_as_missing_until_its_own_step_has_come() {
    let manifests = [migration(reading("new")), settings(json!({"old": "2", "new": "b", "other": "c"}))];
    let marked = annotated(settings(json!({"old": "1", "new": "a"})), json!({"rollcheck.dev/early": "new"}));
    for live in [settings(json!({"old": "1"})), marked] {
        let patch = json!({"metadata": {"annotations": {"rollcheck.dev/early": "new"}}, "data": {"new": "b"}});
        assert_eq!(draft(&manifests, &[live]).steps[0].early[0].body.unpack(), patch);
    }
    let settled = draft(&manifests, &[settings(json!({"new": "a"}))]);
    assert_eq!(applied_early(&settled), [""; 0]);
    assert!(settled.changes[0].remarks[0].starts_with("job/migrate reads the old values of configmap/settings."));
}

#[test]
fn a_workload_may_be_waiting_only_for_what_it_names_and_is_yet_to_be_created() {
    let script = json!({"args": ["psql -h $ORDER_DB_SERVICE_HOST; curl cache.shop.svc"]});
    let services = ["order-db", "cache", "settings", "web"].map(|name| object("v1", "Service", name));
    let mut manifests = vec![migration(with(reading("a"), json!({"initContainers": [script]}))), settings(json!({}))];
    manifests.extend(services.clone());
    assert_eq!(
        draft(&manifests, &services[1..2]).likely_stalls().collect::<Vec<_>>(),
        ["job/migrate may need service/order-db, which only a later step creates."]
    );
}

#[test]
fn a_delete_policy_spares_data_what_is_kept_and_what_the_app_needs() {
    let doomed = json!({HELM: "pre-upgrade", "helm.sh/hook-delete-policy": "before-hook-creation, hook-succeeded"});
    let hooked = |kind, name| annotated(object("v1", kind, name), doomed.clone());
    let manifests = [
        hooked("ConfigMap", "script"),
        hooked("ConfigMap", "settings"),
        hooked("PersistentVolumeClaim", "data"),
        annotated(hooked("Secret", "login"), json!({"helm.sh/resource-policy": "keep"})),
        annotated(hooked("Secret", "ordinary"), json!({HELM: null})),
        hooked("ServiceAccount", "web"),
        with(
            hooked("RoleBinding", "web"),
            json!({"subjects": [{"kind": "ServiceAccount", "name": "web"}], "roleRef": {"kind": "Role", "name": "web"}}),
        ),
        hooked("Role", "web"),
        deployment(json!({"serviceAccountName": "web"})),
    ];
    let live = [deployment(reading("a"))];
    let policies: Vec<_> = draft(&manifests, &live).changes.iter().map(|change| change.clean_up.delete).collect();
    assert_eq!(policies[0], DeletePolicy { on_success: true, on_failure: false });
    assert!(policies[1..].iter().all(DeletePolicy::is_never), "{policies:?}");
}

#[test]
fn a_hook_runs_anew_and_so_does_a_failed_job_under_replace_jobs() {
    let plain = |name| job(name, json!({}), app(json!({})));
    let ended = |job, how| with(deployed(&job), json!({"status": {"conditions": [{"type": how, "status": "True"}]}}));
    let manifests = [migration(app(json!({}))), plain("failed"), plain("done")];
    let live =
        [ended(manifests[0].clone(), "Complete"), ended(plain("failed"), "Failed"), ended(plain("done"), "Complete")];
    let replaced =
        |plan: Plan| plan.changes.iter().map(|change| change.operation == Operation::Replace).collect::<Vec<_>>();
    assert_eq!(replaced(draft(&manifests, &live)), [true, false, false]);
    assert_eq!(
        replaced(draft_with(&manifests, &live, &Past::Installed, |options| options.replace_jobs = true)),
        [true, true, false]
    );
}

#[test]
fn the_old_version_is_untouched_until_a_step_changes_it_or_what_it_reads() {
    let early = |config| annotated(config, json!({PHASE: "before"}));
    let is_spared = |pod: Value, step| {
        let manifests = [early(settings(json!({"a": "2"}))), migration(reading("a")), deployment(pod.clone())];
        forecast_plan(&manifests, &[deployed(&early(settings(json!({"a": "1"})))), deployed(&deployment(pod))])
            .spares_old_version(step)
    };
    assert!(is_spared(app(json!({})), 0));
    assert!(!is_spared(app(json!({})), 1));
    assert!(!is_spared(reading("a"), 0));
    let policy = early(object("networking.k8s.io/v1", "NetworkPolicy", "deny"));
    assert!(!forecast_plan(&[policy, deployment(json!({}))], &[deployment(json!({}))]).spares_old_version(0));
    assert!(!draft(&[migration(json!({})), deployment(json!({}))], &[]).spares_old_version(0));
}

#[test]
fn a_test_does_not_replace_a_job_that_is_no_hook() {
    let test = job("smoke", json!({PHASE: "verify"}), json!({}));
    let errors = |live| {
        draft_with(std::slice::from_ref(&test), &[live], &Past::Installed, |options| options.verify = true).errors.len()
    };
    assert_eq!([errors(test.clone()), errors(job("smoke", json!({}), json!({})))], [0, 1]);
}
