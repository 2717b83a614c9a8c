//! A namespace of the throwaway cluster, and a folder whose kubeconfig points at it.

use std::{
    ops::Deref,
    process::Command,
    sync::{Mutex, OnceLock},
};

use serde_json::{Value, json};

use super::{
    Folder, Outcome, Running,
    admin::{Admin, path_of},
    wait_until,
};

pub struct Sandbox {
    folder: Folder,
    pub namespace: String,
    /// Objects that deleting the namespace does not remove.
    leftovers: Mutex<Vec<String>>,
}

impl Deref for Sandbox {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self::without_namespace();
        sandbox.admin().create_namespace(&sandbox.namespace);
        sandbox
    }

    /// Logs in as the account `rollcheck` of this file, changed by these replacements.
    pub fn with_role(role: &str, edits: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        let edit = |role: String, (old, new): &(&str, &str)| {
            assert!(role.contains(old), "the Role has no {old}");
            role.replace(old, new)
        };
        sandbox.write("role.yaml", edits.iter().fold(role.to_owned(), edit));
        sandbox.kubectl("apply -f role.yaml");
        sandbox.log_in_as(json!({"token": sandbox.kubectl("create token rollcheck")}));
        sandbox
    }

    /// The namespace is named, for the test to create.
    pub fn without_namespace() -> Self {
        let namespace = format!("test-{}", &uuid::Uuid::new_v4().to_string()[..8]);
        let sandbox = Self { folder: Folder::new(), leftovers: Mutex::default(), namespace };
        sandbox.write("kubeconfig", sandbox.admin_config().to_string());
        sandbox.write("admin", sandbox.admin_config().to_string());
        sandbox
    }

    /// A kubeconfig with one context, `test`, for a test to change and write.
    pub fn admin_config(&self) -> Value {
        static CONFIG: OnceLock<Value> = OnceLock::new();
        let mut config = CONFIG
            .get_or_init(|| {
                let path = std::env::var("TEST_KUBECONFIG").expect("TEST_KUBECONFIG is unset; run scripts/test");
                let mut view = self.command("kubectl");
                view.args(["config", "view", "--minify", "--flatten", "-o", "json", "--kubeconfig", &path]);
                serde_json::from_str(&Outcome::of(&mut view).exits(0).stdout).unwrap()
            })
            .clone();
        config["contexts"][0]["context"]["namespace"] = json!(self.namespace);
        (config["contexts"][0]["name"], config["current-context"]) = (json!("test"), json!("test"));
        config
    }

    fn admin(&self) -> &'static Admin {
        Admin::shared(|| self.admin_config())
    }

    /// Makes rollcheck, but not `kubectl`, log in as this user.
    pub fn log_in_as(&self, user: Value) {
        let mut config = self.admin_config();
        config["users"][0]["user"] = user;
        self.write("kubeconfig", config.to_string());
    }

    pub fn kubectl_command(&self, args: &str) -> Command {
        let mut command = self.command("kubectl");
        command.env("KUBECONFIG", self.path().join("admin"));
        command.args(args.replace("$NS", &self.namespace).split_whitespace());
        command
    }

    /// Runs kubectl as an administrator. Arguments are split at spaces, and `$NS` is the namespace.
    #[track_caller]
    pub fn kubectl(&self, args: &str) -> String {
        Outcome::of(&mut self.kubectl_command(args)).exits(0).stdout.trim().into()
    }

    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        match path_of(object, &self.namespace) {
            Some(path) => self.admin().get(&path).unwrap_or_else(|| panic!("there is no {object}")),
            None => serde_json::from_str(&self.kubectl(&format!("get {object} -o json"))).unwrap(),
        }
    }

    pub fn exists(&self, object: &str) -> bool {
        match path_of(object, &self.namespace) {
            Some(path) => self.admin().get(&path).is_some(),
            None => !self.kubectl(&format!("get {object} --ignore-not-found -o name")).is_empty(),
        }
    }

    /// Writes one object to a line, so that the nth is on line 2n.
    pub fn manifests(&self, name: &str, objects: &[Value]) {
        let documents: Vec<_> =
            objects.iter().map(|object| object.to_string().replace("$NS", &self.namespace)).collect();
        self.write(name, format!("---\n{}\n", documents.join("\n---\n")));
    }

    /// Puts objects there with `kubectl apply`.
    #[track_caller]
    pub fn given(&self, objects: &[Value]) {
        self.manifests("given.yaml", objects);
        self.kubectl("apply -f given.yaml");
    }

    pub fn start_deploy(&self, objects: &[Value], flags: &str) -> Running {
        self.manifests("all.yaml", objects);
        Running::start(&mut self.rollcheck(&format!("deploy -f all.yaml --deadline 120s {flags}")))
    }

    pub fn deploy(&self, objects: &[Value], flags: &str) -> Outcome {
        self.start_deploy(objects, flags).finish()
    }

    /// Runs a command in a workload's running container, as soon as there is one.
    pub fn exec(&self, workload: &str, command: &str) {
        let args = format!("exec {workload} -- {command}");
        wait_until(&format!("{workload} runs"), || {
            let code = self.kubectl_command(&args).output().unwrap().status.code();
            // A command that makes its container end may be killed with it.
            matches!(code, Some(0 | 137))
        });
    }

    /// Lets a container made by `objects::gated` go on.
    pub fn open_gate(&self, workload: &str) {
        self.exec(workload, "touch /tmp/gate");
    }

    pub fn set_status(&self, object: &str, status: Value) {
        self.write("status.json", json!({"status": status}).to_string());
        self.kubectl(&format!("patch {object} --subresource=status --type=merge --patch-file status.json"));
    }

    /// Takes `KIND/NAME`s. Each name must hold the sandbox's random one, which proves that the test made the object.
    pub fn remove_afterwards(&self, object: &str) {
        for name in object.replace("$NS", &self.namespace).split(' ').filter(|word| word.contains('/')) {
            assert!(name.contains(&self.namespace), "{name} may be someone else's; put $NS in its name");
        }
        self.leftovers.lock().unwrap().push(object.into());
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.admin().delete_namespace(&self.namespace);
        for object in self.leftovers.lock().unwrap().iter() {
            let _ = self.kubectl_command(&format!("delete {object} --wait=false --ignore-not-found")).output();
        }
    }
}
