//! What reaches Helm, where it works, and what is shown of its output.

use serde_json::{Value, json};

use super::{mode, settings};
use crate::support::{Folder, Outcome, Sandbox, at_the_deadline, charts::with_each_helm, objects::*, wait_for_end_of};

#[test]
fn what_cannot_be_gated_is_refused_before_helm_runs() {
    for (args, words) in [
        ("helm uninstall shop", "for all else, run helm itself"),
        ("helm upgrade shop chart --timeout soon", "Helm's --timeout must be a duration"),
        ("helm upgrade shop chart --set", "Helm's --set needs a value"),
        ("helm -n a upgrade shop chart -n b", "Helm's --namespace says b, and rollcheck's own flag a"),
        ("helm --context a upgrade shop chart --kube-context=b", "Helm's --kube-context says b"),
        ("helm --status-check=false upgrade shop chart --atomic", "acts on the verdict"),
        ("helm --status-check=false upgrade shop chart --wait", "asks for a verdict"),
        ("helm -o json upgrade shop chart -o yaml", "only one of"),
    ] {
        Folder::new().run(args).exits(2).says(words);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn arguments_reach_helm_as_they_are_but_for_its_wait() {
    let sandbox = Sandbox::new();
    sandbox.chart("shop", &[settings("{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}")]);
    sandbox.script("bin/helm", r#"printf '%s|' "$@" >>calls; echo >>calls; PATH=${PATH#*:} exec helm "$@""#);
    let script = r#"echo 'b: piped' | "$0" helm install shop ./shop --set 'a=$(touch x); y' --wait --atomic -f - -f <(echo 'c: substituted')"#;
    let mut shell = sandbox.command("bash");
    Outcome::of(shell.args(["-c", script, env!("CARGO_BIN_EXE_rollcheck")])).exits(0);
    assert_eq!(mode(&sandbox), "$(touch x); y piped substituted");
    let calls = sandbox.read("calls");
    let last = calls.lines().last().unwrap();
    assert!(last.starts_with("install|shop|./shop|--set|a=$(touch x); y|-f|-|-f|"), "{last}");
    assert!(!last.contains("--wait") && !last.contains("--atomic") && !sandbox.path().join("x").exists(), "{last}");
}

#[test]
#[ignore = "needs a cluster"]
fn helm_and_the_gate_go_to_one_place_however_that_is_named() {
    let sandbox = Sandbox::new();
    sandbox.chart("shop", &[idle_deployment("web")]);
    let mut config = sandbox.admin_config();
    let dead = json!({"name": "dead", "cluster": {"server": "http://127.0.0.1:1"}});
    config["clusters"].as_array_mut().unwrap().push(dead);
    config["contexts"].as_array_mut().unwrap().push(json!({"name": "dead", "context": {"cluster": "dead"}}));
    let (server, authority) =
        ["server", "certificate-authority-data"].map(|key| config["clusters"][0]["cluster"][key].clone()).into();
    sandbox.write(
        "kubeconfig",
        config.with("/current-context", "dead").with("/contexts/0/context/namespace", "").to_string(),
    );
    sandbox.write(
        "ca.crt",
        base64::Engine::decode(&base64::prelude::BASE64_STANDARD, Value::as_str(&authority).unwrap()).unwrap(),
    );
    sandbox.kubectl("create rolebinding ci --clusterrole=admin --serviceaccount=$NS:default");
    let token = sandbox.kubectl("create token default");

    let upgrade = "upgrade --install shop ./shop";
    let by_address =
        format!("--kube-apiserver {} --kube-ca-file ca.crt --kube-token {token}", Value::as_str(&server).unwrap());
    for (args, variables) in [
        (format!("helm --context test -n $NS {upgrade}"), &[("HELM_KUBECONTEXT", "dead")][..]),
        (format!("helm {upgrade} --kube-context test -n$NS"), &[("ROLLCHECK_NAMESPACE", "other")]),
        (format!("helm {upgrade}"), &[("HELM_KUBECONTEXT", "test"), ("HELM_NAMESPACE", "$NS")]),
        (format!("helm {upgrade} -n $NS {by_address}"), &[("KUBECONFIG", "absent")]),
    ] {
        let mut command = sandbox.rollcheck(&args.replace("$NS", &sandbox.namespace));
        command.envs(variables.iter().map(|(name, value)| (name, value.replace("$NS", &sandbox.namespace))));
        Outcome::of(&mut command).exits(0).says("deployment/web is ready").never_says(&token);
    }
    assert_eq!(sandbox.statuses("shop").len(), 4);
}

#[test]
#[ignore = "needs a cluster"]
fn no_output_of_helms_shows_a_secret() {
    with_each_helm(|sandbox| {
        let (objects, flags) = (
            [secret(json!({"password": "{{ .Values.password }}", "file": "key={{ .Values.key }}"}))],
            "--set password=hunter2-of-prod,key=hunter2-in-file",
        );
        sandbox.write("shop/templates/NOTES.txt", "Log in with {{ .Values.password }}");
        sandbox
            .upgrade(&objects, &format!("{flags} --dry-run"))
            .exits(0)
            .says("secret/login created (dry run)")
            .never_says("hunter2");
        let outcome = sandbox.upgrade(&objects, &format!("{flags} --dry-run -o json"));
        assert_eq!(
            serde_json::from_str::<Value>(&outcome.exits(0).never_says("hunter2").stdout).unwrap()["name"],
            "shop"
        );
        assert!(!sandbox.exists("secret/login"));
        sandbox
            .upgrade(&objects, &format!("{flags} --debug"))
            .exits(0)
            .says("Log in with [redacted]")
            .never_says("hunter2");
        let outcome = sandbox.upgrade(&objects, &format!("{flags} -o json"));
        assert_eq!(
            serde_json::from_str::<Value>(&outcome.exits(0).never_says("hunter2").stdout).unwrap()["version"],
            2
        );
        let outcome = sandbox.upgrade(&objects, &format!("{flags} -o yaml"));
        assert!(outcome.exits(0).never_says("hunter2").stdout.contains("\nversion: 3\n"), "{}", outcome.stdout);
        sandbox.write("shop/values.yaml", "database: {login: {password: hunter2-of-chart}}");
        sandbox.upgrade(&objects, &format!("{flags},database.login=x")).exits(0).says("table").never_says("hunter2");
        sandbox.write("shop/values.yaml", "database: {login: {key: \"BEGIN\\nhunter2-of-key\"}}");
        sandbox.upgrade(&objects, &format!("{flags},database.login=x")).exits(0).says("table").never_says("hunter2");
        sandbox.write("shop/values.yaml", "database: {login: hunter2-of-chart}");
        sandbox
            .upgrade(&objects, &format!("{flags},database.login.user=x"))
            .exits(0)
            .says("table")
            .never_says("hunter2");
        sandbox.upgrade(&[secret(json!({"password": 73519846201_u64}))], "").exits(4).never_says("73519846201");
        for flag in ["--set", "--set-string", "--set-json"] {
            sandbox.upgrade(&objects, &format!("{flag} password=a,hunter2")).exits(2).says(flag).never_says("hunter2");
        }
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_generated_name_and_a_history_in_config_maps_are_followed() {
    let sandbox = Sandbox::new();
    sandbox.chart("shop", &[idle_deployment("web")]);
    let with_driver =
        |driver| Outcome::of(sandbox.rollcheck("helm -o json install -g ./shop").env("HELM_DRIVER", driver));
    with_driver("memory").exits(2).says("HELM_DRIVER is memory");
    let report = with_driver("configmap").exits(0).report();
    let name = report["releases"][0]["name"].as_str().unwrap();
    assert!(sandbox.exists(&format!("configmap/sh.helm.release.v1.{name}.v1")));
    assert_eq!(report["resources"][0]["state"], "ready");
}

#[test]
#[ignore = "needs a cluster"]
fn a_helm_that_hangs_before_it_changes_anything_is_ended_at_the_deadline() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/helm", "[ $1 = version ] && echo v4.0.0 && exit; sleep 9999 & echo $! >child; wait");
    let outcome = at_the_deadline(2, &["at the deadline, Helm had not rendered the chart"], |deadline| {
        sandbox.run(&format!("helm {deadline} install shop ./shop"))
    });
    outcome.exits(3);
    wait_for_end_of(&sandbox.read("child"));
}
