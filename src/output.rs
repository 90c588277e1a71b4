//! What a tool gives back: a JSON value, or a child process's streams and exit status.

use std::fmt;
use std::process::ExitStatus;

use crate::Json;
use crate::limits::MAX_CONTENT;

/// A tool's output, unredacted.
#[derive(Debug, Clone)]
pub enum Output {
    /// The value that a function returned.
    Json(Json),
    /// What a child process wrote, and how it ended.
    Process(ProcessOutput),
}

impl Output {
    /// The value, if the tool was a function.
    pub fn json(&self) -> Option<&Json> {
        match self {
            Self::Json(json) => Some(json),
            Self::Process(_) => None,
        }
    }

    /// The streams and exit status, if the tool was a process.
    pub fn process(&self) -> Option<&ProcessOutput> {
        match self {
            Self::Process(process) => Some(process),
            Self::Json(_) => None,
        }
    }
}

impl From<Json> for Output {
    fn from(json: Json) -> Self {
        Self::Json(json)
    }
}

impl From<serde_json::Value> for Output {
    fn from(value: serde_json::Value) -> Self {
        Self::Json(value.into())
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        serde_json::Value::String(text).into()
    }
}

impl From<ProcessOutput> for Output {
    fn from(process: ProcessOutput) -> Self {
        Self::Process(process)
    }
}

/// A finished child process. It is also the error of one that did not exit with 0.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the process ended with {status}")]
pub struct ProcessOutput {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: Captured,
    /// Its standard error.
    pub stderr: Captured,
}

/// The start of a stream, up to [`MAX_CONTENT`] and a little more, and the size of the whole.
#[derive(Clone, Default)]
pub struct Captured {
    bytes: Vec<u8>,
    total: u64,
    left_open: bool,
}

impl Captured {
    /// Held past the limit, so that a secret that lies across it is still recognised.
    pub(crate) const MARGIN: usize = 64 << 10;

    /// How long to go on reading after a process has exited, if its background children hold the stream.
    pub const LINGER: std::time::Duration = std::time::Duration::from_millis(200);

    /// Adds the stream's next bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        let room = MAX_CONTENT + Self::MARGIN - self.bytes.len();
        self.bytes.extend_from_slice(&bytes[..bytes.len().min(room)]);
        self.total += bytes.len() as u64;
    }

    /// Notes that reading stopped before the stream ended.
    pub fn leave_open(&mut self) {
        self.left_open = true;
    }

    /// The bytes held.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// How many bytes were read from the stream.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Whether [`Captured::bytes`] is all that the stream carried.
    pub fn is_whole(&self) -> bool {
        self.total == self.bytes.len() as u64 && !self.left_open
    }
}

impl fmt::Debug for Captured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Captured({} bytes)", self.total)
    }
}
