//! Calls that one process begins and another finishes, as an agent's hooks do.

use std::time::{Duration, Instant};

use super::drafts::Ruled;
use super::{OpenCall, Recorder};
use crate::entry::{Effect, EventType, Timestamp};
use crate::policy::{Answer, Ruling};
use crate::read::{Reader, Row};
use crate::{CallError, Error, ToolCall};

impl Recorder {
    /// Takes up the call at entry `seq`, if that is a sound call. `call` gives the secrets that its result may repeat.
    pub(crate) fn resume(&self, seq: u64, call: Option<&ToolCall>) -> Result<Option<OpenCall>, Error> {
        let (core, context) = (&self.core, self.core.queue.context());
        let Some(entry) = Reader::open(&core.dir, &core.home)?.entry_numbered(seq)? else { return Ok(None) };
        let prefix = &entry.prefix;
        // A retired key may be gone, and that must not lose the outcome.
        if entry.is_damaged() || prefix.event_type != EventType::ToolCall || prefix.outcome.is_some() {
            return Ok(None);
        }
        let parent = call.and_then(|call| call.parent).or(core.home.parent).map(|parent| parent.is_sampled());
        let sampled = core.watch.telemetry.samples(prefix.trace_id.unwrap_or_default(), parent);
        let receipt = super::receipt_of(&entry, &context, sampled);
        let secrets = call.map(|call| core.draft_call(call, &call.readable_arguments(), unruled(), &context).secrets);
        let took = (Timestamp::now().0 - prefix.timestamp_utc.0).to_std().ok();
        let open = OpenCall::new(core.clone(), Box::new(Row::from(entry)), receipt, secrets.unwrap_or_default());
        Ok(Some(open.held_by(self.drain.clone(), true).having_taken(took)))
    }

    /// Records a call that has run already, flagged as such. No rule sees it.
    pub(crate) fn begin_late(&self, call: &ToolCall) -> Result<OpenCall, CallError> {
        let begun = self.submit(call, &call.readable_arguments(), unruled(), &self.core.queue.context(), true);
        Ok(begun.wait()?.held_by(self.drain.clone(), true).having_taken(None))
    }
}

fn unruled() -> Ruled {
    let ruling = Ruling { rule_id: None, ..Ruling::new(Effect::Allow, "", String::new()) };
    Ruled { ruling, answer: Answer::unanswered(), policy: None, parent: None, evidence: None, late: true }
}

impl OpenCall {
    /// Leaves the call without an outcome, for [`Recorder::resume`].
    pub(crate) fn leave_open(mut self) {
        self.call = None;
    }

    /// Sets how long the tool ran, or that nobody knows.
    pub(crate) fn having_taken(mut self, took: Option<Duration>) -> Self {
        self.started = took.and_then(|took| Instant::now().checked_sub(took));
        self
    }
}
