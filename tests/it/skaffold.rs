//! Skaffold configs: sources, profiles, modules, and what is refused.

use crate::{
    support::rendered::{config_map, pod},
    support::{Folder, Outcome},
};

const NEW: &str = "apiVersion: skaffold/v4beta11\nkind: Config\n";
const OLD: &str = "apiVersion: skaffold/v2beta29\nkind: Config\n";

/// A config whose body starts on line 3, and one ConfigMap per file, named after that file.
fn project(head: &str, body: &str) -> Folder {
    let folder = Folder::new();
    folder.write("skaffold.yaml", format!("{head}{body}\n"));
    for path in ["k8s/default", "a", "b", "c", "more/d", "more/nested/e"] {
        folder.write(&format!("{path}.yaml"), config_map(path.rsplit('/').next().unwrap()));
    }
    folder.write("more/notes.txt", "not a manifest");
    folder
}

#[test]
fn a_config_with_no_manifests_reads_the_default_path() {
    let ignored =
        "build: {local: {push: true}}\ntest: [{image: a}]\nportForward: [{port: 80}]\ndeploy: {kubectl: {hooks: {}}}";
    for head in [NEW, OLD, "apiVersion: skaffold/v3\nkind: Config\n"] {
        assert_eq!(project(head, ignored).run("render").rendered_names(), ["default"]);
    }
    let empty = Folder::new();
    empty.write("skaffold.yaml", NEW);
    empty.run("render").exits(2).says("no objects").says("k8s/*.yaml");
}

#[test]
fn paths_may_be_files_folders_or_patterns() {
    for (paths, names) in [
        ("[b.yaml, ./a.yaml]", &["b", "a"][..]),
        ("[more]", &["d", "e"]),
        ("['more/*']", &["d", "e"]),
        ("['[a-b].y?ml']", &["a", "b"]),
        ("['**/*.yaml']", &["default", "d"]),
    ] {
        assert_eq!(project(NEW, &format!("manifests: {{rawYaml: {paths}}}")).run("render").rendered_names(), names);
        assert_eq!(
            project(OLD, &format!("deploy: {{kubectl: {{manifests: {paths}}}}}")).run("render").rendered_names(),
            names
        );
    }
    project(NEW, "manifests: {rawYaml: [a.yaml, 'x/*']}")
        .run("render")
        .exits(0)
        .says("x/* matches no manifests")
        .says("[EmptyPattern]");
    project(NEW, "manifests:\n  rawYaml:\n  - a.yaml\n  - x.yaml")
        .run("render")
        .exits(2)
        .says("skaffold.yaml:6: x.yaml does not");
}

#[test]
fn the_root_configs_paths_start_at_the_working_directory() {
    let folder = project(NEW, "");
    folder.write("more/ci.yaml", format!("{NEW}manifests: {{rawYaml: [a.yaml]}}"));
    assert_eq!(folder.run("render -f more/ci.yaml").rendered_names(), ["a"]);
}

#[test]
fn templates_read_the_environment_and_then_the_env_file() {
    let folder = project(NEW, "manifests: {rawYaml: ['{{.PART}}.yaml']}");
    folder.run("render").exits(2).says("skaffold.yaml:3: the environment variable PART is not set");
    folder.write("skaffold.env", "# PART=c\nexport PART=\"a\" # note\n");
    assert_eq!(folder.run("render").rendered_names(), ["a"]);
    assert_eq!(Outcome::of(folder.rollcheck("render").env("PART", "b")).rendered_names(), ["b"]);
}

const PROFILES: &str = "manifests: {rawYaml: [a.yaml]}
profiles:
- name: swap
  manifests: {rawYaml: [b.yaml]}
- name: extra
  patches: [{op: add, path: /manifests/rawYaml/-, value: c.yaml}]
- name: first
  patches: [{path: /manifests/rawYaml/0, value: more/d.yaml}]
- name: broken
  patches: [{path: /manifests/kustomize/paths, value: [x]}]
- name: kpt
  deploy: {kpt: {}}";

#[test]
fn profiles_apply_in_the_order_given() {
    let folder = project(NEW, PROFILES);
    assert_eq!(folder.run("render").rendered_names(), ["a"]);
    assert_eq!(folder.run("render -p swap,extra").rendered_names(), ["b", "c"]);
    assert_eq!(folder.run("render -p extra,swap").rendered_names(), ["b"]);
    assert_eq!(folder.run("render -p first").rendered_names(), ["d"]);
}

#[test]
fn null_is_absent_and_a_number_can_be_a_name() {
    let body = "metadata: {name: 1}\nrequires:\nbuild: {artifacts: [null]}\nmanifests: {rawYaml: [a.yaml], kustomize: }
profiles: [null, {name: 2, requiresAllActivations: yes, activation: , manifests: {rawYaml: [b.yaml]}}]";
    assert_eq!(project(NEW, body).run("render -m 1").rendered_names(), ["a"]);
    assert_eq!(project(NEW, body).run("render -p 2").rendered_names(), ["b"]);
}

#[test]
fn a_patch_that_breaks_the_config_is_named_by_key_and_line() {
    let body = "deploy: {}\nprofiles:\n- name: p\n  patches: [{op: add, path: /deploy/statusCheck, value: [1]}]";
    project(NEW, body).run("render -p p").exits(2).says("skaffold.yaml:6: deploy.statusCheck must be true or false");
}

#[test]
fn a_profile_that_cannot_apply_is_an_error() {
    let folder = project(NEW, PROFILES);
    folder.run("render -p swop").exits(2).says("no such profile; did you mean swap?");
    folder.run("render -p broken").exits(2).says("skaffold.yaml:12: profile broken cannot patch");
    folder.run("render -p kpt").exits(2).says("skaffold.yaml:14: deploy.kpt is not supported");
    folder.run("render -f a.yaml -p swap").exits(2).says("--profile needs a Skaffold config");
    folder.run("render -f a.yaml -m web").exits(2).says("--module needs a Skaffold config");
    let doubling: String = (0..60).map(|n| format!("  - {{op: copy, from: /test, path: /test/{n}}}\n")).collect();
    let folder = project(NEW, &format!("test: {{a: b}}\nprofiles:\n- name: p\n  patches:\n{doubling}"));
    folder.run("render -p p").exits(2).says("grows past the limit");
}

#[test]
fn an_old_profile_that_sets_only_a_namespace_keeps_the_manifests() {
    let body =
        "deploy: {kubectl: {manifests: [a.yaml]}}\nprofiles: [{name: p, deploy: {kubectl: {defaultNamespace: x}}}]";
    assert_eq!(project(OLD, body).run("render -p p").rendered_names(), ["a"]);
}

#[test]
fn profiles_activate_themselves() {
    for (activation, args, is_active) in [
        ("activation: [{env: STAGE=^q}]", "", true),
        ("activation: [{env: 'STAGE=!qa'}]", "", false),
        ("activation: [{env: UNSET=}]", "", true),
        ("activation: [{env: STAGE=}]", "", false),
        ("activation: [{command: dev}, {command: render}]", "", true),
        ("activation: [{command: dev}, {command: render}], requiresAllActivations: true", "", false),
        ("activation: [{command: render, kubeContext: prod}]", "--context eu-prod-1", true),
        ("activation: [{command: render, kubeContext: prod}]", "--context staging", false),
        ("activation: [{command: render}]", "--profile=-auto", false),
    ] {
        let folder =
            project(NEW, &format!("profiles: [{{name: auto, manifests: {{rawYaml: [a.yaml]}}, {activation}}}]"));
        let outcome = Outcome::of(folder.rollcheck(&format!("render {args}")).env("STAGE", "qa"));
        assert_eq!(outcome.rendered_names(), [if is_active { "a" } else { "default" }], "{activation} {args}");
    }
    let elsewhere = "deploy: {kubeContext: prod}\nprofiles: [{name: local, activation: [{kubeContext: kind}]}]";
    let folder = project(NEW, elsewhere);
    folder.write("kubeconfig", "current-context: kind");
    folder.run("render").says("profile local was activated for the context kind").says("[OtherContext]");
    folder.run("render --context kind").exits(0).never_says("[OtherContext]");
}

fn modules() -> Folder {
    let folder = Folder::new();
    let requires = "requires: [{path: web}, {path: db/skaffold.yaml, configs: [db]}]";
    folder.write("skaffold.yaml", format!("{NEW}{requires}\nprofiles: [{{name: ci}}]"));
    let requires = "requires: [{path: ../db, configs: [db]}]";
    let profiles = "profiles: [{name: small, manifests: {rawYaml: [small.yaml]}}]";
    folder.write("web/skaffold.yaml", format!("{OLD}metadata: {{name: web}}\n{requires}"));
    let db = format!("{NEW}metadata: {{name: db}}\nmanifests: {{rawYaml: [db.yaml]}}\n{profiles}");
    folder.write("db/skaffold.yaml", format!("{db}\n---\n{NEW}metadata: {{name: unused}}\ndeploy: {{kpt: {{}}}}"));
    for (path, name) in [("web/k8s/web.yaml", "web"), ("db/db.yaml", "db"), ("db/small.yaml", "small")] {
        folder.write(path, config_map(name));
    }
    folder
}

#[test]
fn required_configs_come_first_and_once() {
    let folder = modules();
    assert_eq!(folder.run("render").rendered_names(), ["db", "web"]);
    assert_eq!(folder.run("render -p small").rendered_names(), ["small", "web"]);
    folder.write("db/skaffold.yaml", format!("{NEW}metadata: {{name: db}}\nrequires: [{{path: ..}}]"));
    assert_eq!(folder.run("render").rendered_names(), ["web"]);
}

#[test]
fn a_module_brings_what_it_requires() {
    let folder = modules();
    assert_eq!(folder.run("render -m db").rendered_names(), ["db"]);
    assert_eq!(folder.run("render -m web").rendered_names(), ["db", "web"]);
    folder.run("render -m wbe").exits(2).says("--module wbe").says("web");
}

#[test]
fn a_config_activates_profiles_in_those_it_requires() {
    let folder = modules();
    let db = "{path: db, configs: [db], activeProfiles: [{name: small, activatedBy: [ci]}]}";
    folder.write("skaffold.yaml", format!("{NEW}requires: [{db}]\nprofiles: [{{name: ci}}]"));
    assert_eq!(folder.run("render").rendered_names(), ["db"]);
    assert_eq!(folder.run("render -p ci").rendered_names(), ["small"]);
    folder.write("skaffold.yaml", format!("{NEW}requires: [{db}, {{path: web}}]\nprofiles: [{{name: ci}}]"));
    folder.run("render -p ci").exits(2).says("required twice, with different profiles");
}

#[test]
fn an_artifact_in_use_needs_a_tag() {
    let folder = project(NEW, "build: {artifacts: [{image: app}, {image: base}]}\nmanifests: {rawYaml: [pod.yaml]}");
    folder.write("pod.yaml", pod("a", "app"));
    folder.run("render").exits(2).says("pod.yaml:1: the image app is built by the Skaffold config").never_says("base");
    folder.run("render -i app:v2").exits(0).says("app:v2");
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (body, words) in [
        ("deploy: {helm: {flags: {upgrade: [--dry-run]}, releases: [{name: a, chartPath: .}]}}", "ask for a dry run"),
        (
            "deploy: {helm: {flags: {global: [--kube-context=b]}, releases: [{name: a, chartPath: .}]}}",
            "name a cluster",
        ),
        ("deploy: {docker: {images: [a]}}", "deploy.docker is not supported"),
        ("deploy: {cloudrun: {}}", "deploy.cloudrun is not supported"),
        ("deploy: {kpt: {}}", "deploy.kpt is not supported"),
        ("deploy: {kubectl: {hooks: {after: [{container: {command: [a]}}]}}}", "after[0].container is not supported"),
        ("manifests: {hooks: {before: [{host: {command: [a]}}]}}", "manifests.hooks is not supported"),
        ("deploy: {kubectl: {flags: {apply: [--prune]}}}", "deploy.kubectl.flags.apply is not supported"),
        ("manifests: {kpt: [a]}", "manifests.kpt is not supported"),
        ("manifests: {transform: [{name: set-labels}]}", "manifests.transform is not supported"),
        ("manifests: {rawYaml: ['gs://bucket/a.yaml']}", "remote manifests are not supported"),
        ("manifests: {rawYaml: ['{{cmd \"ls\"}}']}", "this template is not supported"),
        ("manifests: {helm: {releases: [{name: a, remoteChart: b, version: 1.10}]}}", "put the version in quotes"),
        ("requires: [{git: {repo: a}}]", "requires[0].git is not supported"),
        ("resourceSelector: {allow: [{groupKind: A, image: [.spec.runner]}]}", "only fields named image"),
    ] {
        project(NEW, body).run("render").exits(2).says("skaffold.yaml:3: ").says(words);
    }
    project("apiVersion: skaffold/v5\n", "").run("render").exits(2).says("skaffold/v5 is not supported");
}

#[test]
fn mistakes_in_a_config_come_with_their_line() {
    for (body, words) in [
        ("deploy:\n  statusChek: true", ":4: deploy.statusChek is not a known key; did you mean statusCheck?"),
        ("manifests:\n  rawYAML: [a.yaml]", "did you mean rawYaml?"),
        ("manifest: {}", "did you mean manifests?"),
        ("profiles:\n- name: idle\n  deploy: {kubctl: {}}", ":5: profiles[0].deploy.kubctl is not a known key"),
        ("manifests: {rawYaml: a.yaml}", "manifests.rawYaml must be a list, not a string"),
        ("deploy: {statusCheckDeadlineSeconds: 5m}", "must be a whole number of seconds"),
        ("deploy: {kubectl: {manifests: [a.yaml]}}", "does not exist in this apiVersion; use manifests.rawYaml"),
        ("requires: [{path: absent}]", ":3: the required config absent does not exist"),
        (
            &format!("deploy: {{kubeContext: a}}\n---\n{NEW}deploy: {{kubeContext: b}}"),
            ":7: deploy.kubeContext differs",
        ),
    ] {
        project(NEW, body).run("render").exits(2).says(words);
    }
}

#[test]
fn a_patch_selects_by_a_field_and_a_null_build_needs_no_tags() {
    let body = "build: {artifacts: [{image: db}, {image: app}]}
manifests: {rawYaml: [pod.yaml]}
profiles:
- {name: renamed, patches: [{path: /build/artifacts/image=app/image, value: other}]}
- {name: absent, patches: [{op: remove, path: /build/artifacts/image=web}]}
- {name: prebuilt, build: null}";
    let folder = project(NEW, body);
    folder.write("pod.yaml", pod("a", "app"));
    folder.run("render").exits(2).says("no tag was given");
    folder.run("render -p renamed").exits(0);
    folder.run("render -p prebuilt").exits(0);
    folder.run("render -p absent").exits(2).says("skaffold.yaml:7: ").says("nothing there has the image web");
}

#[test]
fn the_artifacts_of_a_module_that_is_left_out_are_not_missed() {
    let module = |name| {
        format!(
            "metadata: {{name: {name}}}\nbuild: {{artifacts: [{{image: {name}}}]}}\nmanifests: {{rawYaml: [{name}.yaml]}}"
        )
    };
    let folder = project(NEW, &format!("{}\n---\n{NEW}{}", module("web"), module("api")));
    ["web", "api"].iter().for_each(|name| drop(folder.write(&format!("{name}.yaml"), pod(name, name))));
    folder.run("render -m web -i web:v2,api:v2").exits(0).never_says("Warning");
    folder.run("render -m web -i web:v2,shop/web:v2").exits(0).says("shop/web:v2 is not deployed; the nearest is web;");
}

#[test]
fn an_artifact_that_another_is_built_from_is_not_missed() {
    let build =
        "build: {artifacts: [{image: app, requires: [{image: base, alias: BASE}]}, {image: base}, {image: tool}]}";
    let folder = project(NEW, &format!("{build}\nmanifests: {{rawYaml: [pod.yaml]}}"));
    folder.write("pod.yaml", pod("a", "app"));
    folder.run("render -i app:v2,base:v2,tool:v2").exits(0).says("tool:v2 is not deployed").never_says("base:v2");
}
