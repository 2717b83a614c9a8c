//! The pool against servers in the test's own process, on tokio's paused clock.

use std::{
    io,
    task::{Context, Poll},
};

use futures::future::{join_all, pending};
use hyper::rt::ReadBufCursor;
use hyper_util::{client::legacy::connect::Connected, rt::TokioIo};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream},
    time::{Instant, timeout},
};

use super::*;

struct Pipe {
    io: TokioIo<DuplexStream>,
    is_http2: bool,
}

impl Connection for Pipe {
    fn connected(&self) -> Connected {
        if self.is_http2 { Connected::new().negotiated_h2() } else { Connected::new() }
    }
}

impl Read for Pipe {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(context, buffer)
    }
}

impl Write for Pipe {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}

#[derive(Clone, Copy)]
enum Server {
    Http1,
    Http2 { most_streams: u32 },
}

/// `/watch` never ends, and nor does `/flood`, which sends more than a stream's window. After `/retire` the connection
/// takes no new request, and after `/die` it is silent.
async fn serve_http2(io: DuplexStream, most_streams: u32) {
    let mut connection = h2::server::Builder::new().max_concurrent_streams(most_streams).handshake(io).await.unwrap();
    let (mut unended, mut has_refused) = (Vec::new(), false);
    while let Some(Ok((request, mut answer))) = connection.accept().await {
        assert_eq!(request.uri().authority().unwrap(), "server");
        if request.uri().path() == "/refuse-once" && !std::mem::replace(&mut has_refused, true) {
            answer.send_reset(h2::Reason::REFUSED_STREAM);
            continue;
        }
        let mut body = answer.send_response(Response::new(()), false).unwrap();
        match request.uri().path() {
            "/watch" => {}
            "/flood" => body.send_data(vec![0; STREAM_WINDOW as usize * 2].into(), false).unwrap(),
            "/die" => pending().await,
            path => {
                if path == "/retire" {
                    connection.graceful_shutdown();
                }
                body.send_data(Bytes::from("ok"), true).unwrap();
            }
        }
        unended.push(body);
    }
}

async fn serve_http1(io: DuplexStream) {
    let mut lines = BufReader::new(io).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        if line.is_empty() {
            lines.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok").await.unwrap();
        }
    }
}

struct Client {
    pool: Arc<Pool<Pipe>>,
    dialled: Arc<AtomicUsize>,
}

impl Client {
    fn of(server: Server) -> Self {
        let dialled = Arc::new(AtomicUsize::new(0));
        let count = dialled.clone();
        let dial = move |_| {
            count.fetch_add(1, Ordering::Relaxed);
            let (near, far) = tokio::io::duplex(1 << 16);
            let is_http2 = matches!(server, Server::Http2 { .. });
            tokio::spawn(match server {
                Server::Http1 => serve_http1(far).boxed(),
                Server::Http2 { most_streams } => serve_http2(far, most_streams).boxed(),
            });
            async move { Ok(Pipe { io: TokioIo::new(near), is_http2 }) }.boxed()
        };
        Self { pool: Pool::new(Arc::new(dial)).into(), dialled }
    }

    fn connections(&self) -> usize {
        self.dialled.load(Ordering::Relaxed)
    }

    async fn open(&self, path: &str) -> Result<Answer, BoxError> {
        let request = Request::get(format!("https://user:password@server{path}")).body(Body::empty()).unwrap();
        timeout(Duration::from_secs(60), self.pool.clone().send(request)).await.expect("the request is stuck")
    }

    async fn get(&self, path: &str) -> Bytes {
        let body = self.open(path).await.unwrap().into_body().collect();
        timeout(Duration::from_secs(60), body).await.expect("the answer is stuck").unwrap().to_bytes()
    }
}

#[tokio::test(start_paused = true)]
async fn requests_share_a_connection_until_it_is_full_of_watches() {
    for (most_streams, watches, connections) in [(100, 99, 1), (100, 250, 3), (1000, 250, 3), (10, 30, 4)] {
        let client = Client::of(Server::Http2 { most_streams });
        assert_eq!(join_all([client.get("/"), client.get("/")]).await, ["ok", "ok"]);
        // hyper shows the server's limit only as it sends a later request.
        client.get("/").await;
        let open = join_all((0..watches).map(|_| client.open("/watch"))).await;
        assert!(open.iter().all(Result::is_ok));
        assert_eq!((client.get("/").await, client.connections()), ("ok".into(), connections));
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_dropped_makes_room() {
    let client = Client::of(Server::Http2 { most_streams: 100 });
    for _ in 0..150 {
        client.open("/watch").await.unwrap();
    }
    assert_eq!(client.connections(), 1);
}

#[tokio::test(start_paused = true)]
async fn watches_that_nobody_reads_hold_up_no_other_request() {
    let client = Client::of(Server::Http2 { most_streams: 100 });
    let _unread = join_all((0..8).map(|_| client.open("/flood"))).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!((client.get("/").await, client.connections()), ("ok".into(), 1));
}

#[tokio::test(start_paused = true)]
async fn a_dead_connection_ends_its_watches_and_is_replaced() {
    let client = Client::of(Server::Http2 { most_streams: 100 });
    let (watch, began) = (client.open("/watch").await.unwrap(), Instant::now());
    assert!(client.open("/die").await.is_err());
    assert!(watch.into_body().collect().await.is_err());
    assert_eq!(began.elapsed().as_secs(), (PING_AFTER * 3).as_secs());
    assert_eq!((client.get("/").await, client.connections()), ("ok".into(), 2));
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_the_server_retires_fails_no_request() {
    let client = Client::of(Server::Http2 { most_streams: 100 });
    let _watch = client.open("/watch").await.unwrap();
    client.get("/retire").await;
    assert_eq!((client.get("/").await, client.connections()), ("ok".into(), 2));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_the_server_has_not_acted_on_is_sent_again() {
    assert_eq!(Client::of(Server::Http2 { most_streams: 100 }).get("/refuse-once").await, "ok");
}

#[tokio::test(start_paused = true)]
async fn a_server_without_http2_is_spoken_to_over_the_connection_that_showed_that() {
    let client = Client::of(Server::Http1);
    assert_eq!((client.get("/").await, client.connections()), ("ok".into(), 1));
}
