//! Choosing the cluster and logging in.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
};

use serde_json::{Value, json};

use crate::support::{Folder, Outcome, Sandbox, at_the_deadline, objects::*};

/// A folder with a manifest, and a kubeconfig for a port that accepts connections and never answers.
fn with_user(user: Value) -> (Folder, TcpListener) {
    let (folder, listener) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let config = json!({
        "current-context": "staging",
        "contexts": [{"name": "staging", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        "users": [{"name": "u", "user": user}],
    });
    folder.write("kubeconfig", config.to_string());
    folder.write("all.yaml", config_map("settings").to_string());
    (folder, listener)
}

fn plugin(folder: &Folder, script: &str) -> Value {
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": folder.script("plugin", script)}})
}

#[test]
fn a_cluster_that_refuses_connections_is_exit_4_and_is_named() {
    let (folder, listener) = with_user(json!({}));
    let address = listener.local_addr().unwrap();
    drop(listener);
    // The default deadline is ten minutes, so ending at all shows that it was not waited for.
    let outcome = folder.run("deploy -f all.yaml -o json");
    outcome.exits(4).says(&format!("cannot reach http://{address} (context staging)"));
    assert_eq!(outcome.report()["verdict"], "clusterError");
}

#[test]
fn a_cluster_that_never_answers_is_exit_4() {
    let (folder, _listener) = with_user(json!({}));
    folder.run("status deployment/web").exits(4).says("(context staging): no answer in time");
}

#[test]
fn something_other_than_a_cluster_is_exit_4_and_is_named() {
    for code in [200, 302, 404, 503] {
        let (folder, listener) = with_user(json!({"client-certificate": "", "client-key": "", "tokenFile": ""}));
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
                let _ = write!(client, "HTTP/1.1 {code} X\r\nconnection: close\r\ncontent-length: 6\r\n\r\n<html>");
            }
        });
        folder.run("deploy -f all.yaml").exits(4).says("(context staging)");
    }
}

#[test]
fn a_hung_credential_plugin_ends_at_the_deadline() {
    let scripts = Folder::new();
    let (folder, _listener) = with_user(plugin(&scripts, "exec sleep 600"));
    let signs = ["credential plugin", "did not finish by the deadline"];
    at_the_deadline(1, &signs, |deadline| folder.run(&format!("deploy -f all.yaml {deadline}"))).exits(4);
}

#[test]
fn no_failure_to_log_in_shows_a_credential() {
    let scripts = [Folder::new(), Folder::new()];
    for (user, expected) in [
        (plugin(&scripts[0], "echo s3cr3t; echo s3cr3t >&2; exit 1"), "failed (exit status: 1)"),
        (plugin(&scripts[1], "echo '{s3cr3t'"), "printed no ExecCredential"),
        (json!({"token": "s3cr3t\nmore"}), "holds a line break"),
        (json!({"token": ["s3cr3t"]}), "this is not a valid kubeconfig"),
        (json!({"tokenFile": "absent"}), "cannot read the token file"),
    ] {
        with_user(user).0.run("deploy -f all.yaml -v").exits(4).says(expected).never_says("s3cr3t");
    }
}

#[test]
#[ignore = "needs script, from util-linux"]
fn in_a_terminal_a_plugin_can_prompt_though_the_manifests_are_piped_in() {
    let scripts = Folder::new();
    let (folder, _listener) =
        with_user(plugin(&scripts, "echo Your code, please >&2; read code; echo $code >answer; exit 1"));
    let in_terminal = |ci: &str| {
        let command = format!("{} deploy -f - <all.yaml", env!("CARGO_BIN_EXE_rollcheck"));
        let keys = std::fs::File::open(folder.write("keys", "4711\n")).unwrap();
        Outcome::of(folder.command("script").args(["-qec", &command, "/dev/null"]).env("CI", ci).stdin(keys))
    };
    in_terminal("").exits(4).says("Your code, please");
    assert_eq!(folder.read("answer"), "4711\n");
    in_terminal("true").exits(4).never_says("Your code");
}

#[test]
fn a_broken_kubeconfig_never_leads_to_another_cluster() {
    let (folder, _listener) = with_user(json!({}));
    let in_a_pod = |args: &str| {
        Outcome::of(
            folder.rollcheck(args).env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", "1"),
        )
    };
    in_a_pod("deploy -f all.yaml --context absent")
        .exits(4)
        .says("no context absent; --context can be one of: staging");
    in_a_pod("deploy -f all.yaml --kubeconfig absent").exits(4).says("cannot read the kubeconfig absent");
    folder.write("kubeconfig", "users:\n- user:\n    token: s3cr3t\n  : [\n");
    in_a_pod("deploy -f all.yaml").exits(4).says("kubeconfig:").never_says("s3cr3t");
    std::fs::remove_file(folder.path().join("kubeconfig")).unwrap();
    in_a_pod("deploy -f all.yaml").exits(4).says("no kubeconfig exists at KUBECONFIG=");
}

#[test]
#[ignore = "needs a cluster"]
fn several_files_are_merged_and_missing_ones_skipped() {
    let sandbox = Sandbox::new();
    let mut config = sandbox.admin_config();
    sandbox.write("first", json!({"current-context": "", "users": config["users"].take()}).to_string());
    sandbox.write("second", config.to_string());
    sandbox.manifests("all.yaml", &[config_map("settings")]);
    let mut deploy = sandbox.rollcheck("deploy -f all.yaml");
    // A proxy in the environment does not apply to loopback.
    Outcome::of(deploy.env("KUBECONFIG", "absent:first::second").env("HTTPS_PROXY", "http://127.0.0.1:1")).exits(0);
    assert!(sandbox.exists("configmap/settings"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_proxy_url_is_used() {
    let sandbox = Sandbox::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = sandbox
        .admin_config()
        .with("/clusters/0/cluster/proxy-url", format!("http://me:p%40ss@{}", listener.local_addr().unwrap()));
    sandbox.write("kubeconfig", config.to_string());
    let (sender, tunnels) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
            let server = TcpStream::connect(target).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let _ = sender.send(head.join("\n"));
            relay(client, server);
        }
    });
    sandbox.deploy(&[config_map("settings")], "").exits(0);
    assert!(tunnels.try_recv().unwrap().contains("Basic bWU6cEBzcw=="), "me:p@ss is not sent");
}

#[test]
#[ignore = "needs a cluster"]
fn a_socks_proxy_is_used() {
    let sandbox = Sandbox::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = sandbox
        .admin_config()
        .with("/clusters/0/cluster/proxy-url", format!("socks5://{}", listener.local_addr().unwrap()));
    sandbox.write("kubeconfig", config.to_string());
    let cluster = config["clusters"][0]["cluster"]["server"].as_str().unwrap().replace("https://", "");
    let (sender, tunnels) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            // The greeting and the request, each agreed to unread.
            for agreement in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                let _ = client.read(&mut [0; 512]).and_then(|_| client.write_all(agreement));
            }
            let _ = sender.send(());
            relay(client, TcpStream::connect(&cluster).unwrap());
        }
    });
    sandbox.deploy(&[config_map("settings")], "").exits(0);
    assert!(tunnels.try_recv().is_ok());
}

fn relay(client: TcpStream, server: TcpStream) {
    for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    }
}
