//! The Streamable HTTP transport: who may connect, and which conversation a request belongs to.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, ORIGIN};
use hyper::{Request, Response, StatusCode, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;

use super::conversation::Conversation;
use super::exchange::Exchange;
use super::message::{INTERNAL_ERROR, INVALID_REQUEST, ReplyTo};
use super::{Proxy, lock};
use crate::limits::{MAX_IN_FLIGHT, MAX_REQUEST};
use crate::serve::{self, Body};
use crate::text::shown_url;
use crate::{Ending, Error};

pub(super) const SESSION: &str = "mcp-session-id";

/// A bound address, and the server that its requests go on to.
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    upstream: Uri,
    origins: Vec<String>,
}

impl Listener {
    /// Listens on `address`: `HOST:PORT`, or a port alone for loopback.
    pub fn bind(address: &str, upstream: &str) -> Result<Self, Error> {
        let is_fit = |uri: &Uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.authority().is_some_and(|at| !at.as_str().contains('@'))
        };
        let upstream = upstream.trim().parse().ok().filter(is_fit).ok_or_else(|| {
            Error::Usage(format!(
                "`{}` is no server's URL: give http:// or https://, with no password in it",
                shown_url(upstream)
            ))
        })?;
        let address = address.trim().trim_start_matches(':');
        let full = if address.parse::<u16>().is_ok() { format!("127.0.0.1:{address}") } else { address.to_owned() };
        let bound = TcpListener::bind(&full).and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, socket) = bound.map_err(|cause| {
            Error::Usage(format!("could not listen on {full}: {cause}. Name another PORT or HOST:PORT"))
        })?;
        Ok(Self { socket, address, upstream, origins: Vec::new() })
    }

    /// Also answers web pages from `origin`, such as `https://app.example.org`. Pages on loopback need no leave.
    pub fn allow_origin(mut self, origin: impl AsRef<str>) -> Self {
        self.origins.push(origin.as_ref().trim().trim_end_matches('/').to_ascii_lowercase());
        self
    }

    /// Where clients should connect.
    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }
}

pub(super) struct Gateway {
    pub proxy: Arc<Proxy>,
    pub upstream: Uri,
    pub client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    origins: Vec<String>,
    is_on_loopback: bool,
    sessions: Mutex<HashMap<HeaderValue, Arc<Conversation>>>,
}

impl Proxy {
    /// Relays between `listener`'s clients and its server, until SIGINT or SIGTERM.
    pub fn serve_http(self, listener: Listener) -> std::io::Result<()> {
        let Listener { socket, address, upstream, origins } = listener;
        let mut plain = HttpConnector::new();
        plain.enforce_http(false);
        plain.set_nodelay(true);
        plain.set_connect_timeout(Some(std::time::Duration::from_secs(30)));
        let tls = HttpsConnectorBuilder::new();
        let tls = match upstream.scheme_str() {
            Some("https") => tls.with_provider_and_platform_verifier(rustls::crypto::aws_lc_rs::default_provider())?,
            // A container may have no root certificates, and needs none for this.
            _ => tls.with_tls_config(without_roots()),
        };
        let client = Client::builder(hyper_util::rt::TokioExecutor::new())
            .build(tls.https_or_http().enable_http1().wrap_connector(plain));
        let gateway = Arc::new(Gateway {
            proxy: Arc::new(self),
            upstream,
            client,
            origins,
            is_on_loopback: address.ip().is_loopback(),
            sessions: Mutex::default(),
        });
        let answering = gateway.clone();
        serve::until_stopped(
            socket,
            move |request| answering.clone().answer(request),
            async || {
                let sessions = std::mem::take(&mut *lock(&gateway.sessions));
                sessions
                    .into_values()
                    .for_each(|session| drop(session.end(None, &Ending::unknown().error_type("proxy_stopped"))));
                gateway.proxy.abandon_tasks();
            },
        )?;
        gateway.proxy.recorder.drain();
        Ok(())
    }
}

fn without_roots() -> rustls::ClientConfig {
    let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().expect("the provider has them");
    builder.with_root_certificates(rustls::RootCertStore::empty()).with_no_client_auth()
}

impl Gateway {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        if let Some((status, why)) = self.objection(&request) {
            return refusal(status, why);
        }
        let (head, body) = request.into_parts();
        let Ok(body) = Limited::new(body, MAX_REQUEST).collect().await else {
            return refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                &format!("a request is cut short or over {} MiB; pass large data as a file", MAX_REQUEST >> 20),
            );
        };
        let session = head.headers.get(SESSION).cloned();
        let conversation = session.as_ref().map_or_else(|| Conversation::new(&self.proxy), |id| self.session(id, None));
        let (respond, response) = tokio::sync::oneshot::channel();
        // A task of its own, because a call's outcome must be recorded even if its client hangs up.
        tokio::spawn(Exchange { gateway: self, conversation, session }.run(head, body.to_bytes(), respond));
        response
            .await
            .unwrap_or_else(|_| refusal(StatusCode::INTERNAL_SERVER_ERROR, "the proxy has a bug; see its messages"))
    }

    fn objection(&self, request: &Request<Incoming>) -> Option<(StatusCode, &'static str)> {
        let texts = |name| {
            request
                .headers()
                .get_all(name)
                .into_iter()
                .map(|value| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase())
        };
        let has_other_charset = |kind: String| {
            kind.split("charset")
                .skip(1)
                .any(|rest| !rest.trim_start_matches([' ', '=', '"']).replace('-', "").starts_with("utf8"))
        };
        Some(if texts(ORIGIN).any(|origin| !serve::is_loopback(&origin) && !self.origins.contains(&origin)) {
            (StatusCode::FORBIDDEN, "pages from this Origin may not connect; name it with --allow-origin")
        } else if self.is_on_loopback && !serve::is_addressed_to_loopback(request) {
            (StatusCode::FORBIDDEN, "connect as localhost or 127.0.0.1, or start the proxy with another --listen")
        } else if !["", "/mcp", self.upstream.path().trim_end_matches('/')]
            .contains(&request.uri().path().trim_end_matches('/'))
        {
            (StatusCode::NOT_FOUND, "the endpoint is /mcp")
        } else if texts(CONTENT_ENCODING).any(|coding| coding != "identity")
            || texts(CONTENT_TYPE).any(has_other_charset)
        {
            (
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "send plain UTF-8, uncompressed, so that the rules read what the server reads",
            )
        } else if texts(SESSION.try_into().expect("it is a header's name")).count() > 1 {
            (StatusCode::BAD_REQUEST, "send one session id")
        } else {
            return None;
        })
    }

    /// The conversation of session `id`. If there is none yet, it is `first`, or a new one.
    pub fn session(&self, id: &HeaderValue, first: Option<&Arc<Conversation>>) -> Arc<Conversation> {
        let mut sessions = lock(&self.sessions);
        if sessions.len() >= MAX_IN_FLIGHT && !sessions.contains_key(id) {
            // Clients seldom say goodbye. An idle session that comes back has lost only its client's name.
            sessions.retain(|_, session| Arc::strong_count(session) > 1 || session.has_open_calls());
        }
        let new = || {
            let conversation = first.cloned().unwrap_or_else(|| Conversation::new(&self.proxy));
            // The id itself lets its holder speak in the session.
            lock(&conversation.state).session = format!("mcp-{}", self.proxy.recorder.fingerprint(id.as_bytes()));
            conversation
        };
        sessions.entry(id.clone()).or_insert_with(new).clone()
    }

    pub fn forget(&self, id: &HeaderValue) {
        lock(&self.sessions).remove(id);
    }
}

pub(super) fn refusal(status: StatusCode, why: &str) -> Response<Body> {
    let code = if status.is_server_error() { INTERNAL_ERROR } else { INVALID_REQUEST };
    serve::response(status, "application/json", ReplyTo::new(None, false).error(code, why))
}
