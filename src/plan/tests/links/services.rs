use super::*;
use crate::plan::Duty;

fn selecting(selector: Value) -> Value {
    service(json!({"selector": selector}))
}

fn sending_to(target: Value) -> Value {
    service(json!({"ports": [{"name": "web", "port": 80, "targetPort": target}]}))
}

fn labelled(workload: Value, labels: Value) -> Value {
    with_pod(workload, json!({"metadata": {"labels": labels}}))
}

fn released(workload: Value) -> Value {
    with_pod(workload, json!({"metadata": {"annotations": {"release": "2"}}}))
}

#[test]
fn a_selector_that_the_workload_of_the_same_name_contradicts_is_refused() {
    let found = found(&[selecting(json!({"app": "wbe"})), web()], &[]);
    assert_eq!(found, ["Refusal BrokenLink: service/web selects app=wbe; deployment/web has app=web"]);
}

#[test]
fn a_service_that_would_lose_its_pods_is_refused_whichever_end_changes() {
    let words = ["Refusal BrokenLink", "so it would lose its pods"];
    finds_one(&[selecting(json!({"app": "wbe"}))], &serving(), &words);

    let front = named(selecting(json!({"tier": "front"})), "front");
    let live = running(&[front, labelled(web(), json!({"tier": "front"}))]);
    finds_one(&[web()], &live, &[words[0], "service/front", "deployment/web has app=web, and no label tier"]);
}

#[test]
fn a_new_service_without_pods_is_only_doubted() {
    let others = named(selecting(json!({"app": "billing"})), "billing");
    finds_one(&[others.clone(), web()], &[], &["Doubt DanglingLink", "selects app=billing; no pod has that"]);
    let theirs = labelled(named(web(), "payments"), json!({"app": "billing"}));
    assert_eq!(found(&[others, web()], &running(&[theirs])), NOTHING);
    finds_one(&[selecting(json!({"role": "leader"})), web()], &[], &["Doubt DanglingLink", "no label role"]);
}

#[test]
fn a_label_that_pods_get_at_run_time_comes_back() {
    let leader = selecting(json!({"role": "leader"}));
    let mut live = running(&[leader.clone(), web()]);
    live[2]["metadata"]["labels"]["role"] = "leader".into();
    assert_eq!(found(&[leader, released(web())], &live), NOTHING);
}

#[test]
fn the_hash_of_a_template_does_not_come_back() {
    let pinned = selecting(json!({"pod-template-hash": "h1"}));
    finds_one(&[pinned.clone(), released(web())], &running(&[pinned.clone(), web()]), &["Refusal BrokenLink"]);
}

#[test]
fn a_stateful_sets_pod_may_be_selected_by_a_name_or_index_that_it_can_have() {
    let set = named(with(web(), json!({"kind": "StatefulSet"})), "db");
    let labels = [("statefulset.kubernetes.io/pod-name", "db-0"), ("apps.kubernetes.io/pod-index", "0")];
    for (key, value) in labels {
        let service = selecting(json!({key: value}));
        assert_eq!(found(&[set.clone(), service.clone()], &[]), NOTHING);
        let pod = with(pod_of(&set), json!({"metadata": {"labels": {key: value}}}));
        let mistyped = selecting(json!({key: format!("{value}x")}));
        finds_one(&[mistyped], &[set.clone(), service, pod], &["Refusal BrokenLink", "would lose its pods"]);
    }
}

#[test]
fn a_service_outside_the_run_may_select_nothing_but_a_stateful_sets_pod_name() {
    let set = |workload| named(with(workload, json!({"kind": "StatefulSet"})), "db");
    let name = json!({"statefulset.kubernetes.io/pod-name": "db-0"});
    let mut service = annotated(service(json!({})), "rollcheck.dev/check-http", "/");
    service["spec"]["selector"] = name.clone();
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": true});
    let pod = with(pod_of(&set(web())), json!({"metadata": {"labels": name, "ownerReferences": [owner]}}));
    let live = [running(&[set(web()), service]), vec![pod]].concat();

    let renamed = web_with(json!({"ports": [{"name": "web", "containerPort": 8080}]}));
    finds_one(&[set(renamed)], &live, &["Refusal BrokenLink", "that port would stop working"]);
    let release = plan(&[set(released(web()))], &live);
    assert!(release.follow_ups.iter().any(|follow_up| follow_up.duty == Duty::Check));
}

#[test]
fn scaling_to_zero_breaks_nothing() {
    assert_eq!(found(&[service(json!({})), with(web(), json!({"spec": {"replicas": 0}}))], &serving()), NOTHING);
    let renamed = web_with(json!({"ports": [{"name": "web", "containerPort": 8080}]}));
    assert_eq!(
        found(&[sending_to(json!("web")), with(renamed, json!({"spec": {"replicas": 0}}))], &serving()),
        NOTHING
    );
}

#[test]
fn a_named_port_that_serves_may_not_go() {
    let renamed = web_with(json!({"ports": [{"name": "web", "containerPort": 8080}]}));
    let words = ["Refusal BrokenLink", "sends port 80 to the port named http; deployment/web has web (8080)"];
    finds_one(from_ref(&renamed), &serving(), &words);
    finds_one(&[service(json!({})), renamed.clone()], &[], &words);
    finds_one(&[sending_to(json!("web")), renamed], &serving(), &["Doubt ServiceGap"]);
}

#[test]
fn a_number_need_not_be_declared() {
    let words = ["Doubt DanglingLink", "to port 8081; deployment/web has http (8080)"];
    finds_one(&[sending_to(json!(8081)), web()], &serving(), &words);
    assert_eq!(found(&[sending_to(json!(8081)), web_with(json!({"ports": null}))], &[]), NOTHING);
    let probed = web_with(json!({"readinessProbe": {"tcpSocket": {"port": 8081}}}));
    assert_eq!(found(&[sending_to(json!(8081)), probed], &[]), NOTHING);
}

#[test]
fn moving_to_pods_that_are_not_ready_yet_leaves_a_gap() {
    let green = labelled(named(web(), "green"), json!({"app": "green"}));
    let switched = selecting(json!({"app": "green"}));
    finds_one(&[switched.clone(), green.clone()], &serving(), &["Doubt ServiceGap", "deployment/green"]);
    assert_eq!(found(&[switched, green.clone(), web()], &[serving(), running(&[green])].concat()), NOTHING);
}

#[test]
fn a_service_that_a_controller_steers_is_left_to_it() {
    let broken = selecting(json!({"app": "wbe"}));
    let rollout = json!({"spec": {"strategy": {"blueGreen": {"activeService": "web"}}}});
    let canary = json!({"spec": {"targetRef": {"kind": "Deployment", "name": "web"}}});
    let canary = with(object("flagger.app/v1beta1", "Canary", "shop"), canary);
    assert_eq!(
        found(&[broken.clone(), with(object("argoproj.io/v1alpha1", "Rollout", "a"), rollout)], &serving()),
        NOTHING
    );
    assert_eq!(found(&[broken], &[serving(), vec![canary]].concat()), NOTHING);
}

#[test]
fn an_operator_is_expected_to_start_the_pods_that_bear_its_resources_name() {
    let for_operator = selecting(json!({"app": "postgres", "cluster": "orders"}));
    assert_eq!(found(&[for_operator, object("example.com/v1", "Database", "orders")], &[]), NOTHING);
}

#[test]
fn either_end_can_allow_a_finding() {
    let allowing = |object| annotated(object, "rollcheck.dev/allow", "BrokenLink");
    finds_one(&[allowing(selecting(json!({"app": "wbe"}))), web()], &[], &["Allowed"]);
    finds_one(&[selecting(json!({"app": "wbe"})), allowing(web())], &[], &["Allowed"]);
}

#[test]
fn a_second_port_need_not_be_declared_if_the_pods_are_configured_with_it() {
    let both =
        service(json!({"ports": [{"name": "a", "port": 80, "targetPort": "http"}, {"name": "b", "port": 8001}]}));
    assert_eq!(found(&[both.clone(), web_with(json!({"args": ["--metrics=:8001"]}))], &[]), NOTHING);
    assert_eq!(found(&[both.clone(), reader(), settings(json!({"mode": "port: 8001"}))], &[]), NOTHING);
    finds_one(&[both, web_with(json!({"args": ["--metrics=:18001"]}))], &[], &["Doubt DanglingLink"]);
    finds_one(&[sending_to(json!(80)), web_with(json!({"args": ["--upstream=api:80"]}))], &[], &["Doubt DanglingLink"]);
}

#[test]
fn an_app_that_may_change_pods_is_expected_to_label_them() {
    let role = |verb| {
        let rules = json!({"rules": [{"resources": ["pods"], "verbs": ["get", verb]}]});
        with(object("rbac.authorization.k8s.io/v1", "Role", "web"), rules)
    };
    let leader = named(selecting(json!({"role": "leader"})), "leader");
    assert_eq!(found(&[leader.clone(), web(), role("patch")], &[]), NOTHING);
    finds_one(&[leader.clone(), web(), role("list")], &[], &["Doubt DanglingLink"]);
    for misspelt in [json!({"app": "wbe"}), json!({"app": null, "ap": "web"})] {
        let service = with(leader.clone(), json!({"spec": {"selector": misspelt}}));
        finds_one(&[service, web(), role("patch")], &[], &["Doubt DanglingLink"]);
    }
}

#[test]
fn of_a_long_selector_only_what_differs_is_shown() {
    let objects = [selecting(json!({"team": "a", "tier": "bd"})), labelled(web(), json!({"team": "a", "tier": "db"}))];
    finds_one(&objects, &[], &["selects tier=bd, among its 3 labels; deployment/web has tier=db"]);
}

#[test]
fn a_job_with_the_apps_labels_and_name_hides_nothing() {
    let front = |workload| labelled(workload, json!({"tier": "front"}));
    let template = front(web_with(json!({"ports": null})))["spec"]["template"].clone();
    let job = with_pod(object("batch/v1", "Job", "web"), template);
    let live = running(&[selecting(json!({"tier": "front"})), front(web())]);
    finds_one(&[job.clone(), web()], &live, &["Refusal BrokenLink"]);
    finds_one(&[job.clone(), sending_to(json!(8081)), web()], &[], &["Doubt DanglingLink"]);
    assert_eq!(found(&[job, named(sending_to(json!(22)), "workers")], &[]), NOTHING);
}

#[test]
fn a_custom_resource_with_the_apps_name_hides_nothing() {
    let objects = [selecting(json!({"tier": "fornt"})), labelled(web(), json!({"tier": "front"}))];
    finds_one(&[&objects[..], &[object("example.com/v1", "Policy", "web")]].concat(), &[], &["Refusal BrokenLink"]);
}

#[test]
fn a_number_that_serves_may_not_give_way_to_another() {
    let live = running(&[sending_to(json!(8080)), web()]);
    let moved = web_with(json!({"ports": [{"name": "http", "containerPort": 9090}]}));
    finds_one(from_ref(&moved), &live, &["Refusal BrokenLink", "to port 8080; deployment/web has http (9090)"]);
    assert_eq!(found(&[moved, sending_to(json!(9090))], &live), NOTHING);
    assert_eq!(found(&[web_with(json!({"ports": null}))], &live), NOTHING);
    let only_metrics = web_with(json!({"ports": [{"name": "metrics", "containerPort": 9090}]}));
    finds_one(&[only_metrics], &live, &["Doubt DanglingLink"]);
}

#[test]
fn a_name_that_no_pod_has_is_only_doubted_if_the_service_may_work_all_the_same() {
    let headless = with(sending_to(json!("peer")), json!({"spec": {"clusterIP": "None"}}));
    finds_one(&[headless, web()], &[], &["Doubt DanglingLink"]);
    let meshed = with_pod(web(), json!({"metadata": {"annotations": {"linkerd.io/inject": "enabled"}}}));
    finds_one(&[sending_to(json!("linkerd-admin")), meshed], &[], &["Doubt DanglingLink"]);
}

#[test]
fn a_service_that_serves_may_not_move_to_a_workload_without_replicas() {
    let green = with(labelled(named(web(), "green"), json!({"app": "green"})), json!({"spec": {"replicas": 0}}));
    finds_one(&[selecting(json!({"app": "green"})), green], &serving(), &["Refusal BrokenLink", "has no replicas"]);
}

#[test]
fn dropping_a_selector_is_doubted_unless_the_run_has_addresses() {
    finds_one(&[selecting(Value::Null)], &serving(), &["Doubt DanglingLink", "loses its selector"]);
    assert_eq!(found(&[selecting(Value::Null), object("v1", "Endpoints", "web")], &serving()), NOTHING);
}

#[test]
fn a_workload_that_shares_one_label_with_a_jobs_service_is_not_taken_for_its_own() {
    let labels = json!({"app": "web", "role": "worker"});
    let job = labelled(with_pod(object("batch/v1", "Job", "batch"), web()["spec"]["template"].clone()), labels.clone());
    let mut live = running(&[named(selecting(labels), "workers"), job.clone(), labelled(web(), json!({"old": "x"}))]);
    let mut pod = pod_of(&job);
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "batch", "controller": true}]);
    live.push(pod);
    assert_eq!(found(&[web()], &live), NOTHING);
}

#[test]
fn a_check_outside_the_run_is_sent_whenever_the_service_gets_new_pods() {
    let checked = annotated(service(json!({})), "rollcheck.dev/check-http", "/");
    let is_checked = |before: &[Value], after: Value| {
        let live = running(&[before, from_ref(&checked)].concat());
        plan(&[after], &live).follow_ups.iter().any(|follow_up| follow_up.duty == Duty::Check)
    };
    let sized = |replicas: i32| with(web(), json!({"spec": {"replicas": replicas}}));
    assert!(is_checked(&[web()], released(web())));
    assert!(is_checked(&[], web()));
    assert!(is_checked(&[sized(0)], sized(1)));
    assert!(!is_checked(&[sized(1)], sized(1)));
    assert!(!is_checked(&[sized(1)], released(sized(0))));
}
