//! Coding agents name the same tools differently. One rule should hold for all of them.

use super::pattern::Wildcard;
use crate::ToolCall;

const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "cursor"];

/// A rule that names any tool in a row applies to the whole row.
const SAME_TOOLS: [&[&str]; 9] = [
    &["shell", "bash", "run_shell_command"],
    &["read", "read_file", "read_many_files"],
    &["write", "write_file", "apply_patch"],
    &["edit", "multiedit", "notebookedit", "replace", "strreplace", "apply_patch"],
    &["grep", "grep_search", "search_file_content"],
    &["ls", "list_directory"],
    &["webfetch", "web_fetch"],
    &["websearch", "google_web_search"],
    &["task", "agent", "invoke_agent", "spawn_agent"],
];

/// What else a rule may call a tool.
#[derive(Default)]
pub(super) struct OtherNames {
    same: Vec<&'static str>,
    /// An MCP tool without its server, as the proxy sees it, and with its server as most agents write it.
    mcp: Vec<String>,
    /// Cursor does not say whose tool it is.
    lacks_server: bool,
}

impl OtherNames {
    pub fn of(tool: &str, agent: &str, call: &ToolCall) -> Self {
        if !AGENTS.contains(&agent) {
            return Self::default();
        }
        let same = SAME_TOOLS.iter().filter(|row| row.contains(&tool)).flat_map(|row| row.iter().copied()).collect();
        let mcp = mcp_tool(call).into_iter().flat_map(|bare| {
            let full = call.labels.get("mcp_server").map(|server| format!("mcp__{server}__{bare}"));
            [bare.to_owned()].into_iter().chain(full).map(|name| name.to_lowercase())
        });
        Self { same, mcp: mcp.collect(), lacks_server: tool.starts_with("mcp:") }
    }

    /// Whether `pattern`, as `mcp__SERVER__TOOL`, could mean this tool, whose server is not known.
    pub fn may_be(&self, pattern: &Wildcard) -> bool {
        // Either name may hold `__` itself.
        let ends_in = |(both, bare): (&str, &String)| {
            both.match_indices("__").any(|(at, between)| Wildcard::new(&both[at + between.len()..]).matches(bare))
        };
        self.lacks_server && pattern.as_str().strip_prefix("mcp__").zip(self.mcp.first()).is_some_and(ends_in)
    }

    /// Any server can call a tool `read`, so a bare name is enough to stop a call, and not to allow one.
    pub fn all(&self, to_allow: bool) -> impl Iterator<Item = &str> {
        self.same.iter().copied().chain(self.mcp.iter().skip(usize::from(to_allow)).map(String::as_str))
    }
}

/// An MCP tool's own name, without what the agent put before it.
pub(super) fn mcp_tool(call: &ToolCall) -> Option<&str> {
    let after_server =
        || call.tool.strip_prefix("mcp_")?.strip_prefix(call.labels.get("mcp_server")?)?.strip_prefix('_');
    after_server().or_else(|| call.tool.strip_prefix("MCP:")).or_else(|| Some(call.tool.rsplit_once("__")?.1))
}

/// The files that a Codex patch adds, changes, deletes or moves to.
pub(super) fn patched_files(patch: &str) -> impl Iterator<Item = &str> {
    patch.lines().filter_map(|line| Some(line.trim().strip_prefix("*** ")?.split_once(": ")?.1.trim()))
}
