//! Which servers a kubeconfig's certificates trust.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::{Value, json};

use crate::support::{Folder, Outcome, objects::With, tls};

/// What the server says to any request that gets through.
const REACHED: &str = "the handshake succeeded";

fn connect(folder: &Folder, presented: &str, cluster: Value, user: Value) -> Outcome {
    let url = tls::serve(folder, presented, |_, _| (400, json!({"kind": "Status", "message": REACHED}).to_string()));
    let config = json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster.with("/server", url)}], "users": [{"name": "u", "user": user}],
    });
    folder.write("kubeconfig", config.to_string());
    folder.run("status deployment/web")
}

#[test]
#[ignore = "needs openssl"]
fn a_servers_own_certificate_may_be_the_authority_and_is_still_checked() {
    let folder = Folder::new();
    let issued = "-CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE";
    folder.certificate("authority", "127.0.0.1", "");
    folder.certificate("elsewhere", "127.0.0.2", "");
    folder.certificate("leaf", "127.0.0.1", issued);
    folder.certificate("sibling", "127.0.0.1", issued);
    folder.certificate("misnamed", "127.0.0.2", issued);
    folder.certificate("expired", "127.0.0.1", "");
    folder.openssl("x509 -in expired.crt -key expired.key -days -1 -out expired.crt");
    folder.certificate("lapsed", "127.0.0.1", "-addext basicConstraints=CA:FALSE");
    folder.openssl("x509 -in lapsed.crt -CA authority.crt -CAkey authority.key -days -1 -out lapsed.crt");
    for (presented, trusted, expected) in [
        ("leaf", "authority", REACHED),
        ("leaf", "leaf", REACHED),
        ("authority", "authority", REACHED),
        ("sibling", "leaf", "is neither the server's certificate nor its issuer's"),
        ("authority", "elsewhere", "is marked as an authority"),
        ("elsewhere", "elsewhere", "tls-server-name"),
        ("misnamed", "misnamed", "tls-server-name"),
        ("expired", "expired", "xpired"),
        ("lapsed", "lapsed", "xpired"),
    ] {
        let cluster = json!({"certificate-authority": format!("{trusted}.crt")});
        connect(&folder, presented, cluster, json!({})).exits(4).says(expected);
    }
    let renamed = json!({"certificate-authority": "misnamed.crt", "tls-server-name": "127.0.0.2"});
    connect(&folder, "misnamed", renamed, json!({})).says(REACHED);
    connect(&folder, "expired", json!({"insecure-skip-tls-verify": true}), json!({})).says(REACHED);
}

#[test]
#[ignore = "needs openssl"]
fn wrapped_base64_is_read_and_a_client_certificate_that_cannot_work_is_explained() {
    let folder = Folder::new();
    folder.certificate("a", "127.0.0.1", "");
    folder.certificate("b", "127.0.0.1", "");
    let wrapped = |file: &str| {
        let encoded = BASE64.encode(folder.read(file));
        encoded.as_bytes().chunks(76).map(|line| format!("{}\r\n", str::from_utf8(line).unwrap())).collect::<String>()
    };
    for (user, expected) in [
        (json!({"client-certificate-data": wrapped("b.crt"), "client-key-data": wrapped("b.key")}), REACHED),
        (json!({"client-certificate": "b.crt", "client-key": "b.key", "client-key-data": ""}), REACHED),
        (json!({"client-certificate": "b.crt", "client-key": "a.key"}), "client-key does not belong to"),
        (json!({"client-certificate": "b.crt"}), "needs both"),
        (json!({"client-certificate": "b.key", "client-key": "b.key"}), "holds no PEM certificate"),
        (json!({"client-certificate": "b.crt", "client-key-data": "s3cr3t!"}), "client-key-data is not base64"),
    ] {
        let outcome = connect(&folder, "a", json!({"certificate-authority-data": wrapped("a.crt")}), user);
        outcome.exits(4).says(expected).never_says("s3cr3t");
    }
}
