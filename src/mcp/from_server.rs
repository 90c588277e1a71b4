//! What a server sends. A call's outcome is durable before the client gets it.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::value::RawValue;

use super::conversation::{Conversation, Task, Waiting};
use super::message::{self, INTERNAL_ERROR, Id, ReplyTo};
use super::{Server, lock, warn};
use crate::entry::Hex;
use crate::json::Members;
use crate::limits::MAX_IN_FLIGHT;
use crate::recorder::About;
use crate::text::unmarked;
use crate::{Ending, Error, Json, OpenCall, Outcome, Output};

type Recording = BoxFuture<'static, Result<(), Error>>;

/// One message of the server's, and its entry on the way to the disk.
#[derive(Default)]
struct Observed {
    original: Option<Json>,
    /// Who must hear of a failure to record, and whether they wait for a tool's result.
    reply_to: Option<(ReplyTo, bool)>,
    recording: Option<Recording>,
}

impl Server {
    /// Its name and version, as it gives them.
    pub(super) fn identity(&self) -> Option<String> {
        Some(format!("{} {}", self.name.as_ref()?, self.version.as_deref().unwrap_or("unknown")))
    }
}

impl Conversation {
    /// Queues the entries for `bytes` at once. The future gives what to send in their place, if an outcome was lost.
    pub fn observe(&self, bytes: &[u8], commits: bool) -> impl Future<Output = Option<String>> + Send + use<> {
        let (text, mut recordings) = (String::from_utf8_lossy(bytes), Vec::new());
        let (messages, is_batch) = message::split(unmarked(&text)).unwrap_or_else(|_| {
            // Servers do print stray lines, but one that starts like a message may have been a reply.
            if text.contains("\"jsonrpc\"") {
                self.saw_unreadable();
                let shown = serde_json::Value::from(text.split("requestState").next()).into();
                let about = About::session(&self.session());
                let recording = Some(self.remark(&about, "the server sent a message that is not JSON", shown));
                recordings.push(Observed { recording, ..Observed::default() });
            }
            Default::default()
        });
        for raw in messages {
            let message = Members::parse(raw.get()).unwrap_or_default();
            let mut reply_to = None;
            let recording = self.observe_one(&message, &mut reply_to, commits && !is_batch);
            // Only what may have to be sent again is copied.
            let original = (is_batch || reply_to.is_some()).then(|| Json::from(raw));
            recordings.push(Observed { original, reply_to, recording });
        }
        async move {
            let (mut messages, mut is_changed) = (Vec::new(), false);
            for Observed { original, reply_to, recording } in recordings {
                let failure = futures_util::future::OptionFuture::from(recording).await.and_then(Result::err);
                failure
                    .iter()
                    .for_each(|error| warn(format_args!("what the server sent could not be recorded: {error}")));
                let replaced = failure.zip(reply_to).zip(original.as_ref()).map(|((error, (reply_to, is_call)), original)| {
                    let words = format!("the tool ran, but its outcome could not be recorded: {error}. Do not run it again blindly. The server said: {original}");
                    if is_call { reply_to.tool_error(&words) } else { reply_to.error(INTERNAL_ERROR, &words) }
                });
                is_changed |= replaced.is_some();
                messages.push((replaced, original));
            }
            let texts = messages
                .iter()
                .filter_map(|(replaced, original)| replaced.as_deref().or(original.as_ref().map(Json::as_str)));
            is_changed.then(|| message::join(texts, is_batch)).flatten()
        }
    }

    /// Sets `answer` if the client must hear of a failure to record, and says there whether it waits for a tool's result.
    fn observe_one(
        &self,
        message: &Members<'_>,
        answer: &mut Option<(ReplyTo, bool)>,
        commits: bool,
    ) -> Option<Recording> {
        // The server's own requests have ids of their own, which may equal a call's.
        if let Some(method) = message.text("method") {
            let params = message.object("params");
            let task_id = params.text("taskId").filter(|_| method.starts_with("notifications/tasks"))?;
            return self.follow_task(task_id, &params, commits);
        }
        let id = Id::of(message.raw("id")?)?;
        let result = message.object("result");
        self.learn_identity(&result);
        let mut state = lock(&self.state);
        let Some(waiting) = state.waiting.remove(&id) else {
            let (about, late) =
                (state.cancelled.take(&id)?, message.get("result").filter(|_| result.get("requestState").is_none())?);
            return Some(self.remark(&about, "the server answered a call that had been cancelled", late.into()));
        };
        drop(state);
        match waiting {
            Waiting::Call { call, reply_to, asked_for_task, .. } => {
                *answer = Some((reply_to, true));
                let task =
                    if asked_for_task && result.get("task").is_some() { &result.object("task") } else { &result };
                let is_task = asked_for_task || result.text("resultType").as_deref() == Some("task");
                match task.text("taskId").filter(|_| is_task) {
                    Some(task_id) => self.start_task(task_id, *call, task),
                    None => Some(self.finish(*call, message, &result, commits)),
                }
            }
            Waiting::Task { task_id, is_for_result } => {
                *answer = Some((ReplyTo::new(message.raw("id"), false), is_for_result));
                if is_for_result {
                    self.end_task(task_id, message, commits)
                } else {
                    self.follow_task(task_id, &result, commits)
                }
            }
            Waiting::ToolList { is_first_page } => {
                let mut server = lock(&self.proxy.server);
                let identity = server.identity();
                let change = server.tools.add_page(&result, is_first_page, identity)?;
                drop(server);
                Some(self.proxy.recorder.remark(&About::session(&self.session()), &change).boxed())
            }
            Waiting::Other => None,
        }
    }

    fn learn_identity(&self, result: &Members<'_>) {
        let in_meta = result.object("_meta").object("io.modelcontextprotocol/serverInfo");
        let in_greeting =
            if result.get("capabilities").is_some() { result.object("serverInfo") } else { Members::default() };
        if let Some((name, info)) = [in_meta, in_greeting].into_iter().find_map(|info| Some((info.text("name")?, info)))
        {
            let mut server = lock(&self.proxy.server);
            (server.name, server.version) = (Some(name), info.text("version"));
        }
    }

    /// `reply` has a `result`, whose members are given too, or an `error`.
    fn finish(&self, call: OpenCall, reply: &Members<'_>, result: &Members<'_>, commits: bool) -> Recording {
        let mut content = reply.get("error").or(reply.get("result")).map(Json::from);
        let ending = match result.text("resultType").as_deref() {
            _ if reply.get("error").is_some() => {
                Ending::failure(reply.object("error").text("message").unwrap_or_default()).error_type("protocol_error")
            }
            Some("input_required") => {
                // `requestState` is the server's own, and may be a credential.
                content = result.get("inputRequests").map(Json::from);
                if let Some(state) = result.get("requestState") {
                    lock(&self.proxy.server).rounds.put(self.round(state), call.receipt().seq);
                }
                Ending::unknown().error_type("input_required")
            }
            _ if result.is_true("isError") => Ending::failure("the tool reported an error"),
            None | Some("complete") if reply.get("result").is_some_and(|result| result.get().starts_with('{')) => {
                Ending::bare(Outcome::Success)
            }
            _ => Ending::unknown().error_type("unreadable_reply"),
        };
        let (output, identity) = (content.map(Output::from), lock(&self.proxy.server).identity());
        let mut ending = output.iter().fold(ending, Ending::output);
        ending.tool_version = identity.as_deref();
        call.finish_queued(ending, commits).map(|finished| finished.map(drop)).boxed()
    }

    /// Links the rounds of one call, however each side escapes the state.
    pub fn round(&self, state: &RawValue) -> Hex<8> {
        let text = crate::json::Node::of(state.get()).text();
        self.proxy.recorder.fingerprint(text.as_deref().unwrap_or(state.get()).as_bytes())
    }

    fn task_key(&self, task_id: String) -> (String, String) {
        (lock(&self.state).session.clone(), task_id)
    }

    fn start_task(&self, task_id: String, call: OpenCall, task: &Members<'_>) -> Option<Recording> {
        let key = self.task_key(task_id.clone());
        let mut server = lock(&self.proxy.server);
        let oldest = || server.tasks.iter().min_by_key(|(_, task)| task.call.receipt().seq).map(|(key, _)| key.clone());
        let crowded_out = (server.tasks.len() >= MAX_IN_FLIGHT)
            .then(oldest)
            .flatten()
            .and_then(|oldest| server.tasks.remove(&oldest));
        let replaced = server.tasks.insert(key, Task { call, has_failed: false });
        drop(server);
        crowded_out.into_iter().chain(replaced).for_each(Task::abandon);
        self.follow_task(task_id, task, false)
    }

    /// Takes in a task's status. Before 2026 a status carries no outcome, which `tasks/result` brings later.
    fn follow_task(&self, task_id: String, task: &Members<'_>, commits: bool) -> Option<Recording> {
        let key = self.task_key(task_id);
        match task.text("status")?.as_str() {
            "completed" | "failed" if task.get("result").or(task.get("error")).is_some() => {
                self.end_task(key.1, task, commits)
            }
            "failed" => {
                lock(&self.proxy.server).tasks.get_mut(&key)?.has_failed = true;
                None
            }
            "cancelled" => {
                let mut server = lock(&self.proxy.server);
                let task = server.tasks.remove(&key)?;
                server.ended_tasks.put(key, ());
                drop(server);
                Some(task.call.finish_async(Ending::cancelled()).map(|finished| finished.map(drop)).boxed())
            }
            _ => None,
        }
    }

    fn end_task(&self, task_id: String, reply: &Members<'_>, commits: bool) -> Option<Recording> {
        let key = self.task_key(task_id);
        let mut server = lock(&self.proxy.server);
        let (task, was_fetched) = (server.tasks.remove(&key), server.ended_tasks.take(&key).is_some());
        server.ended_tasks.put(key, ());
        drop(server);
        match task {
            Some(task) => Some(self.finish(task.call, reply, &reply.object("result"), commits)),
            None if was_fetched => None,
            None => {
                let outcome = reply.get("result").or(reply.get("error"))?;
                Some(self.remark(
                    &About::session(&self.session()),
                    "the outcome of a task that this proxy did not see start",
                    outcome.into(),
                ))
            }
        }
    }

    fn remark(&self, about: &About, text: &'static str, result: Json) -> Recording {
        #[derive(serde::Serialize)]
        struct Remark {
            text: &'static str,
            result: Json,
        }
        self.proxy.recorder.remark(about, &Remark { text, result }).boxed()
    }
}
