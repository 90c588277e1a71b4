//! Runs one command in the foreground as a recorded call: the work behind `callseal run`.

mod files;
mod prompt;
mod signals;
mod tee;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

pub use self::prompt::ask_at_terminal;
use self::signals::Relay;
use self::tee::Tee;
use crate::case::digest;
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
    /// Why each declared output could not be hashed.
    pub not_made: Vec<String>,
}

/// A program and its arguments.
#[derive(Debug)]
pub struct CommandLine {
    program: OsString,
    arguments: Vec<OsString>,
    /// The file that the program was found in.
    resolved: Option<PathBuf>,
    outputs: Vec<PathBuf>,
    save_in: Option<PathBuf>,
}

impl CommandLine {
    /// `program` is looked up on `PATH` unless it has a slash.
    pub fn new(program: impl Into<OsString>, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let (program, arguments): (OsString, _) = (program.into(), arguments.into_iter().map(Into::into).collect());
        Self { resolved: files::executable(&program), program, arguments, outputs: Vec::new(), save_in: None }
    }

    /// Records the SHA-256 of a file or folder that the command makes.
    pub fn output(mut self, path: impl Into<PathBuf>) -> Self {
        self.outputs.push(path.into());
        self
    }

    /// Keeps both streams whole and unredacted in `folder`, and records their digests.
    pub fn save_output(self, folder: impl Into<PathBuf>) -> Self {
        Self { save_in: Some(folder.into()), ..self }
    }

    /// The call that stands for it: the program's file name as the tool, with `argv`, `cwd` and the
    /// program's digest.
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
        let call = self
            .outputs
            .iter()
            .chain(&self.save_in)
            .fold(ToolCall::new(tool.to_string_lossy(), Json::known(String::from_utf8_lossy(&text))), ToolCall::makes);
        // A program that may be run but not read has no digest.
        self.resolved.iter().filter_map(|program| digest(program, |_, _| {}).ok()).fold(call, ToolCall::executable)
    }

    /// Records `call`, runs the command with this process's input, output and signals, and records how it ended.
    ///
    /// A command that could not be started is [`CallError::Failed`] with an [`io::Error`].
    pub fn run(&self, recorder: &Recorder, policy: &Policy, call: &ToolCall) -> Result<Ran, CallError> {
        let save_in = self
            .save_in
            .as_ref()
            .map(|folder| files::prepare_saving(folder, recorder.dir()))
            .transpose()
            .map_err(CallError::NotRecorded)?;
        let mut relay = Relay::install().map_err(|cause| CallError::NotReady(cause.into()))?;
        let open = recorder.begin(call, policy)?;
        if let Some(signal) = relay.arrived_early() {
            let receipt = open.finish(Ending::cancelled()).map_err(CallError::NotRecorded)?;
            return Ok(Ran { status: ExitStatus::from_raw(signal), receipt, unwritten: None, not_made: Vec::new() });
        }
        let (saved, streams): (Vec<_>, Vec<_>) =
            match save_in.map(|folder| files::stream_files(&folder, &open.receipt())).transpose() {
                Ok(files) => files.into_iter().flatten().unzip(),
                Err(error) => {
                    open.finish(Ending::failure(&error).error_type("not_started")).map_err(CallError::NotRecorded)?;
                    return Err(CallError::NotReady(error.into()));
                }
            };
        let mut unwritten = None;
        let result = self.supervise(relay, open.receipt().traceparent(), streams, &mut unwritten);
        let (mut made, mut not_made) = (Vec::new(), Vec::new());
        // A command that never started made nothing, whatever lies there.
        for path in self.outputs.iter().chain(&saved).filter(|_| result.is_ok()) {
            digest(path, |_, _| {}).map_or_else(|error| not_made.push(error.to_string()), |file| made.push(file));
        }
        let ending = match &result {
            Ok(process) => Ending::process(process),
            Err(cause) => {
                let error_type = if cause.kind() == io::ErrorKind::NotFound { "not_found" } else { "not_started" };
                Ending::failure(format_args!("could not run {}: {cause}", self.program.display()))
                    .error_type(error_type)
            }
        };
        let outcome = ending.outcome();
        match (open.finish(ending.files(&made, &not_made)), result) {
            (Ok(receipt), Ok(process)) => Ok(Ran { status: process.status, receipt, unwritten, not_made }),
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
        mut saved: Vec<std::fs::File>,
        unwritten: &mut Option<io::Error>,
    ) -> io::Result<ProcessOutput> {
        let (exited, exit_notice) = io::pipe()?;
        let start = |command: &mut Command| {
            parent.pass_to(command);
            command.args(&self.arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
        };
        // The very file that was hashed, under the name that was typed.
        let file = self.resolved.as_ref().map_or(&*self.program, |path| path.as_os_str());
        let mut child = match start(Command::new(file).arg0(&self.program)) {
            // A script with no `#!` line, which POSIX has `execvp` give to the shell.
            Err(cause) if cause.raw_os_error() == Some(nix::libc::ENOEXEC) && is_text(file) => {
                start(Command::new("/bin/sh").arg("--").arg(file))?
            }
            started => started?,
        };
        let (stdout, stderr) = (child.stdout.take().expect("piped"), child.stderr.take().expect("piped"));
        let exited = std::sync::Arc::new(exited);
        let (save_stderr, save_stdout) = (saved.pop(), saved.pop());
        let tees = [
            Tee::start(stdout.into(), io::stdout(), exited.clone(), save_stdout),
            Tee::start(stderr.into(), io::stderr(), exited, save_stderr),
        ];
        let status = relay.until_exit(&mut child)?;
        drop(exit_notice);
        // Our reader may have stalled. A signal then ends the wait, and the outcome is still recorded.
        relay.until(|| tees.iter().all(Tee::is_done));
        let [stdout, stderr] = tees.map(|tee| tee.finish(unwritten));
        Ok(ProcessOutput { status, stdout, stderr })
    }
}

/// A shell would take a program for another machine for a script too, and run scraps of it.
fn is_text(file: &OsStr) -> bool {
    let mut start = [0; 128];
    let read = std::fs::File::open(file).and_then(|mut file| io::Read::read(&mut file, &mut start));
    read.is_ok_and(|length| !start[..length].contains(&0))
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
