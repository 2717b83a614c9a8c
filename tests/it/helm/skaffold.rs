//! Skaffold's `deploy.helm`.

use std::fs;

use serde_json::json;

use super::{failing_hook, mode, settings};
use crate::support::{Outcome, Running, Sandbox, charts::with_each_helm, objects::*, repository::Repository};

const IMAGE: &str = "/spec/template/spec/containers/0/image";

#[test]
#[ignore = "needs a cluster"]
fn a_release_gets_its_values_its_images_and_its_namespace() {
    with_each_helm(|sandbox| {
        sandbox.remove_afterwards("namespace/$NS-shop");
        let by_value = idle_deployment("api").with(IMAGE, "{{ .Values.image }}");
        sandbox.chart(
            "shop",
            &[settings("{{ .Values.a }} {{ .Values.b }}"), by_value, idle_deployment("web").with(IMAGE, "web")],
        );
        sandbox.write("prod.yaml", "a: file");
        sandbox.config(
            "build: {artifacts: [{image: api}, {image: web}]}
deploy:
  helm:
    releases:
    - {name: shop, chartPath: shop, namespace: $NS-shop, createNamespace: true, valuesFiles: [prod.yaml],
       overrides: {b: override}, setValueTemplates: {image: '{{.IMAGE_FULLY_QUALIFIED_api}}'}}",
        );
        sandbox.run("deploy -i api:v1").exits(2).says("the image web is built by the Skaffold config");
        let images = "-i api:v1,web:v1 --default-repo registry.test";
        sandbox.run(&format!("render {images}")).exits(0).says("registry.test/web:v1").says("mode: file override");
        sandbox.run(&format!("diff {images} --exit-code")).exits(1).says("configmap/settings");
        sandbox.run(&format!("deploy {images} --strict")).exits(0);

        let image = |name: &str| sandbox.get(&format!("deployment/{name} -n $NS-shop")).pointer(IMAGE).cloned();
        assert_eq!(
            [image("api"), image("web")],
            [Some(json!("registry.test/api:v1")), Some(json!("registry.test/web:v1"))]
        );
        assert!(sandbox.helm("get manifest shop -n $NS-shop").contains("registry.test/web:v1"));
        sandbox.run(&format!("diff {images} --exit-code --strict")).exits(0);
        sandbox.run(&format!("status -f skaffold.yaml {images}")).exits(0).says("deployment/web is ready");
        sandbox.run(&format!("delete -f skaffold.yaml {images}")).exits(2).says("helm uninstall");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn diff_shows_what_helm_would_remove_and_delete() {
    with_each_helm(|sandbox| {
        sandbox.config("deploy: {helm: {releases: [{name: shop, chartPath: shop}]}}");
        sandbox.chart("shop", &[settings("a").with("/data/dropped", "x"), config_map("old")]);
        sandbox.run("deploy").exits(0);
        sandbox.chart("shop", &[settings("b")]);
        let diff = sandbox.run("diff --strict");
        diff.exits(0).says("dropped: x").says("mode: b").never_says("meta.helm.sh");
        diff.says("1 object will be deleted, as Helm applies the release\n-   configmap/old");
        assert_eq!(sandbox.statuses("shop"), ["deployed"]);
    });
}

#[test]
#[ignore = "needs a cluster"]
fn an_image_in_a_hook_that_helm_3_cannot_replace_is_refused() {
    let sandbox = Sandbox::with_helm_3();
    sandbox.chart("shop", &[helm_hook(job(container("true")), "pre-install")]);
    sandbox.config("deploy: {helm: {releases: [{name: shop, chartPath: shop}]}}");
    sandbox.run("deploy -i busybox:1.37").exits(2).says("Helm 3 lets no image in a hook be replaced");
}

#[test]
#[ignore = "needs a cluster"]
fn a_remote_chart_is_fetched_and_upgraded_only_as_the_config_asks() {
    with_each_helm(|sandbox| {
        let repository = Repository::start();
        sandbox.chart("source", &[named("{{ .Release.Name }}", settings("{{ .Chart.Version }}{{ .Values.more }}"))]);
        sandbox.write("source/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 0.0.1\n");
        let publish = |version: &str| {
            sandbox.helm(&format!("package source --version {version}"));
            repository.publish(version, fs::read(sandbox.path().join(format!("shop-{version}.tgz"))).unwrap());
        };
        let run = |command: &str, keys: &str| -> Outcome {
            let keys = keys.replace("$AT", &repository.address);
            sandbox.config(&format!("deploy: {{helm: {{flags: {{install: [--plain-http], template: [--plain-http]}}, releases: [{{{keys}}}]}}}}"));
            sandbox.run(command)
        };
        let of_repository = "name: settings, remoteChart: shop, repo: 'http://$AT'";
        publish("1.0.0");
        run("deploy", of_repository).exits(0);
        run("deploy", &format!("{of_repository}, setValues: {{more: x}}")).exits(0);
        assert_eq!(mode(sandbox), "1.0.0x");

        publish("2.0.0");
        run("deploy", of_repository).exits(0).says("stays at version 1.0.0").says("is not upgraded");
        run("deploy", &format!("{of_repository}, setValues: {{more: z}}")).exits(0).says("stays at version 1.0.0");
        assert_eq!(mode(sandbox), "1.0.0z");
        run("deploy", &format!("{of_repository}, version: 2.0.0")).exits(0);
        assert_eq!(mode(sandbox), "2.0.0z");
        run("deploy --label team=a", of_repository).exits(0).never_says("is not upgraded");
        run("deploy --label team=a --adopt", of_repository)
            .exits(0)
            .says("is not upgraded")
            .says("--adopt does not reach");
        sandbox.kubectl("delete configmap settings");
        run("deploy", of_repository).exits(5).says("configmap/settings: was deleted");

        let of_registry = "name: pulled, remoteChart: 'oci://$AT/shop', version: 2.0.0";
        run("render", of_registry).exits(0).says(r#"mode: "2.0.0""#).never_says("Warning");
        run("deploy", of_registry).exits(0).says("configmap/pulled created");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn releases_and_manifests_are_one_run_that_goes_back_as_a_whole() {
    let sandbox = Sandbox::new();
    sandbox.config(
        "manifests: {rawYaml: [own.yaml]}
deploy: {helm: {releases: [{name: shop, chartPath: shop, dependsOn: [base]}, {name: base, chartPath: base}]}}",
    );
    let write = |mode: &str, more: &[serde_json::Value]| {
        sandbox.chart("base", &[named("base", settings(mode))]);
        sandbox.chart("shop", &[settings(mode)]);
        sandbox.manifests("own.yaml", &[&[named("own", settings(mode))], more].concat());
    };
    write("a", &[]);
    let report = sandbox.run("deploy --run-id a -o json").exits(0).report();
    let names = |list: &str| Vec::from_iter(report[list].as_array().unwrap().iter().map(|item| item["name"].clone()));
    assert_eq!((names("releases"), names("resources").len()), (vec![json!("base"), json!("shop")], 3));
    sandbox.run("status --run-id a").exits(0).says("Nothing was checked: configmap/");
    sandbox.manifests("shop/templates/test.yaml", &[helm_hook(named("test", job(container(CRASH))), "test")]);
    sandbox.run("deploy --verify").exits(1).says("job/test").says("no such table orders");
    sandbox.run("deploy").exits(0);
    sandbox.run("deploy --app shop").exits(2).says("cannot be part of an --app");

    write("b", &[idle_deployment("web").with("/spec/replicas", "many")]);
    sandbox.run("deploy").exits(2).says("own.yaml:4");
    write("b", &[failing_check()]);
    sandbox
        .run("deploy --rollback-on-failure")
        .exits(1)
        .says("no such table orders")
        .says("the earlier release is restored");
    assert_eq!(sandbox.kubectl("get configmap base settings own -o jsonpath={..mode}"), "a a a");
    assert_eq!(sandbox.statuses("base"), ["superseded", "failed", "superseded", "failed", "deployed"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_that_stops_between_releases_is_not_passed_by_status() {
    let sandbox = Sandbox::new();
    sandbox.config("deploy: {helm: {releases: [{name: base, chartPath: base}, {name: shop, chartPath: shop}, {name: last, chartPath: last}]}}");
    sandbox.chart("base", &[config_map("base")]);
    sandbox.chart("shop", &[config_map("Invalid_Name")]);
    sandbox.chart("last", &[failing_hook()]);
    sandbox.run("deploy --run-id a").exits(4).says("Not deployed: release last.");
    sandbox.run("status --run-id a").exits(4).says("has not applied all its objects");
}

#[test]
#[ignore = "needs a cluster"]
fn a_chart_may_use_its_own_definitions_and_so_may_the_manifests_after_it() {
    with_each_helm(|sandbox| {
        sandbox.remove_afterwards("crd/gizmos.$NS.example.com");
        sandbox.chart("shop", &[unchecked_gizmo("of-chart")]);
        sandbox.manifests("shop/crds/gizmo.yaml", &[definition("$NS.example.com", "Gizmo", anything())]);
        sandbox.manifests("own.yaml", &[unchecked_gizmo("own")]);
        sandbox.config("manifests: {rawYaml: [own.yaml]}\ndeploy: {helm: {releases: [{name: shop, chartPath: shop}]}}");
        sandbox.run("diff").exits(0).says("gizmo/of-chart").says("customresourcedefinition/gizmos.");
        sandbox.run("deploy").exits(0).says("gizmo/of-chart created").says("gizmo/own created");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_refusal_that_arises_while_helm_works_holds_the_other_manifests_back() {
    let sandbox = Sandbox::new();
    sandbox.config("manifests: {rawYaml: [own.yaml]}\ndeploy: {helm: {releases: [{name: shop, chartPath: shop}]}}");
    sandbox.chart("shop", &[helm_hook(job(container(GATE)), "pre-install")]);
    sandbox.manifests("own.yaml", &[settings("ours")]);
    let deploy = Running::start(&mut sandbox.rollcheck("deploy --force-conflicts=false"));
    let deploy = deploy.until_it_says("job/migrate created");
    sandbox.kubectl("create configmap settings --from-literal mode=theirs --field-manager operator");
    sandbox.open_gate("job/migrate");
    deploy.finish().exits(4).says("[FieldTakeover]");
    assert_eq!(mode(&sandbox), "theirs");
}

#[test]
#[ignore = "needs a cluster"]
fn a_remote_chart_follows_the_image_of_a_hook_and_an_override_that_is_dropped() {
    let (sandbox, repository) = (Sandbox::new(), Repository::start());
    let migration = named("migrate-{{ .Release.Revision }}", job(container("true")));
    sandbox.chart("shop", &[settings("a"), helm_hook(migration, "pre-upgrade")]);
    sandbox.helm("package shop");
    repository.publish("1.0.0", fs::read(sandbox.path().join("shop-1.0.0.tgz")).unwrap());
    let release = format!("{{name: shop, remoteChart: shop, repo: 'http://{}'}}", repository.address);
    sandbox.config(&format!("deploy: {{helm: {{releases: [{release}]}}}}"));
    sandbox.run("deploy").exits(0);
    sandbox.run("deploy -i busybox:1.37").exits(0).says("job/migrate-2 created");
    sandbox.run("deploy -i busybox:1.37").exits(0).says("is not upgraded");
    sandbox.run("deploy").exits(0).says("job/migrate-3 created");
}
