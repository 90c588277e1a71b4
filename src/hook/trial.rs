//! The call that `install` makes before it changes any settings.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use super::Host;
use super::install::TIMEOUT_SECONDS;
use super::tripwire::{AFTER_CAUSE, BEFORE_CAUSE};
use crate::entry::{EventType, Hex};
use crate::read::Reader;
use crate::{Error, Home, program};

/// The session of that call.
pub(super) const TRIAL: &str = "callseal-install";

/// Runs `command` as the agent would, with no terminal, and checks that the call reaches `ledger`. Returns its `seq`.
pub fn try_out(host: Host, command: &[String], ledger: &Path, home: &Home) -> Result<u64, Error> {
    let id = Hex::<8>::random().to_string();
    let send = |event: &str| {
        let event = json!({
            "hook_event_name": event, "session_id": TRIAL, "tool_use_id": id, "tool_name": "callseal_install", "tool_input": {},
            "tool_response": {"content": []},
        });
        program::run(
            Command::new(&command[0]).args(&command[1..]),
            event.to_string().as_bytes(),
            Duration::from_secs(TIMEOUT_SECONDS),
        )
    };
    let answered = send(host.events()[0]).and_then(|_| send(host.events()[1]));
    let is_trial = |row: &crate::read::Row| {
        row.entry.prefix.event_type == EventType::ToolCall && row.entry.prefix.call_id.as_deref() == Some(&id)
    };
    // A denial on the record proves the hook as well as a result does.
    let recorded = || {
        Reader::open(ledger, home)
            .ok()?
            .last(1000, |_| true)
            .ok()?
            .flatten()
            .find(|row| is_trial(row) && row.outcome().is_some())
    };
    recorded().map(|row| row.entry.prefix.seq).ok_or_else(|| {
        let said = answered.err().map_or("it left no entry".to_owned(), |cause| cause.to_string());
        let cause =
            said.rsplit(BEFORE_CAUSE).next().and_then(|rest| rest.split(AFTER_CAUSE).next()).unwrap_or_default();
        Error::Usage(format!("nothing was installed, because a trial call with no terminal failed: {cause}"))
    })
}
