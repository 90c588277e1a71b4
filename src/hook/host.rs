//! What differs between the agents: where their settings lie, and what a hook may answer.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::Reply;
use crate::Error;
use crate::environment::path_variable;
use crate::words::words;

words! {
    /// A coding agent.
    Host {
        /// Claude Code.
        Claude = "claude",
        /// OpenAI's Codex CLI.
        Codex = "codex",
        /// Gemini CLI.
        Gemini = "gemini",
        /// Cursor.
        Cursor = "cursor",
    }
}

words! {
    /// Whose settings hold the hooks.
    Scope {
        /// The user's, for every project.
        User = "user",
        /// Those of the project in the current folder.
        Project = "project",
    }
}

impl Scope {
    /// The words of `callseal install` or `uninstall` for this scope.
    pub fn command(self, verb: &str, host: Host) -> String {
        format!("{verb} {host}{}", if self == Self::Project { " --scope project" } else { "" })
    }
}

impl Host {
    /// Every agent.
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Cursor];

    /// The events to hook. The first comes before the tool runs, and the last ends the session.
    pub(super) fn events(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["PreToolUse", "PostToolUse", "PostToolUseFailure", "SessionEnd"],
            Self::Codex => &["PreToolUse", "PostToolUse", "SessionEnd"],
            Self::Gemini => &["BeforeTool", "AfterTool", "SessionEnd"],
            Self::Cursor => &["preToolUse", "postToolUse", "postToolUseFailure", "sessionEnd"],
        }
    }

    /// The others run the tool when a hook answers "ask".
    pub(super) fn honours_ask(self) -> bool {
        matches!(self, Self::Claude | Self::Gemini)
    }

    /// The project's folder, if the host says so in the environment.
    pub(super) fn project(self) -> Option<PathBuf> {
        path_variable(&format!("{}_PROJECT_DIR", self.as_str().to_uppercase()))
    }

    /// The file that holds this agent's hooks.
    pub fn settings_path(self, scope: Scope, project: &Path) -> Result<PathBuf, Error> {
        let folder = format!(".{self}");
        let moved = match self {
            Self::Claude => path_variable("CLAUDE_CONFIG_DIR"),
            Self::Codex => path_variable("CODEX_HOME"),
            Self::Gemini => path_variable("GEMINI_CLI_HOME").map(|home| home.join(&folder)),
            Self::Cursor => None,
        };
        let folder = match scope {
            Scope::Project => Some(project.join(folder)),
            Scope::User => moved.or_else(|| Some(path_variable("HOME")?.join(folder))),
        };
        let file = if matches!(self, Self::Claude | Self::Gemini) { "settings.json" } else { "hooks.json" };
        folder
            .map(|folder| folder.join(file))
            .ok_or_else(|| Error::Usage("HOME is not set; set it, or pass --scope project".into()))
    }

    /// What the user must do before the agent obeys new hooks.
    pub fn next_step(self) -> &'static str {
        match self {
            Self::Codex => "Start Codex and trust the hooks under /hooks: until then it skips them, with no warning",
            Self::Gemini => "Restart Gemini CLI; it runs a project's hooks only in a trusted folder",
            Self::Claude => "Restart Claude Code",
            Self::Cursor => "Restart Cursor",
        }
    }

    /// What to print, with exit code 0, before a tool that is not denied.
    pub fn answer(self, reply: &Reply) -> Option<serde_json::Value> {
        match (self, reply) {
            (Self::Claude, Reply::Ask(reason)) => Some(json!({"hookSpecificOutput":
                {"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": reason}})),
            (Self::Gemini, Reply::Ask(reason)) => {
                Some(json!({"decision": "ask", "reason": reason, "systemMessage": reason}))
            }
            // Cursor has no neutral answer: its editor blocks the tool on silence.
            (Self::Cursor, Reply::Neutral) => Some(json!({"permission": "allow"})),
            _ => None,
        }
    }
}
