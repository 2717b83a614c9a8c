//! Kustomize, Helm, image overrides and labels.

use std::{env, fs, os::unix::fs::symlink};

use crate::{
    support::rendered::{config_map, pod},
    support::{Folder, Outcome, Sandbox, objects::idle_deployment},
};

const IMAGE: &str = "/spec/containers/0/image";
const DIGEST: &str = "sha256:0123456789abcdef";

fn kustomization(name: &str) -> Folder {
    let folder = Folder::new();
    folder.write(&format!("{name}/kustomization.yaml"), "namePrefix: prod-\nresources: [app.yaml]\n");
    folder.write(&format!("{name}/app.yaml"), config_map("app"));
    folder
}

/// Runs rollcheck with only these programs on its PATH.
fn run_with(folder: &Folder, programs: &[&str], args: &str) -> Outcome {
    let bin = folder.path().join("bin");
    fs::create_dir_all(&bin).unwrap();
    for program in programs {
        let found =
            env::split_paths(&env::var_os("PATH").unwrap()).map(|dir| dir.join(program)).find(|path| path.exists());
        symlink(found.unwrap_or_else(|| panic!("{program} is not on PATH")), bin.join(program)).unwrap();
    }
    Outcome::of(folder.rollcheck(args).env("PATH", bin))
}

#[test]
#[ignore = "needs kustomize"]
fn a_kustomization_is_built_whatever_its_folder_is_called() {
    let folder = kustomization("$(touch${IFS}x);y");
    assert_eq!(run_with(&folder, &["kustomize"], "render -k $(touch${IFS}x);y").rendered_names(), ["prod-app"]);
    assert_eq!(folder.run("render -f $(touch${IFS}x);y").rendered_names(), ["prod-app"]);
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_stands_in_for_kustomize() {
    assert_eq!(run_with(&kustomization("prod"), &["kubectl"], "render -k prod").rendered_names(), ["prod-app"]);
}

#[test]
#[ignore = "needs kustomize"]
fn what_kustomize_warns_of_is_passed_on() {
    let folder = kustomization("prod");
    folder.write("prod/kustomization.yaml", "commonLabels: {a: b}\nresources: [app.yaml]\n");
    folder.run("render -k prod").exits(0).says("prod: `kustomize build` says: ").says("[RendererWarning]");
}

#[test]
fn a_missing_program_is_named() {
    run_with(&kustomization("prod"), &[], "render -k prod").exits(2).says("needs kustomize or kubectl");
    run_with(&chart(""), &[], "render").exits(2).says("needs helm");
    kustomization("prod").run("render -k .").exits(2).says("has no kustomization.yaml");
}

#[test]
#[ignore = "needs kustomize"]
fn kustomize_errors_are_passed_on_without_secrets() {
    let folder = kustomization("prod");
    folder.write("prod/kustomization.yaml", "resources: [absent.yaml]");
    folder.run("render -k prod").exits(2).says("prod: `kustomize build` failed").says("absent.yaml");
    folder.write("prod/app.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: *s3cret}\n");
    for text in
        ["resources: [app.yaml]", "secretGenerator: [{name: a, literals: [s3cret]}]", "patches: [{patch: 'a: s3cret'}]"]
    {
        folder.write("prod/kustomization.yaml", text);
        folder.run("render -k prod").exits(2).says("failed").never_says("s3cret");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn configs_of_both_layouts_build_kustomizations() {
    let folder = kustomization("overlays/prod");
    folder.write("kustomization.yaml", "namePrefix: top-\nresources: [overlays/prod]\n");
    folder.write("outside/kustomization.yaml", "resources: [../overlays/prod/app.yaml]\n");
    for (config, name) in [
        ("v2beta29\ndeploy: {kustomize: {}}", "top-prod-app"),
        ("v4beta11\nmanifests: {kustomize: {paths: ['overlays/*']}}", "prod-app"),
        ("v3\nmanifests: {kustomize: {paths: [outside], buildArgs: [--load-restrictor LoadRestrictionsNone]}}", "app"),
    ] {
        folder.write("skaffold.yaml", format!("kind: Config\napiVersion: skaffold/{config}"));
        assert_eq!(folder.run("render").rendered_names(), [name]);
    }
}

#[test]
fn build_args_are_split_at_spaces_and_not_as_a_shell_would() {
    let folder = kustomization("prod");
    folder.script("kustomize", r#"printf '%s|' "$@" >&2; exit 1"#);
    let kustomize = r#"{paths: [prod], buildArgs: ["--a it's", '#b c\d']}"#;
    folder.write("skaffold.yaml", format!("apiVersion: skaffold/v3\nmanifests: {{kustomize: {kustomize}}}"));
    Outcome::of(folder.rollcheck("render").env("PATH", folder.path())).says(r"build|--a|it's|#b|c\d|./prod|");
}

/// A chart, and a config that has one release of it with these further keys.
fn chart(keys: &str) -> Folder {
    let folder = Folder::new();
    folder.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    folder.write("chart/values.yaml", "image: nginx\ndata: {}\n");
    let template = pod("{{ .Release.Name }}-{{ .Release.Namespace }}", "{{ .Values.image }}");
    folder.write("chart/templates/pod.yaml", template + "    args: {{ .Values.data | toJson | list | toJson }}\n");
    let releases = format!("releases: [{{name: web, chartPath: chart, {keys}}}]");
    folder.write(
        "skaffold.yaml",
        format!("apiVersion: skaffold/v4beta11\nkind: Config\nmanifests:\n  helm:\n    {releases}\n"),
    );
    folder
}

#[test]
#[ignore = "needs helm"]
fn a_chart_gets_its_values_in_skaffolds_order() {
    let folder = chart(
        "valuesFiles: ['a,b.yaml'], overrides: {data: {b: override, c: override}}, setFiles: {data.e: note.txt}, \
         setValues: {data: {c: set, list: [1, {x: on}]}}, setValueTemplates: {data.d: '{{.STAGE}}'}",
    );
    folder.write("a,b.yaml", "data: {a: file, b: file, c: file}");
    folder.write("note.txt", "text");
    let outcome = Outcome::of(folder.rollcheck("render").env("STAGE", "qa"));
    let values = r#"{"a":"file","b":"override","c":"set","d":"qa","e":"text","list":[1,{"x":"on"}]}"#;
    assert_eq!(outcome.rendered_at("/spec/containers/0/args/0"), [values]);
}

#[test]
#[ignore = "needs helm"]
fn a_chart_gets_images_by_template_or_by_name() {
    let folder =
        chart("setValueTemplates: {image: '{{.IMAGE_REPO_my_app}}:{{.IMAGE_TAG_my_app}}@{{.IMAGE_DIGEST_my_app}}'}");
    for reference in ["registry.test/app:v2".to_owned(), format!("registry.test/app:v2@{DIGEST}")] {
        let outcome = folder.run(&format!("render -i my-app={reference}"));
        assert_eq!(outcome.never_says("matches nothing").rendered_at(IMAGE), [reference]);
    }
    folder.run("render").exits(2).says("IMAGE_REPO_my_app is not set");
    assert_eq!(chart("").run("render -i nginx:2").rendered_at(IMAGE), ["nginx:2"]);
}

#[test]
#[ignore = "needs helm"]
fn a_release_goes_to_its_namespace_unless_the_flag_names_one() {
    let folder = chart("namespace: shop");
    folder.run("render").exits(0).says("name: web-shop").says("namespace: shop");
    folder.run("render -n other").exits(0).says("name: web-other").never_says("namespace: shop");
}

#[test]
#[ignore = "needs helm"]
fn a_release_with_no_namespace_gets_the_contexts() {
    let folder = chart("");
    let contexts =
        "[{name: a, context: {cluster: c, namespace: one}}, {name: b, context: {cluster: c, namespace: two}}]";
    let clusters = "[{name: c, cluster: {server: 'https://cluster.invalid'}}]";
    folder.write(
        "other",
        format!("kind: Config\napiVersion: v1\ncurrent-context: a\ncontexts: {contexts}\nclusters: {clusters}"),
    );
    assert_eq!(folder.run("render --kubeconfig other").rendered_names(), ["web-one"]);
    assert_eq!(folder.run("render --kubeconfig other --context b").rendered_names(), ["web-two"]);
}

#[test]
#[ignore = "needs helm"]
fn a_charts_local_dependencies_are_built() {
    let folder = chart("");
    let dependency = "dependencies: [{name: db, version: 1.0.0, repository: 'file://../db'}]";
    folder.write("chart/Chart.yaml", format!("apiVersion: v2\nname: shop\nversion: 1.0.0\n{dependency}\n"));
    folder.write("db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n");
    folder.write("db/templates/db.yaml", config_map("db"));
    assert_eq!(folder.run("render").rendered_names(), ["db", "web-default"]);
}

#[test]
#[ignore = "needs helm"]
fn a_call_of_lookup_is_warned_of_in_a_chart_and_in_a_packed_dependency() {
    let keeps_password = config_map("db") + r#"data: {old: "{{ lookup "v1" "Secret" "" "db" | len }}"}"#;
    let folder = chart("");
    folder.run("render").exits(0).never_says("lookup");
    folder.write("db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n");
    folder.write("db/templates/login.yaml", &keeps_password);
    Outcome::of(folder.command("helm").args(["package", "db", "-d", "chart/charts"])).exits(0);
    folder.run("render").exits(0).says("calls lookup (db/templates/login.yaml in chart/charts/db-1.0.0.tgz)");

    let folder = chart("");
    folder.write("chart/templates/login.yaml", &keeps_password);
    folder
        .run("render")
        .exits(0)
        .says("calls lookup (chart/templates/login.yaml)")
        .says("new each time")
        .says("[HelmLookup]");

    let folder = chart("valuesFiles: [prod.yaml]");
    folder.write("prod.yaml", r#"password: '{{ lookup "v1" "Secret" "" "db" }}'"#);
    folder.run("render").exits(0).says("calls lookup (").says("prod.yaml)");
}

#[test]
fn a_chart_is_pointed_to_helm_and_not_to_templating() {
    let outcome = chart("").run("render -f chart");
    outcome.exits(2).says("rollcheck helm upgrade --install NAME chart").never_says("helm template");
}

#[test]
#[ignore = "needs helm"]
fn an_old_configs_artifact_overrides_become_values() {
    for (strategy, template) in [
        ("fqn: {}", "{{ .Values.app }}"),
        ("helm: {}", "{{ .Values.app.repository }}:{{ .Values.app.tag }}"),
        (
            "helm: {explicitRegistry: true}",
            "{{ .Values.app.registry }}/{{ .Values.app.repository }}:{{ .Values.app.tag }}",
        ),
    ] {
        let folder = chart("");
        folder.write("chart/templates/pod.yaml", pod("a", template));
        let release = format!(
            "{{name: web, chartPath: chart, artifactOverrides: {{app: my-app}}, imageStrategy: {{{strategy}}}}}"
        );
        folder.write(
            "skaffold.yaml",
            format!("apiVersion: skaffold/v2beta29\nkind: Config\ndeploy: {{helm: {{releases: [{release}]}}}}"),
        );
        assert_eq!(folder.run("render -i my-app=registry.test/app:v2").rendered_at(IMAGE), ["registry.test/app:v2"]);
    }
}

#[test]
#[ignore = "needs helm"]
fn errors_in_a_chart_name_the_template() {
    let folder = chart("");
    folder.write("chart/templates/map.yaml", config_map("a") + "data: {port: {{ 80 }} }\n");
    folder.run("render").exits(2).says("shop/templates/map.yaml: configmap/a: data.port must be a string");
    folder.write("chart/templates/map.yaml", r#"{{ required "a host is needed" .Values.host }}"#);
    folder.run("render").exits(2).says("`helm template` failed").says("a host is needed");
    chart("setValues: {password: 'a,s3cret'}").run("render").exits(2).says("--set").never_says("s3cret");
}

#[test]
fn images_are_replaced_by_exact_name_unless_pinned() {
    let folder = Folder::new();
    let pinned = format!("app@{DIGEST}");
    let images = ["app", "app:old", "team/app", &pinned, "localhost:5000/db"];
    let pods: Vec<_> = images.iter().enumerate().map(|(index, image)| pod(&format!("p{index}"), image)).collect();
    folder.write("pods.yaml", pods.join("---\n"));
    let outcome = folder.run("render -f pods.yaml -i app=registry.test/app:v2,localhost:5000/db:17");
    let expected = ["registry.test/app:v2", "registry.test/app:v2", "team/app", &pinned, "localhost:5000/db:17"];
    assert_eq!(outcome.never_says("matches nothing").rendered_at(IMAGE), expected);
}

#[test]
fn images_are_replaced_in_custom_resources_but_not_in_data_or_labels() {
    let resource =
        "apiVersion: a.test/v1\nkind: Worker\nmetadata: {name: a, labels: {image: app}}\nspec: {image: app}\n";
    let text = format!("{resource}---\n{}data: {{image: app}}\n", config_map("b"));
    let outcome = Folder::new().pipe(text, "render -f - -i app:v2");
    assert_eq!(outcome.rendered_at("/spec/image"), ["app:v2", ""]);
    assert_eq!(outcome.stdout.matches("app:v2").count(), 1);
}

#[test]
fn build_artifacts_win_over_images() {
    let folder = Folder::new();
    folder.write("pod.yaml", pod("a", "app"));
    folder.write("built.json", r#"{"builds": [{"imageName": "app", "tag": "registry.test/app:built"}]}"#);
    assert_eq!(
        folder.run("render -f pod.yaml -a built.json -i app:flag").rendered_at(IMAGE),
        ["registry.test/app:built"]
    );
    for json in [r#"{"builds": [{"imageName": "app"}]}"#, "{}"] {
        folder.write("built.json", json);
        folder.run("render -f pod.yaml -a built.json").exits(2).says("built.json: --build-artifacts needs");
    }
    folder.write("built.json", r#"{"builds": null}"#);
    folder.run("render -f pod.yaml -a built.json").exits(0);
}

#[test]
fn an_override_that_cannot_work_is_reported() {
    let folder = Folder::new();
    folder.write("pod.yaml", pod("a", "app:old"));
    folder.run("render -f pod.yaml -i ap:v2").exits(0).says("the image ap matches nothing").says("[UnusedImage]");
    folder.write("built.json", r#"{"builds": [{"imageName": "ap", "tag": "ap:v2"}]}"#);
    folder.run("render -f pod.yaml -a built.json").exits(0).says("built.json: the image ap matches nothing");
    for image in ["app", "app:", "app=", "=app:v2"] {
        folder.run(&format!("render -f pod.yaml -i {image}")).exits(2).says("--images");
    }
}

#[test]
fn the_default_repository_comes_from_the_flag_or_skaffolds_variable() {
    let folder = Folder::new();
    folder.write("pod.yaml", pod("a", "shop/app"));
    let image = |flags: &str| {
        let mut command = folder.rollcheck(&format!("render -f pod.yaml -i shop/app:v2 {flags}"));
        Outcome::of(command.env("SKAFFOLD_DEFAULT_REPO", "registry.test/team")).rendered_at(IMAGE)
    };
    assert_eq!(image(""), ["registry.test/team/shop_app:v2"]);
    assert_eq!(image("-d localhost:5000/"), ["localhost:5000/shop_app:v2"]);
    assert_eq!(image("--default-repo="), ["shop/app:v2"]);
    folder.run("render -f pod.yaml -d https://registry.test").exits(2).says("must be a repository");
}

#[test]
#[ignore = "needs a cluster"]
fn overriding_a_tag_with_itself_says_that_no_pod_restarts() {
    let (sandbox, objects) = (Sandbox::new(), [idle_deployment("web")]);
    sandbox.deploy(&objects, "-i busybox:1.37").exits(0).never_says("no pod will restart");
    sandbox.deploy(&objects, "-i busybox:1.37 --strict").exits(0).says("no pod will restart");
    sandbox.run("render -f all.yaml -i busybox:1.36").exits(0).says("no pod will restart");
}

#[test]
fn labels_go_on_the_top_level_only() {
    let text = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a, labels: }\nspec: {template: {metadata: {labels: {}}}}";
    let outcome = Folder::new().pipe(text, "render -f - --label team=shop");
    assert_eq!(outcome.rendered_at("/metadata/labels/team"), ["shop"]);
    assert_eq!(outcome.stdout.matches("team").count(), 1);
}
