//! Charts, and the two major versions of Helm.

use std::{fs, os::unix::fs::symlink, path::Path, thread};

use serde_json::Value;

use super::{Outcome, Running, Sandbox};

/// Runs the test in a sandbox with the Helm that is on `PATH`, and at the same time in one with Helm 3.
pub fn with_each_helm(test: impl Fn(&Sandbox) + Sync) {
    thread::scope(|scope| {
        thread::Builder::new()
            .name("with Helm 3".into())
            .spawn_scoped(scope, || test(&Sandbox::with_helm_3()))
            .unwrap();
        test(&Sandbox::new());
    });
}

impl Sandbox {
    pub fn with_helm_3() -> Self {
        let (sandbox, helm) =
            (Self::new(), std::env::var_os("TEST_HELM3").expect("TEST_HELM3 is unset; run scripts/test"));
        fs::create_dir(sandbox.path().join("bin")).unwrap();
        symlink(Path::new(&helm), sandbox.path().join("bin/helm")).unwrap();
        assert!(sandbox.helm("version --short").starts_with("v3."));
        sandbox
    }

    /// Writes a chart of these objects into the folder `name`. Their texts may hold templates.
    pub fn chart(&self, name: &str, objects: &[Value]) {
        self.write(&format!("{name}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
        self.manifests(&format!("{name}/templates/all.yaml"), objects);
    }

    /// Runs Helm itself, as an administrator.
    #[track_caller]
    pub fn helm(&self, args: &str) -> String {
        let mut command = self.command("helm");
        command
            .env("KUBECONFIG", self.path().join("admin"))
            .args(args.replace("$NS", &self.namespace).split_whitespace());
        Outcome::of(&mut command).exits(0).stdout.trim().into()
    }

    /// The status of each of a release's revisions, oldest first.
    pub fn statuses(&self, release: &str) -> Vec<String> {
        let history: Vec<Value> = serde_json::from_str(&self.helm(&format!("history {release} -o json"))).unwrap();
        history.iter().map(|revision| revision["status"].as_str().unwrap().into()).collect()
    }

    /// `rollcheck helm`, with a verdict that comes quickly, for the release `shop` of these objects. `flags` are Helm's.
    pub fn start_upgrade(&self, objects: &[Value], own_flags: &str, flags: &str) -> Running {
        self.chart("shop", objects);
        let own_flags = format!("--max-restarts 0 --stable-for 0 {own_flags}");
        Running::start(
            &mut self.rollcheck(&format!("helm {own_flags} upgrade --install shop ./shop --timeout 2m {flags}")),
        )
    }

    pub fn upgrade(&self, objects: &[Value], flags: &str) -> Outcome {
        self.start_upgrade(objects, "", flags).finish()
    }

    /// Writes `skaffold.yaml`.
    pub fn config(&self, body: &str) {
        let body = body.replace("$NS", &self.namespace);
        self.write("skaffold.yaml", format!("apiVersion: skaffold/v4beta11\nkind: Config\n{body}\n"));
    }
}
