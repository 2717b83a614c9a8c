//! Serves one packed chart on loopback, as a chart repository and as an OCI registry.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Repository {
    /// Such as `127.0.0.1:4321`.
    pub address: String,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    listed: Mutex<Vec<Value>>,
}

fn digest_of(bytes: &[u8]) -> String {
    let hex: Vec<_> = digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{}", hex.concat())
}

impl Repository {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let repository = Self {
            address: listener.local_addr().unwrap().to_string(),
            files: Arc::default(),
            listed: Mutex::default(),
        };
        let files = repository.files.clone();
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let head: Vec<_> =
                    BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let words: Vec<_> = head.iter().take(1).flat_map(|line| line.split(' ')).collect();
                let [method, path, ..] = words[..] else { continue };
                let file = files.lock().unwrap().get(path).cloned();
                let (code, body) = (if file.is_some() { 200 } else { 404 }, file.unwrap_or_default());
                let kind = if path.contains("/manifests/") { OCI_MANIFEST } else { "application/octet-stream" };
                let head = format!(
                    "HTTP/1.1 {code} X\r\nconnection: close\r\ncontent-type: {kind}\r\ndocker-content-digest: {}\r\ncontent-length: {}\r\n\r\n",
                    digest_of(&body),
                    body.len()
                );
                let _ = client.write_all(&[head.as_bytes(), if method == "HEAD" { &[] } else { &body }].concat());
            }
        });
        repository
    }

    /// Adds a version of the chart `shop`.
    pub fn publish(&self, version: &str, archive: Vec<u8>) {
        let about =
            json!({"apiVersion": "v2", "name": "shop", "version": version, "urls": [format!("shop-{version}.tgz")]});
        self.listed.lock().unwrap().push(about.clone());
        let config = about.to_string().into_bytes();
        let part = |kind: &str, bytes: &[u8]| json!({"mediaType": format!("application/vnd.cncf.helm.{kind}"), "digest": digest_of(bytes), "size": bytes.len()});
        let layers = [part("chart.content.v1.tar+gzip", &archive)];
        let manifest = json!({"schemaVersion": 2, "mediaType": OCI_MANIFEST, "config": part("config.v1+json", &config), "layers": layers});
        let manifest = manifest.to_string().into_bytes();
        self.files.lock().unwrap().extend([
            (
                "/index.yaml".into(),
                json!({"apiVersion": "v1", "entries": {"shop": *self.listed.lock().unwrap()}}).to_string().into(),
            ),
            (format!("/shop-{version}.tgz"), archive.clone()),
            ("/v2/shop/tags/list".into(), json!({"name": "shop", "tags": [version]}).to_string().into()),
            (format!("/v2/shop/manifests/{version}"), manifest.clone()),
            (format!("/v2/shop/manifests/{}", digest_of(&manifest)), manifest),
            (format!("/v2/shop/blobs/{}", digest_of(&config)), config),
            (format!("/v2/shop/blobs/{}", digest_of(&archive)), archive),
        ]);
    }
}
