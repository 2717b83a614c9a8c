//! What going back does about pods, traffic and what is in the way.

use jiff::Timestamp;

use super::*;
use crate::{
    model::{app::BadConfig, labels},
    plan::{
        removal::Candidate,
        way_back::{started_with_bad_config, take_obstacles},
    },
};

#[test]
fn resource_versions_order_a_start_and_a_change_of_the_same_second() {
    let second = |second| Timestamp::from_second(second).unwrap();
    let id = ObjectId::of(&object("v1", "ConfigMap", "settings"));
    let configs = [BadConfig { id, keys: ["mode".into()].into(), since: second(100), version: Some(50) }];
    let is_bad = |(start, version): (i64, &str)| {
        let status =
            json!({"containerStatuses": [{"name": "app", "state": {"running": {"startedAt": second(start)}}}]});
        let spec = app(json!({"envFrom": [{"configMapRef": {"name": "settings"}}]}));
        let pod = json!({"metadata": {"resourceVersion": version}, "spec": spec, "status": status});
        started_with_bad_config(&with(object("v1", "Pod", "web"), pod), &configs, second(200)).is_some()
    };
    assert_eq!([(99, "60"), (100, "49"), (100, "51"), (110, "49")].map(is_bad), [false, false, true, true]);
}

#[test]
fn a_new_selector_or_backend_is_a_switch_and_a_headless_service_is_none() {
    let service = |name, app| with(object("v1", "Service", name), json!({"spec": {"selector": {"app": app}}}));
    let headless = |app| with(service("peers", app), json!({"spec": {"clusterIP": "None"}}));
    let ingress = |backend| {
        let spec = json!({"defaultBackend": {"service": {"name": backend}}});
        with(object("networking.k8s.io/v1", "Ingress", "front"), json!({"spec": spec}))
    };
    let restored = [service("web", "blue"), service("blue", "blue"), headless("blue"), ingress("blue")];
    let plan =
        draft(&restored, &[service("web", "green"), headless("green"), ingress("green")].map(|live| deployed(&live)));
    let mut switches = plan.switches();
    assert_eq!(Vec::from_iter(switches.iter().map(|switch| &*plan.changes[switch.position].id.name)), ["web", "front"]);

    let with_port =
        |port| with(ingress("web"), json!({"spec": {"defaultBackend": {"service": {"port": {"number": port}}}}}));
    let live = [service("web", "green"), with_port(81)].map(|live| deployed(&live));
    assert_eq!(draft(&[service("web", "blue"), with_port(80)], &live).switches().len(), 2);

    let mut is_served_after = |(app, ready): (&str, &str)| {
        let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
        switches[1]
            .note_pod(&with(object("v1", "Pod", "p"), json!({"metadata": {"labels": {"app": app}}, "status": status})));
        switches[1].is_served()
    };
    assert_eq!(
        [("green", "True"), ("blue", "False"), ("blue", "True")].map(&mut is_served_after),
        [false, false, true]
    );
}

#[test]
fn only_a_policy_for_the_new_pods_alone_is_no_obstacle() {
    let own = json!({"app": "web"});
    let serving = with(
        deployment(json!({})),
        json!({"spec": {"selector": {"matchLabels": own}}, "status": {"readyReplicas": 1}}),
    );
    let is_obstacle = |(guarded, earlier): (Value, Value)| {
        let policy = object("networking.k8s.io/v1", "NetworkPolicy", "policy");
        let objects = [serving.clone(), with(policy, json!({"spec": {"podSelector": {"matchLabels": guarded}}}))];
        let mut newcomers = Vec::from(objects.map(|live| Candidate::new(Arc::default(), &live, None)));
        !take_obstacles(&mut newcomers, &[labels::read(&earlier)]).is_empty()
    };
    let old = json!({"app": "old"});
    assert_eq!(
        [(own.clone(), old.clone()), (own.clone(), own), (json!({}), old)].map(is_obstacle),
        [false, true, true]
    );
}
