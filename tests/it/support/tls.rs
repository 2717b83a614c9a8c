//! Certificates, and an HTTPS server on loopback that presents one.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::Arc,
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::{Folder, Outcome};

impl Folder {
    #[track_caller]
    pub fn openssl(&self, args: &str) -> String {
        Outcome::of(self.command("openssl").args(args.split_whitespace())).exits(0).stdout.clone()
    }

    /// Writes `NAME.crt` and `NAME.key`. Unless `more` says otherwise, it is self-signed and marked as an authority.
    pub fn certificate(&self, name: &str, address: &str, more: &str) {
        self.openssl(&format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -addext subjectAltName=IP:{address} -keyout {name}.key -out {name}.crt {more}"
        ));
    }
}

/// Returns its URL. `answer` gets that and each request's body, and gives a status and JSON.
pub fn serve(
    folder: &Folder,
    name: &str,
    mut answer: impl FnMut(&str, &str) -> (u16, String) + Send + 'static,
) -> String {
    let chain = vec![CertificateDer::from_pem_file(folder.path().join(format!("{name}.crt"))).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.path().join(format!("{name}.key"))).unwrap();
    #[expect(deprecated, reason = "rustls objects to ring, which is what kube builds it with")]
    let config = Arc::new(ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let own_url = url.clone();
    std::thread::spawn(move || {
        for tcp in listener.incoming().flatten() {
            let mut client = BufReader::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), tcp));
            let head: Vec<_> =
                client.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            let mut body = String::new();
            if head.is_empty() || client.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body).is_err() {
                continue;
            }
            let (code, json) = answer(&own_url, &body);
            let headers =
                format!("connection: close\r\ncontent-type: application/json\r\ncontent-length: {}", json.len());
            let _ = write!(client.get_mut(), "HTTP/1.1 {code} X\r\n{headers}\r\n\r\n{json}");
        }
    });
    url
}
