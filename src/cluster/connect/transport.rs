//! Builds the HTTP client.
//!
//! kube's own cannot be given the settings of `tls.rs`. It also leaves Nagle's algorithm on, which holds a request
//! back for 40 ms when it closely follows a handshake, and that is more than a small deploy takes.

use std::sync::Arc;

use futures::FutureExt;
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, builderstates::WantsProtocols1};
use hyper_util::client::{
    legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    proxy::matcher::Matcher,
};
use kube::{Client, Config, client::ConfigExt};
use tower::{BoxError, Service, ServiceBuilder, ServiceExt, service_fn};
use tower_http::decompression::DecompressionLayer;

use super::{
    error::ConnectError,
    pool::{Pool, Socket},
    tls,
};
use crate::environment;

pub fn client(config: &Config) -> Result<Client, ConnectError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(url) = &config.proxy_url else { return over(tcp, config) };
    let proxy = Matcher::builder().all(url.to_string()).build().intercept(&config.cluster_url);
    match (url.scheme_str(), proxy) {
        (Some("socks5" | "socks5h"), Some(proxy)) => {
            let socks = SocksV5::new(proxy.uri().clone(), tcp);
            match proxy.raw_auth() {
                Some((user, password)) => over(socks.with_auth(user.into(), password.into()), config),
                None => over(socks, config),
            }
        }
        (Some("http" | "https"), Some(proxy)) => {
            let tunnel = Tunnel::new(proxy.uri().clone(), with_tls(config)?.enable_http1().wrap_connector(tcp));
            match proxy.basic_auth() {
                Some(credentials) => over(tunnel.with_auth(credentials.clone()), config),
                None => over(tunnel, config),
            }
        }
        _ => Err(ConnectError::UnknownProxyScheme),
    }
}

fn over<C>(connector: C, config: &Config) -> Result<Client, ConnectError>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Socket,
    C::Future: Send,
    C::Error: Into<BoxError>,
{
    let http1 = with_tls(config)?.enable_http1();
    // kubectl has the same way out, for a gateway that offers HTTP/2 and mishandles it.
    let connector = if environment::is_set("DISABLE_HTTP2") {
        http1.wrap_connector(connector)
    } else {
        http1.enable_http2().wrap_connector(connector)
    };
    let pool = Arc::new(Pool::new(Arc::new(move |uri| connector.clone().oneshot(uri).boxed())));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer().map_err(|_| ConnectError::AuthProvider)?)
        .layer(config.extra_headers_layer().map_err(|cause| ConnectError::Impersonate(Box::new(cause)))?)
        .service(service_fn(move |request| pool.clone().send(request)));
    Ok(Client::new(service, &config.default_namespace))
}

/// For `https` addresses. Others pass through.
fn with_tls(config: &Config) -> Result<HttpsConnectorBuilder<WantsProtocols1>, ConnectError> {
    let mut builder = HttpsConnectorBuilder::new()
        .with_tls_config(tls::client_config(config).map_err(ConnectError::UseCertificates)?)
        .https_or_http();
    if let Some(name) = config.tls_server_name.clone().filter(|name| !name.is_empty()) {
        let name = name.try_into().map_err(|_| ConnectError::UnusableServerName)?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Ok(builder)
}
