//! Serves the page on loopback, under an address that cannot be guessed.

use std::collections::HashMap;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};

use http_body_util::{BodyExt, Limited};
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
const MOST_DROPPED: usize = 256 << 20;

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
    /// The files that were last dropped on the page, and their batch. The folder goes with them.
    dropped: Mutex<Option<(String, tempfile::TempDir)>>,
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
            site: Site { token: Hash::blake3(token.as_bytes()), subject, filter, dropped: Mutex::default() },
        })
    }

    /// The address to open. Whoever has it, and is on this machine, can read the ledger.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Answers until SIGINT or SIGTERM.
    pub fn serve(self) -> std::io::Result<()> {
        let site = Arc::new(self.site);
        let answering = site.clone();
        serve::until_stopped(
            self.socket,
            move |request| answering.clone().answer(request),
            async || *site.dropped.lock().unwrap_or_else(PoisonError::into_inner) = None,
        )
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
            let body = Limited::new(request.into_body(), MOST_DROPPED).collect().await.map(|body| body.to_bytes());
            let body = body.map_err(|_| {
                format!("a dropped file may be up to {} MiB; name a larger one to `callseal view`", MOST_DROPPED >> 20)
            });
            match tokio::task::spawn_blocking(move || self.data(&route, &query, &body?))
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

    fn data(&self, route: &str, query: &Query, body: &[u8]) -> Result<String, BoxError> {
        let asked = |name: &str| query.get(name).filter(|value| !value.is_empty());
        if let ("drop", Some(batch), Some(name)) = (route, asked("dropped"), asked("name")) {
            return self.keep_dropped(batch, name, body).map(|()| "null".into());
        }
        let subject =
            &asked("dropped").map_or_else(|| Ok(self.subject.clone()), |batch| self.dropped_subject(batch))?;
        Ok(match route {
            "overview" => serde_json::to_string(&subject.overview(&subject.open()?, &self.filter)?)?,
            "stamp" => serde_json::to_string(&subject.stamp()?)?,
            "what-if" => {
                let steps: Vec<_> = asked("steps")
                    .iter()
                    .flat_map(|steps| steps.split(' '))
                    .map(str::parse)
                    .collect::<Result<_, _>>()?;
                serde_json::to_string(&subject.what_if(&steps)?)?
            }
            "calls" => {
                let narrower = Filter {
                    text: Vec::from_iter(asked("text").map(|text| Text::new(text)).transpose()?),
                    outcomes: Vec::from_iter(asked("state").cloned()),
                    ..Filter::default()
                };
                let (before, mut calls) = (asked("before").map(|seq| seq.parse()).transpose()?, Calls::default());
                let rows = subject.page(before, PAGE + 1, |row| self.filter.keeps(row) && narrower.keeps(row))?;
                rows.iter().for_each(|row| calls.add(row, ROOM, &subject.home));
                serde_json::to_string(&calls)?
            }
            _ => return Err("there is no such page".into()),
        })
    }

    fn keep_dropped(&self, batch: &str, name: &str, bytes: &[u8]) -> Result<(), BoxError> {
        let mut dropped = self.dropped.lock().unwrap_or_else(PoisonError::into_inner);
        let private =
            || tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir();
        let folder = dropped.take().filter(|(kept, _)| kept == batch).map_or_else(private, |(_, folder)| Ok(folder))?;
        let name =
            std::path::Path::new(name).file_name().and_then(|name| name.to_str()).ok_or("that is no file's name")?;
        let inside = folder
            .path()
            .join(crate::foreign::trail_of_part(name).map(|stem| format!("{stem}.archive")).unwrap_or_default());
        std::fs::create_dir_all(&inside).and_then(|()| std::fs::write(inside.join(name), bytes))?;
        *dropped = Some((batch.to_owned(), folder));
        Ok(())
    }

    /// A key that was given for one format stays for logs of that format, and is no error for the others.
    fn dropped_subject(&self, batch: &str) -> Result<Subject, BoxError> {
        let dropped = self.dropped.lock().unwrap_or_else(PoisonError::into_inner);
        let (_, folder) = dropped
            .as_ref()
            .filter(|(kept, _)| kept == batch)
            .ok_or("other files have been dropped since; load the page again")?;
        let files: Vec<_> = std::fs::read_dir(folder)?.flatten().map(|item| item.path()).collect();
        let path = if let [only] = &files[..] { only } else { folder.path() };
        let (home, mut options) =
            (self.subject.home.clone().with_anchors(Default::default()), self.subject.options.clone());
        let format = crate::foreign::logs_in(path, &home)?.first().map_or("callseal", |log| log.style.as_str());
        options.vkey.take_if(|_| format != "callseal");
        options.keys_file.take_if(|_| format != "aat");
        options.hmac_key_file.take_if(|_| !format.starts_with("verdict"));
        Ok(Subject::at(path, home, options))
    }
}
