//! Runs one command in the foreground as a recorded call: the work behind `callseal run`.

mod prompt;
mod signals;
mod tee;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

pub use self::prompt::ask_at_terminal;
use self::signals::Relay;
use self::tee::Tee;
use crate::json::push_json;
use crate::trace::TraceParent;
use crate::{CallError, Ending, Json, Policy, ProcessOutput, Receipt, Recorder, ToolCall};

/// How a recorded command ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Ran {
    /// Its exit status, or the signal that stopped it from starting.
    pub status: ExitStatus,
    /// Its `tool_result` entry.
    pub receipt: Receipt,
    /// Why its output could not be written to ours, such as a full disk.
    pub unwritten: Option<io::Error>,
}

/// A program and its arguments.
#[derive(Debug)]
pub struct CommandLine {
    program: OsString,
    arguments: Vec<OsString>,
}

impl CommandLine {
    /// `program` is looked up on `PATH` unless it has a slash.
    pub fn new(program: impl Into<OsString>, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { program: program.into(), arguments: arguments.into_iter().map(Into::into).collect() }
    }

    /// The call that stands for it: the program's file name as the tool, with `argv` and `cwd`.
    pub fn call(&self) -> ToolCall {
        let mut text = b"{\"argv\":[".to_vec();
        push_os_string(&mut text, &self.program);
        for argument in &self.arguments {
            text.push(b',');
            push_os_string(&mut text, argument);
        }
        text.push(b']');
        if let Ok(cwd) = std::env::current_dir() {
            text.extend_from_slice(b",\"cwd\":");
            push_os_string(&mut text, cwd.as_os_str());
        }
        text.push(b'}');
        let tool = Path::new(&self.program).file_name().unwrap_or(&self.program);
        ToolCall::new(tool.to_string_lossy(), Json::written(&text))
    }

    /// Records `call`, runs the command with this process's input, output and signals, and records how it ended.
    ///
    /// A command that could not be started is [`CallError::Failed`] with an [`io::Error`].
    pub fn run(&self, recorder: &Recorder, policy: &Policy, call: &ToolCall) -> Result<Ran, CallError> {
        let mut relay = Relay::install().map_err(|cause| CallError::NotReady(cause.into()))?;
        let open = recorder.begin(call, policy)?;
        if let Some(signal) = relay.arrived_early() {
            let receipt = open.finish(Ending::cancelled()).map_err(CallError::NotRecorded)?;
            return Ok(Ran { status: ExitStatus::from_raw(signal), receipt, unwritten: None });
        }
        let mut unwritten = None;
        let result = self.supervise(relay, open.receipt().traceparent(), &mut unwritten);
        let ending = match &result {
            Ok(process) => Ending::process(process),
            Err(cause) => {
                let error_type = if cause.kind() == io::ErrorKind::NotFound { "not_found" } else { "not_started" };
                Ending::failure(format_args!("could not run {}: {cause}", self.program.display()))
                    .error_type(error_type)
            }
        };
        let outcome = ending.outcome();
        match (open.finish(ending), result) {
            (Ok(receipt), Ok(process)) => Ok(Ran { status: process.status, receipt, unwritten }),
            (Ok(receipt), Err(cause)) => {
                Err(CallError::Failed { outcome, error: cause.into(), receipt: Box::new(receipt) })
            }
            (Err(cause), result) => Err(CallError::OutcomeNotRecorded {
                result: Box::new(result.map(Into::into).map_err(Into::into)),
                cause,
            }),
        }
    }

    fn supervise(
        &self,
        mut relay: Relay,
        parent: TraceParent,
        unwritten: &mut Option<io::Error>,
    ) -> io::Result<ProcessOutput> {
        let (exited, exit_notice) = io::pipe()?;
        let mut command = Command::new(&self.program);
        parent.pass_to(&mut command);
        let mut child = command.args(&self.arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (stdout, stderr) = (child.stdout.take().expect("piped"), child.stderr.take().expect("piped"));
        let exited = std::sync::Arc::new(exited);
        let tees =
            [Tee::start(stdout.into(), io::stdout(), exited.clone()), Tee::start(stderr.into(), io::stderr(), exited)];
        let status = relay.until_exit(&mut child)?;
        drop(exit_notice);
        // Our reader may have stalled. A signal then ends the wait, and the outcome is still recorded.
        relay.until(|| tees.iter().all(Tee::is_done));
        let [stdout, stderr] = tees.map(|tee| tee.finish(unwritten));
        Ok(ProcessOutput { status, stdout, stderr })
    }
}

/// Writes each byte that is not UTF-8 as the lone surrogate U+DC00 + byte, as Python does, so that none is lost.
fn push_os_string(out: &mut Vec<u8>, text: &OsStr) {
    out.push(b'"');
    for chunk in text.as_bytes().utf8_chunks() {
        let mut quoted = Vec::new();
        push_json(&mut quoted, chunk.valid());
        out.extend_from_slice(&quoted[1..quoted.len() - 1]);
        out.extend(chunk.invalid().iter().flat_map(|byte| format!("\\udc{byte:02x}").into_bytes()));
    }
    out.push(b'"');
}
