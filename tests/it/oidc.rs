//! `auth-provider: oidc`, with a provider that takes each refresh token once.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use serde_json::json;

use crate::support::{Outcome, Sandbox, objects::*, tls};

/// Logs in with an expired id-token. Returns the number of refreshes, and the id-token that each gives.
fn with_expired_token(sandbox: &Sandbox) -> (Arc<AtomicUsize>, String) {
    sandbox.write("role.yaml", include_str!("../../examples/role.yaml"));
    sandbox.kubectl("apply -f role.yaml");
    // A service account's token is a JWT too, and the cluster accepts it.
    let (refreshes, id_token) = (Arc::new(AtomicUsize::new(0)), sandbox.kubectl("create token rollcheck"));
    let (count, issued) = (refreshes.clone(), id_token.clone());
    sandbox.certificate("provider", "127.0.0.1", "");
    let issuer = tls::serve(sandbox, "provider", move |url, body| {
        let used = count.load(Ordering::SeqCst);
        if body.is_empty() {
            return (200, json!({"token_endpoint": format!("{url}/token")}).to_string());
        } else if !body.contains(&format!("refresh_token=refresh-{used}")) {
            return (400, json!({"error": "invalid_grant"}).to_string());
        }
        count.store(used + 1, Ordering::SeqCst);
        (
            200,
            json!({"access_token": "a", "id_token": issued, "refresh_token": format!("refresh-{}", used + 1)})
                .to_string(),
        )
    });
    let config = json!({
        "idp-issuer-url": issuer, "idp-certificate-authority": sandbox.path().join("provider.crt"), "client-id": "cli",
        "id-token": format!("e30.{}.e30", BASE64.encode(r#"{"exp":1}"#)), "refresh-token": "refresh-0",
    });
    sandbox.log_in_as(json!({"auth-provider": {"name": "oidc", "config": config}}));
    (refreshes, id_token)
}

#[test]
#[ignore = "needs a cluster"]
fn an_expired_token_is_refreshed_once_and_the_next_refresh_token_is_saved() {
    let sandbox = Sandbox::new();
    let (refreshes, id_token) = with_expired_token(&sandbox);
    for _ in ["refreshes", "need not"] {
        sandbox.deploy(&[config_map("settings")], "-v").exits(0).never_says(&id_token).never_says("refresh-");
    }
    assert_eq!(refreshes.load(Ordering::SeqCst), 1);
    assert!(sandbox.read("kubeconfig").contains("refresh-token: refresh-1"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_refresh_that_cannot_be_made_is_explained_and_uses_nothing_up() {
    let sandbox = Sandbox::new();
    let (refreshes, _) = with_expired_token(&sandbox);
    let without_kubectl = Outcome::of(sandbox.rollcheck("status deployment/web").env("PATH", sandbox.path()));
    without_kubectl.exits(4).says("has expired, and refreshing it needs kubectl");
    sandbox.write("kubeconfig", sandbox.read("kubeconfig").replace("refresh-0", "revoked"));
    sandbox.run("status deployment/web").exits(4).says("kubectl could not refresh it").never_says("revoked");
    assert_eq!(refreshes.load(Ordering::SeqCst), 0);
}
