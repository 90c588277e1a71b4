//! A tool call as the caller describes it, and what the caller gets back.

use std::collections::BTreeMap;
use std::error::Error as StdError;
use std::path::PathBuf;

use serde::Serialize;
use uuid::Uuid;

use crate::case::FileDigest;
use crate::entry::{Hash, Outcome, Phase, SpanId, TraceId};
use crate::policy::{Answer, Approver, Question, Ruling};
use crate::trace::TraceParent;
use crate::{Error, Json, Output};

/// A request to run one tool.
///
/// ```
/// use callseal::ToolCall;
/// use serde_json::json;
///
/// let call = ToolCall::new("refund", json!({"order": 17, "amount": 40}))
///     .session("chat-204")
///     .agent("support")
///     .end_user("customer-9")
///     .label("tenant", "north");
/// assert_eq!(call.tool(), "refund");
/// ```
#[derive(Clone)]
pub struct ToolCall {
    pub(crate) tool: String,
    pub(crate) arguments: Json,
    pub(crate) id: Option<String>,
    pub(crate) tool_version: Option<String>,
    pub(crate) session: Option<String>,
    pub(crate) agent: Option<String>,
    pub(crate) end_user: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) case: Option<String>,
    pub(crate) phase: Option<Phase>,
    /// The program that is about to run, and the files that the caller says it makes.
    pub(crate) executable: Option<FileDigest>,
    pub(crate) makes: Vec<PathBuf>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) trace_id: Option<TraceId>,
    pub(crate) parent: Option<TraceParent>,
    pub(crate) approver: Option<Approver>,
    /// A front end's own ruling, which takes the place of the policy's.
    pub(crate) ruling: Option<Box<Ruling>>,
}

impl ToolCall {
    /// A call of `tool` with `arguments`.
    pub fn new(tool: impl Into<String>, arguments: impl Into<Json>) -> Self {
        Self {
            tool: tool.into(),
            arguments: arguments.into(),
            id: None,
            tool_version: None,
            session: None,
            agent: None,
            end_user: None,
            labels: BTreeMap::new(),
            case: None,
            phase: None,
            executable: None,
            makes: Vec::new(),
            cwd: None,
            trace_id: None,
            parent: None,
            approver: None,
            ruling: None,
        }
    }

    /// Sets the caller's own id for the call, such as the one that the model gave it.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Declares the tool's version.
    pub fn tool_version(self, version: impl Into<String>) -> Self {
        Self { tool_version: Some(version.into()), ..self }
    }

    /// Sets the session, such as one conversation.
    pub fn session(self, session: impl Into<String>) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    /// Names the agent that makes the call.
    pub fn agent(self, agent: impl Into<String>) -> Self {
        Self { agent: Some(agent.into()), ..self }
    }

    /// Names the person that the agent acts for. This goes in the entry's body, not its prefix.
    pub fn end_user(self, end_user: impl Into<String>) -> Self {
        Self { end_user: Some(end_user.into()), ..self }
    }

    /// Adds a label, which goes in the entry's body.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    /// Names the case that the call belongs to. It is refused by any other ledger.
    pub fn case(self, case_id: impl Into<String>) -> Self {
        Self { case: Some(case_id.into()), ..self }
    }

    /// Gives its phase of forensic work. It is refused by a ledger that was not started for a case.
    pub fn phase(self, phase: Phase) -> Self {
        Self { phase: Some(phase), ..self }
    }

    /// Records the program that will run, whose digest stands for a version that was not declared.
    pub fn executable(self, program: FileDigest) -> Self {
        Self { executable: Some(program), ..self }
    }

    /// Declares a file or folder that the call writes, so that rules see it.
    pub fn makes(mut self, path: impl Into<PathBuf>) -> Self {
        self.makes.push(path.into());
        self
    }

    /// Sets the folder that the tool's relative paths count from, if it is not this process's.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        Self { cwd: Some(std::path::absolute(&folder).unwrap_or(folder)), ..self }
    }

    /// Makes the call a child of `parent`.
    ///
    /// Without this, the parent is the current OpenTelemetry span, or else `TRACEPARENT`.
    pub fn parent(self, parent: TraceParent) -> Self {
        Self { parent: Some(parent), ..self }
    }

    /// Puts the call in a trace whose spans are not known.
    pub fn trace_id(self, trace_id: TraceId) -> Self {
        Self { trace_id: Some(trace_id), ..self }
    }

    /// Asks `approver` about this call, in place of the [policy's](crate::Policy::with_approver).
    pub fn approver<F>(self, approver: impl Fn(Question) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        Self { approver: Some(crate::policy::boxed(approver)), ..self }
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The arguments, unredacted.
    pub fn arguments(&self) -> &Json {
        &self.arguments
    }
}

/// Leaves out everything that may hold a secret.
impl std::fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ToolCall").field("tool", &self.tool).finish_non_exhaustive()
    }
}

/// Names a durable entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Receipt {
    /// The ledger that holds it.
    pub ledger_id: Uuid,
    /// The entry's id.
    pub entry_id: Uuid,
    /// Its place in the ledger; `callseal show SEQ` prints it.
    pub seq: u64,
    /// Its entry hash.
    pub hash: Hash,
    /// The trace that the call belongs to.
    pub trace_id: TraceId,
    /// The call's span.
    pub span_id: SpanId,
    /// Whether the trace is being kept.
    pub sampled: bool,
}

impl Receipt {
    /// The call's span, as the parent of whatever the tool does.
    pub fn traceparent(&self) -> TraceParent {
        TraceParent { trace_id: self.trace_id, span_id: self.span_id, flags: self.sampled.into() }
    }
}

/// A call that the policy stopped. Its text is written for the model to read.
#[derive(Debug, Clone, thiserror::Error)]
#[error("denied by rule `{rule_id}`: {reason}")]
#[non_exhaustive]
pub struct Denial {
    /// The rule that decided.
    pub rule_id: String,
    /// Why, with secrets redacted.
    pub reason: String,
    /// The entry that records the denial.
    pub receipt: Receipt,
}

/// Any error that a tool or a tower layer returns.
pub type BoxError = Box<dyn StdError + Send + Sync>;

/// Why a call gave no output. The variant says whether the tool ran, and what was recorded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The tool did not run, and the denial is recorded.
    #[error(transparent)]
    Denied(Box<Denial>),
    /// The tool did not run, because its call could not be recorded.
    #[error("the tool did not run, because its call could not be recorded: {0}")]
    NotRecorded(Error),
    /// The service under the recorder was not ready to take a call. Nothing ran.
    #[error("the tool's service is not available: {0}")]
    NotReady(BoxError),
    /// The tool failed, panicked or timed out, and that is recorded.
    #[error("{error}")]
    Failed {
        /// `Failure` or `Timeout`.
        outcome: Outcome,
        /// The tool's own error, unredacted.
        error: BoxError,
        /// The entry that records the outcome.
        receipt: Box<Receipt>,
    },
    /// The tool ran, but what came of it could not be recorded. Do not retry blindly.
    #[error("the tool ran, but its outcome could not be recorded: {cause}")]
    OutcomeNotRecorded {
        /// What the tool gave.
        result: Box<Result<Output, BoxError>>,
        /// Why recording failed.
        cause: Error,
    },
}

impl CallError {
    /// The entry that records how the call ended, if one does.
    pub fn receipt(&self) -> Option<Receipt> {
        match self {
            Self::Denied(denial) => Some(denial.receipt),
            Self::Failed { receipt, .. } => Some(**receipt),
            _ => None,
        }
    }
}
