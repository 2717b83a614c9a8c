//! Reads one kubeconfig file as kubectl does.

use std::path::Path;

use kube::config::{Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;

use super::error::ConnectError;

pub fn read_file(path: &Path) -> Result<Kubeconfig, ConnectError> {
    let mut kubeconfig = Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|location| format!(":{}", location.line())).unwrap_or_default();
            ConnectError::ParseKubeconfig { place: format!("{}{line}", path.display()) }
        }
        KubeconfigError::ReadConfig(cause, _) => ConnectError::ReadKubeconfig { path: path.into(), cause },
        other => ConnectError::UseKubeconfig { path: path.into(), cause: Box::new(other) },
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
