//! Chooses the cluster and the credentials as kubectl would.

mod credentials;
mod oidc;
mod tls;
mod transport;

use std::path::{Path, PathBuf};

use kube::{
    Config,
    config::{Kubeconfig, KubeconfigError},
};
use secrecy::ExposeSecret;

pub(super) use credentials::Login;

use super::Error;

/// The connection flags.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub impersonate: Option<String>,
}

/// A cluster that has been chosen but not contacted.
pub struct Target {
    /// Absent in a pod without a kubeconfig.
    pub context: Option<String>,
    pub(super) config: Config,
    /// The kubeconfig's files, and the name of the user in them.
    files: Vec<PathBuf>,
    user: String,
}

impl Target {
    /// The context's namespace, else the service account's, else `default`.
    pub fn namespace(&self) -> &str {
        Some(self.config.default_namespace.trim()).filter(|namespace| !namespace.is_empty()).unwrap_or("default")
    }

    pub(super) fn describe(&self) -> String {
        let url = &self.config.cluster_url;
        // The authority may hold a password.
        let host = url.authority().map_or("", |authority| authority.as_str().rsplit('@').next().unwrap_or_default());
        let context =
            self.context.as_ref().map_or("in-cluster service account".into(), |name| format!("context {name}"));
        format!("{}://{host} ({context})", url.scheme_str().unwrap_or("https"))
    }
}

impl Connection {
    /// The context that would be used, if the kubeconfig can be read.
    pub fn context_name(&self) -> Option<String> {
        self.context.clone().or_else(|| self.read().ok()??.current_context)
    }

    pub fn resolve(&self) -> Result<Target, Error> {
        let mut target = match self.read()? {
            Some(kubeconfig) => self.in_kubeconfig(kubeconfig)?,
            None if self.context.is_none() && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
                let unusable = |error| {
                    Error::Setup(format!(
                        "there is no kubeconfig, and the pod's service account cannot be used: {error}"
                    ))
                };
                Target {
                    context: None,
                    config: Config::incluster().map_err(unusable)?,
                    files: Vec::new(),
                    user: String::new(),
                }
            }
            None => {
                return Err(Error::Setup(
                    "there is no kubeconfig in ~/.kube/config; name one with --kubeconfig or KUBECONFIG".into(),
                ));
            }
        };
        if self.impersonate.is_some() {
            target.config.auth_info.impersonate.clone_from(&self.impersonate);
        }
        // kube's own retries are silent, and know nothing of the deadline.
        target.config.default_retry = false;
        Ok(target)
    }

    /// None only if no kubeconfig was named and none exists: a broken one never leads to another cluster.
    fn files(&self) -> Result<Vec<PathBuf>, Error> {
        if let Some(path) = &self.kubeconfig {
            return Ok(vec![path.clone()]);
        }
        let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let named: Vec<_> = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect();
        let default = std::env::home_dir().map(|home| home.join(".kube/config")).filter(|_| named.is_empty());
        let files: Vec<_> =
            named.iter().chain(&default).filter(|path| path.try_exists().unwrap_or(true)).cloned().collect();
        if files.is_empty() && !named.is_empty() {
            return Err(Error::Setup(format!("no kubeconfig exists at KUBECONFIG={}", variable.display())));
        }
        Ok(files)
    }

    fn read(&self) -> Result<Option<Kubeconfig>, Error> {
        let mut merged: Option<Kubeconfig> = None;
        for path in self.files()? {
            let unmergeable = |error| Error::Setup(format!("cannot use the kubeconfig {}: {error}", path.display()));
            merged = Some(merged.unwrap_or_default().merge(read_file(&path)?).map_err(unmergeable)?);
        }
        Ok(merged)
    }

    fn in_kubeconfig(&self, mut kubeconfig: Kubeconfig) -> Result<Target, Error> {
        let names: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
        let choices = if names.is_empty() {
            "it has no contexts".into()
        } else {
            format!("--context can be one of: {}", names.join(", "))
        };
        let name = match self.context.clone().or(kubeconfig.current_context.take()) {
            Some(name) if names.contains(&name) => name,
            Some(name) => return Err(Error::Setup(format!("the kubeconfig has no context {name}; {choices}"))),
            None => return Err(Error::Setup(format!("the kubeconfig has no current context; {choices}"))),
        };
        let context =
            kubeconfig.contexts.iter().find(|context| context.name == name).and_then(|named| named.context.as_ref());
        let cluster =
            kubeconfig.clusters.iter().find(|cluster| Some(&cluster.name) == context.map(|context| &context.cluster));
        let own_proxy =
            cluster.and_then(|named| named.cluster.as_ref()?.proxy_url.clone()).filter(|url| !url.is_empty());
        let user = context.and_then(|context| context.user.clone()).unwrap_or_default();

        kubeconfig.current_context = Some(name.clone());
        let unusable = |cause: String| Error::Setup(format!("the kubeconfig's context {name} cannot be used: {cause}"));
        let mut config = Config::try_from(kubeconfig).map_err(|error| unusable(error.to_string()))?;
        let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
        if config.cluster_url.scheme().is_none() {
            return Err(unusable("its server is not an https:// or http:// address".into()));
        }
        // As in kubectl, NO_PROXY does not override the cluster's proxy-url, and HTTPS_PROXY spares loopback.
        if own_proxy.is_some()
            || host == "localhost"
            || host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
        {
            config.proxy_url = own_proxy.and_then(|url| url.parse().ok());
        }
        Ok(Target { context: Some(name), config, files: self.files()?, user })
    }
}

fn read_file(path: &Path) -> Result<Kubeconfig, Error> {
    let mut kubeconfig = Kubeconfig::read_from(path).map_err(|error| {
        Error::Setup(match error {
            // The parser's message quotes the lines around the fault, tokens included.
            KubeconfigError::Parse(error) => {
                let line = error.location().map(|location| format!(":{}", location.line())).unwrap_or_default();
                format!("{}{line}: this is not a valid kubeconfig", path.display())
            }
            KubeconfigError::ReadConfig(error, _) => format!("cannot read the kubeconfig {}: {error}", path.display()),
            other => format!("cannot use the kubeconfig {}: {other}", path.display()),
        })
    })?;
    kubeconfig.current_context.take_if(|name| name.is_empty());
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        tidy_path(&mut cluster.certificate_authority);
        cluster.certificate_authority_data = cluster.certificate_authority_data.as_deref().and_then(tidy_base64);
    }
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        [&mut user.client_certificate, &mut user.client_key, &mut user.token_file].into_iter().for_each(tidy_path);
        user.client_certificate_data = user.client_certificate_data.as_deref().and_then(tidy_base64);
        user.client_key_data =
            user.client_key_data.as_ref().and_then(|key| tidy_base64(key.expose_secret())).map(Into::into);
    }
    Ok(kubeconfig)
}

/// kubectl takes an empty path for none, and kube for the kubeconfig's own folder.
fn tidy_path(path: &mut Option<String>) {
    path.take_if(|path| path.is_empty() || path.ends_with('/'));
}

/// `base64` wraps its output, and kubectl reads that.
fn tidy_base64(data: &str) -> Option<String> {
    Some(data.split_whitespace().collect::<String>()).filter(|data| !data.is_empty())
}
