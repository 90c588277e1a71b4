//! Records each call before the service below sees it, and its outcome before the caller does.

use std::any::Any;
use std::collections::HashMap;
use std::error::Error as StdError;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tower::{Layer, Service};

use super::{Response, RuledCall, ToolError, ToolExecutor};
use crate::{BoxError, CallError, Ending, OpenCall, Output, Policy, ProcessOutput, Receipt, Recorder, ToolCall};

/// Applies [`LedgerEmitter`]. It works under a [`DenyRuleLayer`](super::DenyRuleLayer), or alone.
#[derive(Debug, Clone)]
pub struct LedgerEmitterLayer {
    recorder: Recorder,
    versions: Arc<HashMap<String, String>>,
}

impl LedgerEmitterLayer {
    /// Records through `recorder`.
    pub fn new(recorder: Recorder) -> Self {
        Self { recorder, versions: Arc::default() }
    }

    /// Records each tool's version with the call, before it runs. Otherwise only its result has it.
    pub fn versions_of(self, executor: &ToolExecutor) -> Self {
        Self { versions: Arc::new(executor.versions()), ..self }
    }
}

impl<S> Layer<S> for LedgerEmitterLayer {
    type Service = LedgerEmitter<S>;

    fn layer(&self, inner: S) -> LedgerEmitter<S> {
        LedgerEmitter { inner, layer: self.clone() }
    }
}

/// Records calls and their outcomes around a service that takes [`RecordedCall`]s.
///
/// A panic below is recorded and returned as [`Panicked`]. Dropping a response future records the
/// call as cancelled.
#[derive(Debug, Clone)]
pub struct LedgerEmitter<S> {
    inner: S,
    layer: LedgerEmitterLayer,
}

/// A call whose entry is durable. It cannot be cloned or forged, so one entry runs one tool once.
#[derive(Debug)]
pub struct RecordedCall {
    call: ToolCall,
    receipt: Receipt,
    version_run: Arc<OnceLock<String>>,
}

impl RecordedCall {
    /// The call, unredacted.
    pub fn call(&self) -> &ToolCall {
        &self.call
    }

    /// Its `tool_call` entry.
    pub fn receipt(&self) -> Receipt {
        self.receipt
    }

    /// Says which version of the tool runs, for the `tool_result` entry. The first word counts.
    pub fn runs_version(&self, version: &str) {
        self.version_run.get_or_init(|| version.to_owned());
    }
}

/// The error of a tool that panicked.
#[derive(Debug, thiserror::Error)]
#[error("the tool panicked: {0}")]
pub struct Panicked(String);

impl Panicked {
    fn from_payload(payload: &(dyn Any + Send)) -> Self {
        let message = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Self(message.unwrap_or("no message").to_owned())
    }
}

impl<S> LedgerEmitter<S> {
    /// The wrapped service.
    pub fn get_ref(&self) -> &S {
        &self.inner
    }

    /// Unwraps the service.
    pub fn into_inner(self) -> S {
        self.inner
    }
}

/// What a [`LedgerEmitter`] takes: a bare call, or one under a policy.
pub trait Call {
    fn open(self) -> (ToolCall, Option<Arc<Policy>>);
}

impl Call for ToolCall {
    fn open(self) -> (ToolCall, Option<Arc<Policy>>) {
        (self, None)
    }
}

impl Call for RuledCall {
    fn open(self) -> (ToolCall, Option<Arc<Policy>>) {
        (self.call, Some(self.policy))
    }
}

impl<S, C: Call> Service<C> for LedgerEmitter<S>
where
    S: Service<RecordedCall, Response: Into<Output>, Error: Into<BoxError>, Future: Send> + Clone + Send + 'static,
{
    type Response = Response;
    type Error = CallError;
    type Future = BoxFuture<'static, Result<Response, CallError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), CallError>> {
        self.inner.poll_ready(context).map_err(|error| CallError::NotReady(error.into()))
    }

    fn call(&mut self, call: C) -> Self::Future {
        let (mut call, policy) = call.open();
        call.tool_version = self.layer.versions.get(&call.tool).cloned().or(call.tool_version);
        let begun = self.layer.recorder.begin_async(&call, policy.as_deref().unwrap_or(&Policy::default()));
        // The service that was polled holds the readiness, so it is the one to take along.
        let fresh = self.inner.clone();
        let mut inner = std::mem::replace(&mut self.inner, fresh);

        Box::pin(async move {
            let open = begun.await?;
            let version_run = Arc::<OnceLock<String>>::default();
            let recorded = RecordedCall { call, receipt: open.receipt(), version_run: version_run.clone() };
            let tool = async move { inner.call(recorded).await.map(Into::into).map_err(Into::into) };
            #[cfg(feature = "otel")]
            let tool = opentelemetry::context::FutureExt::with_context(tool, open.receipt().traceparent().as_context());
            let result = AssertUnwindSafe(tool).catch_unwind().await;
            finish(
                open,
                result.unwrap_or_else(|payload| Err(Panicked::from_payload(&*payload).into())),
                version_run.get(),
            )
            .await
        })
    }
}

async fn finish(
    open: OpenCall,
    result: Result<Output, BoxError>,
    version: Option<&String>,
) -> Result<Response, CallError> {
    let mut ending = match &result {
        Ok(output) => Ending::success(output),
        Err(error) => ending_of(&**error),
    };
    ending.tool_version = version.map(String::as_str);
    let outcome = ending.outcome();
    match (open.finish_async(ending).await, result) {
        (Ok(receipt), Ok(output)) => Ok(Response { output, receipt }),
        (Ok(receipt), Err(error)) => Err(CallError::Failed { outcome, error, receipt: Box::new(receipt) }),
        (Err(cause), result) => Err(CallError::OutcomeNotRecorded { result: Box::new(result), cause }),
    }
}

fn ending_of<'a>(error: &'a (dyn StdError + 'static)) -> Ending<'a> {
    let causes = || std::iter::successors(Some(error), |&error| error.source());
    if causes().any(|cause| cause.is::<tower::timeout::error::Elapsed>() || cause.is::<tokio::time::error::Elapsed>()) {
        return Ending::timeout();
    }
    if let Some(Panicked(message)) = error.downcast_ref() {
        return Ending::panic(message);
    }
    if let Some(process) = error.downcast_ref::<ProcessOutput>() {
        return Ending::process(process);
    }
    let ending = Ending::failure(causes().map(ToString::to_string).collect::<Vec<_>>().join(": "));
    ending.error_type(error.downcast_ref().map_or("tool_error", ToolError::error_type))
}
