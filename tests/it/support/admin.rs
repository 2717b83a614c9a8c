//! The requests that most tests make, over connections that they share. Starting kubectl for each would cost far more.

use std::{future::pending, sync::OnceLock, thread};

use http::{Method, Request};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Handle};

use super::wait_until;

pub struct Admin {
    client: Client,
    runtime: Handle,
}

/// Where the API has what kubectl calls `KIND/NAME`, for the common kinds and without flags.
pub fn path_of(object: &str, namespace: &str) -> Option<String> {
    let (kind, name) = object.split_once('/').filter(|_| !object.contains(' '))?;
    let (group, plural) = match kind {
        "configmap" => ("api", "configmaps"),
        "secret" => ("api", "secrets"),
        "service" => ("api", "services"),
        "serviceaccount" => ("api", "serviceaccounts"),
        "pod" => ("api", "pods"),
        "pvc" => ("api", "persistentvolumeclaims"),
        "quota" => ("api", "resourcequotas"),
        "deploy" | "deployment" => ("apis/apps", "deployments"),
        "job" => ("apis/batch", "jobs"),
        _ => return None,
    };
    Some(format!("/{group}/v1/namespaces/{namespace}/{plural}/{}", name.replace("$NS", namespace)))
}

impl Admin {
    pub fn shared(kubeconfig: impl FnOnce() -> Value) -> &'static Self {
        static ADMIN: OnceLock<Admin> = OnceLock::new();
        ADMIN.get_or_init(|| {
            let runtime = Builder::new_current_thread().enable_all().build().unwrap();
            let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig()).unwrap();
            let client = runtime.block_on(async {
                let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
                Client::try_from(config).unwrap()
            });
            let admin = Self { client, runtime: runtime.handle().clone() };
            // A thread of its own tends the connections between requests.
            thread::spawn(move || runtime.block_on(pending::<()>()));
            admin
        })
    }

    fn send(&self, method: Method, path: &str, body: String) -> kube::Result<Value> {
        let request = Request::builder().method(method).uri(path).header("content-type", "application/json");
        self.runtime.block_on(self.client.request(request.body(body.into_bytes()).unwrap()))
    }

    /// The object as kubectl shows it, which is without its managed fields.
    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        match self.send(Method::GET, path, String::new()) {
            Ok(mut object) => {
                object["metadata"].as_object_mut().unwrap().remove("managedFields");
                Some(object)
            }
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            Err(error) => panic!("cannot get {path}: {error}"),
        }
    }

    /// Returns once pods can be made in it.
    pub fn create_namespace(&self, name: &str) {
        self.send(Method::POST, "/api/v1/namespaces", json!({"metadata": {"name": name}}).to_string()).unwrap();
        let account = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
        wait_until("the namespace has its account", || self.get(&account).is_some());
    }

    /// It need not exist, and is not waited for.
    pub fn delete_namespace(&self, name: &str) {
        let _ = self.send(Method::DELETE, &format!("/api/v1/namespaces/{name}"), String::new());
    }
}
