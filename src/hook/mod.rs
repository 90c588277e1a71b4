//! Hooks for coding agents: a process for each event, and no daemon. `docs/agents.md` is the guide.

mod awaited;
mod event;
mod host;
mod install;
mod installed;
mod outcome;
mod servers;
mod settings_file;
mod trial;
mod tripwire;

use std::sync::{Arc, OnceLock};

pub use event::Event;
pub use host::{Host, Scope};
pub use install::{add_hooks, remove_hooks};
pub use installed::Installed;
pub use servers::{unwrap_servers, wrap_servers};
pub use settings_file::SettingsFile;
pub use trial::try_out;
pub use tripwire::Tripwire;

use self::awaited::Awaited;
use self::event::Moment;
use crate::policy::Answer;
use crate::{BoxError, CallError, Denial, Ending, Error, Policy, Receipt, Recorder};

/// What to tell the agent's host.
#[derive(Debug)]
pub enum Reply {
    /// Nothing: the host goes on as it would have, with its own prompt if it has one.
    Neutral,
    /// The host must ask its user, for this reason.
    Ask(String),
    /// The tool must not run.
    Deny(Box<Denial>),
}

/// Takes `event` to the ledger. Also returns the last entry of each call that has now ended.
pub fn record(
    event: &Event<'_>,
    recorder: &Recorder,
    policy: impl FnOnce() -> Result<Policy, Error>,
) -> Result<(Reply, Vec<Receipt>), BoxError> {
    let awaited = Awaited::of(recorder, event);
    match event.moment {
        Moment::Before => before(event, recorder, policy()?, &awaited),
        Moment::After | Moment::Failed => Ok((Reply::Neutral, Vec::from_iter(after(event, recorder, &awaited)?))),
        Moment::SessionEnd => {
            let mut ended = Vec::new();
            for seq in awaited.take_all() {
                let open = recorder.resume(seq, None)?.map(|open| open.having_taken(None));
                ended.extend(open.map(|open| open.finish(Ending::unknown().error_type("not_reported"))).transpose()?);
            }
            event.session().map(|session| recorder.end_session(&session)).transpose()?;
            Ok((Reply::Neutral, ended))
        }
        Moment::Other => Ok((Reply::Neutral, Vec::new())),
    }
}

fn before(
    event: &Event<'_>,
    recorder: &Recorder,
    mut policy: Policy,
    awaited: &Awaited,
) -> Result<(Reply, Vec<Receipt>), BoxError> {
    let asked = Arc::new(OnceLock::new());
    if event.host.honours_ask() {
        let asked = asked.clone();
        policy = policy.with_approver(move |question| {
            asked.get_or_init(|| format!("callseal rule `{}`: {}", question.rule_id, question.reason));
            std::future::ready(Answer::left_to_host())
        });
    }
    let open = match recorder.begin(&event.call(), &policy) {
        Ok(open) => open,
        Err(CallError::Denied(denial)) => {
            let receipt = denial.receipt;
            return Ok((Reply::Deny(denial), vec![receipt]));
        }
        Err(CallError::NotRecorded(error)) => return Err(error.into()),
        Err(error) => return Err(error.into()),
    };
    if let Err(error) = awaited.add(open.receipt().seq) {
        let _ = open.finish(Ending::refused(&error));
        return Err(error.into());
    }
    open.leave_open();
    Ok((asked.get().cloned().map_or(Reply::Neutral, Reply::Ask), Vec::new()))
}

fn after(event: &Event<'_>, recorder: &Recorder, awaited: &Awaited) -> Result<Option<Receipt>, BoxError> {
    let (call, output) = (event.call(), event.output());
    let ending = event.ending();
    let open = match awaited.take().map(|seq| recorder.resume(seq, Some(&call))).transpose()?.flatten() {
        Some(open) => open,
        // Cursor reports our own denial back to us.
        None if ending.outcome() == crate::Outcome::Denied => return Ok(None),
        None => recorder.begin_late(&call)?,
    };
    let open = if let Some(took) = event.duration() { open.having_taken(Some(took)) } else { open };
    Ok(Some(open.finish(output.iter().fold(ending, Ending::output))?))
}
