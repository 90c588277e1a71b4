//! What each agent's after-event says of how a tool ended. What it does not say is `unknown`.

use std::collections::BTreeMap;

use super::event::Moment;
use super::{Event, Host};
use crate::{Ending, Json, Outcome, Output};

impl Event<'_> {
    pub(super) fn output(&self) -> Option<Output> {
        let output = self.members.get("tool_response").or_else(|| self.members.get("tool_output"))?;
        let (output, response) = (self.unwrapped(output), self.members.object("tool_response"));
        // An edit's report carries the whole file for the agent's display. The call never read it, and it may hold credentials.
        let is_copy = |name: &str| {
            ["originalFile", "structuredPatch", "gitDiff"].contains(&name)
                || response.object(name).raw("fileDiff").is_some()
        };
        if !response.names().any(is_copy) {
            return Some(output.into());
        }
        let kept: BTreeMap<_, _> =
            response.names().filter(|name| !is_copy(name)).map(|name| (name, response.raw(name))).collect();
        Json::of(&kept).ok().map(Output::from)
    }

    pub(super) fn ending(&self) -> Ending<'static> {
        let (members, response) = (&self.members, self.members.object("tool_response"));
        let text = members.text("error").or_else(|| members.text("error_message")).unwrap_or_default();
        match (self.moment, self.host) {
            (Moment::Failed, _) if members.is_true("is_interrupt") => Ending::cancelled(),
            (Moment::Failed, _) => match members.text("failure_type").as_deref() {
                Some("timeout") => Ending::timeout(),
                Some("permission_denied") => Ending::refused(text),
                _ => Ending::failure(text),
            },
            _ if response.is_true("isError") => Ending::failure("the tool reported an error"),
            (_, Host::Claude) if response.is_true("interrupted") => Ending::cancelled(),
            (_, Host::Claude) if response.get("backgroundTaskId").is_some() => in_background(),
            (_, Host::Claude) => succeeded(),
            (_, Host::Codex) if response.get("content").is_some() => succeeded(),
            // A command's own output could imitate a status line, and a patch's cannot.
            (_, Host::Codex) => {
                let report = members.text("tool_response").filter(|_| self.tool == "apply_patch");
                exited(report.and_then(|report| report.lines().next()?.strip_prefix("Exit code: ")?.parse().ok()))
            }
            (_, Host::Gemini) => match (response.get("error"), response.text("llmContent")) {
                (Some(error), _) => {
                    Ending::failure(response.object("error").text("message").unwrap_or(error.to_string()))
                }
                (None, Some(report)) if self.tool == "run_shell_command" => gemini_shell(&report),
                (None, _) => succeeded(),
            },
            (_, Host::Cursor) => {
                let output = members.get("tool_output").map(|output| self.unwrapped(output));
                let member = |name| output.as_ref()?.member(name);
                match member("exitCode").or_else(|| member("exit_code")) {
                    _ if member("isError").is_some_and(|flag| flag.as_str() == "true") => {
                        Ending::failure("the tool reported an error")
                    }
                    None if self.tool != "Shell" => succeeded(),
                    code => exited(code.and_then(|code| code.to().ok())),
                }
            }
        }
    }
}

fn succeeded() -> Ending<'static> {
    Ending::bare(Outcome::Success)
}

fn in_background() -> Ending<'static> {
    Ending::unknown().error_type("in_background")
}

fn exited(code: Option<i64>) -> Ending<'static> {
    match code {
        Some(0) => succeeded(),
        Some(code) => Ending::failure(format!("the command exited with {code}")).error_type("exit_status"),
        None => Ending::unknown().error_type("not_reported"),
    }
}

/// Gemini CLI reports a command in prose: the output, and then a line for each thing that is unusual.
fn gemini_shell(report: &str) -> Ending<'static> {
    let report = report.trim_start_matches("<untrusted_context>\n").trim_end_matches("\n</untrusted_context>");
    if report.starts_with("Command was automatically cancelled") {
        return Ending::timeout();
    } else if report.starts_with("Command was cancelled") {
        return Ending::cancelled();
    } else if report.starts_with("Command moved to background")
        || report.starts_with("Command is running in background")
    {
        return in_background();
    }
    let mut from_the_end = report.lines().rev();
    if !from_the_end.next().is_some_and(|last| last.starts_with("Process Group PGID: ")) {
        return exited(None);
    }
    match from_the_end.find(|line| !line.starts_with("Background PIDs: ")).and_then(|line| line.split_once(": ")) {
        Some(("Signal", signal)) => Ending::failure(format!("signal {signal} ended the command")).error_type("signal"),
        Some(("Exit Code", code)) => exited(code.parse().ok()),
        _ => succeeded(),
    }
}
