//! A call that is recorded and whose outcome is not yet.

use std::sync::Arc;
use std::time::Instant;

use super::pending::{DrainOnDrop, Pending};
use super::{Core, Ending};
use crate::entry::Draft;
use crate::ledger::{Context, Job, Tip};
use crate::read::Row;
use crate::redact::Known;
use crate::{Error, Receipt};

type Finished = Result<Receipt, Error>;

/// Proof that a call is durable, and the only way to record its outcome.
///
/// Dropping it records the call as cancelled, or as a failure if the thread is panicking.
#[must_use = "dropping an open call records it as cancelled"]
pub struct OpenCall {
    pub(super) core: Arc<Core>,
    /// The `tool_call` entry; gone once the outcome is queued.
    pub(super) call: Option<Box<Row>>,
    receipt: Receipt,
    pub(super) secrets: Vec<Known>,
    /// `None` if nobody knows how long the tool ran.
    pub(super) started: Option<Instant>,
    may_block: bool,
    /// `None` until the caller has taken the call from the queue.
    drain: Option<Arc<DrainOnDrop>>,
}

impl OpenCall {
    pub(super) fn new(core: Arc<Core>, call: Box<Row>, receipt: Receipt, secrets: Vec<Known>) -> Self {
        Self { core, call: Some(call), receipt, secrets, started: None, may_block: false, drain: None }
    }

    pub(super) fn held_by(mut self, drain: Arc<DrainOnDrop>, may_block: bool) -> Self {
        (self.drain, self.may_block, self.started) = (Some(drain), may_block, Some(Instant::now()));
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
    pub fn finish_async(self, ending: Ending<'_>) -> impl Future<Output = Result<Receipt, Error>> + Send + use<> {
        self.finish_queued(ending, false)
    }

    /// If `commits`, this thread commits all that is queued.
    pub(crate) fn finish_queued(
        mut self,
        ending: Ending<'_>,
        commits: bool,
    ) -> impl Future<Output = Finished> + Send + use<> {
        let pending = self.submit(ending, commits);
        async move { pending.answer().await.0 }
    }

    /// The `tool_result` entry, and what follows its commit.
    fn draft(
        &mut self,
        ending: Ending<'_>,
    ) -> (Draft, impl FnOnce(Draft, Result<Tip, Error>, &Context) -> Finished + use<>) {
        let (mut row, core, call) =
            (self.call.take().expect("a call is finished once"), self.core.clone(), self.receipt);
        let draft = core.draft_result(
            &row.entry.prefix,
            &call,
            std::mem::take(&mut self.secrets),
            ending,
            self.started.map(|started| started.elapsed()),
        );
        (draft, move |draft, committed: Result<Tip, Error>, context: &Context| {
            let (result, receipt) = core.durable(draft, committed?, call.sampled, context);
            row.result = Some(result);
            core.watch.telemetry.call_ended(row, &call, context);
            Ok(receipt)
        })
    }

    fn submit(&mut self, ending: Ending<'_>, may_block: bool) -> Pending<Result<Receipt, Error>> {
        let (draft, then) = self.draft(ending);
        self.drain.as_ref().expect("a caller holds the call").submit(draft, may_block, then)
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
            let (draft, then) = self.draft(ending);
            let done = Box::new(|draft, committed, context: &Context| drop(then(draft, committed, context)));
            self.core.queue.submit(Job { draft, done }, false);
        }
    }
}

impl std::fmt::Debug for OpenCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OpenCall").field("receipt", &self.receipt).finish_non_exhaustive()
    }
}
