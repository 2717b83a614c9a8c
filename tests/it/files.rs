//! Files, folders and stdin: what is read, and what is said about what is not.

use std::{fs::File, os::unix::fs::symlink};

use crate::{
    support::rendered::{config_map, pod},
    support::{Folder, Outcome},
};

fn render(content: impl AsRef<[u8]>) -> Outcome {
    let folder = Folder::new();
    folder.write("app.yaml", content);
    folder.run("render -f app.yaml")
}

#[test]
fn a_folder_is_read_recursively_and_by_name() {
    let folder = Folder::new();
    folder.write("k8s/c.YML", config_map("c"));
    folder.write("k8s/b/deep/x.json", r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}"#);
    folder.write("k8s/a.yaml", config_map("a"));
    folder.write("k8s/README.md", "# Not: [a manifest");
    symlink(folder.write("file.txt", config_map("d")), folder.path().join("k8s/d.yaml")).unwrap();
    folder.write("common/e.yaml", config_map("e"));
    symlink("../common", folder.path().join("k8s/e")).unwrap();
    assert_eq!(folder.run("render -f k8s").rendered_names(), ["a", "b", "c", "d", "e"]);
}

#[test]
fn links_in_a_folder_are_followed_once_and_never_upwards() {
    let folder = Folder::new();
    let link = |target: &str, name: &str| symlink(target, folder.path().join(name)).unwrap();
    folder.write("k8s/jobs/a.yaml", "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: once-}\n");
    link("jobs", "k8s/again");
    link("absent", "k8s/notes.txt");
    assert_eq!(folder.run("render -f k8s").rendered().len(), 1);
    link("absent", "k8s/gone.yaml");
    link("..", "k8s/up");
    Outcome::of(folder.command("mkfifo").arg("k8s/pipe.yaml")).exits(0);
    folder
        .run("render -f k8s")
        .exits(2)
        .says("k8s/gone.yaml: no such file")
        .says("k8s/pipe.yaml: this is not a regular file")
        .says("k8s/up: this symlink leads to a folder that contains it");
}

#[test]
fn stdin_and_files_of_any_name_keep_their_order() {
    let folder = Folder::new();
    folder.write("notes.txt", config_map("file"));
    assert_eq!(folder.pipe(config_map("piped"), "render -f - -f notes.txt").rendered_names(), ["piped", "file"]);
    folder.pipe("a: [", "render -f -").exits(2).says("<stdin>:1");
}

#[test]
fn files_joined_with_their_byte_order_marks_are_read() {
    let text = format!("\u{feff}{}\u{feff}---\n{}---\n\u{feff}{}", config_map("a"), config_map("b"), config_map("c"));
    assert_eq!(render(text).rendered_names(), ["a", "b", "c"]);
    render(format!("{}\u{feff}{}", config_map("a"), config_map("b")))
        .exits(2)
        .says("app.yaml:5")
        .says("put --- between");
}

#[test]
fn no_objects_is_an_error() {
    render("# nothing\n---\n---\n").exits(2).says("no objects found in app.yaml");
    Folder::new().run("render").exits(2).says("no skaffold.yaml").says("-f");
    Folder::new().run("render -f typo.yaml").exits(2).says("typo.yaml: no such file");
}

#[test]
fn every_error_is_reported_with_its_place() {
    let folder = Folder::new();
    folder.write("k8s/a.yaml", format!("a: b: c\n---\n{}---\nd: *e\n", config_map("fine")));
    folder.write("k8s/b.yaml", "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: Secret\n");
    let outcome = folder.run("render -f k8s");
    outcome.exits(2).says("k8s/a.yaml:1:").says("k8s/a.yaml:8:").says("k8s/b.yaml:4: secret: metadata.name is missing");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn near_misses_name_their_cause() {
    let (map, pod) = (config_map("a"), pod("a", "app"));
    for (text, words) in [
        (format!("{map}data:\n\tkey: value\n"), "indented with a tab"),
        (config_map("{{ .Release.Name }}"), "app.yaml:4: this looks like an unrendered {{ }} template"),
        (format!("{{{{- if .Values.on }}}}\n{map}"), "app.yaml:1: this looks like an unrendered"),
        (config_map("web-{{ .Values.name }}"), "metadata.name holds an unrendered template"),
        (format!("```yaml\n{map}```\n"), "app.yaml:1: this is a Markdown code fence"),
        (map.replace("kind: ", "kind:\u{a0}"), "app.yaml:2: this line has a non-breaking space"),
        (format!("{map}<<<<<<< HEAD\na: 1\n=======\n"), "app.yaml:5: this is an unresolved merge conflict"),
        (format!("{map}data: {{port: 8080}}\n"), "configmap/a: data.port must be a string, not a number"),
        (format!("{map}  labels: {{canary: yes}}\n"), "metadata.labels.canary must be a string, not a boolean"),
        (format!("{pod}    args: [--port, 80]\n"), "spec.containers[0].args[1] must be a string"),
        (format!("{pod}    env: [{{name: A, value: 1}}]\n"), "spec.containers[0].env[0].value must be a string"),
        (format!("{pod}    env: [{{name: A}}, {{name: A, value: $(A)b}}]\n"), "env sets A twice, and A uses"),
        (format!("{pod}    ports: [{{containerPort: 80}}, {{containerPort: 80, protocol: TCP}}]\n"), "80/TCP twice"),
        (map.replace("ConfigMap", "Service") + "spec: {ports: [{port: 53}, {port: 53}]}", "spec.ports lists port 53"),
        (map.replace("apiVersion", "apiversion"), "apiVersion is missing; it is spelt \"apiversion\""),
        ("replicaCount: 2\n".to_owned(), "values file"),
        (format!("{map}---\n{map}data: {{a: b}}\n"), "app.yaml:6: configmap/a is also defined at app.yaml:1"),
    ] {
        render(text).exits(2).says(words);
    }
}

#[test]
fn bytes_that_are_not_text_are_named_with_their_line() {
    for (bytes, words) in [
        (&b"a: 1\nb: caf\xe9\n"[..], "app.yaml:2: this line is not valid UTF-8"),
        // A replacement character that is really in the file is not the fault.
        (b"a: \xef\xbf\xbd\n\nb: \xe9", "app.yaml:3: this line is not valid UTF-8"),
        (b"\xff\xfea\0\n\0\0\xd8b\0", "app.yaml:2: this line is not valid UTF-16LE"),
        (b"\xfe\xff\0a\0", "app.yaml:1: this line is not valid UTF-16BE"),
        (b"a: 1\nb\0:\0", "app.yaml:2: this line holds a NUL byte"),
    ] {
        render(bytes).exits(2).says(words);
    }
}

#[test]
fn a_pod_template_is_checked_where_its_kind_keeps_it() {
    let template = "{spec: {containers: [{name: a, args: [1]}]}}";
    let render_as = |api_version, kind, body: &str| {
        render(format!(
            "apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: a}}\n{}",
            body.replace('@', template)
        ))
    };
    render_as("apps/v1", "DaemonSet", "spec: {template: @}")
        .exits(2)
        .says(": spec.template.spec.containers[0].args[0]");
    render_as("v1", "PodTemplate", "template: @").exits(2).says(": template.spec.containers[0].args[0]");
    render_as("batch/v1", "CronJob", "spec: {jobTemplate: {spec: {template: @}}}")
        .exits(2)
        .says(": spec.jobTemplate.spec.template.spec.containers[0].args[0]");
    render_as("a.test/v1", "Deployment", "spec: {template: @}").exits(0);
}

#[test]
fn look_alikes_of_near_misses_are_fine() {
    let (map, pod) = (config_map("a"), pod("a", "app"));
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: once-}\n";
    for (text, count) in [
        (format!("{map}data:\n  alert: |\n    {{{{ $labels.pod }}}}\n    \tindented\n"), 1),
        (format!("{pod}    ports: [{{containerPort: 53}}, {{containerPort: 53, protocol: UDP}}]\n"), 1),
        (format!("{map}---\n{map}"), 1),
        (format!("{map}---\n{map}  namespace: other\n"), 2),
        (format!("{job}---\n{job}"), 2),
    ] {
        assert_eq!(render(text).rendered().len(), count);
    }
}

#[test]
fn surprising_readings_get_a_warning() {
    let outcome = render(config_map("a") + "data:\n  k: first\n  k: last\n  on: x\n  t: !tag text\n");
    assert_eq!(outcome.rendered_at("/data/k"), ["last"]);
    outcome
        .says("app.yaml:7: configmap/a: the key \"k\" appears twice; the last value is used; keep only one [DuplicateKey]")
        .says("app.yaml:8: configmap/a: the unquoted key on is read as \"true\"; quote it to keep it [MisreadYaml]")
        .says("app.yaml:9:");
}

#[test]
fn other_tools_files_in_a_folder_are_named() {
    for (file, content, words) in [
        ("k8s/prod/kustomization.yaml", "resources: []", "-k k8s/prod"),
        ("k8s/chart/Chart.yaml", "name: chart", "k8s/chart: this folder is a Helm chart"),
        ("k8s/values.yaml", "replicas: 1", "k8s/values.yaml:1: this looks like a Helm values file"),
        ("k8s/skaffold.yaml", "apiVersion: skaffold/v3\nkind: Config", "this is a Skaffold config"),
    ] {
        let folder = Folder::new();
        folder.write("k8s/app.yaml", config_map("a"));
        folder.write(file, content);
        folder.run("render -f k8s").exits(2).says(words);
    }
}

#[test]
fn errors_never_quote_a_secret() {
    let secret = config_map("a").replace("ConfigMap", "Secret");
    for value in ["*s3cret", "&s3cret!", "\"s3cret", "s3cret: x", "!!int s3cret", "@s3cret", "[s3cret]", "{{s3cret}}"] {
        render(format!("{secret}stringData:\n  password: {value}\n")).exits(2).never_says("s3cret");
    }
    render(format!("{secret}stringData: {{pin: 271828}}\n")).exits(2).never_says("271828");
    render("s3cret").exits(2).never_says("s3cret");
}

#[test]
fn input_past_a_limit_is_refused() {
    let levels = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    render(format!("a0: &a0 [x]\n{}", levels.collect::<String>())).exits(2).says("aliases expand this document");
    render("[".repeat(10_000)).exits(2).says("deeper than the limit of 100");
    render("- ".repeat(10_000)).exits(2).says("deeper than the limit of 100");

    let folder = Folder::new();
    File::create(folder.path().join("huge.yaml")).unwrap().set_len(1 << 30).unwrap();
    folder.run("render -f huge.yaml").exits(2).says("larger than the limit of 64 MB");
    folder.write("k8s/sub/a.yaml", config_map("a"));
    symlink("..", folder.path().join("k8s/sub/up")).unwrap();
    folder.run("render -f k8s").exits(2).says("k8s/sub/up").says("loop");
}

#[test]
fn thousands_of_documents_and_aliases_are_within_the_limits() {
    let documents: Vec<_> = (0..2000).map(|n| config_map(&format!("m{n}"))).collect();
    assert_eq!(render(documents.join("---\n")).exits(0).stdout.matches("kind: ConfigMap").count(), 2000);
    let aliases: String = (0..2000).map(|n| format!("  k{n}: *shared\n")).collect();
    render(config_map("a") + "data:\n  first: &shared text\n" + &aliases).exits(0).says("k1999: text");
}
#[test]
fn a_repeated_env_name_that_was_a_fallback_is_pointed_out() {
    let optional = "{name: A, valueFrom: {secretKeyRef: {name: login, key: a, optional: true}}}";
    let outcome = render(format!("{}    env: [{{name: A, value: usual}}, {optional}]\n", pod("a", "app")));
    outcome
        .exits(0)
        .never_says("usual")
        .says("env sets A more than once")
        .says("unset if that optional key is missing")
        .says("[RepeatedEnv]");
}

#[test]
fn repeated_pull_secrets_and_host_aliases_are_merged() {
    let aliases = "[{ip: 10.0.0.1, hostnames: [one]}, {ip: 10.0.0.1, hostnames: [two]}]";
    let lists = format!("  imagePullSecrets: [{{name: reg}}, {{name: reg}}]\n  hostAliases: {aliases}\n");
    let outcome = render(pod("a", "app") + &lists);
    outcome.exits(0).says("one").says("two");
    assert_eq!(["reg", "10.0.0.1"].map(|word| outcome.stdout.matches(word).count()), [1, 1]);
}

#[test]
fn a_name_that_would_be_another_path_of_the_api_is_bad_input() {
    for name in [".", "..", "a%2Fb", "a/b"] {
        render(config_map(&format!("'{name}'"))).exits(2).says("app.yaml:1").says("metadata.name may not be");
        render(config_map("a") + &format!("  namespace: '{name}'")).exits(2).says("metadata.namespace may not be");
    }
    render(config_map("'system:a..b'")).exits(0);
}

#[test]
fn a_namespace_is_set_unless_the_kind_is_known_to_have_none() {
    let definition = |scope| {
        let spec = format!("{{group: a.test, scope: {scope}, names: {{kind: ClusterPool}}}}");
        format!(
            "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: a}}, spec: {spec}}}"
        )
    };
    for (api_version, kind, defined_as, namespace) in [
        ("postgresql.cnpg.io/v1", "Cluster", "Cluster", "shop"),
        ("cluster.x-k8s.io/v1beta1", "ClusterClass", "Cluster", "shop"),
        ("servicebus.azure.com/v1", "Namespace", "Cluster", "shop"),
        ("b.test/v1", "ClusterPool", "Cluster", "shop"),
        ("a.test/v1", "ClusterPool", "Namespaced", "shop"),
        ("a.test/v1", "ClusterPool", "Cluster", ""),
        ("cert-manager.io/v1", "ClusterIssuer", "Cluster", ""),
        ("rbac.authorization.k8s.io/v1", "ClusterRole", "Cluster", ""),
    ] {
        let object = format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a}}}}");
        let outcome = Folder::new().pipe(format!("{}\n---\n{object}", definition(defined_as)), "render -n shop -f -");
        assert_eq!(outcome.rendered_at("/metadata/namespace"), ["", namespace], "{api_version} {kind}");
    }
}

#[test]
fn render_does_not_hold_its_output_in_memory() {
    // 1 MB of input is 90 MB of output.
    let nested = format!("{}{}{}", "[".repeat(90), "1,".repeat(500_000), "]".repeat(90));
    let folder = Folder::new();
    folder.write("deep.yaml", format!("apiVersion: a.test/v1\nkind: Deep\nmetadata: {{name: a}}\nspec: {nested}\n"));
    let script = r#"ulimit -d 80000; "$0" render -f deep.yaml | wc -l"#;
    let outcome = Outcome::of(folder.command("sh").args(["-c", script, env!("CARGO_BIN_EXE_rollcheck")]));
    assert_eq!(outcome.stdout.trim(), "500005", "{}", outcome.stderr);
}
