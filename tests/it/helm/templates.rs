//! `manifests.helm`, rendered for the cluster.

use serde_json::json;

use super::{mode, settings};
use crate::support::{Sandbox, charts::with_each_helm, objects::*};

const CONFIG: &str = "manifests: {helm: {releases: [{name: shop, chartPath: shop}]}}";
const KEPT: &str =
    "{{ dig `data` `kept` (randAlphaNum 16 | b64enc) (lookup `v1` `Secret` .Release.Namespace `login`) }}";
const FIRST: &str = "{{ if .Release.IsInstall }}{{ randAlphaNum 16 | b64enc }}\
                     {{ else }}{{ (lookup `v1` `Secret` .Release.Namespace `login`).data.first }}{{ end }}";

fn passwords() -> serde_json::Value {
    object("v1", "Secret", "login").with("/data", json!({"kept": KEPT, "first": FIRST}))
}

#[test]
#[ignore = "needs a cluster"]
fn a_chart_sees_the_cluster_and_keeps_its_passwords() {
    with_each_helm(|sandbox| {
        let seen = "{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has `apps/v1/Deployment` }} \
                    {{ .Capabilities.APIVersions.Has `policy/v1beta1` }}";
        sandbox.chart("shop", &[settings(seen), passwords()]);
        sandbox.config(CONFIG);
        sandbox.run("deploy --strict").exits(0);
        let version: serde_json::Value = serde_json::from_str(&sandbox.kubectl("get --raw /version")).unwrap();
        assert_eq!(mode(sandbox), format!("{} true false", version["minor"].as_str().unwrap()));
        sandbox.run("diff --exit-code").exits(0);
        sandbox.run("deploy --strict").exits(0).says("secret/login unchanged");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn definitions_are_created_once_and_neither_changed_nor_pruned() {
    with_each_helm(|sandbox| {
        sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
        let define = |sandbox: &Sandbox, mark| {
            let definition = annotated(definition("$NS.example.com", "Gizmo", anything()), "mark", mark);
            sandbox.manifests("shop/crds/gizmo.yaml", &[definition]);
        };
        sandbox.given(&[config_map("old")]);
        let seen = "{{ (lookup `v1` `ConfigMap` .Release.Namespace `old`).data.mode }}";
        sandbox.chart("shop", &[unchecked_gizmo("a"), settings(seen), passwords()]);
        let once = helm_hook(config_map("once"), "pre-install");
        sandbox.write("shop/templates/once.yaml", format!("{{{{ if .Release.IsInstall }}}}{once}{{{{ end }}}}"));
        sandbox.config(&CONFIG.replace("name: shop", "name: shop, namespace: $NS"));
        define(sandbox, "first");
        sandbox.run("deploy --app shop --strict").exits(0).says("gizmo/a created");
        assert_eq!(mode(sandbox), "a");

        define(sandbox, "second");
        let again = sandbox.run("deploy --app shop --prune --allow DataLoss");
        again
            .exits(0)
            .says("gizmo/a unchanged")
            .says("secret/login unchanged")
            .says("Skipped as a definition under crds/");
        assert!(sandbox.exists("configmap/once"));
        assert_eq!(sandbox.get("crd/gizmos.$NS.example.com")["metadata"]["annotations"]["mark"], "first");
    });
}
