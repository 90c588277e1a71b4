//! A proxy for the Model Context Protocol, revisions 2025-03-26 to 2026-07-28. `docs/mcp.md` is the guide.
//!
//! Messages pass as the bytes that they came in. `from_client.rs` and `from_server.rs` decide what each means for
//! the ledger, and the transports only carry them.

mod conversation;
mod events;
mod exchange;
mod from_client;
mod from_server;
mod http;
mod message;
mod server_process;
mod stdio;
mod tool_list;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use http::Listener;

use self::conversation::{Recent, Task};
use self::tool_list::ToolList;
use crate::entry::Hex;
use crate::{Policy, Recorder};

/// Rules on and records the tool calls that pass to one MCP server.
pub struct Proxy {
    recorder: Recorder,
    policy: Policy,
    session: Option<String>,
    agent: Option<String>,
    /// The session of calls that have no other.
    own_session: String,
    server: Mutex<Server>,
}

/// What outlasts any one connection.
#[derive(Default)]
struct Server {
    name: Option<String>,
    version: Option<String>,
    tools: ToolList,
    /// Calls whose outcome comes later, by session and task id.
    tasks: HashMap<(String, String), Task>,
    ended_tasks: Recent<(String, String), ()>,
    /// The entry of each round that asked for input, by the fingerprint of its `requestState`.
    rounds: Recent<Hex<8>, u64>,
}

impl Proxy {
    /// A proxy that records in `recorder`.
    pub fn new(recorder: Recorder, policy: Policy) -> Self {
        let own_session = format!("mcp-{}", Hex::<8>::random());
        Self { recorder, policy, session: None, agent: None, own_session, server: Mutex::default() }
    }

    /// Records every call under this session, not under one for each connection.
    pub fn session(self, session: impl Into<String>) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    /// Names the agent, in place of the name that the client gives itself.
    pub fn agent(self, agent: impl Into<String>) -> Self {
        Self { agent: Some(agent.into()), ..self }
    }

    /// Records what is known of tasks that nobody will ask about again.
    fn abandon_tasks(&self) {
        let tasks = std::mem::take(&mut lock(&self.server).tasks);
        tasks.into_values().for_each(Task::abandon);
    }
}

impl std::fmt::Debug for Proxy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Proxy").field("recorder", &self.recorder).finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Standard error is the one place where a proxy may speak for itself.
fn warn(message: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "callseal: {}", crate::text::harmless(&message.to_string()));
}
