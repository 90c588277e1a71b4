//! One HTTP request and its response, followed to the end.

use std::io;
use std::sync::Arc;

use base64::Engine;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderValue};
use hyper::http::{request, response};
use hyper::{HeaderMap, Method, Request, Response, StatusCode};
use tokio::sync::{mpsc, oneshot};

use super::conversation::Conversation;
use super::events::{self, Events};
use super::from_client::{Admitted, ForServer};
use super::http::{Gateway, SESSION, refusal};

use super::message::{self, CALL, HEADER_MISMATCH, Id};
use crate::Ending;
use crate::json::Members;
use crate::limits::MAX_MESSAGE;
use crate::serve::{self, Body};

const JSON: &str = "application/json";

pub(super) struct Exchange {
    pub gateway: Arc<Gateway>,
    pub conversation: Arc<Conversation>,
    pub session: Option<HeaderValue>,
}

impl Exchange {
    pub async fn run(self, head: request::Parts, body: Bytes, mut respond: oneshot::Sender<Response<Body>>) {
        let admitting =
            self.conversation.admit(&body, &|method, params| mismatch(&head.headers, method, params), false);
        let Admitted { for_server, for_client, is_refused, ids, is_modern } = admitting.await;
        let body =
            match for_server {
                ForServer::Unchanged => body,
                ForServer::Part(batch) => batch.into(),
                ForServer::Nothing => {
                    let status = if is_refused { StatusCode::BAD_REQUEST } else { StatusCode::OK };
                    let reply = for_client.map(|reply| serve::response(status, JSON, reply));
                    return drop(respond.send(
                        reply.unwrap_or_else(|| refusal(status, "the message is unclear, and was not passed on")),
                    ));
                }
            };
        // Before 2026, hanging up cancels nothing: the call goes on, and so must the wait for its outcome.
        let outlives_client = !is_modern && self.conversation.has_open_calls_among(&ids);
        let ends_session = head.method == Method::DELETE;
        let fetched = tokio::select! {
            fetched = self.fetch(head, body) => fetched,
            () = respond.closed(), if !outlives_client => return self.conversation.end(Some(&ids), &Ending::cancelled()).await,
        };
        let (mut head, answer) = match fetched {
            Ok(fetched) => fetched,
            Err((why, was_sent)) => {
                let ending = if was_sent {
                    Ending::unknown().error_type("connection_lost")
                } else {
                    Ending::failure(&why).error_type("not_started")
                };
                self.conversation.end(Some(&ids), &ending).await;
                return drop(respond.send(refusal(StatusCode::BAD_GATEWAY, &why)));
            }
        };
        if let Some(id) = head.headers.get(SESSION).filter(|_| self.session.is_none()) {
            self.gateway.session(id, Some(&self.conversation));
        }
        let status = head.status;
        match answer {
            Answer::Whole(bytes) => {
                let replaced = self.conversation.observe(&bytes, false).await;
                let bytes = with_own_replies(&mut head, replaced.map_or(bytes, Bytes::from), for_client);
                self.settle(&ids, status, ends_session).await;
                let _ = respond.send(Response::from_parts(head, serve::whole(bytes)));
            }
            Answer::Stream(stream) => {
                let (sender, mut receiver) = mpsc::channel(16);
                let body = StreamBody::new(futures_util::stream::poll_fn(move |context| receiver.poll_recv(context)));
                let _ = respond.send(Response::from_parts(head, body.boxed_unsync()));
                for_client
                    .inspect(|replies| _ = sender.try_send(Ok(Frame::data(events::with_data(b"", replies).into()))));
                match self.relay(stream, &sender, &ids, outlives_client).await {
                    true => self.settle(&ids, status, ends_session).await,
                    false => self.conversation.end(Some(&ids), &Ending::cancelled()).await,
                }
            }
        }
    }

    /// An error says whether the server may have got the request.
    async fn fetch(&self, mut head: request::Parts, body: Bytes) -> Result<(response::Parts, Answer), (String, bool)> {
        drop_hop_headers(&mut head.headers);
        head.headers.remove(HOST);
        // A compressed reply could not be read.
        head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        (head.uri, head.version) = (self.gateway.upstream.clone(), hyper::Version::HTTP_11);
        let failed = |error: &dyn std::error::Error| {
            let cause = std::iter::successors(Some(error), |error| error.source())
                .last()
                .map(ToString::to_string)
                .unwrap_or_default();
            format!(
                "{} did not answer: {cause}. Check that the server is up",
                crate::text::shown_url(&self.gateway.upstream.to_string())
            )
        };
        let response = self.gateway.client.request(Request::from_parts(head, Full::new(body))).await;
        let (mut head, body) = response.map_err(|error| (failed(&error), !error.is_connect()))?.into_parts();
        drop_hop_headers(&mut head.headers);
        if head
            .headers
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"))
        {
            return Ok((head, Answer::Stream(body)));
        }
        let whole = Limited::new(body, MAX_MESSAGE).collect().await.map_err(|error| (failed(&*error), true))?;
        Ok((head, Answer::Whole(whole.to_bytes())))
    }

    /// Passes on event after event. Returns whether the server was the one to stop.
    async fn relay(
        &self,
        mut stream: Incoming,
        client: &mpsc::Sender<io::Result<Frame<Bytes>>>,
        ids: &[Id],
        outlives_client: bool,
    ) -> bool {
        let mut events = Events::default();
        loop {
            let frame = tokio::select! {
                frame = stream.frame() => frame,
                () = client.closed(), if !(outlives_client && self.conversation.has_open_calls_among(ids)) => return false,
            };
            let last = match frame {
                Some(Ok(frame)) if events.rest().len() <= MAX_MESSAGE => {
                    events.push(frame.data_ref().map_or(&[], |data| data));
                    while let Some(event) = events.next() {
                        let replaced = self.conversation.observe(&events::data(event), false).await;
                        let bytes = replaced.map_or_else(|| event.to_vec(), |data| events::with_data(event, &data));
                        let _ = client.send(Ok(Frame::data(bytes.into()))).await;
                    }
                    continue;
                }
                // Some clients act on an event that lacks its blank line.
                None => match self.conversation.observe(&events::data(events.rest()), false).await {
                    Some(data) => Ok(Frame::data(events::with_data(events.rest(), &data).into())),
                    None => Ok(Frame::data(Bytes::copy_from_slice(events.rest()))),
                },
                Some(_) => Err(io::Error::other("the server's stream broke")),
            };
            let _ = client.send(last).await;
            return true;
        }
    }

    /// Ends the calls that can get no reply any more. In a session, one may still come on another stream.
    async fn settle(&self, ids: &[Id], status: StatusCode, ends_session: bool) {
        if !status.is_success() {
            // A gateway in between gives these while the tool may still be running.
            let ending = match status {
                StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT => Ending::unknown(),
                _ => Ending::failure(format!("the server answered HTTP {status}")),
            };
            self.conversation.end(Some(ids), &ending.error_type("http_status")).await;
        }
        let is_over = status == StatusCode::NOT_FOUND || (ends_session && status.is_success());
        self.session.iter().filter(|_| is_over).for_each(|id| self.gateway.forget(id));
        if is_over || self.session.is_none() {
            self.conversation.end(None, &Ending::unknown().error_type("no_reply")).await;
        }
    }
}

enum Answer {
    Whole(Bytes),
    Stream(Incoming),
}

/// Adds the proxy's replies to those that the server gave for the rest of a batch.
fn with_own_replies(head: &mut response::Parts, from_server: Bytes, own: Option<String>) -> Bytes {
    let Some(own) = own.filter(|_| head.status.is_success()) else { return from_server };
    let texts = [&*String::from_utf8_lossy(&from_server), &own].map(|text| {
        message::split(text).unwrap_or_default().0.into_iter().map(|raw| raw.get().to_owned()).collect::<Vec<_>>()
    });
    head.status = StatusCode::OK;
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    message::join(texts.iter().flatten().map(String::as_str), true).unwrap_or_default().into()
}

fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in
        ["connection", "expect", "keep-alive", "proxy-authorization", "te", "trailer", "transfer-encoding", "upgrade"]
    {
        headers.remove(name);
    }
    headers.remove(CONTENT_LENGTH);
}

/// A gateway behind us may route by these headers, so about a call they must say what the body says.
fn mismatch(headers: &HeaderMap, method: Option<&str>, params: &Members<'_>) -> Option<(i32, String)> {
    let texts = |name: &'static str| {
        headers.get_all(name).into_iter().map(|value| {
            let encoded = value.as_bytes().strip_prefix(b"=?base64?").and_then(|rest| rest.strip_suffix(b"?="));
            encoded.map_or(Some(value.as_bytes().to_vec()), |encoded| {
                base64::engine::general_purpose::STANDARD.decode(encoded).ok()
            })
        })
    };
    let differs = |name, body: Option<&str>| texts(name).any(|text| text.as_deref() != body.map(str::as_bytes));
    let is_call =
        method == Some(CALL) || texts("mcp-method").flatten().any(|text| text.eq_ignore_ascii_case(CALL.as_bytes()));
    let name = ["Mcp-Method", "Mcp-Name"]
        .into_iter()
        .zip([differs("mcp-method", method), differs("mcp-name", params.text("name").as_deref())]);
    let (name, _) = name.into_iter().find(|(_, differs)| is_call && *differs)?;
    Some((HEADER_MISMATCH, format!("the {name} header does not match the body")))
}
