//! An empty or placeholder value never replaces what a controller has filled in.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::{Value, json};

use crate::support::{Sandbox, objects::*, wait_until};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

#[test]
#[ignore = "needs a cluster"]
fn an_aggregated_role_keeps_its_rules_for_as_long_as_it_is_aggregated() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("clusterrole/$NS clusterrole/$NS-part");
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    let part =
        object(RBAC, "ClusterRole", "$NS-part").with("/metadata/labels/into", "$NS").with("/rules", rules.clone());
    let empty = object(RBAC, "ClusterRole", "$NS").with("/rules", json!([]));
    let aggregated =
        empty.clone().with("/aggregationRule/clusterRoleSelectors", json!([{"matchLabels": {"into": "$NS"}}]));
    let objects = [part, aggregated];
    sandbox.deploy(&objects, "").exits(0);
    wait_until("the rules are aggregated", || sandbox.get("clusterrole/$NS")["rules"] == rules);

    // `unchanged` is judged from the server's answer to the apply, so the rules were not gone for an instant.
    sandbox
        .deploy(&objects, "--force-conflicts=false")
        .exits(0)
        .never_says("configured")
        .says("has filled in rules of clusterrole/");
    sandbox.deploy(&[empty], "").exits(0);
    assert_eq!(sandbox.get("clusterrole/$NS")["rules"], Value::Null);
}

#[test]
#[ignore = "needs a cluster"]
fn an_injected_ca_bundle_stays_until_the_manifest_has_a_certificate_of_its_own() {
    let sandbox = Sandbox::new();
    let name = "validatingwebhookconfiguration/$NS";
    sandbox.remove_afterwards(name);
    let configuration = |bundle: &str| {
        let config = json!({"service": {"namespace": "$NS", "name": "guard"}, "caBundle": bundle});
        let webhook = json!({"name": "guard.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": config});
        object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "$NS")
            .with("/webhooks", json!([webhook]))
    };
    let certificate = |whose| BASE64.encode(format!("-----BEGIN CERTIFICATE-----\n{whose}"));
    let bundle = || sandbox.get(name)["webhooks"][0]["clientConfig"]["caBundle"].take();
    sandbox.given(&[configuration("Cg==")]);
    let injection =
        json!([{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": certificate("injected")}]);
    sandbox.kubectl(&format!("patch {name} --type=json -p {injection}"));

    let asks_for_injection =
        configuration(&certificate("stale")).with("/metadata/annotations/cert-manager.io~1inject-ca-from", "a/b");
    for manifest in
        [configuration("Cg=="), configuration(""), configuration(&BASE64.encode("todo")), asks_for_injection]
    {
        sandbox
            .deploy(&[manifest], "")
            .exits(0)
            .says(r#"webhooks[name="guard.example.com"].clientConfig.caBundle"#)
            .never_says("Warning");
        assert_eq!(bundle(), certificate("injected"));
    }
    sandbox.deploy(&[configuration(&certificate("own"))], "").exits(0);
    assert_eq!(bundle(), certificate("own"));
}

#[test]
#[ignore = "needs a cluster"]
fn an_empty_value_gives_way_only_to_a_controller() {
    let sandbox = Sandbox::new();
    let with_own = |own: &str| [secret(json!({"issued": "", "edited": "", "own": own, "tls.key": ""}))];
    sandbox.given(&with_own("a"));
    sandbox.kubectl(r#"patch secret/login --field-manager=issuer -p {"data":{"issued":"Yg=="}}"#);
    sandbox.kubectl(r#"patch secret/login -p {"data":{"edited":"Yw==","tls.key":"ZA=="}}"#);
    sandbox.deploy(&with_own(""), "").exits(0).says("secret/login: \"issuer\" has filled in data.issued");
    assert_eq!(
        sandbox.get("secret/login")["data"],
        json!({"issued": "Yg==", "edited": "", "own": "", "tls.key": "ZA=="})
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_claim_keeps_the_volume_that_it_was_bound_to() {
    let sandbox = Sandbox::new();
    sandbox.remove_afterwards("persistentvolume/$NS");
    let (size, common) =
        (json!({"storage": "1Mi"}), json!({"storageClassName": "$NS", "accessModes": ["ReadWriteOnce"]}));
    let volume = common.clone().with("/capacity", size.clone()).with("/hostPath/path", "/tmp");
    let claim = common.with("/resources/requests", size).with("/volumeName", "");
    let claim = [object("v1", "PersistentVolumeClaim", "data").with("/spec", claim)];
    sandbox.given(&[object("v1", "PersistentVolume", "$NS").with("/spec", volume), claim[0].clone()]);
    sandbox.kubectl("wait --for=jsonpath={.status.phase}=Bound pvc/data --timeout=60s");
    for _ in ["over kubectl", "over itself"] {
        sandbox.deploy(&claim, "").exits(0).says("persistentvolumeclaim/data unchanged");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn what_was_filled_into_a_secret_is_hidden_too() {
    let sandbox = Sandbox::new();
    sandbox.given(&[secret(json!({"KEY": ""}))]);
    sandbox.kubectl(r#"patch secret/login --field-manager=issuer -p {"stringData":{"KEY":"hunter7"}}"#);
    let leaks = container("echo key $KEY; exit 1").with("/envFrom", json!([{"secretRef": {"name": "login"}}]));
    sandbox.deploy(&[secret(json!({"KEY": ""})), job(leaks)], "").exits(1).says("key [redacted]");
}
