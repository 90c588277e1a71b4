//! Asking a person, or the embedding program, whether one call may run.

use std::pin::Pin;
use std::sync::Arc;

use crate::entry::Approval;
use crate::{Json, ToolCall};

pub(crate) type Approver = Arc<dyn Fn(Question) -> Pin<Box<dyn Future<Output = Answer> + Send>> + Send + Sync>;

pub(crate) fn boxed<F>(approver: impl Fn(Question) -> F + Send + Sync + 'static) -> Approver
where
    F: Future<Output = Answer> + Send + 'static,
{
    Arc::new(move |question| Box::pin(approver(question)))
}

/// A call that an `ask` rule holds back. The answer counts for exactly this call, once.
#[derive(Debug)]
#[non_exhaustive]
pub struct Question {
    /// The call, as the tool would get it.
    pub call: ToolCall,
    /// Its arguments with secrets redacted, to show to a person.
    pub shown_arguments: Json,
    /// The rule that asks.
    pub rule_id: String,
    /// Why it asks, with secrets redacted.
    pub reason: String,
}

/// An approver's answer. It is recorded with the call.
#[derive(Debug, Clone)]
pub struct Answer {
    pub(crate) approval: Approval,
    pub(crate) by: Option<String>,
}

impl Answer {
    /// `by` lets the call run.
    pub fn approved(by: impl Into<String>) -> Self {
        Self { approval: Approval::Approved, by: Some(by.into()) }
    }

    /// `by` stops the call.
    pub fn refused(by: impl Into<String>) -> Self {
        Self { approval: Approval::Refused, by: Some(by.into()) }
    }

    /// The host will ask its user, and tells nobody the answer.
    #[cfg(feature = "cli")]
    pub(crate) fn left_to_host() -> Self {
        Self { approval: Approval::LeftToHost, by: None }
    }

    /// The run pauses to ask, so the call does not start now. It comes again with the answer.
    pub fn deferred() -> Self {
        Self { approval: Approval::Deferred, by: None }
    }

    /// Nobody answered, so the call is denied.
    pub fn unanswered() -> Self {
        Self { approval: Approval::Unanswered, by: None }
    }
}
