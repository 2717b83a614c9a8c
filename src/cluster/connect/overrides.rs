//! What Helm's `--kube-*` flags put in place of parts of the kubeconfig, or of all of it.

use kube::config::{Context, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext};
use secrecy::SecretString;

/// The name of a context, a cluster and a user that the kubeconfig lacks.
pub(super) const OF_FLAGS: &str = "--kube-apiserver";

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub server: Option<String>,
    pub token: Option<SecretString>,
    /// A file of certificates.
    pub authority: Option<String>,
    pub server_name: Option<String>,
    pub is_insecure: bool,
    pub groups: Vec<String>,
}

impl Overrides {
    /// With a server, there need be no kubeconfig and no current context.
    pub(super) fn complete(&self, kubeconfig: Option<Kubeconfig>) -> Option<Kubeconfig> {
        if self.server.is_none() || kubeconfig.as_ref().is_some_and(|kubeconfig| kubeconfig.current_context.is_some()) {
            return kubeconfig;
        }
        let (mut kubeconfig, name) = (kubeconfig.unwrap_or_default(), String::from(OF_FLAGS));
        let context = Context { cluster: name.clone(), user: Some(name.clone()), ..Context::default() };
        kubeconfig.contexts.push(NamedContext { name: name.clone(), context: Some(context), ..Default::default() });
        kubeconfig.clusters.push(NamedCluster {
            name: name.clone(),
            cluster: Some(Default::default()),
            ..Default::default()
        });
        kubeconfig.auth_infos.push(NamedAuthInfo {
            name: name.clone(),
            auth_info: Some(Default::default()),
            ..Default::default()
        });
        Some(Kubeconfig { current_context: Some(name), ..kubeconfig })
    }

    /// To every cluster, and so to the one that is used.
    pub(super) fn apply_to_clusters(&self, kubeconfig: &mut Kubeconfig) {
        for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
            cluster.server = self.server.clone().or(cluster.server.take());
            cluster.tls_server_name = self.server_name.clone().or(cluster.tls_server_name.take());
            if self.authority.is_some() || self.is_insecure {
                (cluster.certificate_authority, cluster.certificate_authority_data) = (self.authority.clone(), None);
                cluster.insecure_skip_tls_verify = Some(self.is_insecure);
            }
        }
    }

    pub(super) fn apply_to_user(&self, user: &mut kube::config::AuthInfo) {
        if self.token.is_some() {
            (user.token, user.token_file, user.auth_provider) = (self.token.clone(), None, None);
        }
        if !self.groups.is_empty() {
            user.impersonate_groups = Some(self.groups.clone());
        }
    }
}
