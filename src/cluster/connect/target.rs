//! Chooses the cluster, from the flags, the environment and the kubeconfig.

use std::{net::IpAddr, path::PathBuf};

use kube::{Config, config::Kubeconfig};

use super::{
    error::ConnectError,
    kubeconfig::read_file,
    overrides::{OF_FLAGS, Overrides},
};

/// The connection flags.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub impersonate: Option<String>,
    pub overrides: Overrides,
}

/// A cluster that has been chosen but not contacted.
pub struct Target {
    /// Absent in a pod without a kubeconfig.
    pub context: Option<String>,
    pub(in crate::cluster) config: Config,
    /// The kubeconfig's files, and the name of the user in them.
    pub(super) files: Vec<PathBuf>,
    pub(super) user: String,
}

impl Target {
    pub(in crate::cluster) fn in_cluster(config: Config) -> Self {
        Self { context: None, config, files: Vec::new(), user: String::new() }
    }

    /// The context's namespace, else the service account's, else `default`.
    pub fn namespace(&self) -> &str {
        Some(self.config.default_namespace.trim()).filter(|namespace| !namespace.is_empty()).unwrap_or("default")
    }

    pub(in crate::cluster) fn describe(&self) -> String {
        let url = &self.config.cluster_url;
        // The authority may hold a password.
        let host = url.authority().map_or("", |authority| authority.as_str().rsplit('@').next().unwrap_or_default());
        let context =
            self.context.as_ref().map_or("in-cluster service account".into(), |name| format!("context {name}"));
        format!("{}://{host}{} ({context})", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'))
    }
}

impl Connection {
    /// The context that would be used, if the kubeconfig can be read.
    pub fn context_name(&self) -> Option<String> {
        self.context.clone().or_else(|| self.read().ok()??.current_context)
    }

    pub fn resolve(&self) -> Result<Target, ConnectError> {
        let mut target = match self.overrides.complete(self.read_unless_needless()?) {
            Some(kubeconfig) => self.in_kubeconfig(kubeconfig)?,
            None if self.context.is_none() && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
                Target::in_cluster(Config::incluster().map_err(ConnectError::UseServiceAccount)?)
            }
            None => return Err(ConnectError::NoKubeconfig),
        };
        if self.impersonate.is_some() {
            target.config.auth_info.impersonate.clone_from(&self.impersonate);
        }
        self.overrides.apply_to_user(&mut target.config.auth_info);
        // kube's own retries are silent, and know nothing of the deadline.
        target.config.default_retry = false;
        Ok(target)
    }

    /// None only if no kubeconfig was named and none exists: a broken one never leads to another cluster.
    fn files(&self) -> Result<Vec<PathBuf>, ConnectError> {
        if let Some(path) = &self.kubeconfig {
            return Ok(vec![path.clone()]);
        }
        let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let named: Vec<_> = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect();
        let default = std::env::home_dir().map(|home| home.join(".kube/config")).filter(|_| named.is_empty());
        let files: Vec<_> =
            named.iter().chain(&default).filter(|path| path.try_exists().unwrap_or(true)).cloned().collect();
        if files.is_empty() && !named.is_empty() {
            return Err(ConnectError::NoKubeconfigAtVariable { variable: variable.display().to_string() });
        }
        Ok(files)
    }

    fn read_unless_needless(&self) -> Result<Option<Kubeconfig>, ConnectError> {
        match self.read() {
            Err(ConnectError::NoKubeconfigAtVariable { .. }) if self.overrides.server.is_some() => Ok(None),
            read => read,
        }
    }

    fn read(&self) -> Result<Option<Kubeconfig>, ConnectError> {
        let mut merged: Option<Kubeconfig> = None;
        for path in self.files()? {
            let unmergeable = |cause| ConnectError::UseKubeconfig { path: path.clone(), cause: Box::new(cause) };
            merged = Some(merged.unwrap_or_default().merge(read_file(&path)?).map_err(unmergeable)?);
        }
        Ok(merged)
    }

    fn in_kubeconfig(&self, mut kubeconfig: Kubeconfig) -> Result<Target, ConnectError> {
        self.overrides.apply_to_clusters(&mut kubeconfig);
        let contexts: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
        let name = match self.context.clone().or(kubeconfig.current_context.take()) {
            Some(name) if contexts.contains(&name) => name,
            Some(name) => return Err(ConnectError::UnknownContext { name, contexts }),
            None => return Err(ConnectError::NoCurrentContext { contexts }),
        };
        let context =
            kubeconfig.contexts.iter().find(|context| context.name == name).and_then(|named| named.context.as_ref());
        let cluster =
            kubeconfig.clusters.iter().find(|cluster| Some(&cluster.name) == context.map(|context| &context.cluster));
        let own_proxy =
            cluster.and_then(|named| named.cluster.as_ref()?.proxy_url.clone()).filter(|url| !url.is_empty());
        let user = context.and_then(|context| context.user.clone()).unwrap_or_default();

        kubeconfig.current_context = Some(name.clone());
        let unusable = |cause| ConnectError::UseContext { name: name.clone(), cause: Box::new(cause) };
        let mut config = Config::try_from(kubeconfig).map_err(unusable)?;
        if config.cluster_url.scheme().is_none() {
            return Err(ConnectError::ServerWithoutScheme { name });
        }
        // As in kubectl, NO_PROXY does not override the cluster's proxy-url, and HTTPS_PROXY spares loopback.
        if own_proxy.is_some() || is_loopback(config.cluster_url.host().unwrap_or_default()) {
            config.proxy_url = own_proxy.and_then(|url| url.parse().ok());
        }
        Ok(Target {
            context: Some(name).filter(|name| name != OF_FLAGS),
            config,
            files: self.files().unwrap_or_default(),
            user,
        })
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
