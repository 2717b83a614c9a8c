//! Logs in through `auth-provider: oidc`.
//!
//! Many providers take a refresh token only once, so whoever uses it must save the next one, or locks kubectl out
//! as well. rollcheck therefore never uses it. It has kubectl refresh and save, and reads the kubeconfig again.

use std::{
    fs::{self, OpenOptions},
    io::ErrorKind,
    path::Path,
    process::Stdio,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use serde_json::Value;

use super::{
    error::{ConnectError, RefreshError},
    kubeconfig::read_file,
    target::Target,
};

/// kubectl refreshes a token that has less time left than this.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

pub fn is_used_by(user: &AuthInfo) -> bool {
    user.auth_provider.as_ref().is_some_and(|provider| provider.name == "oidc")
}

pub async fn id_token(target: &Target) -> Result<String, ConnectError> {
    let failed = |cause| ConnectError::RefreshToken { server: target.describe(), cause };
    let (file, saved) = saved_token(target)?;
    if is_valid(&saved) {
        return Ok(saved);
    }
    check_saving(file).map_err(|cause| failed(RefreshError::Save { path: file.into(), cause }))?;
    run_kubectl(target).await.map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => failed(RefreshError::NoKubectl),
        _ => failed(RefreshError::RunKubectl(cause)),
    })?;
    let (_, fresh) = saved_token(target)?;
    if fresh == saved { Err(failed(RefreshError::Unchanged)) } else { Ok(fresh) }
}

/// kubectl needs the file, and a lock file beside it.
fn check_saving(file: &Path) -> std::io::Result<()> {
    OpenOptions::new().append(true).open(file)?;
    let probe = file.with_added_extension(uuid::Uuid::new_v4().to_string());
    fs::write(&probe, "")?;
    fs::remove_file(probe)
}

/// The token as it is now, perhaps empty, and its file. The first file that has the user counts.
fn saved_token(target: &Target) -> Result<(&Path, String), ConnectError> {
    for file in &target.files {
        if let Some(named) = read_file(file)?.auth_infos.into_iter().find(|named| named.name == target.user) {
            let provider = named.auth_info.and_then(|user| user.auth_provider);
            return Ok((
                file,
                provider.and_then(|mut provider| provider.config.remove("id-token")).unwrap_or_default(),
            ));
        }
    }
    Err(ConnectError::UserGone { user: target.user.clone() })
}

fn is_valid(token: &str) -> bool {
    let expiry = || {
        let claims = BASE64.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
        serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()
    };
    expiry().is_some_and(|seconds| seconds > (Timestamp::now() + MARGIN).as_second() as f64)
}

/// Any request makes it refresh. It is never killed, since it may be just about to save.
async fn run_kubectl(target: &Target) -> std::io::Result<()> {
    let mut kubectl = tokio::process::Command::new("kubectl");
    kubectl.args(["get", "--raw=/version", "--request-timeout=30s"]);
    kubectl.args(target.context.iter().map(|context| format!("--context={context}")));
    match &target.files[..] {
        [file] => kubectl.arg("--kubeconfig").arg(file),
        files => kubectl.env("KUBECONFIG", std::env::join_paths(files).map_err(std::io::Error::other)?),
    };
    // Its errors can quote the provider's answer, and its own process group spares it a Ctrl-C.
    kubectl.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    kubectl.status().await.map(drop)
}
