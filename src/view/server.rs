//! Serves the page on loopback, under an address that cannot be guessed.

use std::collections::HashMap;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::{Request, Response, StatusCode};

use super::calls::Calls;
use super::{Subject, page};
use crate::entry::{Hash, Hex};
use crate::read::{Filter, Text};
use crate::serve::{self, Body};
use crate::{BoxError, Error};

const PAGE: usize = 50;
const ROOM: usize = 64 << 10;

/// A bound port for the live page.
#[derive(Debug)]
pub struct Viewer {
    socket: TcpListener,
    url: String,
    site: Site,
}

#[derive(Debug)]
struct Site {
    token: Hash,
    subject: Subject,
    filter: Filter,
}

type Query = HashMap<String, String>;

impl Viewer {
    /// Listens on loopback at `port`, or at a free one for 0.
    pub fn bind(subject: Subject, filter: Filter, port: u16) -> Result<Self, Error> {
        let bound =
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, socket) = bound.map_err(|cause| {
            Error::Usage(format!("could not listen on port {port}: {cause}. Name another with --port"))
        })?;
        let token = Hex::<16>::random().to_string();
        // Kept as a digest, so that comparing it takes no time that says anything.
        Ok(Self {
            socket,
            url: format!("http://{address}/{token}/"),
            site: Site { token: Hash::blake3(token.as_bytes()), subject, filter },
        })
    }

    /// The address to open. Whoever has it, and is on this machine, can read the ledger.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Answers until SIGINT or SIGTERM.
    pub fn serve(self) -> std::io::Result<()> {
        let site = Arc::new(self.site);
        serve::until_stopped(self.socket, move |request| site.clone().answer(request), async || {})
    }
}

impl Site {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let (token, route) = request.uri().path().trim_start_matches('/').split_once('/').unwrap_or_default();
        let (route, query) = (
            route.to_owned(),
            url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).into_owned().collect(),
        );
        let text = |status, words: String| serve::response(status, "text/plain; charset=utf-8", words);
        let mut response = if !serve::is_addressed_to_loopback(&request) {
            text(StatusCode::FORBIDDEN, "Connect as 127.0.0.1 or localhost.".into())
        } else if Hash::blake3(token.as_bytes()) != self.token {
            text(StatusCode::NOT_FOUND, "Open the whole address that `callseal view` printed.".into())
        } else if route.is_empty() {
            serve::response(StatusCode::OK, "text/html; charset=utf-8", <[_; 2]>::from(page::frame(true)).concat())
        } else {
            match tokio::task::spawn_blocking(move || self.data(&route, &query))
                .await
                .unwrap_or_else(|panic| Err(panic.into()))
            {
                Ok(json) => serve::response(StatusCode::OK, "application/json", json),
                Err(error) => text(StatusCode::BAD_REQUEST, error.to_string()),
            }
        };
        for (name, value) in [
            ("cache-control", "no-store"),
            ("referrer-policy", "no-referrer"),
            ("x-content-type-options", "nosniff"),
            ("x-frame-options", "DENY"),
        ] {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }

    fn data(&self, route: &str, query: &Query) -> Result<String, BoxError> {
        let (subject, reader) = (&self.subject, self.subject.reader()?);
        Ok(match route {
            "overview" => serde_json::to_string(&subject.overview(reader.as_ref(), &self.filter)?)?,
            "stamp" => serde_json::to_string(&reader.map(|reader| reader.stamp()))?,
            "calls" => {
                let asked = |name: &str| query.get(name).filter(|value| !value.is_empty());
                let narrower = Filter {
                    text: Vec::from_iter(asked("text").map(|text| Text::new(text)).transpose()?),
                    outcomes: Vec::from_iter(asked("state").cloned()),
                    ..Filter::default()
                };
                let (before, mut calls) = (asked("before").map(|seq| seq.parse()).transpose()?, Calls::default());
                for row in reader.iter().map(|reader| {
                    reader.last_before(before, PAGE + 1, |row| self.filter.keeps(row) && narrower.keeps(row))
                }) {
                    row?.try_for_each(|row| row.map(|row| calls.add(&row, ROOM, &subject.home)))?;
                }
                serde_json::to_string(&calls)?
            }
            _ => return Err("there is no such page".into()),
        })
    }
}
