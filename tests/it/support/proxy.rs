//! A proxy on loopback that passes requests on to the real API server, or spoils them.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use super::{Running, Sandbox};

pub enum Fault {
    None,
    /// Answers with this status and `Retry-After: 1`.
    Status(u16),
    /// Answers with this status and body, which need not be the API's.
    Answer(u16, String),
    /// Answers 200 with this body.
    Body(String),
    /// Closes the connection without an answer.
    Cut,
    /// Passes the request on, and closes the connection instead of answering.
    LoseAnswer,
    /// Accepts the request and says nothing.
    Hang,
}

#[derive(Clone)]
pub struct Request {
    /// Such as `GET /api/v1`.
    pub line: String,
    pub token: String,
}

impl Request {
    /// A write that is no dry run.
    pub fn applies(&self) -> bool {
        self.line.starts_with("PATCH") && !self.line.contains("dryRun")
    }

    pub fn is_watch(&self) -> bool {
        self.line.contains("watch=true")
    }
}

type Rule = Box<dyn FnMut(&Request) -> Fault + Send>;

struct Shared {
    rule: Mutex<Rule>,
    requests: Mutex<Vec<Request>>,
    /// Counts the times that open connections were silenced.
    stalls: AtomicUsize,
    upstream: String,
}

impl Fault {
    /// The API server's own refusal.
    pub fn refusal(code: u16, message: &str) -> Self {
        Self::Answer(code, json!({"kind": "Status", "code": code, "message": message}).to_string())
    }
}

pub struct Proxy {
    shared: Arc<Shared>,
    port: u16,
    /// `kubectl proxy`, which adds TLS and the administrator's credentials.
    _upstream: Running,
}

impl Proxy {
    /// Points the sandbox's kubeconfig at the new proxy.
    pub fn new(sandbox: &Sandbox) -> Self {
        let mut upstream =
            Running::start(&mut sandbox.kubectl_command("proxy --port=0")).until_it_says("Starting to serve on");
        let address = upstream.so_far().stdout.split_whitespace().last().unwrap().to_owned();
        let rule: Rule = Box::new(|_| Fault::None);
        let shared =
            Arc::new(Shared { rule: rule.into(), requests: Mutex::default(), stalls: 0.into(), upstream: address });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { shared: shared.clone(), port: listener.local_addr().unwrap().port(), _upstream: upstream };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || serve(client, &shared));
            }
        });
        proxy.log_in_as(sandbox, json!({}));
        proxy
    }

    pub fn log_in_as(&self, sandbox: &Sandbox, user: Value) {
        let mut config = sandbox.admin_config();
        config["clusters"][0]["cluster"] = json!({"server": format!("http://127.0.0.1:{}", self.port)});
        config["users"][0]["user"] = user;
        sandbox.write("kubeconfig", config.to_string());
    }

    pub fn inject(&self, rule: impl FnMut(&Request) -> Fault + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    /// Makes every open connection go silent without closing.
    pub fn stall_open_connections(&self) {
        self.shared.stalls.fetch_add(1, Ordering::SeqCst);
    }

    /// In the order in which they came.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    pub fn count(&self, test: impl Fn(&Request) -> bool) -> usize {
        self.shared.requests.lock().unwrap().iter().filter(|request| test(request)).count()
    }
}

/// One request a connection.
fn serve(mut client: TcpStream, shared: &Shared) -> std::io::Result<()> {
    let stalls = shared.stalls.load(Ordering::SeqCst);
    let mut reader = BufReader::new(client.try_clone()?);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let mut body = vec![0; header("content-length: ").parse().unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let line = head.first().map_or("", |line| line.trim_end_matches(" HTTP/1.1"));
    let request = Request { line: line.into(), token: header("authorization: Bearer ").into() };
    shared.requests.lock().unwrap().push(request.clone());

    let fault = shared.rule.lock().unwrap()(&request);
    let mut answer = |code: u16, body: String| {
        write!(
            client,
            "HTTP/1.1 {code} X\r\nconnection: close\r\nretry-after: 1\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    let mut until_client_leaves = || reader.read(&mut [0]).map(drop);
    match fault {
        Fault::Status(code) => {
            return answer(code, json!({"kind": "Status", "code": code, "message": "injected"}).to_string());
        }
        Fault::Answer(code, body) => return answer(code, body),
        Fault::Body(body) => return answer(200, body),
        Fault::Cut => return client.shutdown(Shutdown::Both),
        Fault::Hang => return until_client_leaves(),
        Fault::None | Fault::LoseAnswer => {}
    }
    let mut upstream = TcpStream::connect(&shared.upstream)?;
    let passed = head.iter().filter(|line| !line.starts_with("authorization")).map(|line| format!("{line}\r\n"));
    upstream.write_all(&[passed.collect::<String>().as_bytes(), b"connection: close\r\n\r\n", &body].concat())?;
    let mut buffer = [0; 16384];
    loop {
        let read = upstream.read(&mut buffer)?;
        if shared.stalls.load(Ordering::SeqCst) != stalls && request.is_watch() {
            return until_client_leaves();
        } else if read == 0 || matches!(fault, Fault::LoseAnswer) {
            return client.shutdown(Shutdown::Both);
        }
        client.write_all(&buffer[..read])?;
    }
}

pub fn behind_proxy() -> (Sandbox, Proxy) {
    let sandbox = Sandbox::new();
    let proxy = Proxy::new(&sandbox);
    (sandbox, proxy)
}
