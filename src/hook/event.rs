//! What an agent writes to a hook's standard input.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::value::RawValue;

use super::{Host, Installed};
use crate::json::Members;
use crate::limits::MAX_MESSAGE;
use crate::text::unmarked;
use crate::{Json, ToolCall};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Moment {
    Before,
    After,
    Failed,
    SessionEnd,
    Other,
}

/// One event from an agent.
pub struct Event<'a> {
    /// The agent that sent it. Cursor also runs the hooks in Claude Code's settings.
    pub host: Host,
    pub(super) moment: Moment,
    pub(super) members: Members<'a>,
    pub(super) tool: String,
    /// Whether the host sends the same event to a hook of its own as well.
    is_twin: bool,
}

impl<'a> Event<'a> {
    /// Reads the event in `input`, or says what is wrong with it. Unknown members are ignored.
    pub fn parse(installed_for: Host, input: &'a [u8]) -> Result<Self, String> {
        if input.len() > MAX_MESSAGE {
            return Err(format!("the event is over {} MiB; pass large data as a file", MAX_MESSAGE >> 20));
        }
        let unusable =
            |why: &dyn std::fmt::Display| format!("the agent's event cannot be read ({why}); try the call again");
        let text = unmarked(str::from_utf8(input).map_err(|cause| unusable(&cause))?);
        let members = Members::parse(text).map_err(|cause| {
            // serde's own message may quote the input.
            unusable(&if cause.is_eof() { "it is empty or cut short" } else { "it is not one JSON object" })
        })?;
        let name = members.text("hook_event_name").ok_or_else(|| unusable(&"it has no `hook_event_name`"))?;
        let moment = match name.to_ascii_lowercase().as_str() {
            "pretooluse" | "beforetool" => Moment::Before,
            "posttooluse" | "aftertool" => Moment::After,
            "posttoolusefailure" => Moment::Failed,
            "sessionend" => Moment::SessionEnd,
            "beforeshellexecution" | "beforemcpexecution" | "beforereadfile" => {
                return Err(format!("callseal rules on `preToolUse`, not `{name}`; run `callseal install cursor`"));
            }
            _ => Moment::Other,
        };
        let tool = members.text("tool_name").unwrap_or_default();
        if moment == Moment::Before && (tool.is_empty() || members.raw("tool_input").is_none()) {
            return Err(unusable(&"it lacks `tool_name` or `tool_input`"));
        }
        let host = if members.get("cursor_version").is_some() { Host::Cursor } else { installed_for };
        let mut event = Self { host, moment, members, tool, is_twin: false };
        event.is_twin = host != installed_for
            && Installed::find_from(host, &event.project().unwrap_or_default()).iter().any(|own| own.problem.is_none());
        Ok(event)
    }

    /// Whether a tool is waiting for the answer.
    pub fn holds_a_tool(&self) -> bool {
        self.moment == Moment::Before
    }

    /// Whether there is anything to record.
    pub fn is_recorded(&self) -> bool {
        self.moment != Moment::Other && !self.is_twin
    }

    pub(super) fn session(&self) -> Option<String> {
        self.members.text("conversation_id").or_else(|| self.members.text("session_id"))
    }

    pub(super) fn id(&self) -> Option<String> {
        self.members.text("tool_use_id").filter(|id| !id.is_empty())
    }

    fn cwd(&self) -> Option<PathBuf> {
        self.members.text("cwd").filter(|cwd| !cwd.is_empty()).map(Into::into)
    }

    fn project(&self) -> Option<PathBuf> {
        let root = || self.members.to::<Vec<PathBuf>>("workspace_roots")?.into_iter().next();
        self.host.project().or_else(root).or_else(|| self.cwd())
    }

    pub(super) fn arguments(&self) -> Json {
        self.members.raw("tool_input").map_or_else(|| serde_json::Value::Null.into(), |input| self.unwrapped(input))
    }

    /// Cursor hands some JSON over inside a string.
    pub(super) fn unwrapped(&self, value: &RawValue) -> Json {
        let inner = || Json::parse(serde_json::from_str::<String>(value.get()).ok()?).ok();
        (self.host == Host::Cursor).then(inner).flatten().unwrap_or_else(|| value.into())
    }

    pub(super) fn duration(&self) -> Option<Duration> {
        let millis: f64 = self.members.to("duration_ms").or_else(|| self.members.to("duration"))?;
        Duration::try_from_secs_f64(millis / 1e3).ok()
    }

    pub(super) fn call(&self) -> ToolCall {
        let (members, project) = (&self.members, self.project());
        // The rest of `mcp_context` says how the server is started, which may hold secrets.
        let server =
            members.object("mcp_context").text("server_name").or_else(|| members.object("mcp_server").text("name"));
        let labels = [
            ("project", project.as_ref().map(|folder| folder.to_string_lossy().into_owned())),
            ("model", members.text("model")),
            ("subagent", members.text("agent_type")),
            ("subagent_id", members.text("agent_id")),
            ("permission_mode", members.text("permission_mode")),
            ("mcp_server", server.or_else(|| Some(self.tool.strip_prefix("mcp__")?.split_once("__")?.0.to_owned()))),
        ];
        let mut call = ToolCall::new(&self.tool, self.arguments()).agent(self.host.as_str());
        call.labels = labels.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        (call.id, call.session) = (self.id(), self.session());
        self.cwd().or(project).into_iter().fold(call, ToolCall::cwd)
    }
}
