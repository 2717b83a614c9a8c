//! Creates and deletes the tests' namespaces. Every test does, and starting kubectl for it would cost ten times as much.

use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::{
    Api, Client, Config,
    api::ObjectMeta,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::wait_until;

pub struct Namespaces {
    client: Client,
    runtime: Runtime,
}

impl Namespaces {
    pub fn of(kubeconfig: Value) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig).unwrap();
        let client = runtime.block_on(async {
            let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
            Client::try_from(config).unwrap()
        });
        Self { client, runtime }
    }

    /// Returns once pods can be made in it.
    pub fn create(&self, name: &str) {
        let metadata = ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() };
        let namespace = Namespace { metadata, ..Namespace::default() };
        self.runtime.block_on(Api::all(self.client.clone()).create(&Default::default(), &namespace)).unwrap();
        let accounts: Api<ServiceAccount> = Api::namespaced(self.client.clone(), name);
        wait_until("the namespace has its account", || self.runtime.block_on(accounts.get("default")).is_ok());
    }

    /// It need not exist, and is not waited for.
    pub fn delete(&self, name: &str) {
        let namespaces: Api<Namespace> = Api::all(self.client.clone());
        let _ = self.runtime.block_on(namespaces.delete(name, &Default::default()));
    }
}
