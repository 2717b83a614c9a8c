//! The connections to one server: a few that speak HTTP/2 or, if it lacks that, one for each request.
//!
//! hyper's own pool keeps a single HTTP/2 connection to a server. An API server allows 100 streams on one, so with as
//! many watches every further request would wait for ever.

use std::{
    error::Error as _,
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Full, combinators::BoxBody};
use hyper::{
    client::conn::http2::{self, SendRequest},
    rt::{Read, Write},
};
use hyper_util::{
    client::legacy::{self, connect::Connection},
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::Body;
use tower::{BoxError, service_fn};

/// What a server is taken to allow on one connection until it has said so. It is also the most that are used.
const MOST_STREAMS: usize = 100;
/// How much of one answer may arrive before it is read.
const STREAM_WINDOW: u32 = 1 << 20;
/// Watches go unread while a step is applied, and must not use up the room of the other streams.
const CONNECTION_WINDOW: u32 = STREAM_WINDOW * MOST_STREAMS as u32;
/// A connection that has been silent this long is asked whether it lives, and has twice as long to answer.
const PING_AFTER: Duration = Duration::from_secs(5);
/// A request that is turned away this often is left to the retry policy.
const MOST_ATTEMPTS: usize = 3;

/// An open connection, after its TLS handshake if it has one.
pub trait Socket: Connection + Read + Write + Send + Unpin + 'static {}
impl<T: Connection + Read + Write + Send + Unpin + 'static> Socket for T {}

pub type Dial<S> = Arc<dyn Fn(Uri) -> BoxFuture<'static, Result<S, BoxError>> + Send + Sync>;
type Answer = Response<BoxBody<Bytes, hyper::Error>>;
type Http1 = Arc<dyn Fn(Request<Full<Bytes>>) -> legacy::ResponseFuture + Send + Sync>;

pub struct Pool<S> {
    dial: Dial<S>,
    /// It stays locked while a connection is made, so that the requests which come meanwhile share that.
    open: tokio::sync::Mutex<Open>,
    /// How many streams the server allows on one connection. Each connection passes on what it has heard.
    most_streams: Arc<AtomicUsize>,
}

enum Open {
    Http2(Vec<Line>),
    Http1(Http1),
}

/// One HTTP/2 connection.
struct Line {
    sender: SendRequest<Full<Bytes>>,
    /// Each open stream holds a clone.
    streams: Arc<()>,
}

/// How one request gets to the server.
enum Route {
    Http2 { sender: SendRequest<Full<Bytes>>, stream: Arc<()> },
    Http1(Http1),
}

impl<S: Socket> Pool<S> {
    pub fn new(dial: Dial<S>) -> Self {
        Self { dial, open: Open::Http2(Vec::new()).into(), most_streams: Arc::new(MOST_STREAMS.into()) }
    }

    pub async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Answer, BoxError> {
        let (mut head, body) = request.into_parts();
        head.uri = without_user(&head.uri)?;
        let request = Request::from_parts(head, Full::new(body.collect_bytes().await?));
        let mut attempts = 1;
        loop {
            let (mut sender, stream) = match self.route_in_background(request.uri()).await? {
                Route::Http1(client) => return Ok(client(request).await?.map(BodyExt::boxed)),
                Route::Http2 { sender, stream } => (sender, stream),
            };
            match sender.send_request(request.clone()).await {
                Err(error) if was_turned_away(&error) && attempts < MOST_ATTEMPTS => attempts += 1,
                response => return Ok(response?.map(|body| holding(body, stream))),
            }
        }
    }

    /// A caller may leave its request unpolled for long, and must not keep the others out meanwhile.
    async fn route_in_background(self: &Arc<Self>, uri: &Uri) -> Result<Route, BoxError> {
        let (pool, uri) = (self.clone(), uri.clone());
        let (routing, route) = async move { pool.route(&uri).await }.remote_handle();
        tokio::spawn(routing);
        route.await
    }

    async fn route(&self, uri: &Uri) -> Result<Route, BoxError> {
        let mut open = self.open.lock().await;
        let lines = match &mut *open {
            Open::Http1(client) => return Ok(Route::Http1(client.clone())),
            Open::Http2(lines) => lines,
        };
        lines.retain(|line| !line.sender.is_closed());
        if let Some(line) = lines.iter().find(|line| line.open_streams() < self.most_streams.load(Ordering::Relaxed)) {
            return Ok(line.route());
        }
        let socket = (self.dial)(uri.clone()).await?;
        if socket.connected().is_negotiated_h2() {
            return Ok(lines.push_mut(Line::open(socket, self.most_streams.clone()).await?).route());
        }
        let client = self.http1(socket);
        *open = Open::Http1(client.clone());
        Ok(Route::Http1(client))
    }

    /// Its first connection is the one that has shown that the server lacks HTTP/2.
    fn http1(&self, first: S) -> Http1 {
        let (first, dial) = (Arc::new(Mutex::new(Some(first))), self.dial.clone());
        let connector = service_fn(move |uri| match first.lock().unwrap_or_else(PoisonError::into_inner).take() {
            Some(socket) => std::future::ready(Ok(socket)).boxed(),
            None => dial(uri),
        });
        let client = legacy::Client::builder(TokioExecutor::new()).build(connector);
        Arc::new(move |request| client.request(request))
    }
}

impl Line {
    async fn open(socket: impl Socket, most_streams: Arc<AtomicUsize>) -> hyper::Result<Self> {
        let (sender, mut connection) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .initial_max_send_streams(most_streams.load(Ordering::Relaxed))
            .max_concurrent_reset_streams(MOST_STREAMS)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_AFTER * 2)
            .keep_alive_while_idle(true)
            .handshake(socket)
            .await?;
        // Its errors reach the requests that they concern.
        tokio::spawn(poll_fn(move |context| {
            most_streams.store(connection.current_max_send_streams().clamp(1, MOST_STREAMS), Ordering::Relaxed);
            Pin::new(&mut connection).poll(context)
        }));
        Ok(Self { sender, streams: Arc::default() })
    }

    fn open_streams(&self) -> usize {
        Arc::strong_count(&self.streams) - 1
    }

    fn route(&self) -> Route {
        Route::Http2 { sender: self.sender.clone(), stream: self.streams.clone() }
    }
}

/// A server retires connections to spread its load. That is no fault, and it has not acted on the request.
fn was_turned_away(error: &hyper::Error) -> bool {
    let Some(cause) = error.source().and_then(|cause| cause.downcast_ref::<h2::Error>()) else {
        // This is hyper's word for a request that never left.
        return error.is_canceled();
    };
    match cause.reason() {
        Some(h2::Reason::NO_ERROR) => cause.is_go_away(),
        reason => reason == Some(h2::Reason::REFUSED_STREAM),
    }
}

/// A kubeconfig's address may name a user, which HTTP/2 forbids.
fn without_user(uri: &Uri) -> Result<Uri, http::Error> {
    let mut parts = uri.clone().into_parts();
    if let Some((_user, host)) = uri.authority().and_then(|authority| authority.as_str().rsplit_once('@')) {
        parts.authority = Some(host.parse()?);
    }
    Ok(Uri::from_parts(parts)?)
}

/// The stream counts as open until its body is dropped.
fn holding(body: hyper::body::Incoming, stream: Arc<()>) -> BoxBody<Bytes, hyper::Error> {
    let pass_on = move |frame| {
        let _held = &stream;
        frame
    };
    body.map_frame(pass_on).boxed()
}

#[cfg(test)]
mod tests;
