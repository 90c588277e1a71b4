//! Puts every call under a policy.

use std::sync::Arc;
use std::task::{Context, Poll};

use tower::{Layer, Service};

use crate::{Policy, ToolCall};

/// Applies [`DenyRule`]. It goes above a [`LedgerEmitterLayer`](super::LedgerEmitterLayer).
#[derive(Debug, Clone)]
pub struct DenyRuleLayer {
    policy: Arc<Policy>,
}

impl DenyRuleLayer {
    /// Rules on calls by `policy`.
    pub fn new(policy: impl Into<Arc<Policy>>) -> Self {
        Self { policy: policy.into() }
    }
}

impl<S> Layer<S> for DenyRuleLayer {
    type Service = DenyRule<S>;

    fn layer(&self, inner: S) -> DenyRule<S> {
        DenyRule { inner, policy: self.policy.clone() }
    }
}

/// Binds each call to a policy, in a form that only a [`LedgerEmitter`](super::LedgerEmitter) can open.
///
/// Rules can depend on the case, which the emitter knows, so the ruling is reached there and is
/// written in the same step. No denial can fall between the two.
#[derive(Debug, Clone)]
pub struct DenyRule<S> {
    inner: S,
    policy: Arc<Policy>,
}

impl<S> DenyRule<S> {
    /// The wrapped service.
    pub fn get_ref(&self) -> &S {
        &self.inner
    }

    /// Unwraps the service.
    pub fn into_inner(self) -> S {
        self.inner
    }
}

impl<S: Service<RuledCall>> Service<ToolCall> for DenyRule<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, call: ToolCall) -> S::Future {
        self.inner.call(RuledCall { call, policy: self.policy.clone() })
    }
}

/// A call under a policy. It cannot be read or cloned, only passed to a [`LedgerEmitter`](super::LedgerEmitter).
#[derive(Debug)]
pub struct RuledCall {
    pub(super) call: ToolCall,
    pub(super) policy: Arc<Policy>,
}
