//! Finds Helm, and points it at the cluster that rollcheck uses.

use std::{path::PathBuf, process::Command};

use crate::manifests::program::{self, Failure};

pub const NOT_INSTALLED: &str = "this needs helm, which is not on PATH";
/// With these, Helm would go to another cluster than the kubeconfig says, or as another user.
const REDIRECTIONS: [&str; 7] = [
    "HELM_KUBEAPISERVER",
    "HELM_KUBEASGROUPS",
    "HELM_KUBEASUSER",
    "HELM_KUBECAFILE",
    "HELM_KUBECONTEXT",
    "HELM_KUBETLS_SERVER_NAME",
    "HELM_KUBETOKEN",
];

/// Where Helm is to work. What is absent it takes from the kubeconfig, as rollcheck does.
#[derive(Clone, Default)]
pub struct HelmTarget {
    pub namespace: Option<String>,
    pub context: Option<String>,
    pub kubeconfig: Option<PathBuf>,
    pub user: Option<String>,
    /// Whether rollcheck follows Helm's `HELM_KUBE*` variables too. Otherwise Helm does not get them.
    pub follows_variables: bool,
}

impl HelmTarget {
    /// It is told by variables, which leaves the arguments as the user wrote them.
    pub(super) fn command(&self) -> Command {
        let mut command = Command::new("helm");
        for variable in REDIRECTIONS.iter().filter(|_| !self.follows_variables) {
            command.env_remove(variable);
        }
        let settings =
            [("HELM_NAMESPACE", &self.namespace), ("HELM_KUBECONTEXT", &self.context), ("HELM_KUBEASUSER", &self.user)];
        command.envs(settings.into_iter().filter_map(|(variable, value)| Some((variable, value.as_ref()?))));
        command.envs(self.kubeconfig.iter().map(|path| ("KUBECONFIG", path)));
        command
    }
}

#[derive(Clone)]
pub struct Helm {
    /// Major and minor.
    version: (u32, u32),
    pub target: HelmTarget,
}

impl Helm {
    /// It blocks.
    pub fn find(target: HelmTarget) -> Result<Self, String> {
        let answer = ask(&["version", "--short"])?;
        let mut numbers = answer.trim_start_matches("Client: ").trim_start_matches('v').split('.').map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) => Ok(Self { version: (major, minor), target }),
            _ => Err("`helm version --short` does not print a version".into()),
        }
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { target: HelmTarget { namespace: Some(namespace.into()), ..self.target.clone() }, ..*self }
    }

    pub fn command(&self) -> Command {
        self.target.command()
    }

    /// Whether it has `--dry-run=server` and `--labels`.
    pub fn is_recent(&self) -> bool {
        self.version >= (3, 13)
    }

    pub(super) fn can_take_ownership(&self) -> bool {
        self.version >= (3, 17)
    }

    /// From Helm 4 on, a post-renderer is a plugin, and sees hooks too.
    pub fn is_v4(&self) -> bool {
        self.version >= (4, 0)
    }
}

/// What Helm prints for these arguments.
pub(super) fn ask(arguments: &[&str]) -> Result<String, String> {
    match program::output(Command::new("helm").args(arguments), b"") {
        Ok(said) => Ok(String::from_utf8_lossy(&said.output).trim().into()),
        Err(Failure::NotInstalled) => Err(NOT_INSTALLED.into()),
        Err(Failure::Failed(message)) => Err(message),
    }
}
