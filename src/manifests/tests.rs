use std::{fs, time::Duration};

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::{Value, json};

use super::{reader::Reader, *};
use crate::model::{Concern, Finding, InputError, Manifest, Origin, Severity};

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: NAME}\n";

/// Loads the first of these files. `DIR` in them stands for their folder.
fn load_files(files: &[(&str, &str)], sources: Sources) -> Result<Project, Vec<InputError>> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::write(folder.path().join(name), content.replace("DIR", folder.path().to_str().unwrap())).unwrap();
    }
    gather(Sources { filenames: vec![folder.path().join(files[0].0)], ..sources })?.finish()
}

fn load_configs(bodies: &[&str], profiles: &[&str]) -> Result<Project, Vec<InputError>> {
    let configs: Vec<_> =
        bodies.iter().map(|body| format!("apiVersion: skaffold/v4beta11\nkind: Config\n{body}\n")).collect();
    let (a, b) = (CONFIG_MAP.replace("NAME", "a"), CONFIG_MAP.replace("NAME", "b"));
    let sources = Sources { profiles: profiles.iter().map(|name| name.to_string()).collect(), ..Sources::default() };
    load_files(&[("skaffold.yaml", &configs.join("---\n")), ("a.yaml", &a), ("b.yaml", &b)], sources)
}

#[test]
fn settings_come_from_the_config_and_its_profiles() {
    let config = "manifests: {rawYaml: [DIR/a.yaml]}
deploy: {statusCheckDeadlineSeconds: 90, kubeContext: '', kubectl: {defaultNamespace: shop}}
profiles:
- name: patient
  deploy: {tolerateFailuresUntilDeadline: true, statusCheck: no, kubeContext: staging, kubectl: {defaultNamespace: ''}}";
    let plain = load_configs(&[config], &[]).unwrap().settings;
    assert_eq!(
        (plain.deadline, plain.status_check, plain.tolerate_failures),
        (Some(Duration::from_secs(90)), None, None)
    );
    assert_eq!((plain.kube_context, plain.default_namespace.as_deref()), (None, Some("shop")));
    let patient = load_configs(&[config], &["patient"]).unwrap().settings;
    assert_eq!(
        (patient.deadline, patient.status_check, patient.tolerate_failures),
        (plain.deadline, Some(false), Some(true))
    );
    assert_eq!((patient.kube_context.as_deref(), patient.default_namespace), (Some("staging"), None));
}

#[test]
fn several_configs_share_the_longest_deadline_and_keep_their_namespaces() {
    let a = "manifests: {rawYaml: [DIR/a.yaml]}\ndeploy: {statusCheckDeadlineSeconds: 300, kubectl: {defaultNamespace: one}}";
    let b = "manifests: {rawYaml: [DIR/b.yaml]}\ndeploy: {statusCheckDeadlineSeconds: 60}";
    let Project { manifests, settings, .. } = load_configs(&[a, b], &[]).unwrap();
    assert_eq!((settings.deadline, settings.default_namespace), (Some(Duration::from_secs(300)), None));
    assert_eq!(manifests.iter().map(Manifest::namespace).collect::<Vec<_>>(), [Some("one"), None]);
}

#[test]
fn profiles_from_a_variable_need_no_config() {
    let sources = Sources { profiles: vec!["ci".into()], profiles_from_environment: true, ..Sources::default() };
    assert!(load_files(&[("a.yaml", CONFIG_MAP)], sources).is_ok());
}

#[test]
fn rejected_objects_leave_the_others_for_the_server_to_check() {
    let text = format!("{CONFIG_MAP}---\n# no name\napiVersion: v1\nkind: Secret\n");
    let Project { manifests, rejected, .. } = load_files(&[("a.yaml", &text)], Sources::default()).unwrap();
    assert_eq!((manifests.len(), rejected.len(), rejected[0].origin.as_ref().unwrap().line), (1, 1, 6));
}

#[test]
fn a_dump_needs_only_types() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().join("dump.yaml")];
    fs::write(&paths[0], "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Event}\n").unwrap();
    assert_eq!(read_dump(&paths).unwrap()[0].origin.line, 4);
    fs::write(&paths[0], "apiVersion: v1\nkind: List\nitems: []\n").unwrap();
    assert!(read_dump(&paths).unwrap_err()[0].message.contains("no objects"));
}

#[test]
fn the_object_past_the_limit_stops_the_reading() {
    let mut reader = Reader::default();
    reader.usage.objects = limits::OBJECTS - 1;
    reader.text(&reader::Text { origin: Origin::whole("a.yaml"), content: [CONFIG_MAP; 5].join("---\n") });
    let errors: Vec<_> = reader.errors.iter().map(InputError::to_string).collect();
    assert_eq!(errors, ["a.yaml:5: there are more objects than the limit of 20000"]);
}

/// A ConfigMap on one line, whose annotation allows these codes.
fn config_map_allowing(codes: &str, name: &str, data: &str) -> String {
    let metadata = format!("{{name: {name}, annotations: {{rollcheck.dev/allow: '{codes}'}}}}");
    format!("{{apiVersion: v1, kind: ConfigMap, data: {{{data}}}, metadata: {metadata}}}")
}

fn list_of(items: &[String]) -> String {
    format!("{{apiVersion: v1, kind: List, items: [{}]}}", items.join(", "))
}

fn doubts_in(text: &str) -> Vec<(String, Concern, Severity)> {
    let findings = load_files(&[("a.yaml", text)], Sources::default()).unwrap().findings;
    let name = |finding: &Finding| finding.object.as_ref().map(|id| id.name.clone()).unwrap_or_default();
    findings.iter().map(|finding| (name(finding), finding.concern, finding.severity)).collect()
}

#[test]
fn an_annotation_allows_the_yaml_doubts_of_its_own_object_only() {
    let objects = [
        config_map_allowing("DuplicateKey", "a", "k: a, k: b"),
        config_map_allowing("MisreadYaml", "b", "<<: {k: a, k: b}"),
    ];
    let expected =
        [("a".into(), Concern::DuplicateKey, Severity::Allowed), ("b".into(), Concern::DuplicateKey, Severity::Doubt)];
    for text in [objects.join("\n---\n"), list_of(&objects), list_of(&[list_of(&objects)])] {
        assert_eq!(doubts_in(&text), expected, "{text}");
    }
    let list = list_of(&objects[..1]).replace("kind: List", "kind: List, kind: List");
    assert_eq!(doubts_in(&list)[0], (String::new(), Concern::DuplicateKey, Severity::Doubt));
}

#[test]
fn allowed_doubts_crowd_out_no_others() {
    let repeats: String = (0..30).map(|n| format!("k{n}: a, k{n}: b, ")).collect();
    let mut objects: Vec<_> = (0..9).map(|n| config_map_allowing("DuplicateKey", &format!("m{n}"), &repeats)).collect();
    objects.push(config_map_allowing("DuplicateKey", "other-code", &format!("{repeats}on: a")));
    objects.push(config_map_allowing("", "not-allowed", "k: a, k: b"));
    for text in [objects.join("\n---\n"), list_of(&objects)] {
        assert_eq!(
            doubts_in(&text)[100..],
            [
                ("other-code".into(), Concern::MisreadYaml, Severity::Doubt),
                ("not-allowed".into(), Concern::DuplicateKey, Severity::Doubt)
            ]
        );
    }
}

/// Puts a value of some other shape at one place in a document.
fn damage(mut value: &mut Value, steps: &[Index], junk: Value) {
    for step in steps {
        let size = value.as_object().map(|map| map.len()).or(value.as_array().map(Vec::len)).unwrap_or(0);
        if size == 0 {
            break;
        }
        value = match value {
            Value::Object(map) => map.values_mut().nth(step.index(size)).unwrap(),
            list => &mut list[step.index(size)],
        };
    }
    *value = junk;
}

fn junk() -> impl Strategy<Value = Value> {
    select(vec![
        json!(null),
        json!(-1),
        json!(true),
        json!(""),
        json!("{{"),
        json!("é["),
        json!([[]]),
        json!([null]),
        json!({"a": 1}),
    ])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_shape_of_object_panics(steps in vec(any::<Index>(), 0..8), junk in junk()) {
        let container = json!({"name": "a", "image": "app", "env": [{"name": "A"}], "ports": [{"containerPort": 1}]});
        let mut list = json!({"apiVersion": "v1", "kind": "PodList", "items": [
            {"metadata": {"name": "a", "labels": {"a": "b"}}, "spec": {"containers": [container]}},
        ]});
        damage(if steps.len() < 2 { &mut list } else { &mut list["items"] }, &steps, junk);
        let sources = Sources { labels: vec![("k".into(), "v".into())], images: vec!["app:1".into()], ..Sources::default() };
        for manifest in load_files(&[("a.json", &list.to_string())], sources).iter().flat_map(|project| &project.manifests) {
            prop_assert_eq!(&manifest.object["metadata"]["labels"]["k"], "v");
        }
    }

    #[test]
    fn no_shape_of_config_panics(steps in vec(any::<Index>(), 1..6), junk in junk()) {
        let mut config = json!({
            "apiVersion": "skaffold/v3",
            "metadata": {"name": "a"},
            "requires": [{"configs": ["a"], "activeProfiles": [{"name": "p"}]}],
            "build": {"artifacts": [{"image": "app"}]},
            "manifests": {"rawYaml": ["DIR/a.*"]},
            "profiles": [{
                "name": "p",
                "activation": [{"env": "A="}],
                "deploy": {"kubectl": {"defaultNamespace": "a"}},
                "patches": [{"path": "/manifests", "value": junk}, {"op": "copy", "from": "", "path": "/test"}],
            }],
        });
        damage(&mut config, &steps, junk);
        let result = load_files(&[("skaffold.yaml", &config.to_string()), ("a.yaml", CONFIG_MAP)], Sources::default());
        // The schema names the key of every fault, so none is left for serde to find.
        let errors = result.err().unwrap_or_default();
        prop_assert!(errors.iter().all(|error| !error.message.contains("this config cannot be read")), "{errors:?}");
    }
}
