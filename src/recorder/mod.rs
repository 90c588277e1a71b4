//! The two steps that every front end takes: begin a call, and finish it.

mod asking;
mod body;
mod builder;
mod casework;
mod drafts;
mod ending;
mod erasing;
mod health;
mod open_call;
mod pending;
mod plain;
#[cfg(feature = "mcp")]
mod remarks;
#[cfg(feature = "cli")]
mod resumed;
#[cfg_attr(not(feature = "otel"), path = "no_telemetry.rs")]
mod telemetry;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

pub use builder::RecorderBuilder;
pub use ending::Ending;
pub use health::Health;
pub use open_call::OpenCall;
#[cfg(feature = "mcp")]
pub(crate) use remarks::About;

use self::asking::Asking;
use self::drafts::{DraftedCall, Origin, Ruled};
use self::pending::{DrainOnDrop, Pending};
use self::telemetry::Telemetry;
use crate::entry::{Draft, Effect, Outcome, Prefix};
use crate::json::Node;
use crate::key::NewKey;
use crate::ledger::{Case, Context, Opening, Queue, Started, Tip, Writer};
use crate::policy::{Answer, Approver, Policy, Scene};
use crate::read::{Entry, Integrity, Row};
use crate::redact::Redactor;
use crate::trace::TraceParent;
use crate::{CallError, Denial, Error, Home, Json, Receipt, ToolCall};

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
    timer: Option<Arc<crate::anchor::Timer>>,
}

/// What open calls share with their recorder.
struct Core {
    dir: PathBuf,
    home: Home,
    started: Option<Started>,
    watch: Arc<Watch>,
    queue: Arc<Queue>,
    redactor: Redactor,
    scene: Scene,
    exhibits: Mutex<casework::Exhibits>,
    origin: Origin,
}

type Begun = Pending<Result<OpenCall, CallError>>;

/// A call's entry is queued at once, unless its approver must be asked first.
enum Start {
    Queued(Begun),
    Asking(Box<Asking>, Approver),
}

/// What follows the commits.
struct Watch {
    telemetry: Telemetry,
    last_failure: Mutex<Option<(Instant, Error)>>,
    anchor_problem: Mutex<Option<String>>,
    retention_problem: Mutex<Option<String>>,
}

impl Recorder {
    /// Opens the ledger in `dir`, starting one if there is none, with [`Home::from_env`].
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, Error> {
        Self::builder().open(dir)
    }

    /// Starts a recorder with a chosen home, case or mode.
    pub fn builder() -> RecorderBuilder {
        RecorderBuilder::new(Home::from_env)
    }

    /// Rules on `call` and records it. The tool may run once this returns `Ok`, and not otherwise.
    pub fn begin(&self, call: &ToolCall, policy: &Policy) -> Result<OpenCall, CallError> {
        let begun = match self.start(call, policy, true).map_err(CallError::NotRecorded)? {
            Start::Queued(begun) => begun,
            Start::Asking(asking, approver) => pollster::block_on(asking.ask(approver)),
        };
        Ok(begun.wait()?.held_by(self.drain.clone(), true))
    }

    /// [`Recorder::begin`] without blocking, on any runtime.
    ///
    /// The entry is queued at once. Dropping the future records the call as cancelled, or as
    /// denied if its approver has not answered yet.
    pub fn begin_async(
        &self,
        call: &ToolCall,
        policy: &Policy,
    ) -> impl Future<Output = Result<OpenCall, CallError>> + Send + use<> {
        self.begin_queued(call, policy, false)
    }

    /// If `commits`, this thread commits all that is queued, which spares the last of a burst a hand-off.
    pub(crate) fn begin_queued(
        &self,
        call: &ToolCall,
        policy: &Policy,
        commits: bool,
    ) -> impl Future<Output = Result<OpenCall, CallError>> + Send + use<> {
        let start = self.start(call, policy, commits);
        async move {
            let begun = match start.map_err(CallError::NotRecorded)? {
                Start::Queued(begun) => begun,
                Start::Asking(asking, approver) => asking.ask(approver).await,
            };
            let (open, drain) = begun.answer().await;
            Ok(open?.held_by(drain, false))
        }
    }

    fn start(&self, call: &ToolCall, policy: &Policy, may_block: bool) -> Result<Start, Error> {
        let context = self.core.queue.context();
        self.core.check_case(call, &context)?;
        let evidence = self.core.glance_at_evidence(&context)?;
        let ambient = || {
            TraceParent::current()
                .or(self.core.home.parent)
                .filter(|parent| call.trace_id.is_none_or(|id| id == parent.trace_id))
        };
        let arguments = call.readable_arguments();
        let ruling = policy.rule_parsed(call, &arguments, &self.core.scene);
        let approver = call
            .approver
            .as_ref()
            .or(policy.approver.as_ref())
            .filter(|_| ruling.effect == Effect::Ask && !ruling.shadow);
        let ruled = Ruled {
            ruling,
            answer: Answer::unanswered(),
            policy: policy.text.clone(),
            parent: call.parent.or_else(ambient),
            evidence,
            late: false,
        };
        Ok(match approver {
            Some(approver) => Start::Asking(Box::new(Asking::new(self, call, ruled, may_block)), approver.clone()),
            None => Start::Queued(self.submit(call, &arguments, ruled, &context, may_block)),
        })
    }

    fn submit(&self, call: &ToolCall, arguments: &Node<'_>, ruled: Ruled, context: &Context, may_block: bool) -> Begun {
        let parent = ruled.parent;
        let DraftedCall { draft, reason, secrets } = self.core.draft_call(call, arguments, ruled, context);
        let sampled = self
            .core
            .watch
            .telemetry
            .samples(draft.prefix.trace_id.unwrap_or_default(), parent.map(|parent| parent.is_sampled()));
        let core = self.core.clone();
        self.drain.submit(draft, may_block, move |draft, committed, context| {
            let (entry, receipt) = core.durable(draft, committed.map_err(CallError::NotRecorded)?, sampled, context);
            let row = Box::new(Row { entry, result: None });
            if row.outcome() != Some(Outcome::Denied) {
                return Ok(OpenCall::new(core, row, receipt, secrets));
            }
            let rule_id = row.entry.prefix.rule_id.as_deref().unwrap_or_default().to_owned();
            core.watch.telemetry.call_ended(row, &receipt, context);
            Err(CallError::Denied(Box::new(Denial { rule_id, reason, receipt })))
        })
    }

    /// Hands the ledger to a new key, and returns the `key_rotation` entry. Other writers follow.
    ///
    /// [`NewKey::Best`] means a new key of the provider in use, so a rotation never weakens it unasked.
    pub fn rotate_key(&self, key: NewKey) -> Result<Tip, Error> {
        let mut writer = Writer::open(&self.core.dir, self.core.home.clone(), &Opening::default())?.0;
        let same_provider =
            || self.core.home.keys.stored(writer.context().key.id).map(|(provider, _)| NewKey::Of(provider));
        let key = if matches!(key, NewKey::Best) { same_provider() } else { Some(key) };
        writer.rotate(&key.ok_or_else(|| {
            Error::Usage(
                "this ledger's key was supplied to callseal, so name its successor: --to-file FILE, or --key PROVIDER"
                    .into(),
            )
        })?)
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

    /// Says so if opening this recorder started the ledger.
    pub fn started(&self) -> Option<&Started> {
        self.core.started.as_ref()
    }

    /// Whether the call that `receipt` names has a span to send.
    #[cfg(feature = "otel")]
    pub fn has_span_for(&self, receipt: &Receipt) -> bool {
        receipt.sampled && self.core.watch.telemetry.exports(&self.core.queue.context())
    }
}

impl std::fmt::Debug for Recorder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recorder").field("dir", &self.core.dir).finish_non_exhaustive()
    }
}

impl Core {
    /// The entry that `draft` has become, and its receipt.
    fn durable(&self, draft: Draft, tip: Tip, sampled: bool, context: &Context) -> (Entry, Receipt) {
        let body = self.watch.telemetry.wants_bodies().then(|| Json::known(String::from_utf8_lossy(draft.body())));
        let prefix = Prefix { seq: tip.seq, ..draft.prefix };
        let entry = Entry { prefix, hash: tip.hash, integrity: Integrity::Sound, body, body_absent: None };
        let receipt = receipt_of(&entry, context, sampled);
        (entry, receipt)
    }
}

fn receipt_of(entry: &Entry, context: &Context, sampled: bool) -> Receipt {
    Receipt {
        ledger_id: context.case.ledger_id,
        entry_id: entry.prefix.entry_id,
        seq: entry.prefix.seq,
        hash: entry.hash,
        trace_id: entry.prefix.trace_id.unwrap_or_default(),
        span_id: entry.prefix.span_id.unwrap_or_default(),
        sampled,
    }
}
