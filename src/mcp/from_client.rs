//! What a client sends. Each call is ruled on and durable first, and whatever is unclear is refused.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::value::RawValue;

use super::conversation::{Conversation, Waiting};
use super::lock;
use super::message::{
    self, CALL, INVALID_PARAMS, INVALID_REQUEST, Id, PARSE_ERROR, ReplyTo, has_lookalike, passes_for,
};
use crate::entry::Effect;
use crate::json::{Members, Node};
use crate::limits::{MAX_DETAIL, MAX_IN_FLIGHT, MAX_REQUEST};
use crate::policy::Ruling;
use crate::{CallError, Ending, Json, ToolCall};

/// What becomes of one line or request body.
#[derive(Default)]
pub(super) struct Admitted {
    pub for_server: ForServer,
    /// The proxy's own replies.
    pub for_client: Option<String>,
    /// Whether those are protocol errors alone.
    pub is_refused: bool,
    /// The requests that now wait for the server.
    pub ids: Vec<Id>,
    pub is_modern: bool,
}

#[derive(Default)]
pub(super) enum ForServer {
    #[default]
    Unchanged,
    /// What is left of a batch.
    Part(String),
    Nothing,
}

enum Fate {
    Pass(Option<Id>),
    Denied(String),
    Refused(Option<String>),
}

/// A transport's own objection to a message, given its method and parameters.
pub(super) type Objection<'a> = &'a dyn Fn(Option<&str>, &Members<'_>) -> Option<(i32, String)>;

impl Conversation {
    /// Queues the entries for `bytes` at once. Nothing may be passed on before the future is done.
    pub fn admit<'a>(
        self: &Arc<Self>,
        bytes: &'a [u8],
        objection: Objection<'_>,
        commits: bool,
    ) -> impl Future<Output = Admitted> + Send + use<'a> {
        let (mut fates, mut is_modern) = (Vec::new(), false);
        let read = str::from_utf8(bytes)
            .ok()
            .and_then(|text| message::split(text).ok())
            .filter(|(messages, _)| !messages.is_empty());
        let is_batch = read.as_ref().is_some_and(|(_, is_batch)| *is_batch);
        match read {
            _ if bytes.trim_ascii().is_empty() => {}
            Some((messages, _)) if messages.len() > MAX_IN_FLIGHT => {
                fates.push((
                    "",
                    self.refuse_text(
                        bytes,
                        INVALID_REQUEST,
                        &format!("a batch holds at most {MAX_IN_FLIGHT} messages; split it up"),
                    ),
                ));
            }
            Some((messages, _)) => {
                let mut one = |message: &'a RawValue| {
                    (message.get(), self.admit_one(message, objection, commits && !is_batch, &mut is_modern))
                };
                fates.extend(messages.into_iter().map(&mut one));
            }
            None if bytes.starts_with("\u{feff}".as_bytes()) => {
                fates.push((
                    "",
                    self.refuse_text(bytes, PARSE_ERROR, "the message starts with a byte-order mark; send plain UTF-8"),
                ));
            }
            None => fates
                .push(("", self.refuse_text(bytes, PARSE_ERROR, "this is not one whole JSON-RPC message in UTF-8"))),
        }
        async move {
            let mut admitted = Admitted { is_modern, is_refused: true, ..Admitted::default() };
            let (count, mut passed, mut replies) = (fates.len(), Vec::new(), Vec::new());
            for (text, fate) in fates {
                match fate.await {
                    Fate::Pass(id) => {
                        passed.push(text);
                        admitted.ids.extend(id);
                    }
                    Fate::Denied(reply) => {
                        admitted.is_refused = false;
                        replies.push(reply);
                    }
                    Fate::Refused(reply) => replies.extend(reply),
                }
            }
            if passed.len() < count {
                admitted.for_server = message::join(passed, true).map_or(ForServer::Nothing, ForServer::Part);
            }
            Admitted { for_client: message::join(replies.iter().map(String::as_str), is_batch), ..admitted }
        }
    }

    fn admit_one(
        self: &Arc<Self>,
        raw: &RawValue,
        objection: Objection<'_>,
        commits: bool,
        is_modern: &mut bool,
    ) -> BoxFuture<'static, Fate> {
        let Ok(message) = Members::parse(raw.get()) else {
            return self.refuse_text(raw.get().as_bytes(), INVALID_REQUEST, "a message must be a JSON object");
        };
        let (method, params) = (message.text("method"), message.object("params"));
        let (meta, id) = (params.object("_meta"), message.raw("id").and_then(Id::of));
        let reply_to = ReplyTo::new(
            message.raw("id").filter(|_| id.is_some()),
            meta.get("io.modelcontextprotocol/protocolVersion").is_some(),
        );
        *is_modern |= reply_to.is_modern;
        let client = meta
            .object("io.modelcontextprotocol/clientInfo")
            .text("name")
            .or_else(|| params.object("clientInfo").text("name"));

        let mut state = lock(&self.state);
        state.client = client.or(state.client.take());
        let id = id.filter(|_| method.is_some());
        state.has_called |= method.as_deref() == Some(CALL);
        let is_taken = id.as_ref().is_some_and(|id| state.waiting.contains_key(id));
        let is_full = id.is_some() && state.waiting.len() >= MAX_IN_FLIGHT;
        let problem = objection(method.as_deref(), &params)
            .or_else(|| unclear(raw, &message, &params, id.is_some()))
            .or_else(|| {
                is_taken.then(|| {
                    (INVALID_REQUEST, "another request with this id is waiting for its reply; use a new id".into())
                })
            })
            .or_else(|| {
                is_full.then(|| {
                    (
                        INVALID_REQUEST,
                        format!("{MAX_IN_FLIGHT} requests are waiting already; wait for replies, or cancel some"),
                    )
                })
            });
        if let Some((code, why)) = problem {
            drop(state);
            // A notification gets no reply, and the id of a response is one of the server's.
            let reply =
                (message.raw("method").is_some() && message.raw("id").is_some()).then(|| reply_to.error(code, &why));
            let tool = params.text("name").filter(|_| method.as_deref() == Some(CALL));
            return self.refuse(
                tool,
                params.get("arguments").map_or_else(|| serde_json::json!({"method": method}).into(), Json::from),
                why,
                reply,
            );
        }
        if let Some(id) = &id {
            let waiting = match (method.as_deref(), params.text("taskId")) {
                (Some("tools/list"), _) => Waiting::ToolList { is_first_page: params.get("cursor").is_none() },
                (Some(method @ ("tasks/get" | "tasks/result" | "tasks/cancel")), Some(task_id)) => {
                    Waiting::Task { task_id, is_for_result: method == "tasks/result" }
                }
                _ => Waiting::Other,
            };
            state.waiting.insert(id.clone(), waiting);
            state.cancelled.take(id);
        }
        drop(state);
        match (method.as_deref(), id) {
            (Some(CALL), Some(id)) => self.begin(id, &params, &meta, reply_to, commits),
            (Some("notifications/cancelled"), None) => {
                self.clone().cancel(params.raw("requestId").and_then(Id::of)).boxed()
            }
            (_, id) => std::future::ready(Fate::Pass(id)).boxed(),
        }
    }

    fn begin(
        self: &Arc<Self>,
        id: Id,
        params: &Members<'_>,
        meta: &Members<'_>,
        reply_to: ReplyTo,
        commits: bool,
    ) -> BoxFuture<'static, Fate> {
        let (proxy, Id::Number(call_id) | Id::Text(call_id)) = (&self.proxy, &id);
        let arguments = params.get("arguments").map_or_else(|| serde_json::json!({}).into(), Json::from);
        let mut call = self
            .call(params.text("name").unwrap_or_default(), arguments)
            .id(meta.text("claudecode/toolUseId").as_ref().unwrap_or(call_id));
        call.parent = meta.text("traceparent").and_then(|parent| parent.parse().ok());
        if let Some(state) = params.get("requestState") {
            let earlier = lock(&proxy.server).rounds.take(&self.round(state));
            call = call.label("continues", earlier.map_or("an earlier round".into(), |seq| format!("entry {seq}")));
        }
        let (begun, asked_for_task) =
            (proxy.recorder.begin_queued(&call, &proxy.policy, commits), params.get("task").is_some());
        let conversation = self.clone();
        Box::pin(async move {
            let (begun, mut state) = (begun.await, lock(&conversation.state));
            match begun {
                Ok(call) => {
                    state.waiting.insert(
                        id.clone(),
                        Waiting::Call { call: Box::new(call), reply_to, asked_for_task, may_be_answered: false },
                    );
                    Fate::Pass(Some(id))
                }
                Err(error) => {
                    state.waiting.remove(&id);
                    if !matches!(error, CallError::Denied(_)) {
                        super::warn(&error);
                    }
                    Fate::Denied(reply_to.tool_error(&error.to_string()))
                }
            }
        })
    }

    async fn cancel(self: Arc<Self>, id: Option<Id>) -> Fate {
        let ending = id.map(|id| {
            let mut state = lock(&self.state);
            if let Some(Waiting::Call { call, .. }) = state.waiting.get(&id) {
                let about = call.about();
                state.cancelled.put(id.clone(), about);
            }
            drop(state);
            self.end(Some(&[id]), &Ending::cancelled())
        });
        futures_util::future::OptionFuture::from(ending).await;
        Fate::Pass(None)
    }

    fn call(&self, tool: String, arguments: Json) -> ToolCall {
        let mut call = ToolCall::new(tool, arguments).session(self.session());
        call.agent = self.proxy.agent.clone().or_else(|| lock(&self.state).client.clone());
        call.tool_version = lock(&self.proxy.server).identity();
        call
    }

    fn refuse_text(&self, bytes: &[u8], code: i32, why: &str) -> BoxFuture<'static, Fate> {
        let is_private = ["requestState", "inputResponses", "\"result\""]
            .iter()
            .any(|name| memchr::memmem::find(bytes, name.as_bytes()).is_some());
        let text = if is_private || bytes.len() > MAX_DETAIL {
            format!("({} bytes)", bytes.len())
        } else {
            String::from_utf8_lossy(bytes).into_owned()
        };
        self.refuse(
            None,
            serde_json::Value::from(text).into(),
            why.to_owned(),
            Some(ReplyTo::new(None, false).error(code, why)),
        )
    }

    /// It may have been an attempt at a call, so it goes on the record as a denied one.
    fn refuse(
        &self,
        tool: Option<String>,
        message: Json,
        why: String,
        reply: Option<String>,
    ) -> BoxFuture<'static, Fate> {
        let mut call = self.call(tool.unwrap_or_else(|| "(unclear message)".into()), message);
        call.ruling = Some(Box::new(Ruling::new(Effect::Deny, "protocol", why)));
        self.proxy.recorder.begin_async(&call, &self.proxy.policy).map(|_| Fate::Refused(reply)).boxed()
    }
}

/// Why the server could read this message otherwise than the rules would.
fn unclear(raw: &RawValue, message: &Members<'_>, params: &Members<'_>, has_id: bool) -> Option<(i32, String)> {
    let method = message.text("method");
    let is_call = method.as_deref() == Some(CALL);
    if raw.get().len() > MAX_REQUEST {
        return Some((
            INVALID_REQUEST,
            format!("the message is over {} MiB; pass large data as a file", MAX_REQUEST >> 20),
        ));
    }
    let (code, why) = match Node::of(raw.get()).ambiguity() {
        Some(why) => (INVALID_REQUEST, why),
        None if has_lookalike(message, &["id", "method", "params"])
            || (is_call && has_lookalike(params, &["name", "arguments"])) =>
        {
            (INVALID_REQUEST, "a member's name differs from the protocol's only in case or spacing")
        }
        None if message.raw("method").is_some() && method.is_none_or(|method| passes_for(&method, CALL)) => {
            (INVALID_REQUEST, "its method is no plain text, or is a misspelt `tools/call`")
        }
        None if is_call && !has_id => (INVALID_REQUEST, "a call needs a string or a number as its id"),
        None if is_call && params.text("name").is_none_or(|name| name.contains('\0')) => {
            (INVALID_PARAMS, "a call needs its tool's name in `params.name`")
        }
        None => return None,
    };
    Some((code, format!("the message was not passed on: {why}")))
}
