//! Turns a kubeconfig's user into a client.
//!
//! Token files and exec plugins are handled here rather than by kube, which runs a plugin three times,
//! blocks while it does, quotes its output in errors, and does not ask again after a 401.

use std::{fs::File, io::IsTerminal, pin::pin, process::Stdio, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use kube::{
    Client, Config,
    config::{AuthInfo, ExecConfig, ExecInteractiveMode},
};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{error::ConnectError, oidc, target::Target, transport};
use crate::{
    environment,
    model::{Event, Events, text},
};

/// How long credentials may take before the user is told what is being waited for.
const SILENCE: Duration = Duration::from_secs(5);

/// A client with the credentials that were current when it was made.
pub struct Login {
    pub client: Client,
    pub config: Config,
}

impl Login {
    pub async fn open_by(deadline: Instant, target: &Target, events: &Events) -> Result<Self, ConnectError> {
        let mut opening = pin!(Self::open(target));
        let login = match timeout_at(deadline.min(Instant::now() + SILENCE), &mut opening).await {
            Ok(login) => login?,
            Err(_slow) => {
                let awaited = match target.config.auth_info.exec.as_ref().and_then(|plugin| plugin.command.as_ref()) {
                    Some(program) => format!("the credential plugin {program}"),
                    None => "the refresh of the id-token".into(),
                };
                events.progress(format!("Waiting for {awaited}..."));
                let hung = |_| ConnectError::AwaitCredentials { awaited, server: target.describe() };
                timeout_at(deadline, opening).await.map_err(hung)??
            }
        };
        if let Some(token) = &login.config.auth_info.token {
            events.send(Event::Credential(token.expose_secret().into()));
        }
        Ok(login)
    }

    async fn open(target: &Target) -> Result<Self, ConnectError> {
        let mut config = target.config.clone();
        let user = &mut config.auth_info;
        if oidc::is_used_by(user) {
            (user.auth_provider, user.token) = (None, Some(oidc::id_token(target).await?.into()));
        }
        user.token.take_if(|token| token.expose_secret().trim().is_empty());
        if let Some(path) = user.token_file.take() {
            match std::fs::read_to_string(&path) {
                Ok(token) => user.token = Some(token.into()),
                Err(_) if user.token.is_some() => {}
                Err(cause) => return Err(ConnectError::ReadTokenFile { path, cause }),
            }
        }
        if let Some(plugin) = user.exec.take().filter(|_| user.token.is_none()) {
            run_plugin(&plugin, user).await?;
        }
        user.token = user.token.take().map(|token| token.expose_secret().trim().into());
        let fits_a_header = |token: &str| token.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        if user.token.as_ref().is_some_and(|token| !fits_a_header(token.expose_secret())) {
            return Err(ConnectError::UnusableToken);
        }
        Self::connect(config)
    }

    /// The same credentials over new connections.
    pub fn reconnect(&self) -> Result<Self, ConnectError> {
        Self::connect(self.config.clone())
    }

    fn connect(config: Config) -> Result<Self, ConnectError> {
        let client = transport::client(&config)?;
        Ok(Self { client, config })
    }

    /// Whether logging in again could give other credentials.
    pub fn is_renewable(config: &Config) -> bool {
        let user = &config.auth_info;
        user.exec.is_some() || user.token_file.is_some() || user.client_certificate.is_some() || oidc::is_used_by(user)
    }
}

/// Some CI systems attach a terminal to the output only.
fn is_attended() -> bool {
    std::io::stderr().is_terminal() && (std::io::stdin().is_terminal() || !environment::is_set("CI"))
}

/// With `-f -`, stdin held the manifests.
fn keyboard() -> Option<Stdio> {
    if std::io::stdin().is_terminal() { Some(Stdio::inherit()) } else { File::open("/dev/tty").ok().map(Into::into) }
}

async fn run_plugin(plugin: &ExecConfig, user: &mut AuthInfo) -> Result<(), ConnectError> {
    let program = plugin.command.clone().unwrap_or_default();
    let attended = is_attended();
    let keyboard = (attended && plugin.interactive_mode != Some(ExecInteractiveMode::Never)).then(keyboard).flatten();
    let interactive = keyboard.is_some();

    let mut request =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if plugin.provide_cluster_info {
        request["spec"]["cluster"] = json!(plugin.cluster);
    }
    let variables = plugin.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value")));
    let child = tokio::process::Command::new(&program)
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(keyboard.unwrap_or_else(Stdio::null))
        // A person may have to follow a prompt. In a log, what the plugin prints could give credentials away.
        .stderr(if attended { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let install_hint = plugin.install_hint.as_deref().unwrap_or_default();
    let not_run =
        |cause| ConnectError::RunPlugin { program: program.clone(), cause, install_hint: install_hint.into() };
    let output = child.map_err(not_run)?.wait_with_output().await.map_err(not_run)?;
    if !output.status.success() {
        return Err(ConnectError::PluginFailed { program, status: output.status });
    }

    let reply: Value = serde_saphyr::from_slice(&output.stdout).unwrap_or_default();
    let field = |name| Some(text(&reply["status"], name)).filter(|value| !value.is_empty());
    user.token = field("/token").map(Into::into);
    if let Some((certificate, key)) = field("/clientCertificateData").zip(field("/clientKeyData")) {
        user.client_certificate_data = Some(BASE64.encode(certificate));
        user.client_key_data = Some(BASE64.encode(key).into());
    } else if user.token.is_none() {
        return Err(ConnectError::PluginGaveNothing { program });
    }
    Ok(())
}
