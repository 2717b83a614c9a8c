//! Sets up TLS, so that it also accepts the certificates that kubectl does and rustls by itself does not.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use kube::{Config, client::ConfigExt, config::AuthInfo};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::ring::{self, kx_group},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use secrecy::ExposeSecret;

/// The error says which of the kubeconfig's fields is at fault.
pub fn client_config(config: &Config) -> Result<ClientConfig, String> {
    prefer_a_quick_key_exchange();
    let mut anonymous = config.clone();
    anonymous.auth_info = AuthInfo::default();
    // kubectl passes over a certificate of the bundle that it cannot read.
    let is_readable = |der: &Vec<u8>| webpki::anchor_from_trusted_cert(&CertificateDer::from_slice(der)).is_ok();
    anonymous.root_cert.iter_mut().for_each(|bundle| bundle.retain(is_readable));
    let mut tls = anonymous.rustls_client_config().map_err(|error| format!("certificate-authority: {error}"))?;
    if let Some(identity) = identity(&config.auth_info, &tls)? {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    // In a pod, kube's own verifier follows the authority's file as it is rotated.
    let is_verified_here = !config.accept_invalid_certs && config.root_cert_file.is_none();
    if let Some(trusted) = config.root_cert.as_deref().filter(|_| is_verified_here) {
        let verifier = Verifier::new(trusted, &tls)?;
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    Ok(tls)
}

/// rustls would offer P-384 first, which costs both sides milliseconds. Every TLS 1.3 server has P-256, also under FIPS, so
/// none needs a further round trip to ask for another group.
fn prefer_a_quick_key_exchange() {
    #[expect(deprecated, reason = "it is the provider that kube uses")]
    let mut provider = ring::default_provider();
    provider.kx_groups = vec![kx_group::SECP256R1, kx_group::X25519, kx_group::SECP384R1];
    // kube takes the process's provider. One that has been chosen before stays.
    let _ = provider.install_default();
}

/// rustls would parse the certificate, and refuse X.509 version 1, which MicroK8s issues. It is the server's to judge.
fn identity(user: &AuthInfo, tls: &ClientConfig) -> Result<Option<CertifiedKey>, String> {
    let certificate =
        read("client-certificate", user.client_certificate_data.as_deref(), user.client_certificate.as_deref())?;
    let key =
        read("client-key", user.client_key_data.as_ref().map(ExposeSecret::expose_secret), user.client_key.as_deref())?;
    let (certificate, key) = match (certificate, key) {
        (None, None) => return Ok(None),
        (Some(certificate), Some(key)) => (certificate, key),
        _ => return Err("the user needs both a client-certificate and a client-key".into()),
    };
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&certificate).collect::<Result<_, _>>().unwrap_or_default();
    if chain.is_empty() {
        return Err("client-certificate holds no PEM certificate".into());
    }
    let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| "client-key holds no unencrypted PEM private key")?;
    let key = tls.crypto_provider().key_provider.load_private_key(key);
    let key = key.map_err(|_| "client-key must be RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")?;
    let identity = CertifiedKey::new(chain, key);
    if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err("client-key does not belong to client-certificate".into());
    }
    Ok(Some(identity))
}

fn read(field: &str, data: Option<&str>, path: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    match (data, path) {
        (Some(data), _) => BASE64.decode(data).map(Some).map_err(|_| format!("{field}-data is not base64")),
        (None, Some(path)) => {
            std::fs::read(path).map(Some).map_err(|error| format!("cannot read {field} {path}: {error}"))
        }
        (None, None) => Ok(None),
    }
}

/// Also trusts a server that presents one of the kubeconfig's own certificates. Its dates, its names and the
/// handshake's signature are checked all the same.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl Verifier {
    fn new(trusted: &[Vec<u8>], tls: &ClientConfig) -> Result<Self, String> {
        let trusted: Vec<_> = trusted.iter().cloned().map(CertificateDer::from).collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), tls.crypto_provider().clone()).build();
        Ok(Self { usual: usual.map_err(|_| "certificate-authority holds no PEM certificate")?, trusted })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.usual.verify_server_cert(presented, intermediates, name, ocsp, now) {
            Err(rustls::Error::InvalidCertificate(fault))
                if lacks_only_an_issuer(&fault) && self.trusted.contains(presented) =>
            {
                verify_server_name(&ParsedCertificate::try_from(presented)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

/// Whether the certificate's issuer is unknown, or it is marked as an authority itself. webpki finds these two only
/// after it has checked the dates.
fn lacks_only_an_issuer(fault: &CertificateError) -> bool {
    match fault {
        CertificateError::UnknownIssuer => true,
        CertificateError::Other(other) => matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use rustls::NamedGroup;

    use super::*;

    #[test]
    fn p256_is_offered_first_and_the_other_groups_stay() {
        let mut config = Config::new("https://127.0.0.1".parse().unwrap());
        (config.root_cert, config.accept_invalid_certs) = (Some(Vec::new()), true);
        let tls = client_config(&config).unwrap();
        let groups: Vec<_> = tls.crypto_provider().kx_groups.iter().map(|group| group.name()).collect();
        assert_eq!(groups, [NamedGroup::secp256r1, NamedGroup::X25519, NamedGroup::secp384r1]);
    }
}
