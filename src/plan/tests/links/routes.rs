use super::*;

fn ingress(service: &str, port: Value) -> Value {
    let path = json!({"path": "/api", "backend": {"service": {"name": service, "port": port}}});
    let rules = json!([{"host": "shop.example.com", "http": {"paths": [path]}}]);
    with(object("networking.k8s.io/v1", "Ingress", "shop"), json!({"spec": {"rules": rules}}))
}

fn http_route(backend: Value) -> Value {
    let spec = json!({"spec": {"rules": [{"backendRefs": [backend]}]}});
    with(object("gateway.networking.k8s.io/v1", "HTTPRoute", "shop"), spec)
}

fn behind(route: Value) -> Vec<Value> {
    running(&[route, service(json!({})), web()])
}

#[test]
fn a_route_that_works_may_not_lose_its_backend() {
    let live = behind(ingress("web", json!({"number": 80})));
    let words = ["Refusal BrokenLink", "sends shop.example.com/api to service/wbe", "the nearest is service/web"];
    finds_one(&[ingress("wbe", json!({"number": 80}))], &live, &words);
}

#[test]
fn a_service_may_not_drop_the_port_of_a_route_outside_the_run() {
    let moved = service(json!({"ports": [{"name": "plain", "port": 81, "targetPort": "http"}]}));
    for route in [
        ingress("web", json!({"number": 80})),
        ingress("web", json!({"name": "web"})),
        http_route(json!({"name": "web", "port": 80})),
    ] {
        finds_one(from_ref(&moved), &behind(route), &["Refusal BrokenLink", "of service/web, which has plain (81)"]);
    }
    let together = [moved, ingress("web", json!({"number": 81}))];
    assert_eq!(found(&together, &behind(ingress("web", json!({"number": 80})))), NOTHING);
}

#[test]
fn a_new_route_that_leads_nowhere_is_doubted() {
    finds_one(&[ingress("api", json!({"number": 80}))], &serving(), &["Doubt DanglingLink", "service/api"]);
    finds_one(&[http_route(json!({"name": "web", "port": 80, "namespace": "other"}))], &serving(), &["Doubt"]);
}

#[test]
fn a_backend_that_is_no_service_or_gets_no_requests_is_not_checked() {
    for route in [
        ingress("ssl-redirect", json!({"name": "use-annotation"})),
        http_route(json!({"name": "old", "port": 80, "weight": 0})),
        http_route(json!({"name": "files", "group": "example.com", "kind": "Bucket"})),
    ] {
        assert_eq!(found(&[route], &[]), NOTHING);
    }
}

#[test]
fn a_missing_certificate_is_doubted_unless_cert_manager_is_asked_for_it() {
    let secured = with(ingress("web", json!({"number": 80})), json!({"spec": {"tls": [{"secretName": "shop-tls"}]}}));
    finds_one(from_ref(&secured), &serving(), &["Doubt DanglingLink", "secret/shop-tls"]);
    assert_eq!(found(&[annotated(secured, "cert-manager.io/cluster-issuer", "acme")], &serving()), NOTHING);
}

#[test]
fn a_rule_for_other_headers_is_a_new_route() {
    let old = http_route(json!({"name": "web", "port": 80}));
    let mut new = old.clone();
    let beta = json!({"matches": [{"headers": [{"name": "beta"}]}], "backendRefs": [{"name": "beta", "port": 80}]});
    new["spec"]["rules"].as_array_mut().unwrap().push(beta);
    finds_one(&[new], &behind(old), &["Doubt DanglingLink", "service/beta"]);
}
