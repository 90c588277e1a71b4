//! A registry of named, versioned tools.

use std::collections::HashMap;
use std::process::Command;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::Service;

use super::{RecordedCall, process};
use crate::trace::TraceParent;
use crate::{BoxError, Json, Output};

type Running = BoxFuture<'static, Result<Output, BoxError>>;
type Start = dyn Fn(&RecordedCall) -> Result<Running, ToolError> + Send + Sync;

/// Runs the tool that a [`RecordedCall`] names: an async function, or a child process.
///
/// ```
/// use std::process::Command;
///
/// use callseal::layer::ToolExecutor;
///
/// #[derive(serde::Deserialize)]
/// struct File {
///     path: String,
/// }
///
/// let executor = ToolExecutor::new()
///     .function("read_file", "1.0", |file: File| tokio::fs::read_to_string(file.path))
///     .process("count_lines", "9.1", |file: File| {
///         let mut wc = Command::new("wc");
///         wc.args(["-l", "--", &file.path]);
///         wc
///     });
/// ```
#[derive(Clone, Default)]
pub struct ToolExecutor {
    tools: Arc<HashMap<String, Tool>>,
}

#[derive(Clone)]
struct Tool {
    version: String,
    start: Arc<Start>,
}

/// Why a [`ToolExecutor`] could not start a tool.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ToolError {
    /// No tool has that name.
    #[error("there is no tool `{tool}`; the tools are: {}", known.join(", "))]
    Unknown {
        /// The name that was called.
        tool: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// The arguments are not of the tool's type.
    #[error("the arguments do not fit the tool: {0}")]
    Arguments(serde_json::Error),
    /// The tool's process could not be started or read.
    #[error("could not run {program}: {cause}")]
    Process {
        /// The program.
        program: String,
        /// The system's error.
        cause: std::io::Error,
    },
}

impl ToolError {
    pub(super) fn error_type(&self) -> &'static str {
        match self {
            Self::Unknown { .. } => "not_found",
            Self::Arguments(_) => "invalid_arguments",
            Self::Process { .. } => "not_started",
        }
    }
}

impl ToolExecutor {
    /// An executor with no tools.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an async function. Its argument is read from the call's JSON, and its value becomes JSON.
    ///
    /// Take a `Box<serde_json::value::RawValue>` to get the arguments' exact text.
    pub fn function<A, T, E, F>(
        self,
        name: &str,
        version: &str,
        function: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        T: Serialize,
        E: Into<BoxError>,
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        self.add(name, version, move |arguments, _| {
            let running = function(arguments);
            Box::pin(async move { Ok(Json::of(&running.await.map_err(Into::into)?)?.into()) })
        })
    }

    /// Adds a child process, which `command` describes for each call's arguments.
    ///
    /// It gets `TRACEPARENT` and no input, and both of its streams are captured. If it does not exit with 0, the error
    /// is a [`ProcessOutput`](crate::ProcessOutput). A timeout or cancellation kills its process group.
    pub fn process<A: DeserializeOwned>(
        self,
        name: &str,
        version: &str,
        command: impl Fn(A) -> Command + Send + Sync + 'static,
    ) -> Self {
        self.add(name, version, move |arguments, parent| Box::pin(process::run(command(arguments), parent)))
    }

    fn add<A: DeserializeOwned>(
        mut self,
        name: &str,
        version: &str,
        start: impl Fn(A, TraceParent) -> Running + Send + Sync + 'static,
    ) -> Self {
        let start = Arc::new(move |recorded: &RecordedCall| {
            let arguments = serde_json::from_str(recorded.call().arguments().as_str()).map_err(ToolError::Arguments)?;
            Ok(start(arguments, recorded.receipt().traceparent()))
        });
        Arc::make_mut(&mut self.tools).insert(name.to_owned(), Tool { version: version.to_owned(), start });
        self
    }

    pub(super) fn versions(&self) -> HashMap<String, String> {
        self.tools.iter().map(|(name, tool)| (name.clone(), tool.version.clone())).collect()
    }

    fn start(&self, recorded: &RecordedCall) -> Result<Running, ToolError> {
        let call = recorded.call();
        let tool = self
            .tools
            .get(call.tool())
            .ok_or_else(|| ToolError::Unknown { tool: call.tool().to_owned(), known: self.names() })?;
        recorded.runs_version(&tool.version);
        (tool.start)(recorded)
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.tools.keys().cloned().collect();
        names.sort();
        names
    }
}

impl Service<RecordedCall> for ToolExecutor {
    type Response = Output;
    type Error = BoxError;
    type Future = Running;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, recorded: RecordedCall) -> Running {
        self.start(&recorded).unwrap_or_else(|error| Box::pin(std::future::ready(Err(error.into()))))
    }
}

impl std::fmt::Debug for ToolExecutor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ToolExecutor").field("tools", &self.names()).finish()
    }
}
