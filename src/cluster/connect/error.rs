//! Why there is no client to send requests with.

use std::{io, path::PathBuf, process::ExitStatus};

use kube::config::{InClusterError, KubeconfigError};

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("there is no kubeconfig in ~/.kube/config; name one with --kubeconfig or KUBECONFIG")]
    NoKubeconfig,
    #[error("no kubeconfig exists at KUBECONFIG={variable}")]
    NoKubeconfigAtVariable { variable: String },
    #[error("there is no kubeconfig, and the pod's service account cannot be used: {0}")]
    UseServiceAccount(InClusterError),
    #[error("cannot read the kubeconfig {}: {cause}", path.display())]
    ReadKubeconfig { path: PathBuf, cause: io::Error },
    /// The parser's own message quotes the lines around the fault, tokens included.
    #[error("{place}: this is not a valid kubeconfig")]
    ParseKubeconfig { place: String },
    #[error("cannot use the kubeconfig {}: {cause}", path.display())]
    UseKubeconfig { path: PathBuf, cause: Box<KubeconfigError> },
    #[error("the kubeconfig has no current context; {}", choose_from(contexts))]
    NoCurrentContext { contexts: Vec<String> },
    #[error("the kubeconfig has no context {name}; {}", choose_from(contexts))]
    UnknownContext { name: String, contexts: Vec<String> },
    #[error("the kubeconfig's context {name} cannot be used: {cause}")]
    UseContext { name: String, cause: Box<KubeconfigError> },
    #[error("the kubeconfig's context {name} cannot be used: its server is not an https:// or http:// address")]
    ServerWithoutScheme { name: String },
    #[error("the user {user} has left the kubeconfig; log in again")]
    UserGone { user: String },

    #[error("cannot read the token file {path}: {cause}")]
    ReadTokenFile { path: String, cause: io::Error },
    #[error("the token holds a line break or another character that HTTP does not allow")]
    UnusableToken,
    #[error("the credential plugin {program} {}", format!("cannot be run: {cause}. {install_hint}").trim_end())]
    RunPlugin { program: String, cause: io::Error, install_hint: String },
    #[error("the credential plugin {program} failed ({status}); run it yourself, or `kubectl version`, to see why")]
    PluginFailed { program: String, status: ExitStatus },
    #[error("the credential plugin {program} printed no ExecCredential with a token or a client certificate")]
    PluginGaveNothing { program: String },
    #[error("the OIDC id-token for {server} has expired, and {cause}")]
    RefreshToken { server: String, cause: RefreshError },
    #[error("{awaited} for {server} did not finish by the deadline")]
    AwaitCredentials { awaited: String, server: String },

    #[error("the proxy must be http, https or socks5; check HTTPS_PROXY and the kubeconfig's proxy-url")]
    UnknownProxyScheme,
    /// The text says which certificate or key is at fault, and quotes none of it.
    #[error("the kubeconfig's certificates cannot be used: {0}")]
    UseCertificates(String),
    #[error("the kubeconfig's tls-server-name is not a host name")]
    UnusableServerName,
    #[error("the kubeconfig's auth-provider failed; log in again")]
    AuthProvider,
    #[error("cannot act as another user: {0}")]
    Impersonate(Box<kube::Error>),
}

#[derive(Debug, thiserror::Error)]
pub enum RefreshError {
    #[error("a new one could not be saved in {}: {cause}", path.display())]
    Save { path: PathBuf, cause: io::Error },
    #[error("refreshing it needs kubectl, which is not on PATH")]
    NoKubectl,
    #[error("kubectl cannot be run to refresh it: {0}")]
    RunKubectl(io::Error),
    #[error("kubectl could not refresh it; run `kubectl version` to see why, or log in again")]
    Unchanged,
}

fn choose_from(contexts: &[String]) -> String {
    match contexts {
        [] => "it has no contexts".into(),
        _ => format!("--context can be one of: {}", contexts.join(", ")),
    }
}
