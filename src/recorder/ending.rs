//! What came of a call, as the front end reports it.

use std::fmt::Display;

use crate::case::FileDigest;
use crate::entry::Outcome;
use crate::{Json, Output, ProcessOutput};

/// A call's outcome, with its output or error.
#[derive(Clone)]
pub struct Ending<'a> {
    pub(super) outcome: Outcome,
    pub(super) content: Option<Content<'a>>,
    pub(super) error: Option<String>,
    pub(super) error_type: Option<&'a str>,
    pub(super) files: &'a [FileDigest],
    pub(super) not_made: &'a [String],
    pub(crate) tool_version: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Json(&'a Json),
    Process(&'a ProcessOutput),
}

impl<'a> Ending<'a> {
    /// The tool returned `output`.
    pub fn success(output: &'a Output) -> Self {
        Self::bare(Outcome::Success).output(output)
    }

    /// A child process ended: a success if it exited with 0, and otherwise a failure.
    pub fn process(process: &'a ProcessOutput) -> Self {
        let error_type = if process.status.code().is_some() { "exit_status" } else { "signal" };
        let ending = if process.status.success() {
            Self::bare(Outcome::Success)
        } else {
            Self::failure(process).error_type(error_type)
        };
        Self { content: Some(Content::Process(process)), ..ending }
    }

    /// The tool reported `error`.
    pub fn failure(error: impl Display) -> Self {
        Self { error: Some(error.to_string()), error_type: Some("tool_error"), ..Self::bare(Outcome::Failure) }
    }

    /// The tool panicked: a failure whose `error_type` is `panic`.
    pub fn panic(message: impl Display) -> Self {
        Self::failure(message).error_type("panic")
    }

    /// The tool ran out of time.
    pub fn timeout() -> Self {
        Self::bare(Outcome::Timeout)
    }

    /// The caller stopped waiting. The tool may have had some effect.
    pub fn cancelled() -> Self {
        Self::bare(Outcome::Cancelled)
    }

    /// Something other than the policy stopped the tool from starting, such as a user at a prompt.
    pub fn refused(reason: impl Display) -> Self {
        Self { error: Some(reason.to_string()), ..Self::bare(Outcome::Denied) }
    }

    /// Whoever ran the tool did not say how it went.
    pub fn unknown() -> Self {
        Self::bare(Outcome::Unknown)
    }

    /// Adds output, such as what a tool gave before it failed.
    pub fn output(self, output: &'a Output) -> Self {
        let content = match output {
            Output::Json(json) => Content::Json(json),
            Output::Process(process) => Content::Process(process),
        };
        Self { content: Some(content), ..self }
    }

    /// Records the files that the call made, from [`digest`](crate::case::digest), and why any others could not be hashed.
    pub fn files(self, files: &'a [FileDigest], not_made: &'a [String]) -> Self {
        Self { files, not_made, ..self }
    }

    /// Labels a failure with a short word, such as `not_found`.
    pub fn error_type(self, error_type: &'a str) -> Self {
        Self { error_type: Some(error_type), ..self }
    }

    /// The outcome that will be recorded.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// `outcome`, with nothing more to say.
    pub fn bare(outcome: Outcome) -> Self {
        Self { outcome, content: None, error: None, error_type: None, tool_version: None, files: &[], not_made: &[] }
    }
}

impl std::fmt::Debug for Ending<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Ending").field("outcome", &self.outcome).finish_non_exhaustive()
    }
}
