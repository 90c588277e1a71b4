//! A call that is recorded and whose outcome is not yet.

use std::sync::Arc;
use std::time::Instant;

use super::pending::{DrainOnDrop, Pending};
use super::{Core, Ending, receipt};
use crate::entry::{Draft, Prefix};
use crate::ledger::Job;
use crate::{Error, Receipt};

/// Proof that a call is durable, and the only way to record its outcome.
///
/// Dropping it records the call as cancelled, or as a failure if the thread is panicking.
#[must_use = "dropping an open call records it as cancelled"]
pub struct OpenCall {
    core: Arc<Core>,
    /// The `tool_call` entry; gone once the outcome is queued.
    call: Option<Box<Prefix>>,
    receipt: Receipt,
    started: Instant,
    may_block: bool,
    /// `None` until the caller has taken the call from the queue.
    drain: Option<Arc<DrainOnDrop>>,
}

impl OpenCall {
    pub(super) fn new(core: Arc<Core>, call: Prefix, receipt: Receipt) -> Self {
        Self { core, call: Some(Box::new(call)), receipt, started: Instant::now(), may_block: false, drain: None }
    }

    pub(super) fn held_by(mut self, drain: Arc<DrainOnDrop>, may_block: bool) -> Self {
        (self.drain, self.may_block, self.started) = (Some(drain), may_block, Instant::now());
        self
    }

    /// The `tool_call` entry.
    pub fn receipt(&self) -> Receipt {
        self.receipt
    }

    /// Records what came of the call, and returns once that is durable.
    pub fn finish(mut self, ending: Ending<'_>) -> Result<Receipt, Error> {
        self.submit(ending, true).wait()
    }

    /// [`OpenCall::finish`] without blocking. The entry is written even if the future is dropped.
    pub fn finish_async(mut self, ending: Ending<'_>) -> impl Future<Output = Result<Receipt, Error>> + Send + use<> {
        let pending = self.submit(ending, false);
        async move { pending.answer().await.0 }
    }

    fn draft(&mut self, ending: Ending<'_>) -> Draft {
        let call = self.call.take().expect("a call is finished once");
        self.core.draft_result(*call, &self.receipt, ending, self.started.elapsed())
    }

    fn submit(&mut self, ending: Ending<'_>, may_block: bool) -> Pending<Result<Receipt, Error>> {
        let draft = self.draft(ending);
        let drain = self.drain.as_ref().expect("a caller holds the call");
        drain.submit(draft, may_block, |draft, committed, context| Ok(receipt(&draft, committed?, context)))
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        if self.call.is_none() {
            return;
        }
        let ending = if std::thread::panicking() { Ending::panic("the thread panicked") } else { Ending::cancelled() };
        if self.may_block {
            // A failure here leaves an unfinished call, which `verify` shows.
            let _ = self.submit(ending, true).wait();
        } else {
            let draft = self.draft(ending);
            self.core.queue.submit(Job { draft, done: Box::new(|_, _, _| {}) }, false);
        }
    }
}

impl std::fmt::Debug for OpenCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OpenCall").field("receipt", &self.receipt).finish_non_exhaustive()
    }
}
