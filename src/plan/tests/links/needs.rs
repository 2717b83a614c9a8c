use super::*;

fn cron_job(pod: Value) -> Value {
    with(
        object("batch/v1", "CronJob", "report"),
        json!({"spec": {"jobTemplate": {"spec": {"template": {"spec": pod}}}}}),
    )
}

fn needs_login() -> Value {
    app(json!({"envFrom": [{"secretRef": {"name": "login"}}]}))
}

#[test]
fn a_key_that_a_workload_needs_may_not_go_even_if_that_is_outside_the_run() {
    let (before, after) = (settings(json!({"mode": "a"})), settings(json!({"MODE": "a"})));
    let words = ["Refusal BrokenLink", "needs the key mode of configmap/settings", "the nearest is MODE"];
    finds_one(&[after.clone(), reader()], &running(&[before.clone(), reader()]), &words);
    finds_one(from_ref(&after), &running(&[before.clone(), reader()]), &words);
    let nightly = cron_job(reader()["spec"]["template"]["spec"].clone());
    finds_one(&[after], &running(&[before, nightly]), &["Refusal BrokenLink: cronjob/report"]);
}

#[test]
fn a_key_may_go_with_its_last_use_and_from_under_an_idle_workload() {
    let (before, after) = (settings(json!({"mode": "a", "b": "b"})), settings(json!({"b": "b"})));
    assert_eq!(found(&[after.clone(), web()], &running(&[before.clone(), reader()])), NOTHING);
    let idle = with(reader(), json!({"spec": {"replicas": 0}}));
    finds_one(&[after], &running(&[before, idle]), &["Doubt DanglingLink"]);
}

#[test]
fn what_a_template_names_and_is_missing_is_doubted_with_the_nearest_name() {
    let live = [
        named(settings(json!({})), "setings"),
        object("v1", "ServiceAccount", "shop-web"),
        object("v1", "PersistentVolumeClaim", "dta"),
    ];
    finds_one(&[reader()], &live, &["Doubt DanglingLink", "the nearest is configmap/setings"]);
    finds_one(&[reader(), settings(json!({"mod": "a"}))], &[], &["has no such key; the nearest is mod"]);
    for (pod, words) in [
        (json!({"serviceAccountName": "web"}), "the nearest is serviceaccount/shop-web"),
        (json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}), "/dta"),
        (json!({"imagePullSecrets": [{"name": "registry"}]}), "pulls with secret/registry, which does not exist"),
    ] {
        finds_one(&[with_pod(web(), json!({"spec": pod}))], &live, &["Doubt DanglingLink", words]);
    }
}

#[test]
fn what_is_optional_need_not_exist() {
    let optional = web_with(json!({"envFrom": [{"configMapRef": {"name": "settings", "optional": true}}]}));
    assert_eq!(found(&[optional], &[]), NOTHING);
}

#[test]
fn a_missing_secret_is_left_to_the_verdict_where_there_is_one() {
    assert_eq!(found(&[deployment(needs_login())], &[]), NOTHING);
    finds_one(&[cron_job(needs_login())], &[], &["cronjob/report needs secret/login, which does not exist"]);
}

#[test]
fn a_secret_that_the_run_has_made_is_expected() {
    let certificate = json!({"spec": {"secretName": "login"}});
    let certificate = with(object("cert-manager.io/v1", "Certificate", "shop"), certificate);
    for maker in [certificate, object("external-secrets.io/v1", "ExternalSecret", "login")] {
        assert_eq!(found(&[cron_job(needs_login()), maker], &[]), NOTHING);
    }
}

#[test]
fn a_key_that_an_operators_workload_needs_may_go_along_with_its_resource() {
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Shop", "name": "a", "controller": true});
    let owned = with(reader(), json!({"metadata": {"ownerReferences": [owner]}}));
    let (live, after) = (running(&[settings(json!({"mode": "a"})), owned]), settings(json!({"MODE": "a"})));
    finds_one(from_ref(&after), &live, &["Refusal BrokenLink"]);
    finds_one(&[after, object("example.com/v1", "Shop", "a")], &live, &["Doubt DanglingLink"]);
}

fn mounting_file(file: &str, volume: Value) -> Value {
    let workload = web_with(json!({"volumeMounts": [{"name": "v", "mountPath": "/v", "subPath": file}]}));
    with_pod(workload, json!({"spec": {"volumes": [with(volume, json!({"name": "v"}))]}}))
}

#[test]
fn a_projected_file_may_come_from_any_source() {
    let sources = json!([{"configMap": {"name": "settings"}}, {"configMap": {"name": "more"}}]);
    let workload = mounting_file("mode", json!({"projected": {"sources": sources}}));
    assert_eq!(
        found(&[workload, settings(json!({"a": "a"})), named(settings(json!({"mode": "a"})), "more")], &[]),
        NOTHING
    );
}

#[test]
fn an_item_that_is_not_mounted_is_needed_but_not_read() {
    let items = json!([{"key": "a", "path": "a"}, {"key": "b", "path": "b"}]);
    let workload = mounting_file("a", json!({"configMap": {"name": "settings", "items": items}}));
    let live = running(&[settings(json!({"a": "1", "b": "1"})), workload]);
    finds_one(&[settings(json!({"a": "1"}))], &live, &["Refusal BrokenLink", "the key b"]);
    assert_eq!(found(&[settings(json!({"a": "1", "b": "2"}))], &live), NOTHING);
}
