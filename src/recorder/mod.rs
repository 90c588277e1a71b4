//! The two steps that every front end takes: begin a call, and finish it.

mod body;
mod builder;
mod drafts;
mod ending;
mod open_call;
mod pending;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use builder::RecorderBuilder;
pub use ending::Ending;
pub use open_call::OpenCall;

use self::drafts::Origin;
use self::pending::{DrainOnDrop, Pending};
use crate::entry::{Draft, Outcome};
use crate::ledger::{Case, Context, Queue, Tip};
use crate::policy::Policy;
use crate::redact::Redactor;
use crate::{CallError, Denial, Error, Receipt, ToolCall};

/// Records tool calls in one ledger. Clone it freely: clones share commits.
///
/// It needs no async runtime.
///
/// ```
/// use callseal::{Ending, Home, Policy, Recorder, ToolCall};
/// use serde_json::json;
///
/// # let scratch = tempfile::tempdir()?;
/// # let (home, ledger) = (Home::at(scratch.path().join("home"))?, scratch.path().join("ledger"));
/// let recorder = Recorder::builder().home(home).open(ledger)?;
///
/// let open = recorder.begin(&ToolCall::new("add", json!([2, 3])), &Policy::default())?;
/// // The call is on disk now, so the tool may run.
/// let sum = json!(2 + 3);
/// let receipt = open.finish(Ending::success(&sum.into()))?;
/// assert_eq!(receipt.seq, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Recorder {
    core: Arc<Core>,
    drain: Arc<DrainOnDrop>,
}

/// What open calls share with their recorder.
struct Core {
    dir: PathBuf,
    is_new: bool,
    queue: Arc<Queue>,
    redactor: Redactor,
    origin: Origin,
}

impl Recorder {
    /// Opens the ledger in `dir`, starting one if there is none, with [`Home::from_env`](crate::Home::from_env).
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, Error> {
        Self::builder().open(dir)
    }

    /// Starts a recorder with a chosen home, case or mode.
    pub fn builder() -> RecorderBuilder {
        RecorderBuilder::default()
    }

    /// Rules on `call` and records it. The tool may run once this returns `Ok`, and not otherwise.
    pub fn begin(&self, call: &ToolCall, policy: &Policy) -> Result<OpenCall, CallError> {
        let open = self.submit(call, policy, true).wait()?;
        Ok(open.held_by(self.drain.clone(), true))
    }

    /// [`Recorder::begin`] without blocking, on any runtime.
    ///
    /// The entry is queued at once. Dropping the future records the call as cancelled.
    pub fn begin_async(
        &self,
        call: &ToolCall,
        policy: &Policy,
    ) -> impl Future<Output = Result<OpenCall, CallError>> + Send + use<> {
        let pending = self.submit(call, policy, false);
        async move {
            let (open, drain) = pending.answer().await;
            Ok(open?.held_by(drain, false))
        }
    }

    fn submit(&self, call: &ToolCall, policy: &Policy, may_block: bool) -> Pending<Result<OpenCall, CallError>> {
        let (draft, reason) = self.core.draft_call(call, policy, &self.core.queue.context());
        let core = self.core.clone();
        self.drain.submit(draft, may_block, move |draft, committed, context| {
            let receipt = receipt(&draft, committed.map_err(CallError::NotRecorded)?, context);
            if draft.prefix.outcome == Some(Outcome::Denied) {
                let rule_id = draft.prefix.rule_id.unwrap_or_default().into();
                return Err(CallError::Denied(Box::new(Denial { rule_id, reason, receipt })));
            }
            Ok(OpenCall::new(core, draft.prefix, receipt))
        })
    }

    /// Waits until every queued entry is durable. Dropping the last clone does the same.
    ///
    /// Only cancellations are ever left queued; call this before [`std::process::exit`].
    pub fn drain(&self) {
        self.core.queue.drain();
    }

    /// The ledger's folder.
    pub fn dir(&self) -> &Path {
        &self.core.dir
    }

    /// The ledger's id, case id and mode.
    pub fn case(&self) -> Arc<Case> {
        self.core.queue.context().case
    }

    /// What guards the ledger's key, such as `software`.
    pub fn key_provider(&self) -> String {
        self.core.queue.context().key.provider.to_string()
    }

    /// Whether opening this recorder started the ledger.
    pub fn is_new(&self) -> bool {
        self.core.is_new
    }
}

impl std::fmt::Debug for Recorder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recorder").field("dir", &self.core.dir).finish_non_exhaustive()
    }
}

fn receipt(draft: &Draft, tip: Tip, context: &Context) -> Receipt {
    Receipt {
        ledger_id: context.case.ledger_id,
        entry_id: draft.prefix.entry_id,
        seq: tip.seq,
        hash: tip.hash,
        trace_id: draft.prefix.trace_id.unwrap_or_default(),
        span_id: draft.prefix.span_id.unwrap_or_default(),
    }
}
