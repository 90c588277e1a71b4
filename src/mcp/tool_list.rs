//! Notices when a server's tools change, their descriptions and schemas included.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::entry::Hash;
use crate::json::Members;
use crate::limits::MAX_IN_FLIGHT;

/// Each tool's digest, by name.
type Tools = BTreeMap<String, Hash>;

#[derive(Default)]
pub(super) struct ToolList {
    pages_so_far: Tools,
    recorded: Option<Tools>,
}

/// The body of the note that records a list.
#[derive(Serialize)]
pub(super) struct Change {
    text: String,
    server: Option<String>,
    tools_digest: Hash,
    tools: Vec<String>,
}

impl ToolList {
    /// Takes one page of `tools/list`, and describes the list if it is now whole and new.
    pub fn add_page(&mut self, page: &Members<'_>, is_first: bool, server: Option<String>) -> Option<Change> {
        // As values, so that the order of members and the spacing make no difference.
        let listed: Vec<Value> = page.to("tools")?;
        if is_first || self.pages_so_far.len() > 10 * MAX_IN_FLIGHT {
            self.pages_so_far.clear();
        }
        let digest = |tool: &Value| {
            (tool["name"].as_str().unwrap_or_default().to_owned(), Hash::blake3(tool.to_string().as_bytes()))
        };
        self.pages_so_far.extend(listed.iter().map(digest));
        if page.get("nextCursor").is_some() || self.recorded.as_ref() == Some(&self.pages_so_far) {
            return None;
        }
        let now = &self.pages_so_far;
        let text = match self.recorded.replace(now.clone()) {
            None => format!("the server lists {}", crate::text::count(now.len() as u64, "tool", "tools")),
            Some(before) => {
                let differs = |name: &&String| before.get(*name) != now.get(*name);
                let names: std::collections::BTreeSet<_> =
                    before.keys().chain(now.keys()).filter(differs).map(String::as_str).collect();
                format!("the server's tools changed: {}", Vec::from_iter(names).join(", "))
            }
        };
        let tools_digest = Hash::blake3(&now.values().flat_map(|digest| digest.0).collect::<Vec<_>>());
        Some(Change { text, server, tools_digest, tools: now.keys().cloned().collect() })
    }
}
